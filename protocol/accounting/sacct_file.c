#include "protocol/accounting/sacct_file.h"

#include <inttypes.h>

#include "protocol/accounting/sacct_layout.h"
#include "protocol/accounting/sacct_values.h"
#include "protocol/text/cursor.h"
#include "protocol/text/tidy.h"
#include "state/accounting/verdict.h"
#include "state/base/error.h"

enum {
	HEADER_WITHIN_LINES = 1000,
	RECENT_STEPS = 1000,
};

struct reader {
	struct text_file *file;
	struct sacct_needs needs;
	struct sacct_layout layout;
	struct run_builder builder;
	struct log_clock clocks[3]; /* one for each column, since each remembers an hour */
	char *fields[SACCT_FIELD_LIMIT];
	bool lacks_columns;
	uint64_t bad_rows;
	GError *first_problem;
};

static const char *field(const struct reader *reader, enum sacct_column column)
{
	return reader->layout.position[column] < 0
		       ? ""
		       : reader->fields[reader->layout.position[column]];
}

static bool has(const struct reader *reader, enum sacct_column column)
{
	return reader->layout.position[column] >= 0;
}

static bool is_cut(const char *text)
{
	return *text && text[strlen(text) - 1] == '+';
}

static const char *whole_text(const struct reader *reader, enum sacct_column column)
{
	const char *text = field(reader, column);

	return *text && !is_cut(text) ? text : NULL;
}

static void note_problem(struct reader *reader, const char *reason)
{
	if (!reader->bad_rows++)
		text_file_fail(reader->file, &reader->first_problem, "%s", reason);
}

/* Leaves the job's part in `text`. "12", "12_3", "12+1" or "12_[4-9]", and then maybe a step. */
static void read_id(char *text, struct acct_row *row)
{
	const char *at = text;
	char *dot = strchr(text, '.');
	const bool cut = is_cut(text);
	uint32_t number = 0;

	if (take_number(&at, &number) && (!*at || at == dot))
		row->job = number;
	if (!dot)
		return;
	at = dot + 1;
	row->step = step_number_take(&at);
	if (cut && row->step >= 0)
		row->step = STEP_UNREADABLE;
	*dot = '\0';
}

static bool read_ids(struct reader *reader, struct acct_row *row)
{
	for (enum sacct_column column = COLUMN_JOB_ID; column <= COLUMN_JOB_ID_RAW; column++) {
		if (!has(reader, column))
			continue;
		const int32_t step = row->step;
		char *text = reader->fields[reader->layout.position[column]];
		if (!is_digit(*text))
			return false;
		read_id(text, row);
		if (row->step == STEP_UNREADABLE && step != STEP_OF_JOB)
			row->step = step;
		row->label = row->label ? row->label : text;
	}
	row->sluid = has(reader, COLUMN_SLUID) ? sluid_read(field(reader, COLUMN_SLUID)) : 0;
	return true;
}

/* A spreadsheet takes "12.0" for the number 12, and "12.10" for 12.1. A narrow table cuts the step
 * off. */
static void restore_step(struct reader *reader, struct acct_row *row)
{
	const GArray *rows = reader->builder.rows;
	const bool continues = run_builder_continues(&reader->builder, row);

	if (row->step == STEP_OF_JOB && (continues || is_cut(row->label))) {
		const bool of_step = has(reader, COLUMN_PARTITION)
					     ? !*field(reader, COLUMN_PARTITION)
					     : row->tasks > 0 || row->max_rss_bytes >= 0;
		const char *name = field(reader, COLUMN_JOB_NAME);
		if (of_step && is_cut(row->label))
			row->step = strcmp(name, "batch") == 0 || strcmp(name, "extern") == 0
					    ? step_number_take(&name)
					    : STEP_UNREADABLE;
		else if (of_step)
			row->step = 0;
		return;
	}
	const struct acct_row *last =
		continues ? &g_array_index(rows, struct acct_row, rows->len - 1) : NULL;
	if (!last || row->step <= 0 || row->step >= last->step || (last->step + 1) % 10)
		return;
	for (guint i = rows->len - MIN(rows->len, RECENT_STEPS); i < rows->len; i++) {
		if (g_array_index(rows, struct acct_row, i).step != row->step)
			continue;
		note_problem(reader, "this step's number is there twice: a spreadsheet has dropped "
				     "its last zero. Import JobID as text");
		row->step = STEP_UNREADABLE;
		return;
	}
}

