#include "state/people/waiting.h"

#include <string.h>

#include "state/repair/drains.h"

struct search {
	const struct audit *audit;
	const struct job_request *request;
	bool shares_cores;
	struct room as_counted;
	struct room put_right;
	GPtrArray *unverified;
	GHashTable *shortages; /* resource -> on how many nodes */
	guint worst_shortage;
	guint allowed; /* nodes */
	struct wait_cause verdict;
};

static bool loses_capacity(const struct finding *finding)
{
	return finding_traits(finding)->loss == LOSS_LOST && !finding_is_usage(finding);
}

bool waiting_node_is_troubled(const struct node_audit *node)
{
	g_autoptr(GPtrArray) findings = subject_audit_findings(&node->subject);

	FOR_EACH_POINTER (const struct finding, finding, findings)
		if (loses_capacity(finding))
			return true;
	return node_has_our_drain(&node->reading);
}

/* The finding that our drain's reason names, or 0. */
static uint64_t node_drain_finding(const struct node_reading *reading)
{
	return node_has_our_drain(reading) && g_str_has_prefix(reading->reason, DRAIN_REASON_PREFIX)
		       ? g_ascii_strtoull(reading->reason + strlen(DRAIN_REASON_PREFIX), NULL, 10)
		       : 0;
}

/* What the job could have on the node: as Slurm counts or, with `put_right`, with every fault
 * corrected except those of the resource `but` (may be NULL). */
static struct offer offer_of(const struct search *search, const struct node_audit *node,
			     bool put_right, const char *but)
{
	return job_request_offer(search->request, search->shares_cores, node,
				 (struct supposition){.put_right = put_right, .but = but});
}

/* Whether the job is worse off with `offer` than with `right`, the offer with every fault put
 * right. CPUs and GRES beyond what it asks for make no difference. */
static bool falls_short(const struct job_request *request, struct offer offer, struct offer right)
{
	const uint64_t gres = request->gres_in_all.length ? request->gres_in_all.items[0].count : 0;

	return offer.lacks || offer.cpus < MIN(right.cpus, request->cpus) ||
	       offer.gres < MIN(right.gres, gres);
}

/* Adds to the verdict the node, the finding behind our drain of it, and each finding that by itself
 * leaves the job less than `right`, the offer with every fault put right. */
static void blame_node(struct search *search, const struct node_audit *node, struct offer right)
{
	const uint64_t drain = node_drain_finding(&node->reading);
	g_autoptr(GPtrArray) findings = subject_audit_findings(&node->subject);
	bool drain_named = !drain;

	FOR_EACH_POINTER (const struct finding, finding, findings) {
		if (loses_capacity(finding) &&
		    falls_short(search->request,
				offer_of(search, node, true, g_intern_string(finding->resource)),
				right)) {
			g_array_append_val(search->verdict.findings, finding->id);
			drain_named |= finding->id == drain;
		}
	}
	if (!drain_named)
		g_array_append_val(search->verdict.findings, drain);
	search->verdict.behind_drain |= node_has_our_drain(&node->reading);
	g_ptr_array_add(search->verdict.nodes, (void *)node->subject.name);
}

bool waiting_node_is_verified(const struct audit *audit, const struct node_audit *node)
{
	const enum doubt doubt = audit_node_doubt(audit, node);

	return !doubt || (doubt == DOUBT_JOBS_MOVING && node->subject.verified_at);
}

/* Notes a node that is short of the resource even with its known faults corrected. If that counter
 * is not verified, an unknown leak may be the reason. */
static void note_shortage(struct search *search, const struct node_audit *node,
			  const char *resource)
{
	const struct balance *balance = comparison_find(&node->subject.comparison, resource);
	const guint count = GPOINTER_TO_UINT(g_hash_table_lookup(search->shortages, resource)) + 1;

	g_hash_table_insert(search->shortages, (void *)resource, GUINT_TO_POINTER(count));
	if (count > search->worst_shortage) {
		search->worst_shortage = count;
		search->verdict.lacks = resource;
	}
	if (!waiting_node_is_verified(search->audit, node) &&
	    (!balance || balance->agreement != COUNTER_AGREES))
		g_ptr_array_add(search->unverified, (void *)node->subject.name);
}

