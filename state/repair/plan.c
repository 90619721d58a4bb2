#include "state/repair/plan.h"

#include <inttypes.h>

#include "state/findings/wording.h"
#include "state/repair/plan_wording.h"
#include "state/repair/usage_advice.h"

/* Each rebuild gives the running gang job an extra slice, and frequent ones stop the rotation. */
enum {
	UNATTENDED_GANG_SLICES = 10,
	ATTENDED_GANG_SLICES = 2,
};

const char *const repair_mode_names[] = {"off", "dry-run", "contain", "auto"};

struct planning {
	const struct audit *audit;
	const struct repair_memory *memory;
	const struct repair_policy *policy;
	GPtrArray *plan;
	GPtrArray *hazards; /* that a partition update would set off */
	GHashTable *inconsistent_nodes;
	char *rebuild_obstacle;
	GHashTable *shielded; /* the risks of the plan's shield */
	uint32_t drained;
};

bool repair_mode_acts(enum repair_mode mode)
{
	return mode == REPAIR_CONTAIN || mode == REPAIR_AUTO;
}

const struct field repair_memory_fields[] = {
	FIELD(repair_memory, drains, BY_HAND),
	FIELD(repair_memory, tried, FINDING_IDS, .empty = EMPTY_WRITTEN),
	FIELD(repair_memory, overridden, FINDING_IDS, .empty = EMPTY_WRITTEN),
	FIELD(repair_memory, targets, FINDING_IDS, .empty = EMPTY_WRITTEN),
	FIELD(repair_memory, first_new_id, AMOUNT, .empty = EMPTY_WRITTEN),
	FIELD(repair_memory, rebuilt_at, NUMBER, .empty = EMPTY_WRITTEN),
	FIELD(repair_memory, rebuilt_before, NUMBER, .empty = EMPTY_WRITTEN),
	FIELD(repair_memory, paused_until, NUMBER, .empty = EMPTY_WRITTEN),
	FIELD(repair_memory, paused_by, TEXT, .empty = EMPTY_WRITTEN),
	FIELD(repair_memory, stopped, TEXT, .empty = EMPTY_WRITTEN),
	FIELD(repair_memory, still_contains, FLAG, .empty = EMPTY_WRITTEN),
	FIELD(repair_memory, asked_by, TEXT, .empty = EMPTY_WRITTEN),
	FIELD(repair_memory, risks, BY_HAND),
	FIELD(repair_memory, guard, BY_HAND),
	{0},
};

void repair_memory_init(struct repair_memory *memory)
{
	*memory = (struct repair_memory){.drains = drains_create(), .risks = risks_create()};
	fields_init(memory, repair_memory_fields);
}

void repair_memory_clear(struct repair_memory *memory)
{
	g_hash_table_unref(memory->drains);
	fields_clear(memory, repair_memory_fields);
	g_hash_table_unref(memory->risks);
	guard_destroy(memory->guard);
}

static struct drain_rules rules_of(const struct repair_policy *policy)
{
	return (struct drain_rules){policy->drain_limit, policy->excluded};
}

/* The shield that our own cure, a partition update, would need. */
static GPtrArray *plan_shield_of_cure(const struct planning *planning)
{
	return shield_plan(planning->audit, planning->memory->drains, rules_of(planning->policy),
			   &(struct threat){.triggers = REBUILD_BIT(REBUILD_PARTITION_UPDATE)});
}

/* Why no rebuild may be made now for any finding, or NULL. For g_free(). */
static char *find_rebuild_obstacle(const struct planning *planning, int64_t now)
{
	const struct controller_facts *facts = audit_facts(planning->audit);
	const struct repair_policy *policy = planning->policy;
	const int64_t slices = policy->attended ? ATTENDED_GANG_SLICES : UNATTENDED_GANG_SLICES;
	const int64_t gap = MAX(policy->attended ? 0 : policy->rebuild_gap_seconds,
				facts->gang ? slices * facts->time_slice : 0);

	if (planning->hazards->len > 0 && g_hash_table_size(planning->shielded) == 0) {
		g_autoptr(GPtrArray) shield = plan_shield_of_cure(planning);
		return word_objecting_hazards(planning->hazards, shield);
	}
	if (policy->rebuild_ban)
		return g_strdup(policy->rebuild_ban);
	/* ABS, so that a clock that is set far back does not hold off rebuilds until it catches
	 * up. */
	if (ABS(now - planning->memory->rebuilt_at) >= gap)
		return NULL;
	g_autofree char *duration = word_duration(gap);
	return g_strdup_printf("sledger waits %s between two repairs of Slurm's counters",
			       duration);
}

