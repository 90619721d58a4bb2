#include "state/repair/review.h"

#include <string.h>

struct drain_review {
	const struct audit *audit;
	struct repair_memory *memory;
	const struct announcer *announcer;
	int64_t now;
};

static void announce_drain(const struct drain_review *review, const struct drain *drain,
			   enum repair_action action, enum repair_outcome outcome,
			   const char *detail)
{
	g_autoptr(GArray) findings = finding_ids_create();

	g_array_append_val(findings, drain->finding);
	announce(review->announcer, &(struct repair_news){action, outcome, drain->node, findings,
							  UNATTENDED, detail, review->now});
}

/* An admin who lifts our drain has overruled us, for as long as those findings last. */
static void note_override(struct repair_memory *memory, const struct node_audit *node)
{
	g_autoptr(GPtrArray) findings = node_audit_findings(node);

	FOR_EACH_POINTER (const struct finding, finding, findings)
		g_array_append_val(memory->overridden, finding->id);
}

/* Whether the node still has this very drain. A prefix of the reason will do, since some releases
 * append to the reason of a node that stops responding. */
static bool is_in_place(const struct drain *drain, const struct node_reading *reading)
{
	return node_has_our_drain(reading) && g_str_has_prefix(reading->reason, drain->reason) &&
	       (!drain->reason_time || drain->reason_time == reading->reason_time);
}

/* Compares one remembered drain with its node, and announces what became of it. Returns TRUE, which
 * removes the record, if the drain is gone or no longer ours. A `reason_time` of 0 means that the
 * controller was never seen to have the drain. */
static gboolean review_drain(void *name, void *value, void *context)
{
	const struct drain_review *review = context;
	struct drain *drain = value;
	const struct node_audit *node = audit_find_node(review->audit, name);
	const struct node_reading *reading = node && node->subject.listed ? &node->reading : NULL;

	if (reading && is_in_place(drain, reading)) {
		if (!drain->reason_time && !drain->foreign)
			announce_drain(review, drain, ACTION_DRAIN, REPAIR_DONE,
				       "sledgerd was interrupted, and then found the node drained");
		drain->reason_time = reading->reason_time;
		drain->lifting = false;
		drain_note_device_findings(drain, review->audit, node);
		/* Leave the lift of an invalid node to an admin: Slurm would have drained it for
		 * good, had it not been drained already. */
		if (reading->invalid && !drain->taint)
			drain->taint =
				g_strdup("the node has registered as invalid during the drain");
		return FALSE;
	}
	/* A foreign drain that has not shown yet is kept for one more read: its log line can come a
	 * moment before the node read that shows it. */
	if (drain->foreign && !drain->lifting) {
		if (reading && !reading->drained && drain->reason_time)
			note_override(review->memory, node);
		return drain->reason_time || drain->looks++;
	}
	if (!drain->reason_time) {
		announce_drain(review, drain, ACTION_DRAIN, REPAIR_ABANDONED,
			       "it was interrupted before it took effect");
	} else if (reading && reading->drained) {
		announce_drain(review, drain, ACTION_LEAVE, REPAIR_WITHHELD,
			       "someone else has since drained the node, and sledger leaves that "
			       "drain alone");
	} else if (drain->lifting) {
		announce_drain(review, drain, ACTION_LIFT, REPAIR_DONE,
			       "sledgerd was interrupted, and then found the node undrained");
	} else if (reading) {
		note_override(review->memory, node);
		announce_drain(review, drain, ACTION_LEAVE, REPAIR_WITHHELD,
			       "someone else has undrained the node");
	}
	return TRUE;
}

static void forget_closed(const struct findings *findings, GArray *ids)
{
	for (guint i = ids->len; i-- > 0;) {
		const struct finding *finding =
			findings_find_id(findings, g_array_index(ids, uint64_t, i));
		if (!finding || !finding->open)
			g_array_remove_index_fast(ids, i);
	}
}

