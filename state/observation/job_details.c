#include "state/observation/job_details.h"
#include "state/base/lists.h"

const struct field dependency_fields[] = {
	FIELD(dependency, type, TEXT, .required = true),
	FIELD(dependency, slurm_id, TEXT),
	FIELD(dependency, delay_minutes, U32),
	FIELD(dependency, failed, FLAG),
	{0},
};

const struct field reservation_fields[] = {
	FIELD(reservation, name, TEXT, .required = true),
	FIELD(reservation, nodes, TEXT),
	FIELD(reservation, licenses, TEXT),
	FIELD(reservation, start_time, NUMBER),
	FIELD(reservation, end_time, NUMBER),
	FIELD(reservation, maintenance, FLAG),
	FIELD(reservation, partial, FLAG),
	FIELD(reservation, flexible, FLAG),
	FIELD(reservation, node_set, BY_HAND),
	{0},
};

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
