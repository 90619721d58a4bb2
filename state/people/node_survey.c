#include "state/people/node_survey.h"

bool shares_cores(const struct telling *telling)
{
	return telling->job->core_rows > 1 || audit_facts(telling->audit)->gang;
}

/* Slurm starts no job on a node until the last one's Epilog has ended there. */
static bool is_closed(const struct node_reading *node)
{
	return node->out_of_service || node->drained || node->completing;
}

struct node_access access_of(const struct telling *telling, int64_t minutes)
{
	const struct reservation *own = job_details_own_reservation(telling->details);
	struct node_access access = {g_hash_table_new(NULL, NULL),
				     own && !own->flexible && own->nodes ? own->node_set : NULL};

	FOR_EACH_STRUCT (const struct reservation, each, telling->details->reservations) {
		if (each == own || (minutes && each->start_time >= telling->now + minutes * 60))
			continue;
		FOR_EACH_VALUE (char, name, each->node_set) {
			/* Only maintenance takes precedence over the job's own reservation. */
			const bool is_its_own = own && g_hash_table_contains(own->node_set, name) &&
						!each->maintenance;

			if (!is_its_own && !g_hash_table_contains(access.reserved, name))
				g_hash_table_insert(access.reserved, name, (void *)each);
		}
	}
	return access;
}

static void survey_node(const struct telling *telling, struct node_access access,
			const struct node_audit *node, struct survey *survey,
			struct room rooms[SUPPOSITIONS])
{
	const struct job_request *request = telling->request;
	const struct offer empty =
		job_request_offer(request, false, node, (struct supposition){.empty = true});

	if (empty.lacks)
		return;

	const struct offer real = job_request_offer(request, shares_cores(telling), node,
						    (struct supposition){.put_right = true});
	const bool required = g_hash_table_contains(request->required, node->reading.name);
	const bool closed = is_closed(&node->reading);
	const bool reserved = waiting_is_reserved(request, access, &node->reading);
	const bool counts[SUPPOSITIONS] = {!closed && !reserved, !closed, !reserved,
					   !closed && !reserved, !closed, !reserved};

	for (enum supposed each = 0; each < SUPPOSITIONS; each++)
		if (counts[each])
			room_add(&rooms[each], each < WITHOUT_JOBS ? real : empty, required);
	survey->capable++;
	if (closed)
		g_ptr_array_add(survey->closed, (void *)node);
	if (closed && real.lacks && !survey->closed_and_busy.node)
		survey->closed_and_busy = (struct shortage){node, real.lacks};
	if (reserved)
		g_ptr_array_add(survey->reserved, (void *)node->reading.name);
	if (closed || reserved)
		return;
	survey->open++;
	if (real.lacks || real.cpus < empty.cpus || real.gres < empty.gres)
		g_array_append_vals(survey->busy, &(struct shortage){node, real.lacks}, 1);
	if (real.lacks)
		return;
	g_ptr_array_add(survey->free, (void *)node->reading.name);
	survey->free_cpus += real.cpus;
	survey->free_gres += real.gres;
	survey->all_verified &= waiting_node_is_verified(telling->audit, node);
}

struct survey survey_of(const struct telling *telling, struct node_access access)
{
	struct survey survey = {.closed = g_ptr_array_new(),
				.reserved = g_ptr_array_new(),
				.free = g_ptr_array_new(),
				.busy = g_array_new(FALSE, FALSE, sizeof(struct shortage)),
				.all_verified = true};
	struct room rooms[SUPPOSITIONS];

	for (enum supposed each = 0; each < SUPPOSITIONS; each++)
		rooms[each] = room_create(telling->request);
	for (uint32_t i = 0; i < audit_node_count(telling->audit); i++) {
		const struct node_audit *node = audit_node_at(telling->audit, i);

		if (waiting_may_use(telling->job, telling->request, access, node))
			survey_node(telling, access, node, &survey, rooms);
	}
	for (enum supposed each = 0; each < SUPPOSITIONS; each++)
		survey.fits[each] = room_suffices(rooms[each]);
	return survey;
}

void survey_clear(struct survey *survey)
{
	g_ptr_array_unref(survey->closed);
	g_ptr_array_unref(survey->reserved);
	g_ptr_array_unref(survey->free);
	g_array_unref(survey->busy);
}
