#include "protocol/conf/conf_text.h"

#include <string.h>

#define SPACES " \t\r\n\v\f"

/* Without comments, continuations and escapes. */
struct logical_line {
	GString *text;
	GArray *places; /* of size_t: where in the file each character begins */
};

static const char *const records[] = {"NodeName",  "PartitionName", "NodeSet",
				      "DownNodes", "FrontendName",  "PowerAction"};

static void pair_free(void *data)
{
	struct conf_pair *pair = data;

	g_free(pair->key);
	g_free(pair->value);
	g_free(pair);
}

static bool is_continuation(const char *backslash)
{
	const char next = backslash[1 + strspn(backslash + 1, " \t\r\v\f")];

	return next == '\n' || next == '\0';
}

static size_t after_line(const GString *file, size_t at)
{
	const char *end = memchr(file->str + at, '\n', file->len - at);

	return end ? (size_t)(end - file->str) + 1 : file->len;
}

/* Returns where the next one begins. A quote does not protect a #. */
static size_t read_line(const GString *file, size_t at, const struct logical_line *line)
{
	g_string_truncate(line->text, 0);
	g_array_set_size(line->places, 0);
	while (at < file->len && !strchr("#\n", file->str[at])) {
		if (file->str[at] == '\\' && is_continuation(file->str + at)) {
			at = after_line(file, at);
			continue;
		}
		g_array_append_val(line->places, at);
		at += file->str[at] == '\\';
		g_string_append_c(line->text, file->str[at++]);
	}
	g_array_append_val(line->places, at);
	return after_line(file, at);
}

static struct conf_pair *add_pair(GPtrArray *pairs, const struct logical_line *line,
				  const char *start, const char *end)
{
	struct conf_pair *pair = g_new0(struct conf_pair, 1);

	pair->start = g_array_index(line->places, size_t, start - line->text->str);
	pair->end = g_array_index(line->places, size_t, end - line->text->str);
	g_ptr_array_add(pairs, pair);
	return pair;
}

static const char *record_named(const char *key)
{
	for (size_t i = 0; i < G_N_ELEMENTS(records); i++)
		if (g_ascii_strcasecmp(key, records[i]) == 0)
			return records[i];
	return NULL;
}

static void take_pairs(GPtrArray *pairs, const struct logical_line *line)
{
	const char *record = NULL;

	for (const char *key = line->text->str; *(key += strspn(key, SPACES));) {
		const size_t length = strspn(key, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_.");
		const char *value = key + length + strspn(key + length, SPACES);

		value += *value && strchr("-*+/", *value);
		if (!length || *value++ != '=' || !*(value += strspn(value, SPACES)))
			return;
		const char *quote = *value == '"' ? strchr(value + 1, '"') : NULL;
		const bool quoted = quote && strchr(SPACES, quote[1]);
		const char *end = quoted ? quote + 1 : value + strcspn(value, SPACES);
		struct conf_pair *pair = add_pair(pairs, line, key, end);

		pair->key = g_strndup(key, length);
		pair->value = g_strndup(value + quoted, (size_t)(end - value) - (quoted ? 2 : 0));
		pair->record = record = record ? record : record_named(pair->key);
		key = end;
	}
}

static bool take_include(GPtrArray *pairs, const struct logical_line *line)
{
	const char *text = line->text->str;
	const size_t length = strlen(CONF_INCLUDE);

	if (g_ascii_strncasecmp(text, CONF_INCLUDE, length) != 0 || !g_ascii_isspace(text[length]))
		return false;
	const char *name = text + length + strspn(text + length, SPACES);
	struct conf_pair *pair = add_pair(pairs, line, text, name + strcspn(name, SPACES));

	pair->key = g_strdup(CONF_INCLUDE);
	pair->value = g_strndup(name, strcspn(name, SPACES));
	return true;
}

GPtrArray *conf_text_pairs(const GString *text)
{
	GPtrArray *pairs = g_ptr_array_new_with_free_func(pair_free);
	g_autoptr(GString) characters = g_string_new(NULL);
	g_autoptr(GArray) places = g_array_new(FALSE, FALSE, sizeof(size_t));
	const struct logical_line line = {characters, places};

	for (size_t at = 0; at < text->len;) {
		at = read_line(text, at, &line);
		const guint before = pairs->len;
		if (!take_include(pairs, &line))
			take_pairs(pairs, &line);
		if (pairs->len == before)
			continue;
		struct conf_pair *first = pairs->pdata[before];
		first->first = true;
		first->alone = pairs->len == before + 1;
	}
	return pairs;
}

void conf_text_blank(GString *text, const struct conf_pair *pair)
{
	for (size_t at = pair->start; at < pair->end; at++) {
		if (text->str[at] == '\\' && is_continuation(text->str + at)) {
			at = after_line(text, at) - 1;
			continue;
		}
		if (text->str[at] == '\\')
			text->str[at++] = ' ';
		text->str[at] = ' ';
	}
}

bool conf_pair_is(const struct conf_pair *pair, const char *record, const char *key)
{
	return g_strcmp0(pair->record, record) == 0 && g_ascii_strcasecmp(pair->key, key) == 0;
}
