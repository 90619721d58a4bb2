/* Jobs and steps from slurmdbd. */
#include <errno.h>
#include <inttypes.h>
#include <pwd.h>
#include <slurm/slurmdb.h>
#include <string.h>

#include "protocol/accounting/acct_json.h"
#include "protocol/slurm/database.h"
#include "protocol/slurm/release.h"
#include "protocol/text/cursor.h"

/* The ids in the database's TRES strings. Allocated memory is in MiB, used memory in bytes, and
 * used CPU in milliseconds. */
#define TRES_CPU_KEY "1="
#define TRES_MEMORY_KEY "2="

static const struct {
	uint32_t code;
	enum row_state state;
	const char *name;
} states[] = {
	{JOB_RESIZING, ROW_RESIZED, "RESIZING"},
	{JOB_REQUEUE, ROW_ENDED, "REQUEUED"},
	{JOB_REVOKED, ROW_ENDED, "REVOKED"},
	{JOB_PENDING, ROW_OPEN, "PENDING"},
	{JOB_RUNNING, ROW_OPEN, "RUNNING"},
	{JOB_SUSPENDED, ROW_OPEN, "SUSPENDED"},
	{JOB_COMPLETE, ROW_ENDED, "COMPLETED"},
	{JOB_CANCELLED, ROW_ENDED, "CANCELLED"},
	{JOB_FAILED, ROW_ENDED, "FAILED"},
	{JOB_TIMEOUT, ROW_ENDED, "TIMEOUT"},
	{JOB_NODE_FAIL, ROW_ENDED, "NODE_FAIL"},
	{JOB_PREEMPTED, ROW_ENDED, "PREEMPTED"},
	{JOB_BOOT_FAIL, ROW_ENDED, "BOOT_FAIL"},
	{JOB_DEADLINE, ROW_ENDED, "DEADLINE"},
	{JOB_OOM, ROW_OUT_OF_MEMORY, "OUT_OF_MEMORY"},
};

static void set_state(struct acct_row *row, uint32_t code)
{
	for (size_t i = 0; i < G_N_ELEMENTS(states) && !row->state_name; i++) {
		if (states[i].code > JOB_STATE_BASE ? code & states[i].code
						    : (code & JOB_STATE_BASE) == states[i].code) {
			row->state = states[i].state;
			row->state_name = states[i].name;
		}
	}
}

static int64_t tres_amount(const char *list, const char *key, int64_t unit)
{
	uint64_t amount = 0;

	for (const char *at = list; at; at = strchr(at, ',')) {
		at += *at == ',';
		if (skip(&at, key))
			return take_amount(&at, &amount) &&
					       amount < (UINT64_C(1) << 60) / (uint64_t)unit
				       ? (int64_t)amount * unit
				       : AMOUNT_UNKNOWN;
	}
	return AMOUNT_UNKNOWN;
}

static void emit_step(const struct acct_row *job, const slurmdb_step_rec_t *step,
		      line_emitter *emit)
{
	const uint32_t number = step->step_id.step_id;
	struct acct_row row = acct_row_blank();

	row.job = job->job;
	row.sluid = job->sluid;
	row.step = number <= INT32_MAX ? (int32_t)number : STEP_INTERACTIVE;
	if (number == SLURM_BATCH_SCRIPT || number == SLURM_EXTERN_CONT)
		row.step = number == SLURM_BATCH_SCRIPT ? STEP_BATCH : STEP_EXTERN;
	set_state(&row, step->state);
	row.nodes = step->nodes;
	row.start = step->start;
	row.end = step->end;
	row.elapsed_ms = step->elapsed * INT64_C(1000);
	row.node_count = step->nnodes;
	row.tasks = step->ntasks;
	row.cpus = tres_amount(step->tres_alloc_str, TRES_CPU_KEY, 1);
	row.allocated_bytes = tres_amount(step->tres_alloc_str, TRES_MEMORY_KEY, 1 << 20);
	row.max_rss_bytes = tres_amount(step->stats.tres_usage_in_max, TRES_MEMORY_KEY, 1);
	row.busiest_task_ms = tres_amount(step->stats.tres_usage_in_max, TRES_CPU_KEY, 1);
	row.idlest_task_ms = tres_amount(step->stats.tres_usage_in_min, TRES_CPU_KEY, 1);
	if (step->tot_cpu_sec < NO_VAL)
		row.total_cpu_ms =
			(int64_t)step->tot_cpu_sec * 1000 + (int64_t)(step->tot_cpu_usec / 1000);
	emit("row", acct_row_to_json(&row));
}

