#include "state/accounting/record.h"

#include <string.h>

enum {
	RUN_STEP_LIMIT = 100000, /* the rest are judged without their job's row */
	TEXT_BLOCK = 900,
	ROWS_REMEMBERED = 100000,
};

/* In the order of enum step_number, from STEP_BATCH downward: the index is STEP_BATCH - step. */
static const char *const step_names[] = {"batch", "extern", "interactive", "?"};

struct acct_row acct_row_blank(void)
{
	const int64_t unknown = AMOUNT_UNKNOWN;

	return (struct acct_row){.step = STEP_OF_JOB,
				 .state = ROW_STATE_UNKNOWN,
				 .elapsed_ms = unknown,
				 .exit_status = unknown,
				 .cancelled_by = unknown,
				 .time_limit_minutes = unknown,
				 .node_count = unknown,
				 .tasks = unknown,
				 .cpus = unknown,
				 .request_bytes = unknown,
				 .allocated_bytes = unknown,
				 .max_rss_bytes = unknown,
				 .total_cpu_ms = unknown,
				 .busiest_task_ms = unknown,
				 .idlest_task_ms = unknown,
				 .last_sample_ms = unknown};
}

/* Appends "State and MaxRSS are <change>" for the bits of enum needed_column in `columns`. */
static void word_columns(GString *text, uint8_t columns, const char *change)
{
	static const char *const names[] = {"State", "MaxRSS", "AllocTRES", "TotalCPU",
					    "TRESUsageInMax"};
	uint32_t count = 0;

	for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
		if (!(columns >> i & 1))
			continue;
		const char *before_first = text->len ? ", and " : "";
		const char *before_next = columns >> (i + 1) ? ", " : " and ";
		g_string_append_printf(text, "%s%s", count++ ? before_next : before_first,
				       names[i]);
	}
	if (count)
		g_string_append_printf(text, " %s %s", count == 1 ? "is" : "are", change);
}

int64_t acct_row_duration_ms(const struct acct_row *row)
{
	return row->start && row->end >= row->start
		       ? MAX((row->end - row->start) * 1000, row->elapsed_ms)
		       : row->elapsed_ms;
}

char *hidden_columns_word(struct hidden_columns hidden)
{
	GString *text = g_string_new(NULL);

	word_columns(text, hidden.missing, "missing");
	word_columns(text, hidden.cut, "cut off by the table's width");
	return g_string_free(text, !text->len);
}

char *acct_row_id(const struct acct_row *row)
{
	g_autofree char *job = row->job ? g_strdup_printf("%u", row->job) : g_strdup(row->label);

	if (row->step == STEP_OF_JOB)
		return g_steal_pointer(&job);
	return row->step >= 0 ? g_strdup_printf("%s.%d", job, row->step)
			      : g_strdup_printf("%s.%s", job, step_names[STEP_BATCH - row->step]);
}

int32_t step_number_take(const char **cursor)
{
	const char *text = *cursor;
	size_t length = 0;
	int32_t number = 0;

	/* Nine digits always fit an int32_t. A longer number is unreadable. */
	for (; g_ascii_isdigit(text[length]) && length < 9; length++)
		number = number * 10 + text[length] - '0';
	*cursor += length;
	if (length)
		return g_ascii_isdigit(**cursor) ? STEP_UNREADABLE : number;
	while (g_ascii_islower(text[length]))
		length++;
	*cursor += length;
	/* sacct cuts a long id short, so the beginning of a name will do. */
	for (int32_t i = 0; length && i < STEP_BATCH - STEP_UNREADABLE; i++)
		if (strncmp(text, step_names[i], length) == 0)
			return STEP_BATCH - i;
	return STEP_UNREADABLE;
}

void run_builder_init(struct run_builder *builder, acct_run_handler *handler, void *context)
{
	*builder = (struct run_builder){
		.rows = g_array_new(FALSE, FALSE, sizeof(struct acct_row)),
		.texts = g_string_chunk_new(TEXT_BLOCK),
		.seen = {g_hash_table_new(NULL, NULL), g_hash_table_new(NULL, NULL)},
		.handler = handler,
		.context = context};
}

void run_builder_clear(struct run_builder *builder)
{
	g_array_unref(builder->rows);
	g_string_chunk_free(builder->texts);
	g_hash_table_unref(builder->seen[0]);
	g_hash_table_unref(builder->seen[1]);
}