static bool running_jobs_share_cores(const struct node_audit *node)
{
	struct index_set taken = {0};

	FOR_EACH_POINTER (const struct holding, holding, node->subject.books->holders) {
		if (holding->job->record.phase != JOB_PHASE_RUNNING)
			continue;
		if (index_set_overlaps(&taken, &holding->share.cores))
			return true;
		index_set_merge(&taken, &holding->share.cores);
	}
	return false;
}

/* The hazards by which a rebuild would put the finding's counter wrong again. The caller frees the
 * array only. */
static GPtrArray *hazards_of_same_counter(const struct planning *planning,
					  const struct finding *finding)
{
	GPtrArray *own = g_ptr_array_new();

	FOR_EACH_POINTER (struct finding, hazard, planning->hazards)
		if (g_strcmp0(hazard->node, finding->node) == 0 &&
		    (!hazard->resource || g_strcmp0(hazard->resource, finding->resource) == 0))
			g_ptr_array_add(own, hazard);
	return own;
}

static enum cure_obstacle find_cure_obstacle(const struct planning *planning,
					     const struct node_audit *node,
					     const struct finding *finding)
{
	g_autoptr(GPtrArray) hazards = hazards_of_same_counter(planning, finding);
	const bool lacks_cores =
		finding->kind == FINDING_UNDERCOUNT && !finding_is_critical(finding);

	if (finding->kind == FINDING_ORPHAN_STEP)
		return CURE_IS_ON_THE_NODE;
	if (hazards->len)
		return CURE_UNDONE_BY_HAZARD;
	if (catalogue_recurs(finding->defect))
		return CURE_UNDONE_BY_DEFECT;
	if (g_hash_table_contains(planning->inconsistent_nodes, node->subject.name))
		return CURE_MEETS_FALSE_RECORD;
	/* A rebuild leaves out a job whose cores are taken, so CPUAlloc would be short again. */
	if (lacks_cores && running_jobs_share_cores(node))
		return CURE_MEETS_SHARED_CORES;
	if (!planning->policy->attended && finding_ids_have(planning->memory->tried, finding->id))
		return CURE_WAS_TRIED;
	return planning->rebuild_obstacle ? CURE_HELD_BACK_EVERYWHERE : CURE_POSSIBLE;
}

/* Why a rebuild is not to be made for this finding, or NULL. */
static char *why_not_cured(const struct planning *planning, const struct node_audit *node,
			   const struct finding *finding)
{
	const enum cure_obstacle obstacle = find_cure_obstacle(planning, node, finding);

	if (obstacle == CURE_HELD_BACK_EVERYWHERE)
		return g_strdup(planning->rebuild_obstacle);
	if (obstacle != CURE_UNDONE_BY_HAZARD)
		return g_strdup(cure_obstacle_words[obstacle]);
	g_autoptr(GPtrArray) hazards = hazards_of_same_counter(planning, finding);
	return word_recurring_hazards(hazards);
}

/* What speaks against draining the node for this finding. A drain that this plan's shield is about
 * to make counts as ours already. */
static enum drain_obstacle find_drain_obstacle(const struct planning *planning,
					       const struct node_audit *node,
					       const struct finding *finding)
{
	if (!finding_needs_containing(finding))
		return DRAIN_NEEDLESS;
	if (g_hash_table_contains(planning->memory->drains, node->subject.name) ||
	    (risks_get(planning->shielded, node->subject.name) == RISK_SHIELDED &&
	     !node->reading.drained))
		return DRAIN_IS_OURS_ALREADY;
	if (node->reading.drained || node->reading.out_of_service)
		return DRAIN_IS_ANOTHERS_ALREADY;
	if (!planning->policy->attended &&
	    finding_ids_have(planning->memory->overridden, finding->id))
		return DRAIN_WAS_LIFTED_BY_ADMIN;
	return planning->drained >= planning->policy->drain_limit ? DRAIN_LIMIT_REACHED
								  : DRAIN_POSSIBLE;
}

