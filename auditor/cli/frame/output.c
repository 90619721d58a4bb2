#include "auditor/cli/frame/output.h"

#include <stdio.h>
#include <string.h>

#include "protocol/text/safe_text.h"
#include "protocol/text/time_text.h"

enum {
	REAL_DIGITS = 6
};

void print_json(const struct invocation *invocation, const json_t *document)
{
	const size_t shape = invocation->options.oneliner ? JSON_COMPACT : JSON_INDENT(2);

	json_dumpf(document, stdout, shape | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(REAL_DIGITS));
	putchar('\n');
}

static void G_GNUC_PRINTF(3, 0)
	print_safely(FILE *stream, const char *prefix, const char *format, va_list arguments)
{
	g_autofree char *line = g_strdup_vprintf(format, arguments);
	g_autofree char *safe = safe_text(line);

	(void)fprintf(stream, "%s%s\n", prefix, safe);
}

void print_line(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	print_safely(stdout, "", format, arguments);
	va_end(arguments);
}

void print_labelled(const char *label, const char *text)
{
	if (text)
		print_line("%-10s %s", label, text);
}

void print_warning(const char *format, ...)
{
	va_list arguments;

	(void)fflush(stdout);
	va_start(arguments, format);
	print_safely(stderr, "sledger: ", format, arguments);
	va_end(arguments);
}

char *format_job(const json_t *job)
{
	const char *id = json_get_text(job, "slurm_id");

	return id ? g_strdup(id) : g_strdup_printf("%u", json_get_u32(job, "job"));
}

static void append_scalar(GString *text, const json_t *value)
{
	if (json_is_string(value) && json_string_length(value))
		g_string_append(text, json_string_value(value));
	else if (json_is_integer(value))
		g_string_append_printf(text, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
	else if (json_is_real(value))
		g_string_append_printf(text, "%g", json_real_value(value));
	else if (json_is_boolean(value))
		g_string_append(text, json_is_true(value) ? "Yes" : "No");
	else
		g_string_append(text,
				json_is_string(value) || json_is_array(value) ? "None" : "Unknown");
}

static void append_value(GString *text, const json_t *value)
{
	if (!json_array_size(value))
		append_scalar(text, value);
	for (size_t i = 0; i < json_array_size(value); i++) {
		g_string_append(text, i ? "," : "");
		append_scalar(text, json_array_get(value, i));
	}
}

char *format_fields(const json_t *object, const char *layout)
{
	g_auto(GStrv) fields = g_strsplit(layout, " ", -1);
	GString *text = g_string_new(NULL);

	for (size_t i = 0; fields[i]; i++) {
		const int label_length = (int)strcspn(fields[i], "=") + 1;
		const char *path = fields[i] + label_length;
		const bool optional = *path == '?';
		const bool is_time = path[optional] == '@';
		const json_t *value = json_get_path(object, path + optional + is_time);
		if (optional && (!value || json_is_null(value) ||
				 (json_is_array(value) && !json_array_size(value))))
			continue;
		g_string_append_printf(text, "%s%.*s", text->len ? " " : "", label_length,
				       fields[i]);
		if (is_time) {
			g_autofree char *time = time_text_format(json_integer_value(value));
			g_string_append(text, time);
		} else {
			append_value(text, value);
		}
	}
	return g_string_free(text, FALSE);
}

struct record record_begin(const struct invocation *invocation)
{
	return (struct record){.oneliner = invocation->options.oneliner};
}

void record_text(struct record *record, const char *text)
{
	g_autofree char *safe = safe_text(text);
	const char *separator = record->oneliner ? " " : "\n   ";

	if (!*safe)
		return;
	printf("%s%s", record->begun ? separator : "", safe);
	record->begun = true;
}

void record_line(struct record *record, const json_t *object, const char *layout)
{
	g_autofree char *line = format_fields(object, layout);

	record_text(record, line);
}

void record_end(const struct record *record)
{
	printf(record->oneliner ? "\n" : "\n\n");
}

enum outcome complain(const struct invocation *invocation, enum outcome outcome, const char *format,
		      ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *message = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	print_warning("%s", message);
	if (invocation->options.json) {
		g_autoptr(json_t) document =
			json_pack("{s{so}}", "error", "message", json_text(message));
		print_json(invocation, document);
	}
	return outcome;
}
