#include "protocol/slurm/job_details.h"

#include <stdlib.h>
#include <string.h>

#include "protocol/json/field_json.h"
#include "protocol/text/cursor.h"
#include "state/base/job_ids.h"
#include "state/base/lists.h"
#include "state/observation/job_details.h"

/* The details must fit into one request to the daemon. */
enum {
	DEPENDENCIES_TOLD = 50,
	NAMESAKES_TOLD = 50,
	HOST_LIST_BYTES = 24000,
	USER_LIST_BYTES = 2000,
};

/* "afterok:5_4+10(unfulfilled)" or "singleton(unfulfilled)". */
static struct dependency dependency_of(const char *text)
{
	struct dependency dependency = {.type = g_strndup(text, strcspn(text, ":(")),
					.failed = strstr(text, "(failed)") != NULL};

	if (skip_past(&text, ":"))
		dependency.slurm_id = g_strndup(text, strcspn(text, "+("));
	if (skip_past(&text, "+"))
		take_number(&text, &dependency.delay_minutes);
	return dependency;
}

/* A singleton waits for those jobs of its user and name that run, or were submitted before it. */
static void add_namesakes(const slurm_job_info_t *job, GArray *ids)
{
	job_info_msg_t *reply = NULL;

	if (slurm_load_job_user(&reply, job->user_id, SHOW_ALL | SHOW_LOCAL) != SLURM_SUCCESS)
		return;
	for (uint32_t i = 0; i < reply->record_count && ids->len < NAMESAKES_TOLD; i++) {
		const slurm_job_info_t *other = &reply->job_array[i];
		const uint32_t state = other->job_state & JOB_STATE_BASE;

		if (g_strcmp0(other->name, job->name) == 0 &&
		    (state == JOB_RUNNING || state == JOB_SUSPENDED ||
		     (state == JOB_PENDING && release_job_id(other) < release_job_id(job))))
			job_ids_add(ids, release_job_id(other));
	}
	slurm_free_job_info_msg(reply);
}

/* Nothing announces that a pending job's reason has changed, so the daemon's can be old. */
static void add_awaited_reason(struct dependency *dependency)
{
	job_info_msg_t *reply = NULL;
	const char *rest = dependency->slurm_id;
	uint32_t id = 0;

	if (!rest || !take_number(&rest, &id) || *rest ||
	    release_load_job(&reply, id) != SLURM_SUCCESS)
		return;
	if (reply->record_count == 1 && reply->job_array->state_reason != WAIT_NO_REASON)
		dependency->reason = g_strdup(release_job_reason(reply->job_array));
	slurm_free_job_info_msg(reply);
}

static void add_dependencies(const slurm_job_info_t *job, struct job_details *details)
{
	g_auto(GStrv) conditions = g_strsplit_set(job->dependency, ",?", -1);

	details->any_dependency_will_do = strchr(job->dependency, '?') != NULL;
	for (char **text = conditions; *text; text++) {
		if (details->dependencies->len >= DEPENDENCIES_TOLD && !strstr(*text, "(failed)"))
			continue;
		struct dependency dependency = dependency_of(*text);

		g_array_append_val(details->dependencies, dependency);
		if (details->dependencies->len > DEPENDENCIES_TOLD)
			break;
	}
	if (job->state_reason != WAIT_DEPENDENCY || !details->dependencies->len)
		return;
	if (strstr(job->dependency, "singleton"))
		add_namesakes(job, details->namesakes);
	else
		add_awaited_reason(&g_array_index(details->dependencies, struct dependency, 0));
}

static int compare_starts(const void *a, const void *b)
{
	const time_t left = ((const reserve_info_t *)a)->start_time;
	const time_t right = ((const reserve_info_t *)b)->start_time;

	return (left > right) - (left < right);
}

/* The job's own, and those that it would run into if it started now. */
static bool concerns(const reserve_info_t *reservation, const slurm_job_info_t *job, time_t now)
{
	return list_has(job->resv_name, reservation->name) ||
	       (reservation->end_time > now &&
		(job->time_limit >= NO_VAL ||
		 reservation->start_time < now + (time_t)job->time_limit * 60));
}

static uint32_t period_minutes_of(const reserve_info_t *reservation)
{
	static const struct {
		uint64_t flag;
		uint32_t hours;
	} periods[] = {
		{RESERVE_FLAG_WEEKLY, 7 * 24},  {RESERVE_FLAG_WEEKEND, 6 * 24},
		{RESERVE_FLAG_WEEKDAY, 3 * 24}, {RESERVE_FLAG_DAILY, 24},
#ifdef RESERVE_FLAG_HOURLY
		{RESERVE_FLAG_HOURLY, 1},
#endif
	};

	for (size_t i = 0; i < G_N_ELEMENTS(periods); i++)
		if (reservation->flags & periods[i].flag)
			return periods[i].hours * 60;
	return 0;
}

