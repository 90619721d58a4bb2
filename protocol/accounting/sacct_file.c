#include "protocol/accounting/sacct_file.h"

#include <inttypes.h>

#include "protocol/accounting/sacct_json.h"
#include "protocol/accounting/sacct_layout.h"
#include "protocol/accounting/sacct_values.h"
#include "protocol/saved/saved_list.h"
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
	uint8_t missing_columns;
	GString *line;   /* as it was before it was cut up */
	GString *broken; /* the start of a row with a line break in a text */
	bool after_row;
	bool has_rows_without_header;
	bool has_reworded_header;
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
	reader->builder.lacks_rows = true;
	if (!reader->bad_rows++)
		text_file_fail(reader->file, &reader->first_problem, "%s", reason);
}

static void note_bad_value(struct reader *reader, enum sacct_column column)
{
	g_autofree char *reason =
		g_strdup_printf("'%.40s' is not a value of %s as sacct prints it. If a "
				"spreadsheet has changed it, import all columns as text",
				field(reader, column), sacct_column_names[column]);

	note_problem(reader, reason);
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
		if (!sacct_is_job_id(text)) {
			if (is_digit(*text))
				note_bad_value(reader, column);
			return false;
		}
		read_id(text, row);
		if (row->step == STEP_UNREADABLE && step != STEP_OF_JOB)
			row->step = step;
		row->label = row->label ? row->label : text;
	}
	row->sluid = has(reader, COLUMN_SLUID) ? sluid_read(field(reader, COLUMN_SLUID)) : 0;
	return true;
}

/* A step whose id is cut off within the job's part follows that job's row. */
static void restore_job(const struct run_builder *builder, struct acct_row *row)
{
	const struct acct_row *first =
		builder->rows->len ? &g_array_index(builder->rows, struct acct_row, 0) : NULL;

	if (first && !row->job && strncmp(first->label, row->label, strlen(row->label) - 1) == 0) {
		row->label = first->label;
		row->job = first->job;
	}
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
		const bool named = strcmp(name, "batch") == 0 || strcmp(name, "extern") == 0;
		if (of_step && is_cut(row->label)) {
			row->step = named ? step_number_take(&name) : STEP_UNREADABLE;
			restore_job(&reader->builder, row);
		} else if (of_step) {
			row->step = 0;
		}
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

/* TotalCPU is the sum of UserCPU and SystemCPU, so the two can stand in for it. */
static bool read_cpu_part(const struct reader *reader, enum sacct_column column,
			  struct acct_row *row)
{
	const enum sacct_column other =
		column == COLUMN_USER_CPU ? COLUMN_SYSTEM_CPU : COLUMN_USER_CPU;
	int64_t own_ms = AMOUNT_UNKNOWN;
	int64_t other_ms = AMOUNT_UNKNOWN;

	if (row->total_cpu_ms >= 0)
		return true;
	if (!sacct_read_duration(field(reader, column), &own_ms))
		return false;
	if (!is_cut(field(reader, other)) && sacct_read_duration(field(reader, other), &other_ms) &&
	    own_ms >= 0 && other_ms >= 0)
		row->total_cpu_ms = own_ms + other_ms;
	return true;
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
	case COLUMN_USER_CPU:
	case COLUMN_SYSTEM_CPU:
		return read_cpu_part(reader, column, row);
	default:
		return read_samples(reader, column, row);
	}
}

/* Batch and extern steps have the job's limit, and one task's MinCPU is its maximum too. */
static uint8_t cut_columns(const struct reader *reader, const struct acct_row *row)
{
	if (*reader->layout.delimiter)
		return 0;
	const bool limit = row->step >= 0 && row->allocated_bytes < 0 &&
			   is_cut(field(reader, COLUMN_ALLOC_TRES));
	const bool samples = row->busiest_task_ms < 0 && is_cut(field(reader, COLUMN_USAGE_MAX)) &&
			     (row->tasks != 1 || row->idlest_task_ms < 0);
	const bool total = row->total_cpu_ms < 0 && (is_cut(field(reader, COLUMN_TOTAL_CPU)) ||
						     is_cut(field(reader, COLUMN_USER_CPU)) ||
						     is_cut(field(reader, COLUMN_SYSTEM_CPU)));
	return (uint8_t)(is_cut(field(reader, COLUMN_MAX_RSS)) * NEEDS_MAX_RSS |
			 total * NEEDS_TOTAL_CPU | limit * NEEDS_LIMIT | samples * NEEDS_SAMPLES);
}

