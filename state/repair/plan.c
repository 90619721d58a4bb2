#include "state/repair/plan.h"

#include "state/audit/wording.h"

/* Each rebuild gives the running gang job an extra slice, and frequent ones stop the rotation. */
enum {
	UNATTENDED_GANG_SLICES = 10,
	ATTENDED_GANG_SLICES = 2,
};

const char *const repair_mode_names[] = {"off", "dry-run", "contain", "auto"};
const char *const repair_action_names[] = {"rebuild", "drain", "lift", "leave"};

struct planning {
	const struct audit *audit;
	const struct repair_memory *memory;
	const struct repair_policy *policy;
	GPtrArray *plan;
	GHashTable *hazard_by_node; /* to a rebuild of our kind */
	GHashTable *inconsistent_nodes;
	char *rebuild_obstacle;
	uint32_t drained;
};

bool repair_mode_acts(enum repair_mode mode)
{
	return mode == REPAIR_CONTAIN || mode == REPAIR_AUTO;
}

void repair_memory_init(struct repair_memory *memory)
{
	*memory = (struct repair_memory){
		.drains = drains_create(),
		.tried = finding_ids_create(),
		.overridden = finding_ids_create(),
		.targets = finding_ids_create(),
	};
}

void repair_memory_clear(struct repair_memory *memory)
{
	g_hash_table_unref(memory->drains);
	g_array_unref(memory->tried);
	g_array_unref(memory->overridden);
	g_array_unref(memory->targets);
	g_free(memory->paused_by);
	g_free(memory->stopped);
	g_free(memory->asked_by);
}

GArray *finding_ids_create(void)
{
	return g_array_new(FALSE, FALSE, sizeof(uint64_t));
}

bool finding_ids_have(const GArray *ids, uint64_t id)
{
	for (guint i = 0; i < ids->len; i++)
		if (g_array_index(ids, uint64_t, i) == id)
			return true;
	return false;
}

static void step_free(void *data)
{
	struct repair_step *step = data;

	g_free(step->node);
	g_free(step->why);
	g_array_unref(step->findings);
	g_free(step);
}

/* Takes over `why`. */
static struct repair_step *add_step(const struct planning *planning, enum repair_action action,
				    const char *node, uint64_t finding, char *why)
{
	struct repair_step *step = g_new0(struct repair_step, 1);

	step->action = action;
	step->node = g_strdup(node);
	step->findings = finding_ids_create();
	step->why = why;
	g_array_append_val(step->findings, finding);
	g_ptr_array_add(planning->plan, step);
	return step;
}

static char *find_rebuild_obstacle(const struct planning *planning, const struct finding *hazard,
				   int64_t now)
{
	const struct controller_facts *facts = audit_facts(planning->audit);
	const struct repair_policy *policy = planning->policy;
	const int64_t slices = policy->attended ? ATTENDED_GANG_SLICES : UNATTENDED_GANG_SLICES;
	const int64_t gap = MAX(policy->attended ? 0 : policy->rebuild_gap_seconds,
				facts->gang ? slices * facts->time_slice : 0);

	if (hazard)
		return g_strconcat("a rebuild would do harm: ", hazard->detail, NULL);
	if (policy->rebuild_ban)
		return g_strdup(policy->rebuild_ban);
	if (ABS(now - planning->memory->rebuilt_at) >= gap)
		return NULL;
	g_autofree char *duration = word_duration(gap);
	return g_strdup_printf("rebuilds are kept %s apart", duration);
}

static bool running_jobs_share_cores(const struct node_audit *node)
{
	struct index_set taken = {0};

	for (guint i = 0; i < node->subject.books->holders->len; i++) {
		const struct holding *holding = node->subject.books->holders->pdata[i];
		if (holding->job->record.phase != JOB_PHASE_RUNNING)
			continue;
		if (index_set_overlaps(&taken, &holding->share.cores))
			return true;
		index_set_merge(&taken, &holding->share.cores);
	}
	return false;
}

