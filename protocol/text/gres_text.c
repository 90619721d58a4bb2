#include "protocol/text/gres_text.h"

#include <inttypes.h>
#include <string.h>

enum {
	FIELD_LIMIT = 4 /* name, type, no_consume, count */
};

/* 21.08 prints Slurm's NO_CONSUME_VAL64 in a job's record, where later releases print 0. */
#define NO_CONSUME_COUNT "18446744073709551613"

/* Digits with an optional binary suffix. A type can begin like one ("7g.141gb"). */
static bool parse_count(const char *text, uint64_t *count)
{
	static const char suffixes[] = "KMGTP";
	const size_t digits = strspn(text, "0123456789");
	const char *suffix = text[digits] ? strchr(suffixes, text[digits]) : NULL;

	if (strcmp(text, NO_CONSUME_COUNT) == 0) {
		*count = 0;
		return true;
	}
	if (!digits || digits > 18 || (text[digits] && (!suffix || text[digits + 1])))
		return false;
	const unsigned shift = suffix ? 10 * (unsigned)(suffix - suffixes + 1) : 0;
	const uint64_t value = g_ascii_strtoull(text, NULL, 10);
	if (value > (uint64_t)INT64_MAX >> shift)
		return false;
	*count = value << shift;
	return true;
}

/* "3/4,0/4,-/4": the units in use on each device. */
static bool parse_shares(const char *text, struct gres_item *item)
{
	g_auto(GStrv) devices = g_strsplit(text, ",", -1);
	uint64_t placed = 0;

	item->form = GRES_FORM_SHARES;
	item->has_devices = g_strv_length(devices) <= INDEX_SET_LIMIT;
	for (uint32_t i = 0; devices[i]; i++) {
		if (!strchr(devices[i], '/'))
			return false;
		const uint64_t units =
			g_ascii_isdigit(*devices[i]) ? g_ascii_strtoull(devices[i], NULL, 10) : 0;
		if (g_str_has_suffix(devices[i], "/0"))
			item->bare_devices++;
		if (!item->has_devices || !units)
			continue;
		index_set_add(&item->devices, i);
		item->spread = gres_spread_add(item->spread, i, units);
		placed += units;
	}
	if (placed != item->count)
		item->spread = 0;
	return devices[0] != NULL;
}

static void parse_indexes(const char *text, bool count_them, struct gres_item *item)
{
	item->form = GRES_FORM_INDEXES;
	item->has_devices = strcmp(text, "N/A") == 0 || index_set_parse(text, &item->devices);

	const uint32_t listed = index_set_count(&item->devices);
	if (!item->count && count_them)
		item->count = listed;
	/* Slurm cuts long lists short, and lists devices that a no_consume GRES does not take. */
	if (gres_is_shared(item->name) ? !item->count != !listed : item->count != listed) {
		item->has_devices = false;
		item->devices = (struct index_set){0};
	}
}

/* Cuts a final "(...)" off the entry and returns its inside. "(null)" is a type, not that. */
static char *cut_brackets(char *entry)
{
	char *open = strrchr(entry, '(');
	const size_t length = strlen(entry);

	if (!open || entry[length - 1] != ')' || strcmp(open, "(null)") == 0)
		return NULL;
	entry[length - 1] = '\0';
	*open = '\0';
	return open + 1;
}

static bool is_word(const char *text)
{
	return *text && !strpbrk(text, "() \t\r\n");
}

static bool parse_entry(char *entry, bool zero_is_unknown, struct gres_item *item)
{
	const char *extra = cut_brackets(entry);
	g_auto(GStrv) fields = g_strsplit(entry, ":", -1);
	guint length = g_strv_length(fields);
	const bool counted_in_brackets = extra && g_str_has_prefix(extra, "CNT:");
	const bool has_count =
		length > 1 && !counted_in_brackets && parse_count(fields[length - 1], &item->count);

	if (!length || length > FIELD_LIMIT || !is_word(fields[0]))
		return false;
	length -= has_count;
	for (guint i = 1; i < length; i++) {
		if (strcmp(fields[i], "no_consume") == 0 || strcmp(fields[i], "(null)") == 0)
			continue;
		if (item->type || !is_word(fields[i]))
			return false;
		item->type = g_intern_string(fields[i]);
	}
	item->name = g_intern_string(fields[0]);

	if (counted_in_brackets)
		return parse_count(extra + strlen("CNT:"), &item->count);
	if (extra && g_str_has_prefix(extra, "IDX:")) {
		parse_indexes(extra + strlen("IDX:"), zero_is_unknown || !has_count, item);
		return true;
	}
	if (extra && !g_str_has_prefix(extra, "S:"))
		return has_count && parse_shares(extra, item);
	/* A bare name means one; a type without a count is text that was cut short. */
	if (!has_count)
		item->count = 1;
	return has_count || length == 1;
}

static bool parse_list(const char *text, bool zero_is_unknown, struct gres_list *list)
{
	*list = (struct gres_list){0};
	if (!text || !*text || strcmp(text, "(null)") == 0 || strcmp(text, "N/A") == 0)
		return true;
	if (strlen(text) > GRES_TEXT_LIMIT)
		return false;

	g_autofree char *copy = g_strdup(text);
	char *entry = copy;
	int depth = 0;
	for (char *at = copy;; at++) {
		const bool last = !*at;
		depth += (*at == '(') - (*at == ')');
		if (!last && (*at != ',' || depth))
			continue;
		struct gres_item item = {0};
		*at = '\0';
		if (depth || !parse_entry(entry, zero_is_unknown, &item)) {
			gres_list_clear(list);
			return false;
		}
		gres_list_append(list, &item);
		if (last)
			return true;
		entry = at + 1;
	}
}

bool gres_text_parse(const char *text, struct gres_list *list)
{
	return parse_list(text, false, list);
}

bool gres_text_parse_old_job(const char *text, struct gres_list *list)
{
	return parse_list(text, true, list);
}

char *gres_text_format(const struct gres_list *list)
{
	GString *text = g_string_new(NULL);

	for (uint32_t i = 0; i < list->length; i++) {
		const struct gres_item *item = &list->items[i];
		g_autofree char *devices = index_set_format(&item->devices);
		g_string_append_printf(text, "%s%s%s%s:%" PRIu64, i ? "," : "", item->name,
				       item->type ? ":" : "", item->type ? item->type : "",
				       item->count);
		if (*devices)
			g_string_append_printf(text, "(IDX:%s)", devices);
	}
	return g_string_free(text, FALSE);
}
