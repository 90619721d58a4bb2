#include "state/repair/intent.h"

#include <inttypes.h>

static const struct finding *open_finding(const struct audit *audit, const GArray *ids, guint index)
{
	const struct finding *finding =
		findings_find_id(audit_findings(audit), g_array_index(ids, uint64_t, index));

	return finding && finding->open ? finding : NULL;
}

static struct drain *drain_of(const struct repair_memory *memory, const char *node)
{
	struct drain *drain = g_hash_table_lookup(memory->drains, node);

	g_assert(drain);
	return drain;
}

bool intent_is_possible(const struct audit *audit, const struct repair_memory *memory,
			const struct repair_step *step)
{
	if (step->action == ACTION_DRAIN)
		return open_finding(audit, step->findings, 0) &&
		       !g_hash_table_contains(memory->drains, step->node);
	return step->action != ACTION_LEAVE;
}

/* Remembers which findings the rebuild is to cure, and where finding ids stand now, so that the
 * audit afterwards can tell cures from new damage. */
static void note_rebuild(const struct audit *audit, struct repair_memory *memory,
			 const GArray *targets, int64_t now)
{
	g_array_set_size(memory->targets, 0);
	g_array_append_vals(memory->targets, targets->data, targets->len);
	memory->first_new_id = audit_findings(audit)->next_id;
	memory->rebuilt_at = now;
}

void intent_note(const struct audit *audit, struct repair_memory *memory,
		 const struct repair_step *step, const char *asked_by, int64_t now)
{
	g_assert(intent_is_possible(audit, memory, step));
	if (step->action == ACTION_REBUILD) {
		g_assert(!memory->targets->len);
		memory->rebuilt_before = memory->rebuilt_at;
		finding_set_text(&memory->asked_by, g_strdup(asked_by));
		note_rebuild(audit, memory, step->findings, now);
	} else if (step->action == ACTION_DRAIN) {
		const struct finding *finding = open_finding(audit, step->findings, 0);
		const char *what = finding->resource ? finding->resource : finding->subject;
		g_autofree char *reason =
			g_strdup_printf(DRAIN_REASON_PREFIX "%" PRIu64 " %s of %s", finding->id,
					finding_traits(finding)->name,
					step->risk == RISK_NONE ? what : "a rebuild");
		drains_add(memory->drains, step->node, reason, finding->id);
	} else if (step->action == ACTION_LIFT) {
		drain_of(memory, step->node)->lifting = true;
	}
}

void intent_withdraw(struct repair_memory *memory, enum repair_action action, const char *node)
{
	if (action == ACTION_REBUILD) {
		g_array_set_size(memory->targets, 0);
		memory->rebuilt_at = memory->rebuilt_before;
	} else if (action == ACTION_DRAIN) {
		g_hash_table_remove(memory->drains, node);
	} else if (action == ACTION_LIFT) {
		drain_of(memory, node)->lifting = false;
	}
}

/* Hides the step's own intent from the planner, which would otherwise take the node for drained
 * already, or the rebuild for too soon after itself. */
static GPtrArray *plan_without_intent(const struct audit *audit, struct repair_memory *memory,
				      const struct repair_policy *policy,
				      const struct repair_step *step, int64_t now)
{
	struct repair_memory before = *memory;
	struct repair_policy next = *policy;
	struct drain *drain = step->action == ACTION_DRAIN ? drain_of(memory, step->node) : NULL;

	if (step->action == ACTION_REBUILD)
		before.rebuilt_at = memory->rebuilt_before;
	else
		next.being_cured = memory->targets;
	if (drain)
		g_hash_table_steal(memory->drains, drain->node);
	GPtrArray *plan = repair_plan(audit, &before, &next, now);
	if (drain)
		g_hash_table_insert(memory->drains, drain->node, drain);
	return plan;
}

/* Whether the two steps are about the same drain or the same node's shield, or share a finding. */
static bool same_concern(const struct repair_step *a, const struct repair_step *b)
{
	if (a->risk != RISK_NONE || b->risk != RISK_NONE)
		return a->risk != RISK_NONE && b->risk != RISK_NONE &&
		       g_strcmp0(a->node, b->node) == 0;
	if (a->about_drain || b->about_drain)
		return a->about_drain == b->about_drain && g_strcmp0(a->node, b->node) == 0;
	FOR_EACH_FINDING_ID (id, a->findings)
		if (finding_ids_have(b->findings, id))
			return true;
	return false;
}

/* For a step of which the new plan says nothing. If it is a lift or one of its findings is still
 * open, the planner may only have passed over a busy node, so another round may tell. */
static enum standing standing_of_unplanned_step(const struct audit *audit,
						const struct repair_step *step, char **why)
{
	bool open = step->action == ACTION_LIFT;

	for (guint i = 0; i < step->findings->len; i++)
		open |= open_finding(audit, step->findings, i) != NULL;
	*why = g_strdup(open ? "the node's counters could not be verified again"
			     : "the problem that it was meant for has gone meanwhile");
	return open ? STANDING_UNCLEAR : STANDING_NEEDLESS;
}

enum standing intent_reconsider(const struct audit *audit, struct repair_memory *memory,
				const struct repair_policy *policy, const struct repair_step *step,
				int64_t now, char **why)
{
	g_autoptr(GPtrArray) plan = plan_without_intent(audit, memory, policy, step, now);
	const struct repair_step *instead = NULL;

	FOR_EACH_POINTER (const struct repair_step, other, plan) {
		if (!same_concern(step, other))
			continue;
		if (other->action == step->action) {
			*why = step->action == ACTION_REBUILD ? shield_breach(plan, memory->risks)
							      : NULL;
			return *why ? STANDING_OPPOSED : STANDING_PLANNED;
		}
		instead = instead ? instead : other;
	}
	if (!instead)
		return standing_of_unplanned_step(audit, step, why);
	*why = g_strdup(instead->action == ACTION_REBUILD
				? "the counter can now be corrected instead"
				: instead->why);
	/* The shield no longer needs this step: the node is drained already, or no drain would
	 * help. */
	if (instead->risk == RISK_SHIELDED || instead->risk == RISK_ACCEPTED)
		return STANDING_NEEDLESS;
	return instead->for_now ? STANDING_UNCLEAR : STANDING_OPPOSED;
}

/* Whether one of our drains waits for a rebuild because of this finding, even if it has closed. See
 * drain_awaits_recount(). */
static bool awaits_recount(const struct repair_memory *memory, uint64_t finding)
{
	FOR_EACH_VALUE (const struct drain, drain, memory->drains)
		if (drain->device_finding == finding)
			return true;
	return false;
}

void intent_date_rebuild(const struct audit *audit, struct repair_memory *memory,
			 struct repair_step *step, int64_t now)
{
	for (guint i = step->findings->len; i-- > 0;)
		if (!open_finding(audit, step->findings, i) &&
		    !awaits_recount(memory, g_array_index(step->findings, uint64_t, i)))
			g_array_remove_index(step->findings, i);
	g_assert(step->findings->len > 0);
	note_rebuild(audit, memory, step->findings, now);
}