/* Why a rebuild is not to be made for this finding, or NULL. */
static char *why_not_cured(const struct planning *planning, const struct node_audit *node,
			   const struct finding *finding)
{
	const struct finding *hazard =
		g_hash_table_lookup(planning->hazard_by_node, node->subject.name);

	if (hazard && g_strcmp0(hazard->resource, finding->resource) == 0)
		return g_strconcat("a rebuild cannot cure it: ", hazard->detail, NULL);
	if (g_hash_table_contains(planning->inconsistent_nodes, node->subject.name))
		return g_strdup("a rebuild cannot cure it: a job's own record is wrong there, "
				"until that job ends");
	if (finding->kind == FINDING_UNDERCOUNT && !finding_is_critical(finding) &&
	    running_jobs_share_cores(node))
		return g_strdup(
			"a rebuild cannot cure it while two running jobs are on the same cores");
	if (!planning->policy->attended && finding_ids_have(planning->memory->tried, finding->id))
		return g_strdup("a rebuild has been tried for it");
	return g_strdup(planning->rebuild_obstacle);
}

/* Why the node is not to be drained for this finding, or NULL. */
static const char *why_not_drained(const struct planning *planning, const struct node_audit *node,
				   const struct finding *finding)
{
	if (!finding_needs_containing(finding))
		return "it cannot oversubscribe memory or GRES, so it is no reason to drain the "
		       "node";
	if (node->reading.drained || node->reading.out_of_service)
		return "the node is already drained or out of service";
	if (!planning->policy->attended &&
	    finding_ids_have(planning->memory->overridden, finding->id))
		return "an admin has lifted our drain";
	return planning->drained >= planning->policy->drain_limit ? "MaxDrainedNodes is reached"
								  : NULL;
}

static void plan_node(struct planning *planning, const struct node_audit *node,
		      struct repair_step **rebuild)
{
	g_autoptr(GPtrArray) findings = subject_audit_findings(&node->subject);
	const enum doubt doubt = audit_node_doubt(planning->audit, node);
	const GArray *being_cured = planning->policy->being_cured;
	struct repair_step *drain = NULL;

	for (guint i = 0; i < findings->len; i++) {
		const struct finding *finding = findings->pdata[i];
		if (!finding_is_drift(finding) ||
		    (being_cured && finding_ids_have(being_cured, finding->id)))
			continue;
		/* A node that is only busy, or being looked at, is judged again in a moment. */
		if (doubt_is_passing(doubt) && !planning->policy->attended)
			continue;
		if (doubt ||
		    g_hash_table_contains(planning->policy->excluded, node->subject.name)) {
			add_step(planning, ACTION_LEAVE, node->subject.name, finding->id,
				 doubt ? g_strconcat("the node is unverified: ",
						     doubt_explanations[doubt], NULL)
				       : g_strdup("the node is in RepairExclude"))
				->for_now = doubt_is_passing(doubt);
			continue;
		}
		g_autofree char *uncured = why_not_cured(planning, node, finding);
		const bool contained =
			g_hash_table_contains(planning->memory->drains, node->subject.name) &&
			finding_needs_containing(finding);
		const char *undrained = why_not_drained(planning, node, finding);
		if (!uncured && *rebuild) {
			g_array_append_val((*rebuild)->findings, finding->id);
		} else if (!uncured) {
			*rebuild = add_step(planning, ACTION_REBUILD, NULL, finding->id,
					    g_strdup("a name-only partition update recomputes the "
						     "counters, and no hazard objects"));
		} else if (drain && finding_needs_containing(finding)) {
			g_array_append_val(drain->findings, finding->id);
		} else if (contained && !planning->policy->attended) {
			continue; /* the drain has said it all */
		} else if (contained || undrained) {
			add_step(planning, ACTION_LEAVE, node->subject.name, finding->id,
				 g_strjoin("; ", uncured,
					   contained ? "our drain contains the node" : undrained,
					   NULL));
		} else {
			drain = add_step(planning, ACTION_DRAIN, node->subject.name, finding->id,
					 g_steal_pointer(&uncured));
			planning->drained++;
		}
	}
}