static void add_reservations(const slurm_job_info_t *job, struct job_details *details)
{
	reserve_info_msg_t *reply = NULL;
	size_t bytes = 0;

	if (slurm_load_reservations(0, &reply) != SLURM_SUCCESS)
		return;
	details->knows_reservations = true;
	if (reply->record_count)
		qsort(reply->reservation_array, reply->record_count, sizeof(reserve_info_t),
		      compare_starts);
	for (uint32_t i = 0; i < reply->record_count && details->knows_reservations; i++) {
		const reserve_info_t *each = &reply->reservation_array[i];

		if (!concerns(each, job, time(NULL)))
			continue;
		const char *users = list_has(job->resv_name, each->name) && each->users &&
						    strlen(each->users) < USER_LIST_BYTES
					    ? each->users
					    : NULL;

		bytes += each->node_list ? strlen(each->node_list) : 0;
		details->knows_reservations =
			bytes <= HOST_LIST_BYTES && details->reservations->len < RESERVATIONS_TOLD;
		if (details->knows_reservations)
			g_array_append_vals(
				details->reservations,
				&(struct reservation){
					.name = g_strdup(each->name),
					.nodes = g_strdup(each->node_list),
					.licenses = g_strdup(each->licenses),
					.users = g_strdup(users),
					.start_time = each->start_time,
					.end_time = each->end_time,
					.period_minutes = period_minutes_of(each),
					.maintenance = each->flags & RESERVE_FLAG_MAINT,
					.partial = each->core_spec_cnt > 0,
					.flexible = each->flags &
						    (RESERVE_FLAG_FLEX | RESERVE_FLAG_ANY_NODES)},
				1);
	}
	slurm_free_reservation_info_msg(reply);
}

static void add_task(const slurm_job_info_t *task, struct job_details *details)
{
	const uint32_t waiting = release_waiting_tasks(task);
	g_autofree char *slurm_id =
		task->array_task_str
			? g_strdup_printf("%u_%.*s", task->array_job_id,
					  (int)strspn(task->array_task_str, "0123456789"),
					  task->array_task_str)
			: g_strdup_printf("%u_%u", task->array_job_id, task->array_task_id);

	const bool is_in_vain = (task->job_state & JOB_STATE_BASE) == JOB_PENDING &&
				task->state_reason == WAIT_DEP_INVALID;

	job_details_add_tasks(
		details, is_in_vain ? "PENDING on a failed dependency" : release_job_state(task),
		slurm_id, MAX(waiting, 1));
}

static void add_siblings(const slurm_job_info_t *job, const job_info_msg_t *siblings,
			 struct job_details *details)
{
	const uint32_t id = release_job_id(job);

	for (uint32_t i = 0; i < siblings->record_count; i++) {
		const slurm_job_info_t *other = &siblings->job_array[i];

		if (other->array_job_id == id)
			add_task(other, details);
		if (other->het_job_id == id && other != job && details->parts->len < PARTS_TOLD)
			g_array_append_vals(
				details->parts,
				&(struct job_part){release_job_id(other),
						   g_strdup(other->state_reason == WAIT_NO_REASON
								    ? NULL
								    : release_job_reason(other)),
						   other->start_time},
				1);
	}
}

char *slurm_job_details_text(const slurm_job_info_t *job, const job_info_msg_t *siblings)
{
	const uint32_t state = job->job_state & JOB_STATE_BASE;
	struct job_details details = job_details_blank();

	details.reservation = g_strdup(job->resv_name);
	details.output = g_strdup(job->std_out);
	details.work_dir = g_strdup(job->work_dir);
	details.last_host = g_strdup(job->batch_host);
	details.failed_node = g_strdup(release_failed_node(job));
	details.begin_time = job->eligible_time;
	details.deadline = job->deadline;
	details.array_limit = job->array_max_tasks;
	if (job->dependency)
		add_dependencies(job, &details);
	if (siblings && siblings->record_count > 1)
		add_siblings(job, siblings, &details);
	if (state == JOB_PENDING ? job->priority && job->state_reason != WAIT_DEPENDENCY
				 : state == JOB_RUNNING && job->resv_name)
		add_reservations(job, &details);

	g_autoptr(json_t) object = fields_to_json(&details, job_details_fields);

	job_details_clear(&details);
	return json_line(object);
}