/* Fits the job to one node, both ways. A node that is closed to it for a reason other than our
 * drain is passed over, since no repair would open it. */
static void try_node(struct search *search, const struct node_audit *node)
{
	const struct job_request *request = search->request;
	const struct node_reading *reading = &node->reading;
	const bool required = g_hash_table_contains(request->required, reading->name);
	const bool drain = node_has_our_drain(reading);
	const bool drained_by_others = reading->drained && !drain;
	const bool reserved_for_others = reading->reserved && !request->has_reservation;

	search->allowed++;
	if (reading->out_of_service || drained_by_others || reserved_for_others)
		return;
	const struct offer counted = offer_of(search, node, false, NULL);
	const struct offer right = offer_of(search, node, true, NULL);

	if (!drain)
		room_add(&search->as_counted, counted, required);
	room_add(&search->put_right, right, required);
	if (right.lacks)
		note_shortage(search, node, right.lacks);
	else if (drain || falls_short(request, counted, right))
		blame_node(search, node, right);
}

/* A fault is certain to be the obstacle only if the job fits without it and not with it, we have
 * checked all of its needs (`plain`), and it is not just waiting for its turn. */
static enum obstacle decide_obstacle(const struct search *search, bool fits_put_right)
{
	const struct job_request *request = search->request;
	const bool plain = !request->has_other_needs && !request->has_reservation &&
			   job_request_has_plain_features(request);

	if (!search->allowed)
		return OBSTACLE_UNKNOWN;
	if (!fits_put_right || !search->verdict.nodes->len)
		return search->unverified->len && !search->verdict.has_room ? OBSTACLE_UNKNOWN
									    : OBSTACLE_NONE;
	/* If Slurm has passed over the room that there is, it may pass over more of it too. */
	if (search->verdict.has_room)
		return plain || request->waits_for == WAIT_KIND_TURN ? OBSTACLE_NONE
								     : OBSTACLE_POSSIBLE;
	return plain && request->waits_for != WAIT_KIND_TURN ? OBSTACLE_CERTAIN : OBSTACLE_POSSIBLE;
}

struct wait_cause waiting_judge(const struct audit *audit, const struct job_record *job,
				const struct job_request *request)
{
	g_autoptr(GPtrArray) unverified = g_ptr_array_new();
	g_autoptr(GHashTable) shortages = g_hash_table_new(NULL, NULL);
	struct search search = {.audit = audit,
				.request = request,
				.shares_cores = job->core_rows > 1 || audit_facts(audit)->gang,
				.as_counted = room_create(),
				.put_right = room_create(),
				.unverified = unverified,
				.shortages = shortages,
				.verdict = {.findings = g_array_new(FALSE, FALSE, sizeof(uint64_t)),
					    .nodes = g_ptr_array_new()}};
	struct wait_cause *verdict = &search.verdict;

	for (uint32_t i = 0; i < audit_node_count(audit); i++) {
		const struct node_audit *node = audit_node_at(audit, i);
		if (node->subject.listed &&
		    job_request_allows(request, job->partition, &node->reading))
			try_node(&search, node);
	}
	verdict->has_room = room_suffices(search.as_counted, request);
	verdict->obstacle = decide_obstacle(&search, room_suffices(search.put_right, request));
	if (verdict->obstacle == OBSTACLE_NONE || verdict->obstacle == OBSTACLE_UNKNOWN) {
		g_array_set_size(verdict->findings, 0);
		g_ptr_array_set_size(verdict->nodes, 0);
		verdict->behind_drain = false;
	}
	for (guint i = 0; verdict->obstacle == OBSTACLE_UNKNOWN && i < unverified->len; i++)
		g_ptr_array_add(verdict->nodes, unverified->pdata[i]);
	return search.verdict;
}

void wait_cause_clear(struct wait_cause *verdict)
{
	g_array_unref(verdict->findings);
	g_ptr_array_unref(verdict->nodes);
}
