#include "state/observation/job_details.h"
#include "state/base/lists.h"

const struct field dependency_fields[] = {
	FIELD(dependency, type, TEXT, .required = true),
	FIELD(dependency, slurm_id, TEXT),
	FIELD(dependency, reason, TEXT),
	FIELD(dependency, delay_minutes, U32),
	FIELD(dependency, failed, FLAG),
	{0},
};

const struct field reservation_fields[] = {
	FIELD(reservation, name, TEXT, .required = true),
	FIELD(reservation, nodes, TEXT),
	FIELD(reservation, licenses, TEXT),
	FIELD(reservation, users, TEXT),
	FIELD(reservation, start_time, NUMBER),
	FIELD(reservation, end_time, NUMBER),
	FIELD(reservation, period_minutes, U32),
	FIELD(reservation, maintenance, FLAG),
	FIELD(reservation, partial, FLAG),
	FIELD(reservation, flexible, FLAG),
	FIELD(reservation, node_set, BY_HAND),
	{0},
};

static const struct field task_group_fields[] = {
	FIELD(task_group, state, TEXT, .required = true),
	FIELD(task_group, count, U32),
	FIELD(task_group, first, TEXT, .required = true),
	{0},
};

static const struct field job_part_fields[] = {
	FIELD(job_part, id, U32),
	FIELD(job_part, reason, TEXT),
	FIELD(job_part, start_time, NUMBER),
	{0},
};

static void task_group_clear(void *group)
{
	fields_clear(group, task_group_fields);
}

static void job_part_clear(void *part)
{
	fields_clear(part, job_part_fields);
}

static void dependency_clear(void *dependency)
{
	fields_clear(dependency, dependency_fields);
}

static void reservation_clear(void *item)
{
	struct reservation *reservation = item;

	g_clear_pointer(&reservation->node_set, g_hash_table_unref);
	fields_clear(reservation, reservation_fields);
}

const struct field job_details_fields[] = {
	FIELD(job_details, reservation, TEXT),
	FIELD(job_details, output, TEXT),
	FIELD(job_details, work_dir, TEXT),
	FIELD(job_details, last_host, TEXT),
	FIELD(job_details, failed_node, TEXT),
	FIELD(job_details, begin_time, NUMBER),
	FIELD(job_details, deadline, NUMBER),
	FIELD(job_details, array_limit, U32),
	FIELD(job_details, any_dependency_will_do, FLAG),
	FIELD(job_details, knows_reservations, FLAG),
	FIELD(job_details, dependencies, LIST, FIELD_ITEMS(dependency, dependency_fields),
	      .clear_item = dependency_clear),
	FIELD(job_details, namesakes, JOB_IDS),
	FIELD(job_details, reservations, LIST, FIELD_ITEMS(reservation, reservation_fields),
	      .clear_item = reservation_clear),
	FIELD(job_details, tasks, LIST, FIELD_ITEMS(task_group, task_group_fields),
	      .clear_item = task_group_clear),
	FIELD(job_details, parts, LIST, FIELD_ITEMS(job_part, job_part_fields),
	      .clear_item = job_part_clear),
	{0},
};

struct job_details job_details_blank(void)
{
	struct job_details details = {0};

	fields_init(&details, job_details_fields);
	return details;
}

void job_details_clear(struct job_details *details)
{
	fields_clear(details, job_details_fields);
}

const struct reservation *job_details_own_reservation(const struct job_details *details)
{
	FOR_EACH_STRUCT (const struct reservation, reservation, details->reservations)
		if (list_has(details->reservation, reservation->name))
			return reservation;
	return NULL;
}

void job_details_add_tasks(struct job_details *details, const char *state, const char *slurm_id,
			   uint32_t count)
{
	FOR_EACH_STRUCT (struct task_group, group, details->tasks) {
		if (g_str_equal(group->state, state)) {
			group->count += count;
			return;
		}
	}
	g_array_append_vals(details->tasks,
			    &(struct task_group){g_strdup(state), count, g_strdup(slurm_id)}, 1);
}

uint32_t job_details_count_tasks(const struct job_details *details)
{
	uint32_t count = 0;

	FOR_EACH_STRUCT (const struct task_group, group, details->tasks)
		count += group->count;
	return count;
}

const char *job_details_failed_task(const struct job_details *details, const char *told_state)
{
	static const char *const failures[] = {"BOOT_FAIL",     "DEADLINE",  "FAILED",  "NODE_FAIL",
					       "OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT", NULL};

	if (told_state && g_strv_contains(failures, told_state))
		return NULL;
	FOR_EACH_STRUCT (const struct task_group, group, details->tasks)
		if (g_strv_contains(failures, group->state))
			return group->first;
	return NULL;
}

char *job_details_word_tasks(const struct job_details *details)
{
	if (job_details_count_tasks(details) < 2)
		return NULL;

	GString *text = g_string_new(NULL);

	FOR_EACH_STRUCT (const struct task_group, group, details->tasks)
		g_string_append_printf(text, "%s%u %s (%s%s)",
				       text->len ? ", " : "Its tasks: ", group->count, group->state,
				       group->count > 1 ? "such as " : "", group->first);
	return g_string_free(g_string_append_c(text, '.'), FALSE);
}
