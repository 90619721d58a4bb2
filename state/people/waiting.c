#include "state/people/waiting.h"

#include <string.h>

#include "state/ledger/usage/subjects.h"
#include "state/repair/drains.h"
#include "state/rounds/usage_audit.h"
#include "state/stuck/stuck_finding.h"

struct search {
	const struct audit *audit;
	const struct job_request *request;
	bool shares_cores;
	struct room as_counted;
	struct room put_right;
	GPtrArray *unverified;
	struct node_access access;
	bool has_room; /* as the controller counts */
	guint allowed; /* nodes */
	struct wait_cause verdict;
};

static bool loses_capacity(const struct finding *finding)
{
	if (finding_is_stuck(finding))
		return finding->stuck.blocks == BLOCKS_SHARE ||
		       finding->stuck.blocks == BLOCKS_NODE;
	return finding_traits(finding)->loss == LOSS_LOST && !finding_is_usage(finding);
}

static bool blocks_whole_node(const struct finding *finding)
{
	return finding_is_stuck(finding) && finding->stuck.blocks == BLOCKS_NODE;
}

static bool is_blocked(const struct node_audit *node)
{
	FOR_EACH_POINTER (const struct finding, finding, node->stuck)
		if (blocks_whole_node(finding))
			return true;
	return false;
}