/* One rebuild cures all nodes, so a plan has one such step for all its findings. `*rebuild` is that
 * step, or NULL until the first call makes it. */
static void add_to_rebuild(const struct planning *planning, struct repair_step **rebuild,
			   uint64_t finding)
{
	const bool shielded = g_hash_table_size(planning->shielded) > 0;
	/* This only selects wording: the admin who asked is told that our drains, a shield's
	 * included, are lifted from the nodes that are sound afterwards. */
	const bool mentions_lifts = planning->policy->attended &&
				    (shielded || g_hash_table_size(planning->memory->drains) > 0);

	if (!*rebuild)
		*rebuild = repair_plan_add(planning->plan, ACTION_REBUILD, NULL, finding,
					   word_rebuild(shielded, mentions_lifts));
	else if (!finding_ids_have((*rebuild)->findings, finding))
		g_array_append_val((*rebuild)->findings, finding);
}

/* No action is taken on a node that is unverified or in RepairExclude. Returns whether this is such
 * a node, and adds a step that says so. Unknown cores count only for a finding about CPUs. */
static bool leave_if_unverified_or_excluded(const struct planning *planning,
					    const struct node_audit *node,
					    const struct finding *finding)
{
	/* What is stuck does not depend on the counters. */
	const enum doubt doubt = finding_is_stuck(finding) ? DOUBT_NONE
				 : g_strcmp0(finding->resource, "cpu") == 0
					 ? audit_node_doubt(planning->audit, node)
					 : node_doubt_beyond_cores(planning->audit, node);

	if (!doubt && !g_hash_table_contains(planning->policy->excluded, node->subject.name))
		return false;
	/* A node that is only busy is judged again in a moment, so only an admin who asks is told.
	 */
	if (planning->policy->attended || !doubt_is_passing(doubt))
		repair_plan_add(planning->plan, ACTION_LEAVE, node->subject.name, finding->id,
				word_hands_off(doubt))
			->for_now = doubt_is_passing(doubt);
	return true;
}

/* Only a person has a sleeping node cured, since that runs the site's SuspendProgram. For all else
 * that is stuck the plan only points to the advice: sledger ends no job and no process. */
static void plan_stuck(const struct planning *planning, const struct node_audit *node,
		       const struct finding *finding)
{
	const bool is_curable = finding->cause == CAUSE_ASLEEP_AS_SILENT;

	if (!planning->policy->attended ||
	    (is_curable && leave_if_unverified_or_excluded(planning, node, finding)))
		return;
	repair_plan_add(planning->plan, is_curable ? ACTION_POWER_DOWN : ACTION_LEAVE,
			node->subject.name, finding->id, word_stuck_step(finding));
}

/* For each drift: a rebuild if that cures it, otherwise a drain, otherwise the reason for neither.
 */
static void plan_node(struct planning *planning, const struct node_audit *node,
		      struct repair_step **rebuild)
{
	g_autoptr(GPtrArray) findings = node_audit_findings(node);
	const GArray *being_cured = planning->policy->being_cured;
	struct repair_step *drain = NULL;

	FOR_EACH_POINTER (const struct finding, finding, findings) {
		const bool is_orphan = finding->kind == FINDING_ORPHAN_STEP;

		if (finding_is_stuck(finding) && !is_orphan)
			plan_stuck(planning, node, finding);
		if ((!finding_is_drift(finding) && !is_orphan) ||
		    (being_cured && finding_ids_have(being_cured, finding->id)) ||
		    leave_if_unverified_or_excluded(planning, node, finding))
			continue;
		g_autofree char *uncured = why_not_cured(planning, node, finding);
		const enum drain_obstacle obstacle = find_drain_obstacle(planning, node, finding);
		if (!uncured) {
			add_to_rebuild(planning, rebuild, finding->id);
		} else if (drain && obstacle != DRAIN_NEEDLESS) {
			g_array_append_val(drain->findings, finding->id);
		} else if (obstacle == DRAIN_IS_OURS_ALREADY && !planning->policy->attended) {
			continue; /* No second alert: the drain's own alert gave the reason. */
		} else if (obstacle != DRAIN_POSSIBLE) {
			repair_plan_add(
				planning->plan, ACTION_LEAVE, node->subject.name, finding->id,
				g_strjoin("; ", uncured, drain_obstacle_words[obstacle], NULL));
		} else {
			drain = repair_plan_add(planning->plan, ACTION_DRAIN, node->subject.name,
						finding->id, g_steal_pointer(&uncured));
			planning->drained++;
		}
	}
}

