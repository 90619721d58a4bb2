#include "protocol/saved/saved_list.h"

#include <inttypes.h>

#include "protocol/text/cursor.h"
#include "state/base/error.h"

enum {
	KEY_LIMIT = 64,
	ITEM_DEPTH = 2, /* inside the object and its list */
};

/* Only finds where the items begin and end; jansson reads them. */
struct splitter {
	const char *wanted;
	saved_item_handler *handler;
	void *context;
	GString *key;
	GString *item;
	uint64_t line;
	uint64_t item_line;
	uint64_t depth;
	int64_t saved_at;
	bool in_string;
	bool escaped;
	bool in_prose; /* between objects, until the line ends */
	bool found;
	bool found_other;
};

bool saved_list_begins(struct text_file *file)
{
	return g_regex_match_simple("\\A(?:(?!.*(?:JobI[dD]|NodeName=)).*\n){0,8}?\\s*\\{\\s*\"",
				    text_file_peek(file), G_REGEX_RAW, 0);
}

static bool key_is(const struct splitter *splitter, const char *key)
{
	return strcmp(splitter->key->str, key) == 0;
}

static bool take_item(struct splitter *splitter, GError **error)
{
	const bool is_error = key_is(splitter, "errors");
	json_error_t problem;

	if (!is_error && !key_is(splitter, splitter->wanted))
		return true;
	/* Slurm passes on whatever bytes a user gave, and prints unsigned 64-bit numbers. */
	g_autofree char *text = g_utf8_make_valid(splitter->item->str, -1);
	g_autoptr(json_t) item =
		json_loads(text, JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, &problem);
	if (!item)
		return fail(error, "this is not valid JSON: %s", problem.text);
	if (!is_error)
		return splitter->handler(splitter->context, item, error);
	const char *reason = saved_text(item, saved_text(item, "error") ? "error" : "description");
	return fail(error, "the command had failed: %.200s",
		    reason ? reason : "no reason is given");
}

static void take_in_string(struct splitter *splitter, char letter)
{
	splitter->in_string = splitter->escaped || letter != '"';
	splitter->escaped = !splitter->escaped && letter == '\\';
	if (splitter->depth > ITEM_DEPTH)
		g_string_append_c(splitter->item, letter);
	else if (splitter->depth == 1 && splitter->in_string && splitter->key->len < KEY_LIMIT)
		g_string_append_c(splitter->key, letter);
}

/* The only digits under "last_update" are those of the time at which the controller answered. */
static void take_stamp(struct splitter *splitter, char letter)
{
	if (splitter->depth > ITEM_DEPTH || !key_is(splitter, "last_update"))
		return;
	if (letter == ':' && splitter->depth == 1)
		splitter->saved_at = 0;
	else if (g_ascii_isdigit(letter) && splitter->saved_at < INT32_MAX)
		splitter->saved_at = splitter->saved_at * 10 + (letter - '0');
}

static bool take_letter(struct splitter *splitter, char letter, GError **error)
{
	splitter->line += letter == '\n';
	if (splitter->in_string) {
		take_in_string(splitter, letter);
		return true;
	}
	if (!splitter->depth) {
		splitter->depth = !splitter->in_prose && letter == '{';
		splitter->in_prose = letter != '\n' && !splitter->depth &&
				     (splitter->in_prose || !g_ascii_isspace(letter));
		return true;
	}
	if (g_ascii_isspace(letter))
		return true;
	splitter->in_string = letter == '"';
	if (splitter->in_string && splitter->depth == 1)
		g_string_truncate(splitter->key, 0);
	take_stamp(splitter, letter);
	if (letter == '[' && splitter->depth == 1) {
		splitter->found |= key_is(splitter, splitter->wanted);
		splitter->found_other |= key_is(splitter, "jobs") || key_is(splitter, "nodes");
	}
	if ((letter == '{' || letter == '[') && splitter->depth++ == ITEM_DEPTH) {
		g_string_truncate(splitter->item, 0);
		splitter->item_line = splitter->line;
	}
	if (splitter->depth > ITEM_DEPTH)
		g_string_append_c(splitter->item, letter);
	return (letter != '}' && letter != ']') || --splitter->depth != ITEM_DEPTH ||
	       take_item(splitter, error);
}

static bool split(struct splitter *splitter, struct text_file *file, GError **error)
{
	for (const char *piece = NULL; (piece = text_file_next_piece(file));) {
		for (; *piece; piece++)
			if (!take_letter(splitter, *piece, error))
				return false;
		if (splitter->item->len > SAVED_ITEM_LIMIT)
			return fail(error, "this record is past the limit of %d MiB",
				    SAVED_ITEM_LIMIT >> 20);
	}
	splitter->item_line = splitter->line;
	if (splitter->depth)
		return fail(error, "the JSON is cut short");
	return splitter->found || fail(error, "there is no list of %s in it%s", splitter->wanted,
				       splitter->found_other ? "; are two files swapped?" : "");
}

bool saved_list_read(struct text_file *file, const char *key, const char *command,
		     saved_item_handler *handler, void *context, int64_t *saved_at, GError **error)
{
	g_autoptr(GString) current_key = g_string_new(NULL);
	g_autoptr(GString) item = g_string_new(NULL);
	g_autoptr(GError) reason = NULL;
	struct splitter splitter = {key, handler, context, current_key, item, .line = 1};
	const bool read = split(&splitter, file, &reason);

	if (saved_at)
		*saved_at = splitter.saved_at;
	return text_file_check(file, error) &&
	       (read || fail(error, "%s:%" PRIu64 ": %s; save it again with: %s",
			     text_file_name(file), splitter.item_line, reason->message, command));
}

int64_t saved_number(const json_t *item, const char *path)
{
	const json_t *value = json_get_path(item, path);

	if (json_get_flag(value, "set"))
		value = json_object_get(value, "number");
	const double number = json_number_value(value);
	return json_is_number(value) && number >= 0 && number <= 0x1p53 ? (int64_t)number : -1;
}

const char *saved_text(const json_t *item, const char *path)
{
	const char *text = json_string_value(json_get_path(item, path));

	return text && *text ? text : NULL;
}

bool saved_has_flag(const json_t *item, const char *path, const char *flag)
{
	const json_t *flags = json_get_path(item, path);

	FOR_EACH_JSON (entry, flags)
		if (g_strcmp0(json_string_value(entry), flag) == 0)
			return true;
	return false;
}