void review_drains(const struct audit *audit, struct repair_memory *memory,
		   const struct announcer *announcer, int64_t now)
{
	g_hash_table_foreach_remove(memory->drains, review_drain,
				    &(struct drain_review){audit, memory, announcer, now});
	/* Adopt drains that have sledger's reason but are not in our records. */
	for (guint i = 0; i < audit_node_count(audit); i++) {
		const struct node_audit *node = audit_node_at(audit, i);
		if (!node->subject.listed || !node_has_our_drain(&node->reading) ||
		    g_hash_table_contains(memory->drains, node->subject.name))
			continue;
		struct drain *drain = drains_add(
			memory->drains, node->subject.name, node->reading.reason,
			g_ascii_strtoull(node->reading.reason + strlen(DRAIN_REASON_PREFIX), NULL,
					 10));
		drain->reason_time = node->reading.reason_time;
		drain->foreign = true;
		drain->taint = g_strdup("this sledgerd has no record of draining it, and cannot "
					"tell whether a prolog or epilog has failed since");
	}
	forget_closed(audit_findings(audit), memory->tried);
	forget_closed(audit_findings(audit), memory->overridden);
}

/* Sorts one finding that the rebuild was to cure into cured, unconfirmed or remaining. While it is
 * open and its counter could not be compared exactly, a further round may yet close it. */
static void review_target(const struct audit *audit, uint64_t id, struct rebuild_review *review)
{
	const struct finding *finding = findings_find_id(audit_findings(audit), id);
	const struct node_audit *node =
		finding && finding->node ? audit_find_node(audit, finding->node) : NULL;
	const struct balance *balance = node ? comparison_find(&node->subject.comparison,
							       g_intern_string(finding->resource))
					     : NULL;
	GArray *group =
		balance && balance->doubt == DOUBT_STALE_TEXT ? review->unconfirmed : review->cured;

	if (finding && finding->open) {
		group = review->remaining;
		review->settled &= balance && balance->exact;
	}
	g_array_append_val(group, id);
}

/* Sorts the findings that have come since the rebuild into those that its plan warned of
 * (`foretold`) and the rest (`damage`). */
static void find_damage(const struct audit *audit, const struct rebuild_case *before,
			const struct rebuild_review *review)
{
	g_autoptr(GPtrArray) open = findings_list(audit_findings(audit), false);

	FOR_EACH_POINTER (const struct finding, finding, open) {
		/* A new id is not enough: an older suspicion may have been confirmed since. */
		const bool came_after =
			finding->id >= before->first_new_id && finding->first_seen >= before->time;
		if (came_after && finding_is_damage(finding) &&
		    (before->recounts_usage || !finding_is_usage(finding)) &&
		    !finding_ids_have(before->targets, finding->id))
			g_array_append_val(risks_foretell(before->risks, finding) ? review->foretold
										  : review->damage,
					   finding->id);
	}
}

struct rebuild_review review_rebuild(const struct audit *audit, const struct rebuild_case *before)
{
	struct rebuild_review review = {finding_ids_create(), finding_ids_create(),
					finding_ids_create(), finding_ids_create(),
					finding_ids_create(), !audit_is_confirming(audit)};

	find_damage(audit, before, &review);
	for (guint i = 0; i < before->targets->len; i++)
		review_target(audit, g_array_index(before->targets, uint64_t, i), &review);
	return review;
}

void rebuild_review_clear(struct rebuild_review *review)
{
	g_array_unref(review->cured);
	g_array_unref(review->unconfirmed);
	g_array_unref(review->remaining);
	g_array_unref(review->foretold);
	g_array_unref(review->damage);
}

/* Replaces each id by that of the open finding that reports the same thing, if there is one. */
static void follow_successors(const struct findings *findings, GArray *ids)
{
	for (guint i = 0; i < ids->len; i++) {
		const struct finding *old =
			findings_find_id(findings, g_array_index(ids, uint64_t, i));
		const struct finding *successor = old ? findings_find_like(findings, old) : NULL;
		if (successor)
			g_array_index(ids, uint64_t, i) = successor->id;
	}
}

void review_finding_ids(const struct findings *findings, struct repair_memory *memory)
{
	follow_successors(findings, memory->tried);
	follow_successors(findings, memory->overridden);
	follow_successors(findings, memory->targets);
	if (memory->guard)
		follow_successors(findings, memory->guard->drifts);
}