bool run_builder_continues(const struct run_builder *builder, const struct acct_row *row)
{
	const struct acct_row *first =
		builder->rows->len ? &g_array_index(builder->rows, struct acct_row, 0) : NULL;

	if (!first)
		return false;
	const bool both_ids_known = row->job != 0 && first->job != 0;
	if (both_ids_known)
		return row->job == first->job;
	return g_strcmp0(row->label, first->label) == 0;
}

static const char *keep(struct run_builder *builder, const char *text)
{
	return text ? g_string_chunk_insert(builder->texts, text) : NULL;
}

void run_builder_add(struct run_builder *builder, const struct acct_row *row)
{
	/* The row's label can point into the run's own texts, which the flush below frees. */
	g_autofree char *label = builder->rows->len > RUN_STEP_LIMIT ? g_strdup(row->label) : NULL;

	if (row->step == STEP_OF_JOB || !run_builder_continues(builder, row) ||
	    builder->rows->len > RUN_STEP_LIMIT)
		run_builder_flush(builder);
	g_array_append_vals(builder->rows, row, 1);

	struct acct_row *kept =
		&g_array_index(builder->rows, struct acct_row, builder->rows->len - 1);
	/* The caller's texts are borrowed, so keep copies. Those that describe the job are copied
	 * for the first row only, and each later row takes them from the row before it. */
	const bool first = builder->rows->len == 1;
	kept->label = first ? keep(builder, label ? label : row->label) : kept[-1].label;
	kept->name = first ? keep(builder, row->name) : NULL;
	kept->user = first ? keep(builder, row->user) : kept[-1].user;
	kept->account = first ? keep(builder, row->account) : kept[-1].account;
	kept->partition = first ? keep(builder, row->partition) : kept[-1].partition;
	kept->nodes = keep(builder, row->nodes);
	kept->state_name = keep(builder, row->state_name);
	kept->failed_node = keep(builder, row->failed_node);
}

/* Notes a hash of the row, and returns whether a recent row had the same one. To bound the memory,
 * the older of two sets is dropped whenever the newer is full. */
static bool remember_row(struct run_builder *builder, const struct acct_row *row, uint64_t salt)
{
	const int64_t parts[] = {
		row->job, row->step,       row->state,         row->submit,       row->start,
		row->end, row->elapsed_ms, row->max_rss_bytes, row->total_cpu_ms, (int64_t)salt};
	uint64_t hash = 0;

	/* The label identifies the job only where the id is unknown. The constants just mix
	 * bits. */
	for (const char *at = row->job ? "" : row->label; *at; at++)
		hash = (hash ^ (uint8_t)*at) * UINT64_C(0x100000001b3);
	for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
		hash = (hash ^ (uint64_t)parts[i]) * UINT64_C(0x9e3779b97f4a7c15);
		hash ^= hash >> 29;
	}
	if (g_hash_table_size(builder->seen[0]) == ROWS_REMEMBERED) {
		g_hash_table_unref(builder->seen[1]);
		builder->seen[1] = builder->seen[0];
		builder->seen[0] = g_hash_table_new(NULL, NULL);
	}
	return !g_hash_table_add(builder->seen[0], GSIZE_TO_POINTER(hash)) ||
	       g_hash_table_contains(builder->seen[1], GSIZE_TO_POINTER(hash));
}

void run_builder_add_once(struct run_builder *builder, struct acct_row *row, uint64_t salt)
{
	/* sacct ends an id that it has cut off with "+". Such rows can be alike and yet be of
	 * different jobs or steps, so they never count as repeated. */
	const bool identified =
		row->step != STEP_UNREADABLE && (row->job || !g_str_has_suffix(row->label, "+"));

	row->repeated = identified && remember_row(builder, row, salt);
	/* A repeated job's row is still added, to head any step that the first output lacked. */
	if (!row->repeated || row->step == STEP_OF_JOB)
		run_builder_add(builder, row);
}

void run_builder_flush(struct run_builder *builder)
{
	if (!builder->rows->len)
		return;
	const struct acct_row *rows = &g_array_index(builder->rows, struct acct_row, 0);
	const bool has_job_row = rows->step == STEP_OF_JOB;

	if (!rows->repeated || builder->rows->len > 1)
		builder->handler(builder->context,
				 &(struct acct_run){.job = has_job_row ? rows : NULL,
						    .steps = rows + has_job_row,
						    .step_count = builder->rows->len - has_job_row,
						    .from_21_08 = builder->from_21_08,
						    .lacks_rows = builder->lacks_rows});
	builder->lacks_rows = false;
	g_array_set_size(builder->rows, 0);
	g_string_chunk_clear(builder->texts);
}