/* `mask` is hexadecimal, without "0x". */
static bool mask_has(const char *mask, size_t digits, size_t index)
{
	return index < digits * 4 &&
	       ((unsigned)g_ascii_xdigit_value(mask[digits - 1 - index / 4]) & (1U << (index % 4)));
}

/* Tasks that never started share one record, with a mask of their indexes: "9_[2-8,11]". NULL if
 * there are none, or the list would be too long to show. */
static char *label_of_tasks(const slurmdb_job_rec_t *job)
{
	enum {
		LIST_LIMIT = 200
	};
	const char *mask = job->array_task_str;

	if (!job->array_job_id || !mask || !skip(&mask, "0x"))
		return NULL;

	const size_t digits = strlen(mask);
	g_autoptr(GString) list = g_string_new(NULL);

	for (size_t index = 0; index < digits * 4 && list->len <= LIST_LIMIT; index++) {
		const bool continues_run = index && mask_has(mask, digits, index - 1);

		if (!mask_has(mask, digits, index))
			continue;
		if (!continues_run)
			g_string_append_printf(list, "%s%zu", list->len ? "," : "", index);
		else if (!mask_has(mask, digits, index + 1))
			g_string_append_printf(list, "-%zu", index);
	}
	return list->len && list->len <= LIST_LIMIT
		       ? g_strdup_printf("%u_[%s]", job->array_job_id, list->str)
		       : NULL;
}

static char *label_of(const slurmdb_job_rec_t *job)
{
	if (job->array_job_id && job->array_task_id != NO_VAL)
		return g_strdup_printf("%u_%u", job->array_job_id, job->array_task_id);
	if (job->het_job_id && job->het_job_id != NO_VAL)
		return g_strdup_printf("%u+%u", job->het_job_id, job->het_job_offset);
	char *tasks = label_of_tasks(job);

	return tasks ? tasks : g_strdup_printf("%u", job->jobid);
}

static void emit_job(const slurmdb_job_rec_t *job, line_emitter *emit)
{
	const struct passwd *account = job->user ? NULL : getpwuid(job->uid);
	const uint64_t megabytes = job->req_mem & ~MEM_PER_CPU;
	g_autofree char *label = label_of(job);
	struct acct_row row = acct_row_blank();

	row.label = label;
	row.name = job->jobname;
	row.user = account ? account->pw_name : job->user;
	row.account = job->account;
	row.partition = job->partition;
	row.exit_status = job->exitcode;
	row.cancelled_by = job->requid < NO_VAL ? job->requid : AMOUNT_UNKNOWN;
	row.time_limit_minutes = job->timelimit < NO_VAL ? job->timelimit : AMOUNT_UNKNOWN;
	row.failed_node = release_stored_failed_node(job);
	row.nodes = job->start ? job->nodes : NULL;
	row.job = job->jobid;
	row.sluid = SLURM_SINCE(24, 11) ? job->db_index : 0;
	set_state(&row, job->state);
	row.submit = job->submit;
	row.start = job->start;
	row.end = job->end;
	row.elapsed_ms = job->elapsed * INT64_C(1000);
	row.node_count = job->alloc_nodes;
	row.cpus = tres_amount(job->tres_alloc_str, TRES_CPU_KEY, 1);
	row.allocated_bytes = tres_amount(job->tres_alloc_str, TRES_MEMORY_KEY, 1 << 20);
	row.request_bytes = megabytes < UINT32_MAX ? (int64_t)megabytes << 20 : AMOUNT_UNKNOWN;
	row.request_basis = job->req_mem & MEM_PER_CPU ? MEMORY_PER_CPU : MEMORY_PER_NODE;
	emit("row", acct_row_to_json(&row));

	void *each = job->steps ? slurm_list_iterator_create(job->steps) : NULL;
	for (const slurmdb_step_rec_t *step = NULL; each && (step = slurm_list_next(each));)
		emit_step(&row, step, emit);
	if (each)
		slurm_list_iterator_destroy(each);
}

static void *list_create(GPtrArray *lists)
{
	void *list = slurm_list_create(g_free);

	g_ptr_array_add(lists, list);
	return list;
}

static void list_free(void *list)
{
	slurm_list_destroy(list);
}

