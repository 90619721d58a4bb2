#include "protocol/text/tres_text.h"

#include <glib.h>
#include <string.h>

#include "protocol/text/gres_text.h"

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

bool tres_text_get(const char *text, const char *name, uint64_t *amount)
{
	const size_t length = strlen(name);

	for (const char *at = text; at; at = strchr(at, ',')) {
		at += *at == ',';
		if (strncmp(at, name, length) == 0 && at[length] == '=')
			return parse_amount(at + length + 1, strcmp(name, "mem") == 0, amount);
	}
	return false;
}

uint64_t tres_text_memory_per_gpu(const char *text)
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