static bool read_time(struct reader *reader, enum sacct_column column, int64_t *seconds)
{
	return !reader->needs.times ||
	       sacct_read_time(&reader->clocks[column - COLUMN_SUBMIT], field(reader, column),
			       seconds) ||
	       !reader->needs.exact_times;
}

static bool read_samples(const struct reader *reader, enum sacct_column column,
			 struct acct_row *row)
{
	const char *text = field(reader, column);
	int64_t average = 0;

	switch (column) {
	case COLUMN_USAGE_MAX:
		return sacct_read_tres_cpu(text, &row->busiest_task_ms);
	case COLUMN_MIN_CPU:
		return sacct_read_duration(text, &row->idlest_task_ms);
	case COLUMN_USAGE_MIN:
		return row->idlest_task_ms >= 0 || sacct_read_tres_cpu(text, &row->idlest_task_ms);
	case COLUMN_USAGE_TOTAL:
		return row->busiest_task_ms >= 0 || row->last_sample_ms >= 0 ||
		       sacct_read_tres_cpu(text, &row->last_sample_ms);
	default:
		if (has(reader, COLUMN_USAGE_MAX) && *field(reader, COLUMN_USAGE_MAX) == 'c' &&
		    !is_cut(field(reader, COLUMN_USAGE_MAX)))
			return true;
		if (!sacct_read_duration(text, &average))
			return false;
		row->last_sample_ms =
			average < 0 ? AMOUNT_UNKNOWN : average * CLAMP(row->tasks, 1, 1 << 20);
		return true;
	}
}

static bool read_value(struct reader *reader, enum sacct_column column, struct acct_row *row)
{
	const char *text = field(reader, column);

	if (!*text)
		return true;
	switch (column) {
	case COLUMN_STATE:
		return sacct_read_state(text, &row->state);
	case COLUMN_SUBMIT:
		return read_time(reader, column, &row->submit);
	case COLUMN_START:
		return read_time(reader, column, &row->start);
	case COLUMN_END:
		return read_time(reader, column, &row->end);
	case COLUMN_ELAPSED:
		return sacct_read_duration(text, &row->elapsed_ms);
	case COLUMN_NODE_LIST:
		row->nodes = begins(text, "None assigned") ? NULL : whole_text(reader, column);
		return true;
	case COLUMN_NODES:
		return sacct_read_count(text, &row->node_count);
	case COLUMN_TASKS:
		return sacct_read_count(text, &row->tasks);
	case COLUMN_CPUS:
		return sacct_read_count(text, &row->cpus);
	case COLUMN_REQ_MEM:
		return sacct_read_request(text, &row->request_bytes, &row->request_basis);
	case COLUMN_ALLOC_TRES:
		return sacct_read_tres_memory(text, &row->allocated_bytes);
	case COLUMN_MAX_RSS:
		return sacct_read_size(text, &row->max_rss_bytes);
	case COLUMN_TOTAL_CPU:
		return sacct_read_duration(text, &row->total_cpu_ms);
	default:
		return read_samples(reader, column, row);
	}
}

/* Batch and extern steps have the job's limit, and one task's MinCPU is its maximum too. */
static bool is_cut_off(const struct reader *reader, const struct acct_row *row)
{
	return !*reader->layout.delimiter &&
	       (is_cut(field(reader, COLUMN_MAX_RSS)) || is_cut(field(reader, COLUMN_TOTAL_CPU)) ||
		(row->step >= 0 && row->allocated_bytes < 0 &&
		 is_cut(field(reader, COLUMN_ALLOC_TRES))) ||
		(row->busiest_task_ms < 0 && is_cut(field(reader, COLUMN_USAGE_MAX)) &&
		 (row->tasks != 1 || row->idlest_task_ms < 0)));
}

static void take_row(struct reader *reader)
{
	struct acct_row row = acct_row_blank();

	if (!read_ids(reader, &row))
		return;
	for (enum sacct_column column = COLUMN_STATE; column < SACCT_COLUMNS; column++) {
		if (read_value(reader, column, &row))
			continue;
		g_autofree char *reason =
			g_strdup_printf("'%.40s' is not a value of %s as sacct prints it. If a "
					"spreadsheet has changed it, import all columns as text",
					field(reader, column), sacct_column_names[column]);
		note_problem(reader, reason);
		return;
	}
	restore_step(reader, &row);
	row.state_name = *field(reader, COLUMN_STATE) ? field(reader, COLUMN_STATE) : NULL;
	row.name = field(reader, COLUMN_JOB_NAME);
	row.user = whole_text(reader, COLUMN_USER);
	row.account = whole_text(reader, COLUMN_ACCOUNT);
	row.partition = whole_text(reader, COLUMN_PARTITION);
	row.lacks_columns = reader->lacks_columns || is_cut_off(reader, &row);
	reader->builder.from_21_08 |=
		reader->layout.from_21_08 ||
		(row.request_bytes > 0 && row.request_basis == MEMORY_FOR_JOB);
	run_builder_add(&reader->builder, &row);
}

