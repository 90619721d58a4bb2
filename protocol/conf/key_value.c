#include "protocol/conf/key_value.h"

#include <string.h>

#include "protocol/text/text_file.h"
#include "protocol/text/tidy.h"
#include "state/base/error.h"

#define BLANKS " \t"

/* A file being read. Include pushes another. */
struct source {
	char *path;
	GStrv lines;
	uint32_t next;
};

struct reader {
	key_value_handler *handler;
	void *context;
	GPtrArray *sources;
	char **cluster; /* the last ClusterName so far */
};

static void source_free(void *data)
{
	struct source *source = data;

	g_free(source->path);
	g_strfreev(source->lines);
	g_free(source);
}

static bool push_source(const struct reader *reader, const char *path, GError **error)
{
	if (reader->sources->len > KEY_VALUE_INCLUDE_DEPTH)
		return fail(error, "Include is nested more than %d deep", KEY_VALUE_INCLUDE_DEPTH);
	g_autoptr(text_file) file = text_file_open(path, (struct text_progress){0}, error);
	g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
	size_t size = 0;

	for (char *line = NULL; file && (line = text_file_next(file));) {
		size += strlen(line) + 1;
		if (size > KEY_VALUE_FILE_LIMIT)
			return fail(error, "%s: larger than %d MiB", path,
				    KEY_VALUE_FILE_LIMIT >> 20);
		if (text_file_line_was_cut(file))
			return text_file_fail(file, error, "the line is longer than %d MiB",
					      TEXT_LINE_LIMIT >> 20);
		g_ptr_array_add(lines, g_strdup(text_tidy(line)));
	}
	if (!file || !text_file_check(file, error))
		return false;
	if (text_file_had_nul(file))
		return fail(error, "%s: not a text file", path);

	struct source *source = g_new(struct source, 1);
	g_ptr_array_add(lines, NULL);
	*source = (struct source){g_strdup(path),
				  (GStrv)g_ptr_array_free(g_steal_pointer(&lines), FALSE), 0};
	g_ptr_array_add(reader->sources, source);
	return reader->handler(reader->context, &(struct key_value){.path = path}, error);
}

/* Returns whether the line goes on in the next. */
static bool append_without_comment(GString *logical, const char *line)
{
	bool quoted = false;

	for (; *line && (quoted || *line != '#'); line++) {
		line += line[0] == '\\' && line[1] == '#';
		quoted ^= *line == '"';
		g_string_append_c(logical, *line);
	}
	while (logical->len && g_ascii_isspace(logical->str[logical->len - 1]))
		g_string_truncate(logical, logical->len - 1);
	const bool continued = logical->len && logical->str[logical->len - 1] == '\\';
	g_string_truncate(logical, logical->len - continued);
	return continued;
}

static bool begins_pair(const char *text)
{
	text += strcspn(text, "=" BLANKS);
	return text[strspn(text, BLANKS)] == '=';
}

static char *take_value(const char **cursor, GError **error)
{
	const char *start = *cursor + strspn(*cursor, BLANKS);

	if (*start == '"' || *start == '\'') {
		const char *end = strchr(start + 1, *start);
		if (!end) {
			fail(error, "the quote is not closed");
			return NULL;
		}
		*cursor = end + 1;
		return g_strndup(start + 1, (gsize)(end - start - 1));
	}
	/* In "A= B=1", A is empty. */
	const size_t length = start > *cursor && g_ascii_isalpha(*start) && begins_pair(start)
				      ? 0
				      : strcspn(start, BLANKS);
	*cursor = start + length;
	return g_strndup(start, length);
}

/* How much of a text a message may quote. What follows a URL's scheme can be a secret. */
static int quotable(const char *text)
{
	const char *address = strstr(text, "://");

	return (int)MIN(address ? (size_t)(address - text) + strlen("://") : strlen(text), 60);
}

static bool take_pairs(const struct reader *reader, const char *path, uint32_t line,
		       const char *text, GError **error)
{
	while (*(text += strspn(text, BLANKS))) {
		g_autofree char *key = g_strndup(text, strcspn(text, "=" BLANKS));
		if (!*key || !begins_pair(text))
			return fail(error, "expected Key=Value, not '%.*s'", quotable(text), text);
		text = strchr(text, '=') + 1;
		g_autofree char *value = take_value(&text, error);
		const char *rest = text + strspn(text, BLANKS);
		const bool taken =
			value &&
			(!*rest || begins_pair(rest) ||
			 fail(error, "'%.*s' follows the value; put a value with spaces in quotes",
			      quotable(rest), rest)) &&
			reader->handler(reader->context,
					&(struct key_value){path, line, key, value}, error);
		if (!taken) {
			g_prefix_error(error, "%.*s: ", quotable(key), key);
			return false;
		}
		if (g_ascii_strcasecmp(key, "ClusterName") == 0) {
			g_free(*reader->cluster);
			*reader->cluster = g_steal_pointer(&value);
		}
	}
	return true;
}

char *key_value_included_name(const char *written, const char *cluster)
{
	g_autofree char *lower = g_ascii_strdown(cluster ? cluster : "", -1);
	g_auto(GStrv) parts = g_strsplit(written, "%c", -1);

	return cluster || !strstr(written, "%c") ? g_strjoinv(lower, parts) : NULL;
}

static char *path_beside(const char *path, const char *name)
{
	g_autofree char *folder = g_path_get_dirname(path);

	return g_path_is_absolute(name) ? g_strdup(name) : g_build_filename(folder, name, NULL);
}

static bool take_line(const struct reader *reader, const char *path, uint32_t line,
		      const char *text, GError **error)
{
	static const char include[] = "Include";

	text += strspn(text, BLANKS);
	if (g_ascii_strncasecmp(text, include, strlen(include)) != 0 ||
	    !g_ascii_isspace(text[strlen(include)]))
		return take_pairs(reader, path, line, text, error);

	text += strlen(include);
	g_autofree char *written = take_value(&text, error);
	if (!written)
		return false;
	g_autofree char *name = key_value_included_name(written, *reader->cluster);
	g_autofree char *included = path_beside(path, name ? name : written);
	return push_source(reader, included, error);
}

bool key_value_read(const char *path, key_value_handler *handler, void *context, GError **error)
{
	g_autoptr(GPtrArray) sources = g_ptr_array_new_with_free_func(source_free);
	g_autoptr(GString) logical = g_string_new(NULL);
	g_autofree char *cluster = NULL;
	const struct reader reader = {handler, context, sources, &cluster};

	if (!push_source(&reader, path, error))
		return false;
	while (sources->len) {
		struct source *source = sources->pdata[sources->len - 1];
		const uint32_t line = source->next + 1;
		if (!source->lines[source->next]) {
			g_ptr_array_remove_index(sources, sources->len - 1);
			continue;
		}
		g_string_truncate(logical, 0);
		while (source->lines[source->next] &&
		       append_without_comment(logical, source->lines[source->next++]))
			continue;
		if (!take_line(&reader, source->path, line, logical->str, error)) {
			g_prefix_error(error, "%s:%u: ", source->path, line);
			return false;
		}
	}
	return true;
}
