/* Printing in scontrol's style. Every text from outside is made safe for a terminal here. */
#pragma once

#include "auditor/cli/frame/invocation.h"

void print_json(const struct invocation *invocation, const json_t *document);
void print_line(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* A sentence behind a label, as `explain` prints it. Nothing for NULL. */
void print_labelled(const char *label, const char *text);

/* On standard error, after what has been printed. */
void print_warning(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Says what went wrong, as JSON too if that was asked for, and returns `outcome`. */
enum outcome complain(const struct invocation *invocation, enum outcome outcome, const char *format,
		      ...) G_GNUC_PRINTF(3, 4);

/* A job by the id that squeue shows, where that is known; the caller frees it. */
char *format_job(const json_t *job);

/* A record is printed a line at a time from layouts such as "NodeName=node Since=@first_seen":
 * each label takes the field named after it. "@" marks a time, "?" a field that is left out when
 * absent, and "a.b" reaches into an object. */
struct record {
	bool oneliner;
	bool begun;
};

struct record record_begin(const struct invocation *invocation);
void record_line(struct record *record, const json_t *object, const char *layout);
void record_text(struct record *record, const char *text);
void record_end(const struct record *record);

/* The layout filled in; the caller frees it. */
char *format_fields(const json_t *object, const char *layout);