bool waiting_node_is_troubled(const struct node_audit *node)
{
	g_autoptr(GPtrArray) findings = node_audit_findings(node);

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

/* Whether the finding by itself leaves the job less than `right`, the offer with every fault put
 * right. */
static bool is_in_the_way(const struct search *search, const struct node_audit *node,
			  const struct finding *finding, struct offer right)
{
	if (!loses_capacity(finding) || blocks_whole_node(finding))
		return blocks_whole_node(finding);
	FOR_EACH_STRUCT (const struct lost_amount, loss,
			 finding_is_stuck(finding) ? finding->stuck.lost : NULL)
		if (falls_short(search->request, offer_of(search, node, true, loss->resource),
				right))
			return true;
	return finding->resource &&
	       falls_short(search->request,
			   offer_of(search, node, true, g_intern_string(finding->resource)), right);
}

/* Adds to the verdict the node, the finding behind our drain of it, and each that is in the way. */
static void blame_node(struct search *search, const struct node_audit *node, struct offer right)
{
	const uint64_t drain = node_drain_finding(&node->reading);
	g_autoptr(GPtrArray) findings = node_audit_findings(node);
	bool drain_named = !drain;

	FOR_EACH_POINTER (const struct finding, finding, findings) {
		if (is_in_the_way(search, node, finding, right)) {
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

/* For a node that is short of the resource even with its known faults corrected. If that counter
 * is not verified, an unknown leak may be the reason. */
static void note_shortage(struct search *search, const struct node_audit *node,
			  const char *resource)
{
	if (waiting_node_is_verified(search->audit, node))
		return;

	const struct balance *balance = comparison_find(&node->subject.comparison, resource);

	if (!balance || balance->agreement != COUNTER_AGREES)
		g_ptr_array_add(search->unverified, (void *)node->subject.name);
}

bool waiting_may_use(const struct job_record *job, const struct job_request *request,
		     struct node_access access, const struct node_audit *node)
{
	return node->subject.listed &&
	       job_request_allows(request, job->partition, &node->reading) &&
	       (!access.own || g_hash_table_contains(access.own, node->reading.name));
}

bool waiting_is_reserved(const struct job_request *request, struct node_access access,
			 const struct node_reading *node)
{
	return (node->reserved && !request->has_reservation) ||
	       (access.reserved && g_hash_table_contains(access.reserved, node->name));
}

/* Fits the job to one node, both ways. A node that is closed to it for a reason other than our
 * drain is passed over, since no repair would open it. */
static void try_node(struct search *search, const struct node_audit *node)
{
	const struct job_request *request = search->request;
	const struct node_reading *reading = &node->reading;
	const bool required = g_hash_table_contains(request->required, reading->name);
	const bool drain = node_has_our_drain(reading);
	const bool blocked = is_blocked(node);
	/* What keeps a stuck node out of service is the request or the mark that it is stuck with.
	 */
	const bool is_stuck_out =
		node_audit_stuck(node, FINDING_STUCK_NODE) &&
		(reading->reboot_requested || reading->power_down_requested || reading->asleep);
	const bool closed_by_others =
		!is_stuck_out && (reading->out_of_service || (reading->drained && !drain));
	const bool reserved_for_others = waiting_is_reserved(request, search->access, reading);

	search->allowed++;
	if (closed_by_others || reserved_for_others)
		return;
	const struct offer counted = offer_of(search, node, false, NULL);
	const struct offer right = offer_of(search, node, true, NULL);

	if (!drain && !blocked)
		room_add(&search->as_counted, counted, required);
	room_add(&search->put_right, right, required);
	if (right.lacks)
		note_shortage(search, node, right.lacks);
	else if (drain || blocked || falls_short(request, counted, right))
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
		return search->unverified->len && !search->has_room ? OBSTACLE_UNKNOWN
								    : OBSTACLE_NONE;
	/* If Slurm has passed over the room that there is, it may pass over more of it too. */
	if (search->has_room)
		return plain || request->waits_for == WAIT_KIND_TURN ? OBSTACLE_NONE
								     : OBSTACLE_POSSIBLE;
	return plain && request->waits_for != WAIT_KIND_TURN ? OBSTACLE_CERTAIN : OBSTACLE_POSSIBLE;
}

void wait_cause_dismiss(struct wait_cause *verdict)
{
	if (verdict->obstacle != OBSTACLE_UNKNOWN)
		verdict->obstacle = OBSTACLE_NONE;
	g_array_set_size(verdict->findings, 0);
	g_ptr_array_set_size(verdict->nodes, 0);
	verdict->behind_drain = false;
}

struct wait_cause waiting_judge(const struct audit *audit, const struct job_record *job,
				const struct job_request *request, struct node_access access)
{
	g_autoptr(GPtrArray) unverified = g_ptr_array_new();

	struct search search = {.audit = audit,
				.request = request,
				.shares_cores = job->core_rows > 1 || audit_facts(audit)->gang,
				.as_counted = room_create(request),
				.put_right = room_create(request),
				.unverified = unverified,
				.access = access,
				.verdict = {.findings = g_array_new(FALSE, FALSE, sizeof(uint64_t)),
					    .nodes = g_ptr_array_new()}};
	struct wait_cause *verdict = &search.verdict;

	for (uint32_t i = 0; i < audit_node_count(audit); i++) {
		const struct node_audit *node = audit_node_at(audit, i);
		if (waiting_may_use(job, request, access, node))
			try_node(&search, node);
	}
	search.has_room = room_suffices(search.as_counted);
	verdict->obstacle = decide_obstacle(&search, room_suffices(search.put_right));
	if (verdict->obstacle == OBSTACLE_NONE || verdict->obstacle == OBSTACLE_UNKNOWN)
		wait_cause_dismiss(verdict);
	for (guint i = 0; verdict->obstacle == OBSTACLE_UNKNOWN && i < unverified->len; i++)
		g_ptr_array_add(verdict->nodes, unverified->pdata[i]);
	return search.verdict;
}

void wait_cause_clear(struct wait_cause *verdict)
{
	g_array_unref(verdict->findings);
	g_ptr_array_unref(verdict->nodes);
}

/* Whether the job lacks some of the licence, and would not with that many more. */
static bool lacks_no_more_than(const struct audit *audit, const struct amount *need, uint64_t kept)
{
	const struct usage_books *books = usage_audit_books(audit_usage(audit));
	const struct usage_subject *license =
		usage_subjects_find(books->subjects, scope_name_of_licenses(), need->resource);
	const struct usage_counter *used =
		license ? usage_counter_find(license, books->license) : NULL;

	if (!used)
		return true;

	const uint64_t total = usage_limit_of(license, books->license).value;

	return used->controller + need->least > total &&
	       used->controller + need->least <= total + kept;
}

GArray *waiting_license_keepers(const struct audit *audit, const GPtrArray *open,
				const struct job_record *job)
{
	const struct amounts *needs = g_strcmp0(job->profile.reason, "Licenses") == 0
					      ? job->profile.license_amounts
					      : NULL;
	GArray *ids = g_array_new(FALSE, FALSE, sizeof(uint64_t));

	for (uint32_t i = 0; i < amounts_length(needs); i++) {
		g_autofree char *name = g_strconcat("license/", needs->items[i].resource, NULL);
		const guint before = ids->len;
		uint64_t kept = 0;

		FOR_EACH_POINTER (const struct finding, finding, open) {
			const uint64_t amount =
				finding_is_stuck(finding)
					? stuck_finding_lost(finding, g_intern_string(name))
					: 0;

			kept += amount;
			if (amount)
				g_array_append_val(ids, finding->id);
		}
		if (!lacks_no_more_than(audit, &needs->items[i], kept))
			g_array_set_size(ids, before);
	}
	return ids;
}