/* Keeps the drain and plans a rebuild, if the totals behind the node's devices may still be wrong.
 * Returns whether it did. Where no rebuild can be made, a node whose devices are right is better in
 * service. */
static bool plan_rebuild_before_lift(const struct planning *planning, const struct node_audit *node,
				     const struct drain *drain, struct repair_step **rebuild)
{
	const char *name = node->subject.name;
	const bool may_rebuild =
		planning->policy->purpose != PURPOSE_CLOSING && !planning->rebuild_obstacle;

	if (!may_rebuild ||
	    !drain_awaits_recount(drain, planning->audit, planning->memory->rebuilt_at) ||
	    drain_node_objection(planning->audit, node) ||
	    g_hash_table_contains(planning->policy->excluded, name))
		return false;
	add_to_rebuild(planning, rebuild, drain->device_finding);
	if (planning->policy->attended)
		repair_plan_add(planning->plan, ACTION_LEAVE, name, drain->finding,
				g_strdup(drain_awaits_rebuild_words))
			->about_drain = true;
	return true;
}

/* Why our drain stays and how it will end. node_needs_containing() must be true of the node. */
static char *why_still_contained(const struct planning *planning, const struct node_audit *node)
{
	g_autoptr(GPtrArray) findings = node_audit_findings(node);
	guint i = 0;

	while (!finding_needs_containing(findings->pdata[i]))
		i++;
	const struct finding *finding = findings->pdata[i];
	g_autofree char *uncured = why_not_cured(planning, node, finding);
	return word_containment(finding, uncured);
}

/* Lifts our drain of the node, or tells why it stays. Adds no step while the drain is still needed,
 * except in a closing plan; nor, unattended, for an objection while the next rounds will settle the
 * node. */
static void plan_lift(const struct planning *planning, const struct node_audit *node,
		      const struct drain *drain)
{
	const char *name = node->subject.name;
	const char *objection =
		drain->taint ? drain->taint : drain_node_objection(planning->audit, node);
	const bool objection_may_end = objection && !drain->taint;
	const bool judged_again_soon = doubt_is_passing(node->subject.doubt);
	const bool still_needed = node_needs_containing(node) && !drain->taint;
	char *why = NULL;

	if (still_needed && planning->policy->purpose != PURPOSE_CLOSING)
		return;
	if (!objection && !(drain->logged && planning->policy->log_is_current))
		objection = drain_lacks_log_words;
	if (objection && judged_again_soon && !planning->policy->attended)
		return;
	if (still_needed)
		why = why_still_contained(planning, node);
	else if (objection)
		why = word_drain_stays(name, objection, objection_may_end);
	else
		why = word_lift(
			drain_awaits_recount(drain, planning->audit, planning->memory->rebuilt_at));
	struct repair_step *step = repair_plan_add(
		planning->plan, objection ? ACTION_LEAVE : ACTION_LIFT, name, drain->finding, why);
	step->about_drain = true;
	step->for_now = objection && judged_again_soon;
}

/* Adds only advice for licences, associations and QOS: it takes a reconfigure to recount them, and
 * sledger makes none. */
static void plan_usage(const struct planning *planning, const GPtrArray *open)
{
	g_autoptr(GPtrArray) hazards =
		hazards_triggered(planning->audit, REBUILD_BIT(REBUILD_RECONFIGURE));
	g_autoptr(GHashTable) by_advice = g_hash_table_new(g_str_hash, g_str_equal);

	FOR_EACH_POINTER (const struct finding, finding, open) {
		if (!finding_is_usage(finding))
			continue;
		g_autofree char *advice = usage_advice(finding, hazards);
		struct repair_step *step = g_hash_table_lookup(by_advice, advice);
		if (step) {
			g_array_append_val(step->findings, finding->id);
			continue;
		}
		step = repair_plan_add(planning->plan, ACTION_LEAVE, NULL, finding->id,
				       g_steal_pointer(&advice));
		g_hash_table_insert(by_advice, step->why, step);
	}
}