static void take_row(struct reader *reader)
{
	struct acct_row row = acct_row_blank();

	if (!read_ids(reader, &row))
		return;
	for (enum sacct_column column = COLUMN_STATE; column < SACCT_COLUMNS; column++) {
		if (read_value(reader, column, &row))
			continue;
		note_bad_value(reader, column);
		return;
	}
	restore_step(reader, &row);
	row.state_name = *field(reader, COLUMN_STATE) ? field(reader, COLUMN_STATE) : NULL;
	row.name = field(reader, COLUMN_JOB_NAME);
	row.user = whole_text(reader, COLUMN_USER);
	row.account = whole_text(reader, COLUMN_ACCOUNT);
	row.partition = whole_text(reader, COLUMN_PARTITION);
	row.hidden = (struct hidden_columns){reader->missing_columns, cut_columns(reader, &row)};
	reader->builder.from_21_08 |=
		reader->layout.from_21_08 ||
		(row.request_bytes > 0 && row.request_basis == MEMORY_FOR_JOB);
	run_builder_add_once(&reader->builder, &row,
			     reader->needs.times ? 0 : g_str_hash(field(reader, COLUMN_START)));
}

static bool take_header(struct reader *reader, GError **error)
{
	const bool limit = has(reader, COLUMN_ALLOC_TRES) || has(reader, COLUMN_REQ_MEM);
	const bool samples = has(reader, COLUMN_USAGE_MAX) || has(reader, COLUMN_MIN_CPU);
	const bool total = has(reader, COLUMN_TOTAL_CPU) ||
			   (has(reader, COLUMN_USER_CPU) && has(reader, COLUMN_SYSTEM_CPU));

	reader->missing_columns =
		(uint8_t)((has(reader, COLUMN_STATE) ? 0 : NEEDS_STATE) |
			  (has(reader, COLUMN_MAX_RSS) ? 0 : NEEDS_MAX_RSS) |
			  (total ? 0 : NEEDS_TOTAL_CPU) | (limit ? 0 : NEEDS_LIMIT) |
			  (samples ? 0 : NEEDS_SAMPLES));
	if (reader->needs.user && !has(reader, COLUMN_USER))
		return text_file_fail(reader->file, error, "-u needs a User column");
	if (reader->needs.nodes && !has(reader, COLUMN_NODE_LIST))
		return text_file_fail(reader->file, error, "-N needs a NodeList column");
	return true;
}

static bool begins_with_job_id(const char *line, const char *ends)
{
	g_autofree char *word = g_strndup(line, strcspn(line, ends));

	return sacct_is_job_id(word);
}

/* A sentence can begin with a number, or be one. */
static bool is_prose(const struct reader *reader, const char *line)
{
	const struct sacct_layout *layout = &reader->layout;
	const char *rest = line + strcspn(line, " \t");

	if (*layout->delimiter && strstr(line, layout->delimiter) &&
	    (*layout->delimiter != ',' || !strstr(line, ", ")))
		return false;
	if (!begins_with_job_id(line, " \t,"))
		return true;
	if (!rest[strspn(rest, " \t")])
		return !reader->after_row || layout->is_text[layout->count - 1];
	if (*layout->delimiter)
		return !begins_with_job_id(line, layout->delimiter);
	/* A table has its gaps, a further number or a state. */
	return !strstr(rest, "  ") && !strpbrk(rest, "0123456789_") && !strstr(rest, "ED");
}

/* Prompts, titles and totals may stand between the rows; they have no job id in them. */
static bool looks_like_row(const struct reader *reader, const char *line)
{
	const char *first = line + strspn(line, "\" |");

	if (reader->layout.position[COLUMN_JOB_ID] == 0 ||
	    reader->layout.position[COLUMN_JOB_ID_RAW] == 0)
		return is_digit(*first) && !is_prose(reader, first);
	return *reader->layout.delimiter
		       ? strstr(line, reader->layout.delimiter) && strpbrk(line, "0123456789") &&
				 !strstr(line, "sacct ")
		       : strlen(line) >= reader->layout.ends[0] && strpbrk(line, "0123456789") &&
				 !strpbrk(line, "$#");
}

static void note_misfit(struct reader *reader)
{
	g_string_truncate(reader->broken, 0);
	note_problem(reader, *reader->layout.delimiter
				     ? "the row does not have the header's fields; it is cut short "
				       "or wrapped, or has the delimiter in a text"
				     : "the row's columns do not line up with the header; use "
				       "sacct -P, whose output survives pasting");
}

static bool fits_layout(struct reader *reader, const char *line)
{
	return sacct_layout_split(&reader->layout, g_string_assign(reader->line, line)->str,
				  reader->fields);
}

static bool is_whole_row(struct reader *reader, const char *line)
{
	return fits_layout(reader, line) &&
	       sacct_is_job_id(field(reader, has(reader, COLUMN_JOB_ID) ? COLUMN_JOB_ID
									: COLUMN_JOB_ID_RAW));
}