static void select_job(void *list, const char *text)
{
	slurm_selected_step_t *selected = g_new0(slurm_selected_step_t, 1);

	selected->array_task_id = selected->het_job_offset = NO_VAL;
	selected->step_id.step_id = selected->step_id.step_het_comp = NO_VAL;
	take_number(&text, &selected->step_id.job_id);
	if (skip(&text, "_"))
		take_number(&text, &selected->array_task_id);
	else if (skip(&text, "+"))
		take_number(&text, &selected->het_job_offset);
	slurm_list_append(list, selected);
}

/* Returns a name that is no user's, or NULL. */
static const char *select_users(slurmdb_job_cond_t *condition, const json_t *users,
				GPtrArray *lists)
{
	condition->userid_list = json_array_size(users) ? list_create(lists) : NULL;
	FOR_EACH_JSON (user, users) {
		const char *name = json_string_value(user);
		const struct passwd *account = getpwnam(name);
		if (!account && name[strspn(name, "0123456789")])
			return name;
		slurm_list_append(condition->userid_list,
				  account ? g_strdup_printf("%u", account->pw_uid)
					  : g_strdup(name));
	}
	return NULL;
}

static void select_rows(slurmdb_job_cond_t *condition, const char *query, const json_t *request,
			GPtrArray *lists)
{
	const json_t *jobs = json_object_get(request, "jobs");

	condition->usage_start = json_get_number(request, "since");
	condition->usage_end = json_get_number(request, "until");
	condition->used_nodes = (char *)json_get_text(request, "nodes");
	if (json_get_text(request, "cluster")) {
		condition->cluster_list = list_create(lists);
		slurm_list_append(condition->cluster_list,
				  g_strdup(json_get_text(request, "cluster")));
	}
	if (strcmp(query, "open") == 0) {
		condition->flags |= JOBCOND_FLAG_RUNAWAY;
	} else if (strcmp(query, "running") == 0) {
		condition->usage_start = condition->usage_end++;
	} else if (strcmp(query, "named") == 0) {
		condition->step_list = list_create(lists);
		FOR_EACH_JSON (job, jobs)
			select_job(condition->step_list, json_string_value(job));
	} else {
		/* With final states, the database goes by the end time alone. */
		condition->state_list = list_create(lists);
		for (size_t i = 0; i < G_N_ELEMENTS(states); i++)
			if (states[i].state != ROW_OPEN)
				slurm_list_append(condition->state_list,
						  g_strdup_printf("%u", states[i].code));
	}
}

static bool belongs(const char *query, const json_t *request, const slurmdb_job_rec_t *job)
{
	if (strcmp(query, "ended") == 0)
		return job->end >= json_get_number(request, "since") &&
		       job->end < json_get_number(request, "until");
	return strcmp(query, "running") != 0 || !job->end ||
	       job->end >= json_get_number(request, "until");
}

json_t *slurm_answer_rows(const char *query, const json_t *request, line_emitter *emit)
{
	/* Left at zero, db_flags makes every query succeed with no jobs. */
	slurmdb_job_cond_t condition = {.db_flags = SLURMDB_JOB_FLAG_NOTSET,
					.flags = JOBCOND_FLAG_DUP | JOBCOND_FLAG_NO_TRUNC};
	g_autoptr(GPtrArray) lists = g_ptr_array_new_with_free_func(list_free);
	const char *stranger = select_users(&condition, json_object_get(request, "users"), lists);

	if (stranger)
		return json_pack("{ss+}", "error", "there is no user ", stranger);
	select_rows(&condition, query, request, lists);

	/* With slurmdbd down there is still a connection, and only errno tells. */
	errno = 0;
	void *connection = slurmdb_connection_get(NULL);
	void *jobs = errno ? NULL : slurmdb_jobs_get(connection, &condition);
	const int problem = errno;
	slurmdb_connection_close(&connection);
	if (!jobs)
		return json_pack("{ss+}", "error", "slurmdbd cannot be read: ",
				 problem ? slurm_strerror(problem) : "it refused the query");

	void *each = slurm_list_iterator_create(jobs);
	for (const slurmdb_job_rec_t *job = NULL; (job = slurm_list_next(each));)
		if (belongs(query, request, job))
			emit_job(job, emit);
	slurm_list_iterator_destroy(each);
	slurm_list_destroy(jobs);
	return json_object();
}