/* Starts the plan with a shield's steps, unless a node at risk cannot be drained. Its new drains
 * count towards MaxDrainedNodes. */
static void raise_shield(struct planning *planning)
{
	g_autoptr(GPtrArray) shield = plan_shield_of_cure(planning);

	if (repair_plan_find_risk(shield, RISK_EXPOSED))
		return;
	risks_take_plan(planning->shielded, shield);
	FOR_EACH_POINTER (const struct repair_step, step, shield)
		planning->drained += step->action == ACTION_DRAIN &&
				     !g_hash_table_contains(planning->memory->drains, step->node);
	g_ptr_array_unref(planning->plan);
	planning->plan = g_steal_pointer(&shield);
}

/* The whole plan, in this order: the shield if `with_shield`, the rebuild, each node's drain or
 * lift, and advice on licences and limits. */
static GPtrArray *plan_nodes(const struct audit *audit, const struct repair_memory *memory,
			     const struct repair_policy *policy, bool with_shield, int64_t now)
{
	g_autoptr(GPtrArray) hazards =
		hazards_triggered(audit, REBUILD_BIT(REBUILD_PARTITION_UPDATE));
	g_autoptr(GHashTable) inconsistent_nodes = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GHashTable) shielded = risks_create();
	g_autoptr(GPtrArray) open = findings_list(audit_findings(audit), false);
	const bool closing = policy->purpose == PURPOSE_CLOSING;
	struct planning planning = {audit,
				    memory,
				    policy,
				    repair_plan_create(),
				    hazards,
				    inconsistent_nodes,
				    NULL,
				    shielded,
				    g_hash_table_size(memory->drains)};
	struct repair_step *rebuild = NULL;

	FOR_EACH_POINTER (struct finding, finding, open)
		if (finding->kind == FINDING_JOB_INCONSISTENT && finding->node)
			g_hash_table_add(inconsistent_nodes, finding->node);
	if (with_shield)
		raise_shield(&planning);
	const guint shield_steps = planning.plan->len;
	planning.rebuild_obstacle = find_rebuild_obstacle(&planning, now);
	for (guint i = 0; i < audit_node_count(audit); i++) {
		const struct node_audit *node = audit_node_at(audit, i);
		const struct drain *drain = g_hash_table_lookup(memory->drains, node->subject.name);
		if ((node->subject.tracks->len > 0 || pointer_count(node->stuck) > 0) && !closing)
			plan_node(&planning, node, &rebuild);
		if (drain && risks_get(shielded, node->subject.name) != RISK_SHIELDED &&
		    !plan_rebuild_before_lift(&planning, node, drain, &rebuild))
			plan_lift(&planning, node, drain);
	}
	if (policy->attended && !closing)
		plan_usage(&planning, open);
	g_free(planning.rebuild_obstacle);
	/* The rebuild goes as early as it can, while the look that it rests on is fresh. */
	guint position = 0;
	if (rebuild && g_ptr_array_find(planning.plan, rebuild, &position)) {
		for (; position > shield_steps; position--)
			planning.plan->pdata[position] = planning.plan->pdata[position - 1];
		planning.plan->pdata[position] = rebuild;
	}
	return planning.plan;
}

GPtrArray *repair_plan(const struct audit *audit, const struct repair_memory *memory,
		       const struct repair_policy *policy, int64_t now)
{
	g_assert(policy->attended || policy->purpose == PURPOSE_CURE);
	if (policy->purpose == PURPOSE_GUARD)
		return shield_plan(audit, memory->drains, rules_of(policy), &policy->threat);
	/* A shield drains nodes, so it is used only if it makes a rebuild possible. */
	if (policy->purpose == PURPOSE_SHIELDED_CURE) {
		g_autoptr(GPtrArray) plan = plan_nodes(audit, memory, policy, true, now);
		if (repair_plan_has(plan, ACTION_REBUILD))
			return g_steal_pointer(&plan);
	}
	return plan_nodes(audit, memory, policy, false, now);
}
