#include "protocol/text/log_frame.h"

#include <inttypes.h>

#include "protocol/text/cursor.h"
#include "protocol/text/json_fields.h"
#include "protocol/text/log_time.h"

enum {
	HEADER_WORD_LIMIT = 16,
	BRACKET_LIMIT = 80, /* LogTimeFormat=thread_id takes 56 */
};

/* Any LogTimeFormat. The stamp of "clock" has no date, and that of raw dmesg counts from boot. */
static inline bool take_bracket(const char **cursor, struct log_frame *frame)
{
	const char *inside = *cursor + 1;
	const char *close = **cursor == '[' ? strchr(inside, ']') : NULL;

	if (!close || close - inside > BRACKET_LIMIT)
		return false;
	if ((is_digit(*inside) && close - inside > 4 && inside[4] == '-') || log_time_end(inside)) {
		frame->stamp = inside;
		frame->stamp_length = (uint32_t)(close - inside);
	} else if (inside + strspn(inside, ". ") == close ||
		   inside + strspn(inside, "0123456789. ") != close) {
		return false;
	}
	frame->headed = true;
	*cursor = close + 1;
	return true;
}

/* What can stand between a header and the message. */
static inline void finish(struct log_frame *frame, const char *text)
{
	for (const char *before = NULL; before != text;) {
		before = text;
		skip_blanks(&text);
		if (skip(&text, "slurmctld: "))
			frame->echo = frame->tagged = frame->headed = true;
		else if (skip(&text, "message repeated ") && take_number(&text, &frame->repeats))
			skip(&text, " times: [");
		else if (!take_bracket(&text, frame))
			break;
	}
	frame->message = text;
}

static bool opens_message(const char *word)
{
	return begins(word, "error: ") || begins(word, "debug") || begins(word, "sched") ||
	       begins(word, "slurmctld: ") || *word == '_';
}

/* "slurmctld[612]:", "kernel:", or from RFC 5424 "slurmctld 612 ID -". */
static bool take_program(const char **cursor, size_t length, struct log_frame *frame)
{
	const char *word = *cursor;
	const bool ours = begins(word, "slurmctld");
	const char *rest = word + length;
	uint32_t process = 0;

	if (ours && length == strlen("slurmctld") && skip(&rest, " ") &&
	    (take_number(&rest, &process) || skip(&rest, "-")) && skip_past(&rest, " - "))
		*cursor = rest;
	else if (word[length - 1] == ':' && frame->stamp && (frame->host || ours))
		*cursor = word + length;
	else
		return false;
	frame->tagged = ours;
	frame->program = word;
	return true;
}

/* Returns where the header ends, or NULL if the line has none that is known. */
static const char *walk_header(const char *text, struct log_frame *frame)
{
	skip_blanks(&text);
	for (uint32_t words = 0; *text && words < HEADER_WORD_LIMIT; words++) {
		const char *end = log_time_end(text);
		const size_t length = end ? (size_t)(end - text) : strcspn(text, " \t");
		const char *bracket = memchr(text, '[', length);
		if (end) {
			frame->stamp = text;
			frame->headed = true;
		} else if (opens_message(text) || take_program(&text, length, frame)) {
			return text;
		} else if (bracket && (bracket == text || !g_ascii_isalnum(bracket[-1])) &&
			   take_bracket(&bracket, frame)) {
			return bracket;
		} else if (frame->stamp && !frame->host) {
			frame->host = text;
		}
		text += length;
		skip_blanks(&text);
	}
	return NULL;
}

struct log_frame log_frame_split(const char *line)
{
	struct log_frame frame = {0};
	const char *text = line;

	if (!take_bracket(&text, &frame)) {
		text += strspn(text, "> \t");
		const char *priority = text;
		uint32_t number = 0;
		if (skip(&priority, "<") && take_number(&priority, &number) && skip(&priority, ">"))
			text = priority;
		const char *after = walk_header(text, &frame);
		text = after ? after : text;
	}
	finish(&frame, text);
	return frame;
}

/* journalctl prints a message that is not UTF-8 as an array of bytes. */
static char *message_of(const json_t *object)
{
	static const char *const keys[] = {"MESSAGE", "log", "message", "msg"};

	for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
		const json_t *value = json_object_get(object, keys[i]);
		if (json_is_string(value))
			return g_strdup(json_string_value(value));
		if (!json_is_array(value))
			continue;
		char *bytes = g_malloc0(json_array_size(value) + 1);
		for (size_t k = 0; k < json_array_size(value); k++)
			bytes[k] = (char)(uint8_t)CLAMP(json_number_value(json_array_get(value, k)),
							0, UINT8_MAX);
		return bytes;
	}
	return NULL;
}

static const char *text_or(const json_t *object, const char *key, const char *otherwise)
{
	return json_get_text(object, key) ? json_get_text(object, key) : otherwise;
}

char *log_frame_unpack_json(const char *line)
{
	line += strspn(line, " \t\x1e"); /* -o json-seq */
	if (*line != '{')
		return NULL;
	g_autofree char *valid = g_utf8_make_valid(line, -1);
	g_autoptr(json_t) object =
		json_loads(valid, JSON_DISABLE_EOF_CHECK | JSON_DECODE_INT_AS_REAL, NULL);
	g_autofree char *message = message_of(object);
	const char *clock = text_or(object, "__REALTIME_TIMESTAMP", "");
	const char *time = text_or(object, "time", text_or(object, "@timestamp", ""));
	uint64_t microseconds = 0;

	if (!message)
		return NULL;
	g_strchomp(message);
	g_autofree char *stamp =
		take_amount(&clock, &microseconds)
			? g_strdup_printf("%" PRIu64 ".%06" PRIu64, microseconds / 1000000,
					  microseconds % 1000000)
			: g_strdup(time);
	if (!log_time_end(stamp))
		return g_steal_pointer(&message);
	return g_strdup_printf("%s %s %s[0]: %s", stamp, text_or(object, "_HOSTNAME", "-"),
			       text_or(object, "SYSLOG_IDENTIFIER", "-"), message);
}