static bool take_header(struct reader *reader, GError **error)
{
	reader->lacks_columns = !has(reader, COLUMN_STATE) || !has(reader, COLUMN_MAX_RSS) ||
				!has(reader, COLUMN_TOTAL_CPU) ||
				!(has(reader, COLUMN_ALLOC_TRES) || has(reader, COLUMN_REQ_MEM)) ||
				!(has(reader, COLUMN_USAGE_MAX) || has(reader, COLUMN_MIN_CPU));
	if (reader->needs.user && !has(reader, COLUMN_USER))
		return text_file_fail(reader->file, error, "-u needs a User column");
	if (reader->needs.nodes && !has(reader, COLUMN_NODE_LIST))
		return text_file_fail(reader->file, error, "-N needs a NodeList column");
	return true;
}

/* Prompts, titles and totals may stand between the rows; they have no job id in them. */
static bool looks_like_row(const struct reader *reader, const char *line)
{
	const char *first = line + strspn(line, "\" |");

	if (reader->layout.position[COLUMN_JOB_ID] == 0 ||
	    reader->layout.position[COLUMN_JOB_ID_RAW] == 0)
		return is_digit(*first);
	return *reader->layout.delimiter
		       ? strstr(line, reader->layout.delimiter) && strpbrk(line, "0123456789") &&
				 !strstr(line, "sacct ")
		       : strlen(line) >= reader->layout.ends[0] && strpbrk(line, "0123456789") &&
				 !strpbrk(line, "$#");
}

static bool take_line(struct reader *reader, char *line, GError **error)
{
	const bool plain =
		is_digit(*text_tidy(line)) && reader->layout.count && *reader->layout.delimiter;

	if (!plain) {
		while (*line == '>')
			line += 1 + (line[1] == ' ');
		if (sacct_layout_from_header(&reader->layout, line))
			return take_header(reader, error);
		if (!reader->layout.count || sacct_layout_take_ruler(&reader->layout, line) ||
		    !looks_like_row(reader, line))
			return true;
	}
	if (!text_file_line_was_cut(reader->file) &&
	    sacct_layout_split(&reader->layout, line, reader->fields))
		take_row(reader);
	else
		note_problem(reader, *reader->layout.delimiter
					     ? "the row does not have the header's fields; it is "
					       "cut short or wrapped"
					     : "the row is out of line with the header; sacct -P "
					       "survives pasting");
	return true;
}

bool sacct_file_read(struct text_file *file, struct sacct_needs needs, acct_run_handler *handler,
		     void *context, GError **error)
{
	g_autofree struct reader *reader = g_new0(struct reader, 1);
	bool sound = true;

	reader->file = file;
	reader->needs = needs;
	run_builder_init(&reader->builder, handler, context);
	for (char *line = NULL;
	     sound && (reader->layout.count || text_file_line_number(file) < HEADER_WITHIN_LINES) &&
	     (line = text_file_next(file));)
		sound = take_line(reader, line, error);
	run_builder_flush(&reader->builder);
	run_builder_clear(&reader->builder);

	g_autoptr(GError) problem = reader->first_problem;
	if (!sound || !text_file_check(file, error))
		return false;
	if (!reader->layout.count)
		return fail(error,
			    "%s: there is no header with JobID and another of sacct's columns; "
			    "save it with: %s",
			    text_file_name(file), sacct_command);
	return !problem || fail(error, "%s (%" PRIu64 " such row%s)", problem->message,
				reader->bad_rows, reader->bad_rows == 1 ? "" : "s");
}

int64_t sacct_file_first_time(struct text_file *file)
{
	struct log_clock clock = {0};

	for (const char *line = NULL;
	     text_file_line_number(file) < HEADER_WITHIN_LINES && (line = text_file_next(file));)
		for (const char *at = line; (at = strstr(at, "20")); at++)
			if (log_time_end(at) && at[4] == '-')
				return log_time_read(&clock, at) / 1000;
	return 0;
}