static void plan_lift(const struct planning *planning, const struct node_audit *node,
		      const struct drain *drain)
{
	const char *objection =
		drain->taint ? drain->taint : drain_node_objection(planning->audit, node);
	const bool passing = doubt_is_passing(node->subject.doubt);

	if (node_needs_containing(node) && !drain->taint)
		return;
	if (!objection && !(drain->logged && planning->policy->log_is_current))
		objection = "without slurmctld's log, a failed prolog or epilog during the drain "
			    "cannot be ruled out";
	if (objection && passing && !planning->policy->attended)
		return;
	struct repair_step *step = add_step(
		planning, objection ? ACTION_LEAVE : ACTION_LIFT, node->subject.name,
		drain->finding,
		objection ? g_strdup_printf("our drain stays: %s; 'sledger undrain %s' lifts it",
					    objection, node->subject.name)
			  : g_strdup("the books agree again"));
	step->about_drain = true;
	step->for_now = objection && passing;
}

GPtrArray *repair_plan(const struct audit *audit, const struct repair_memory *memory,
		       const struct repair_policy *policy, int64_t now)
{
	g_autoptr(GHashTable) hazard_by_node = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GHashTable) inconsistent_nodes = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GPtrArray) open = findings_list(audit_findings(audit), false);
	struct planning planning = {audit,          memory,
				    policy,         g_ptr_array_new_with_free_func(step_free),
				    hazard_by_node, inconsistent_nodes,
				    NULL,           g_hash_table_size(memory->drains)};
	const struct finding *first_hazard = NULL;
	struct repair_step *rebuild = NULL;

	for (guint i = 0; i < open->len; i++) {
		struct finding *finding = open->pdata[i];
		if (finding->kind == FINDING_JOB_INCONSISTENT && finding->node)
			g_hash_table_add(inconsistent_nodes, finding->node);
		if (finding->kind == FINDING_HAZARD &&
		    rebuild_kinds_have(finding->hazard.triggers, REBUILD_PARTITION_UPDATE)) {
			g_hash_table_insert(hazard_by_node, finding->node, finding);
			first_hazard = first_hazard ? first_hazard : finding;
		}
	}
	planning.rebuild_obstacle = find_rebuild_obstacle(&planning, first_hazard, now);
	for (guint i = 0; i < audit_node_count(audit); i++) {
		const struct node_audit *node = audit_node_at(audit, i);
		const struct drain *drain = g_hash_table_lookup(memory->drains, node->subject.name);
		if (node->subject.tracks->len)
			plan_node(&planning, node, &rebuild);
		if (drain)
			plan_lift(&planning, node, drain);
	}
	g_free(planning.rebuild_obstacle);
	/* The rebuild goes first, while the look that found no hazard is fresh. */
	guint position = 0;
	if (rebuild && g_ptr_array_find(planning.plan, rebuild, &position))
		g_ptr_array_insert(planning.plan, 0,
				   g_ptr_array_steal_index(planning.plan, position));
	return planning.plan;
}

bool repair_plan_has(const GPtrArray *plan, enum repair_action action)
{
	for (guint i = 0; i < plan->len; i++)
		if (((const struct repair_step *)plan->pdata[i])->action == action)
			return true;
	return false;
}

char *repair_plan_digest(const GPtrArray *plan)
{
	g_autoptr(GString) actions = g_string_new(NULL);

	for (guint i = 0; i < plan->len; i++) {
		const struct repair_step *step = plan->pdata[i];
		if (step->action != ACTION_LEAVE)
			g_string_append_printf(actions, "%s %s\n",
					       repair_action_names[step->action],
					       step->node ? step->node : "");
	}
	return g_compute_checksum_for_string(G_CHECKSUM_SHA256, actions->str, -1);
}
