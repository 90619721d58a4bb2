#include "protocol/text/tres_text.h"

#include <glib.h>
#include <string.h>

#include "protocol/text/gres_text.h"

enum {
	HALF_UNIT = 512
};

static bool parse_amount(const char *text, bool in_megabytes, uint64_t *amount)
{
	static const char suffixes[] = "KMGTP";
	char *end = NULL;

	if (!g_ascii_isdigit(*text))
		return false;
	double value = g_ascii_strtod(text, &end);
	const char *suffix = *end ? strchr(suffixes, *end) : NULL;
	if (suffix) {
		for (const char *step = suffixes; step <= suffix; step++)
			value *= 1024;
		value /= in_megabytes ? 1024 * 1024 : 1;
		end++;
	}
	if ((*end && *end != ',') || value >= 0x1p62)
		return false;
	*amount = (uint64_t)(2 * value + 1) / 2;
	return true;
}

static const char *find_value(const char *text, const char *name)
{
	const size_t length = strlen(name);

	for (const char *at = text; at; at = strchr(at, ',')) {
		at += *at == ',';
		if (strncmp(at, name, length) == 0 && at[length] == '=')
			return at + length + 1;
	}
	return NULL;
}

bool tres_text_get(const char *text, const char *name, uint64_t *amount)
{
	const char *value = find_value(text, name);

	return value && parse_amount(value, strcmp(name, "mem") == 0, amount);
}

struct tres_memory tres_text_memory(const char *text)
{
	const char *value = find_value(text, "mem");
	uint64_t megabytes = 0;

	if (!value || !parse_amount(value, true, &megabytes))
		return (struct tres_memory){0};
	const char unit = value[strspn(value, "0123456789.")];
	const bool has_decimals = value[strspn(value, "0123456789")] == '.';
	/* Half of each smaller unit, down to half a gigabyte, can have been dropped. */
	const uint64_t dropped = unit == 'P' ? HALF_UNIT * 1024 + HALF_UNIT : HALF_UNIT;

	return (struct tres_memory){
		megabytes,
		megabytes + (has_decimals && (unit == 'T' || unit == 'P') ? dropped : 0)};
}

bool tres_memory_fits(struct tres_memory total, uint64_t megabytes)
{
	return megabytes >= total.least_mb && megabytes <= total.most_mb &&
	       (megabytes - total.least_mb) % HALF_UNIT == 0;
}

uint64_t tres_text_per_gpu(const char *text)
{
	const char *gpu = text ? strstr(text, "gpu") : NULL;
	uint64_t amount = 0;

	if (!gpu || !gpu[strlen("gpu")])
		return 0;
	return parse_amount(gpu + strlen("gpu:"), true, &amount) ? amount : 0;
}

bool tres_text_gres_request(const char *text, struct gres_list *list)
{
	g_auto(GStrv) entries = g_strsplit(text ? text : "", ",", -1);

	*list = (struct gres_list){0};
	for (size_t i = 0; entries[i]; i++) {
		struct gres_list one;
		if (!g_str_has_prefix(entries[i], "gres:") &&
		    !g_str_has_prefix(entries[i], "gres/"))
			continue;
		g_strdelimit(entries[i], "=", ':');
		g_autofree char *with_count = g_strconcat(entries[i] + strlen("gres:"), ":1", NULL);
		if ((gres_text_parse(entries[i] + strlen("gres:"), &one) ||
		     gres_text_parse(with_count, &one)) &&
		    one.length && strcmp(one.items[0].name, "none") != 0)
			gres_list_append(list, &one.items[0]);
		gres_list_clear(&one);
	}
	return list->length > 0;
}
