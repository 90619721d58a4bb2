#include "state/accounting/record.h"

#include <string.h>

enum {
	RUN_STEP_LIMIT = 100000, /* the rest are judged without their job's row */
	TEXT_BLOCK = 900,
};

static const char *const step_names[] = {"batch", "extern", "interactive", "?"};

struct acct_row acct_row_blank(void)
{
	const int64_t unknown = AMOUNT_UNKNOWN;

	return (struct acct_row){.step = STEP_OF_JOB,
				 .state = ROW_STATE_UNKNOWN,
				 .elapsed_ms = unknown,
				 .exit_status = unknown,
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

	for (; g_ascii_isdigit(text[length]) && length < 9; length++)
		number = number * 10 + text[length] - '0';
	*cursor += length;
	if (length)
		return g_ascii_isdigit(**cursor) ? STEP_UNREADABLE : number;
	while (g_ascii_islower(text[length]))
		length++;
	*cursor += length;
	/* sacct cuts a long id short. */
	for (int32_t i = 0; length && i < STEP_BATCH - STEP_UNREADABLE; i++)
		if (strncmp(text, step_names[i], length) == 0)
			return STEP_BATCH - i;
	return STEP_UNREADABLE;
}

void run_builder_init(struct run_builder *builder, acct_run_handler *handler, void *context)
{
	*builder = (struct run_builder){.rows = g_array_new(FALSE, FALSE, sizeof(struct acct_row)),
					.texts = g_string_chunk_new(TEXT_BLOCK),
					.handler = handler,
					.context = context};
}

void run_builder_clear(struct run_builder *builder)
{
	g_array_unref(builder->rows);
	g_string_chunk_free(builder->texts);
}

bool run_builder_continues(const struct run_builder *builder, const struct acct_row *row)
{
	const struct acct_row *first =
		builder->rows->len ? &g_array_index(builder->rows, struct acct_row, 0) : NULL;

	if (!first || (row->job && first->job))
		return first && row->job == first->job;
	return g_strcmp0(row->label, first->label) == 0;
}

static const char *keep(struct run_builder *builder, const char *text)
{
	return text ? g_string_chunk_insert(builder->texts, text) : NULL;
}

void run_builder_add(struct run_builder *builder, const struct acct_row *row)
{
	if (row->step == STEP_OF_JOB || !run_builder_continues(builder, row) ||
	    builder->rows->len > RUN_STEP_LIMIT)
		run_builder_flush(builder);
	g_array_append_vals(builder->rows, row, 1);

	struct acct_row *kept =
		&g_array_index(builder->rows, struct acct_row, builder->rows->len - 1);
	const bool first = builder->rows->len == 1;
	kept->label = first ? keep(builder, row->label) : kept[-1].label;
	kept->name = first ? keep(builder, row->name) : NULL;
	kept->user = first ? keep(builder, row->user) : kept[-1].user;
	kept->account = first ? keep(builder, row->account) : kept[-1].account;
	kept->partition = first ? keep(builder, row->partition) : kept[-1].partition;
	kept->nodes = keep(builder, row->nodes);
	kept->state_name = keep(builder, row->state_name);
}

void run_builder_flush(struct run_builder *builder)
{
	if (!builder->rows->len)
		return;
	const struct acct_row *rows = &g_array_index(builder->rows, struct acct_row, 0);
	const bool headed = rows->step == STEP_OF_JOB;

	builder->handler(builder->context,
			 &(struct acct_run){headed ? rows : NULL, rows + headed,
					    builder->rows->len - headed, builder->from_21_08});
	g_array_set_size(builder->rows, 0);
	g_string_chunk_clear(builder->texts);
}