/* sacct prints a line break in a job's SubmitLine or comment as it is. */
static void take_row_text(struct reader *reader, const char *text)
{
	if (text_file_line_was_cut(reader->file) || reader->broken->len > TEXT_LINE_LIMIT) {
		g_string_truncate(reader->broken, 0);
		note_problem(reader, "the row is longer than the limit of 1 MiB");
	} else if (fits_layout(reader, text)) {
		g_string_truncate(reader->broken, 0);
		take_row(reader);
	} else if (!sacct_layout_ends_in_text(&reader->layout, text)) {
		note_misfit(reader);
	} else if (text != reader->broken->str) {
		g_string_assign(reader->broken, text);
	}
}

static bool take_line(struct reader *reader, char *line, GError **error)
{
	struct sacct_layout *layout = &reader->layout;
	const bool plain = is_digit(*text_tidy(line)) && layout->count && *layout->delimiter &&
			   line[strspn(line, "0123456789._batchexrn")] == *layout->delimiter &&
			   *layout->delimiter != ',';

	while (*line == '>')
		line += 1 + (line[1] == ' ');
	if (reader->broken->len && is_whole_row(reader, line))
		note_misfit(reader);
	if (reader->broken->len) {
		g_string_append_printf(reader->broken, " %s", line);
		if (strstr(line, layout->delimiter) || reader->broken->len > TEXT_LINE_LIMIT)
			take_row_text(reader, reader->broken->str);
		return true;
	}
	const enum sacct_header header =
		plain ? HEADER_NONE : sacct_layout_from_header(layout, line);
	if (header == HEADER_TOO_WIDE)
		return text_file_fail(reader->file, error,
				      "the header has more than the limit of %d columns",
				      SACCT_FIELD_LIMIT);
	if (header == HEADER_TAKEN)
		return take_header(reader, error);
	if (!layout->count) {
		line += strspn(line, " ");
		reader->has_reworded_header |= !reader->has_rows_without_header &&
					       strcasestr(line, "job") &&
					       strcasestr(line, "state") && !strstr(line, "sacct");
		reader->has_rows_without_header |=
			strpbrk(line, "| ,;\t") && begins_with_job_id(line, "| ,;\t");
		return true;
	}
	reader->after_row =
		plain || (!sacct_layout_take_ruler(layout, line) && looks_like_row(reader, line));
	if (reader->after_row)
		take_row_text(reader, line);
	return true;
}

static bool lacks_header(const struct reader *reader, GError **error)
{
	const bool gave_up = text_file_line_number(reader->file) >= HEADER_WITHIN_LINES;
	const char *cause =
		reader->has_rows_without_header ? ", as after sacct -n (--noheader)" : "";

	return fail(error,
		    "%s: there is no header with JobID and another of sacct's columns%s%s; save it "
		    "with: %s",
		    text_file_name(reader->file), gave_up ? " within the limit of 1000 lines" : "",
		    reader->has_reworded_header ? ", named as sacct names them" : cause,
		    sacct_command);
}

static bool read_text(struct reader *reader, GError **error)
{
	struct text_file *file = reader->file;
	bool sound = true;

	for (char *line = NULL;
	     sound && (reader->layout.count || text_file_line_number(file) < HEADER_WITHIN_LINES) &&
	     (line = text_file_next(file));)
		sound = take_line(reader, line, error);
	if (reader->broken->len)
		note_misfit(reader);

	g_autoptr(GError) problem = reader->first_problem;
	if (!sound || !text_file_check(file, error))
		return false;
	if (!reader->layout.count)
		return lacks_header(reader, error);
	return !problem || fail(error, "%s (%" PRIu64 " such row%s)", problem->message,
				reader->bad_rows, reader->bad_rows == 1 ? "" : "s");
}

bool sacct_file_read(struct text_file *file, struct sacct_needs needs, acct_run_handler *handler,
		     void *context, GError **error)
{
	g_autofree struct reader *reader = g_new0(struct reader, 1);
	g_autoptr(GString) line = g_string_new(NULL);
	g_autoptr(GString) broken = g_string_new(NULL);

	reader->file = file;
	reader->needs = needs;
	reader->line = line;
	reader->broken = broken;
	run_builder_init(&reader->builder, handler, context);
	const bool read = saved_list_begins(file) ? sacct_json_read(file, &reader->builder, error)
						  : read_text(reader, error);
	run_builder_flush(&reader->builder);
	run_builder_clear(&reader->builder);
	return read;
}

int64_t sacct_file_first_time(struct text_file *file)
{
	struct log_clock clock = {0};

	for (const char *line = NULL;
	     text_file_line_number(file) < HEADER_WITHIN_LINES && (line = text_file_next(file));) {
		const char *number = line;
		uint32_t seconds = 0;
		if (skip_past(&number, "\"submission\":") &&
		    take_number(&(const char *){number + strspn(number, " ")}, &seconds))
			return seconds;
		for (const char *at = line; (at = strstr(at, "20")); at++)
			if (log_time_end(at) && at[4] == '-')
				return log_time_read(&clock, at) / 1000;
	}
	return 0;
}
