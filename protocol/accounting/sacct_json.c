#include "protocol/accounting/sacct_json.h"

#include <inttypes.h>

#include "protocol/accounting/sacct_values.h"
#include "protocol/saved/saved_list.h"
#include "protocol/text/cursor.h"
#include "state/base/error.h"

#define AMOUNT_LIMIT (INT64_C(1) << 40)

/* Of MiB, milliseconds, seconds or things: small enough to be multiplied. */
static int64_t amount_at(const json_t *item, const char *path)
{
	const int64_t number = saved_number(item, path);

	return number < AMOUNT_LIMIT ? number : AMOUNT_UNKNOWN;
}

static int64_t scaled(int64_t amount, int64_t unit)
{
	return amount >= 0 && amount < AMOUNT_LIMIT ? amount * unit : AMOUNT_UNKNOWN;
}

static int64_t time_at(const json_t *item, const char *path)
{
	const int64_t time = amount_at(item, path);

	return MAX(time, 0);
}

static int64_t tres_count(const json_t *item, const char *path, const char *type)
{
	const json_t *list = json_get_path(item, path);

	FOR_EACH_JSON (entry, list)
		if (g_strcmp0(json_get_text(entry, "type"), type) == 0)
			return saved_number(entry, "count");
	return AMOUNT_UNKNOWN;
}

/* A requeued or resized run has that flag after the state PENDING. */
static bool read_state(const json_t *flags, struct acct_row *row)
{
	for (size_t i = json_array_size(flags); i-- > 0 && !row->state_name;) {
		const char *name = json_string_value(json_array_get(flags, i));
		if (name && sacct_read_state(name, &row->state) && row->state != ROW_STATE_UNKNOWN)
			row->state_name = name;
	}
	return row->state_name != NULL;
}

static bool read_shared_fields(const json_t *item, const char *state_path, struct acct_row *row)
{
	row->start = time_at(item, "time.start");
	row->end = time_at(item, "time.end");
	row->elapsed_ms = scaled(saved_number(item, "time.elapsed"), 1000);
	row->cpus = scaled(tres_count(item, "tres.allocated", "cpu"), 1);
	row->allocated_bytes = scaled(tres_count(item, "tres.allocated", "mem"), 1 << 20);
	return read_state(json_get_path(item, state_path), row);
}

/* What the database calls usage "in" is under "requested". */
static bool take_step(struct run_builder *builder, const struct acct_row *job, const json_t *item)
{
	const char *id = saved_text(item, "step.id");
	const char *number = id ? strchr(id, '.') : NULL;
	const int64_t seconds = amount_at(item, "time.total.seconds");
	const int64_t microseconds = amount_at(item, "time.total.microseconds");
	struct acct_row row = acct_row_blank();

	if (!number || !read_shared_fields(item, "state", &row))
		return false;
	number++;
	row.step = step_number_take(&number);
	row.label = job->label;
	row.job = job->job;
	row.sluid = job->sluid;
	row.nodes = saved_text(item, "nodes.range");
	row.node_count = amount_at(item, "nodes.count");
	row.tasks = amount_at(item, "tasks.count");
	row.max_rss_bytes = tres_count(item, "tres.requested.max", "mem");
	row.busiest_task_ms = scaled(tres_count(item, "tres.requested.max", "cpu"), 1);
	row.idlest_task_ms = scaled(tres_count(item, "tres.requested.min", "cpu"), 1);
	if (seconds >= 0 && microseconds >= 0)
		row.total_cpu_ms = seconds * 1000 + microseconds / 1000;
	run_builder_add_once(builder, &row, 0);
	return true;
}

static char *label_of(const json_t *item, int64_t id)
{
	const int64_t array = saved_number(item, "array.job_id");
	const int64_t task = saved_number(item, "array.task_id");
	const int64_t leader = saved_number(item, "het.job_id");
	const int64_t offset = saved_number(item, "het.job_offset");

	if (array > 0 && task >= 0)
		return g_strdup_printf("%" PRId64 "_%" PRId64, array, task);
	if (leader > 0 && offset >= 0)
		return g_strdup_printf("%" PRId64 "+%" PRId64, leader, offset);
	return g_strdup_printf("%" PRId64, id);
}

static bool take_job(void *builder, const json_t *item, GError **error)
{
	const int64_t id = saved_number(item, "job_id");
	const int64_t per_cpu = saved_number(item, "required.memory_per_cpu");
	const json_t *steps = json_object_get(item, "steps");
	g_autofree char *label = label_of(item, id);
	struct acct_row row = acct_row_blank();

	if (json_object_get(item, "job_state"))
		return fail(error, "this is the output of scontrol or squeue, which is for "
				   "'sledger check'");
	if (id <= 0 || id > UINT32_MAX || !read_shared_fields(item, "state.current", &row))
		return fail(error,
			    "a job lacks its id or state in the form of Slurm 24.11 and later");
	row.job = (uint32_t)id;
	row.label = label;
	row.sluid = saved_text(item, "sluid") ? sluid_read(saved_text(item, "sluid")) : 0;
	row.name = saved_text(item, "name");
	row.user = saved_text(item, "user");
	row.account = saved_text(item, "account");
	row.partition = saved_text(item, "partition");
	row.nodes = row.start ? saved_text(item, "nodes") : NULL;
	row.submit = time_at(item, "time.submission");
	row.node_count = amount_at(item, "allocation_nodes");
	row.request_basis = per_cpu > 0 ? MEMORY_PER_CPU : MEMORY_PER_NODE;
	row.request_bytes = scaled(
		per_cpu > 0 ? per_cpu : saved_number(item, "required.memory_per_node"), 1 << 20);
	if (saved_number(item, "exit_code.signal.id") > 0)
		row.exit_status = saved_number(item, "exit_code.signal.id") & 0x7f;
	else if (saved_number(item, "exit_code.return_code") >= 0)
		row.exit_status = (saved_number(item, "exit_code.return_code") & 0xff) << 8;
	run_builder_add_once(builder, &row, 0);
	FOR_EACH_JSON (step, steps)
		if (!take_step(builder, &row, step))
			return fail(error,
				    "a step of job %s lacks its id or state in the form of Slurm "
				    "24.11 and later",
				    label);
	return true;
}

bool sacct_json_read(struct text_file *file, struct run_builder *builder, GError **error)
{
	builder->from_21_08 = true;
	return saved_list_read(file, "jobs", "sacct -D --json", take_job, builder, NULL, error);
}
