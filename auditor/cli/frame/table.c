#include "auditor/cli/frame/table.h"

#include <libsmartcols.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "protocol/text/safe_text.h"

struct table {
	struct libscols_table *columns;
	struct libscols_line *row;
	size_t next_cell;
	enum tone tone;
};

static const char *colour_of(enum tone tone)
{
	static const char *const colours[] = {[TONE_GOOD] = "\033[32m",
					      [TONE_WARNING] = "\033[33m",
					      [TONE_CRITICAL] = "\033[31m"};
	const char *refusal = getenv("NO_COLOR");

	return isatty(STDOUT_FILENO) && !(refusal && *refusal) ? colours[tone] : NULL;
}

struct table *table_create(const char *headings)
{
	struct table *table = g_new0(struct table, 1);
	g_auto(GStrv) names = g_strsplit(headings, " ", -1);

	table->columns = scols_new_table();
	scols_table_enable_colors(table->columns, colour_of(TONE_GOOD) != NULL);
	scols_table_set_column_separator(table->columns, "  ");
	for (size_t i = 0; names[i]; i++) {
		const int flags = (*names[i] == '>' ? SCOLS_FL_RIGHT : 0) |
				  (*names[i] == '~' ? SCOLS_FL_TRUNC : 0);
		scols_table_new_column(table->columns, names[i] + (flags != 0), 0, flags);
	}
	return table;
}

void table_add_row(struct table *table, enum tone tone)
{
	table->row = scols_table_new_line(table->columns, NULL);
	table->next_cell = 0;
	table->tone = tone;
}

void table_add_cell(struct table *table, const char *format, ...)
{
	struct libscols_cell *cell = scols_line_get_cell(table->row, table->next_cell++);
	va_list arguments;

	g_assert(cell);
	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	g_autofree char *safe = safe_text(text);
	scols_cell_set_data(cell, safe);
	scols_cell_set_color(cell, colour_of(table->tone));
}

void table_finish(struct table *table)
{
	if (table->row)
		scols_print_table(table->columns);
	scols_unref_table(table->columns);
	g_free(table);
}

void print_toned_line(enum tone tone, const char *format, ...)
{
	const char *colour = colour_of(tone);
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	g_autofree char *safe = safe_text(text);
	printf("%s%s%s\n", colour ? colour : "", safe, colour ? "\033[0m" : "");
}
