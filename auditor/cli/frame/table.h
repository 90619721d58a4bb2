/* Tables that fit the terminal. Colour is used only on a terminal, and not under NO_COLOR. */
#pragma once

#include <glib.h>
#include <stdbool.h>

enum tone {
	TONE_PLAIN,
	TONE_GOOD,
	TONE_WARNING,
	TONE_CRITICAL,
};

struct table;

/* `headings` are separated by spaces. One that begins with ">" is set to the right, and one that
 * begins with "~" is cut short where the terminal is too narrow. */
struct table *table_create(const char *headings);

void table_add_row(struct table *table, enum tone tone);

/* Fills the next cell of the last row. The text is made safe for a terminal. */
void table_add_cell(struct table *table, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Prints it, unless it has no rows, and frees it. */
void table_finish(struct table *table);

/* A line of its own, made safe in the same way. */
void print_toned_line(enum tone tone, const char *format, ...) G_GNUC_PRINTF(2, 3);
