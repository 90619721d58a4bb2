#include "state/repair/shield.h"

#include "state/base/words.h"
#include "state/defects/catalogue.h"

enum {
	JOBS_NAMED = 5
};

GHashTable *risks_create(void)
{
	return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

void risks_set(GHashTable *risks, const char *node, enum risk risk)
{
	g_hash_table_replace(risks, g_strdup(node ? node : RISK_OF_USAGE), GUINT_TO_POINTER(risk));
}

enum risk risks_get(GHashTable *risks, const char *node)
{
	return risks ? GPOINTER_TO_UINT(g_hash_table_lookup(risks, node ? node : RISK_OF_USAGE))
		     : RISK_NONE;
}

void risks_take_plan(GHashTable *risks, const GPtrArray *plan)
{
	g_hash_table_remove_all(risks);
	FOR_EACH_POINTER (const struct repair_step, step, plan)
		if (step->risk != RISK_NONE)
			risks_set(risks, step->node, step->risk);
}

bool risks_foretell(GHashTable *risks, const struct finding *damage)
{
	if (!damage->node && !finding_is_usage(damage))
		return false;
	const enum risk risk = risks_get(risks, damage->node);

	return risk == RISK_ACCEPTED ? !finding_needs_containing(damage) : risk != RISK_NONE;
}

GPtrArray *hazards_triggered(const struct audit *audit, uint32_t triggers)
{
	g_autoptr(GPtrArray) open = findings_list(audit_findings(audit), false);
	GPtrArray *hazards = g_ptr_array_new();

	FOR_EACH_POINTER (struct finding, finding, open)
		if (finding->kind == FINDING_HAZARD && (finding->hazard.triggers & triggers))
			g_ptr_array_add(hazards, finding);
	return hazards;
}

char *hazards_word_end(const GPtrArray *hazards)
{
	g_autoptr(GArray) jobs = job_ids_create();
	bool limited = true;
	int64_t until = 0;

	FOR_EACH_POINTER (const struct finding, hazard, hazards) {
		FOR_EACH_JOB_ID (job, hazard->jobs)
			job_ids_add(jobs, job);
		limited &= hazard->hazard.until != 0;
		until = MAX(until, hazard->hazard.until);
	}
	const guint count = jobs->len;
	if (!count)
		return g_strdup("until 'sledger preflight' no longer shows it");

	g_autofree char *time = limited ? word_time(until) : NULL;
	g_autofree char *named = job_ids_format_some(jobs, count, JOBS_NAMED);
	GString *text = g_string_new(NULL);

	g_string_printf(text, "until job%s %s", count == 1 ? "" : "s", named);
	g_string_append(text, count == 1 ? " ends" : " end");
	if (time)
		g_string_append_printf(text, " (%s is at %s)",
				       count == 1 ? "its time limit" : "the last time limit", time);
	else
		g_string_append(text, count == 1 ? " (no time limit is running for it)"
						 : " (no time limit is running for some of them)");
	return g_string_free(text, FALSE);
}

bool hazard_needs_drain(const struct finding *hazard)
{
	const struct defect *defect = catalogue_find(hazard->defect);

	return hazard->node && g_strcmp0(hazard->resource, "cpu") != 0 &&
	       !(defect && (defect->of_capacity || defect->of_state));
}

struct shielding {
	GHashTable *drains;
	struct drain_rules rules;
	GPtrArray *plan;
	uint32_t drained;
};

/* Why the node cannot be drained, or NULL. */
static const char *why_exposed(const struct shielding *shielding, const struct node_audit *node)
{
	if (node->reading.out_of_service)
		return "it is down, not responding, rebooting or powering down";
	if (g_hash_table_contains(shielding->rules.excluded, node->subject.name))
		return "it is in RepairExclude";
	/* A drain of ours that has yet to show in a read is counted already. */
	return shielding->drained >= shielding->rules.limit &&
			       !g_hash_table_contains(shielding->drains, node->subject.name)
		       ? "sledger may drain no more nodes (MaxDrainedNodes)"
		       : NULL;
}

/* Adds a step with no findings yet: plan_node() fills them in. */
static struct repair_step *add_step(const struct shielding *shielding, enum repair_action action,
				    enum risk risk, const char *node, char *why)
{
	struct repair_step *step = repair_plan_add(shielding->plan, action, node, 0, why);

	g_array_set_size(step->findings, 0);
	step->risk = risk;
	return step;
}

/* Adds the step for a node that needs a drain. A drain that is there already serves, whoever made
 * it. `harm` says what the rebuild would do there. */
static struct repair_step *shield_node(struct shielding *shielding, const struct node_audit *node,
				       const char *harm)
{
	const char *name = node->subject.name;
	const char *exposed = why_exposed(shielding, node);

	if (node->reading.drained)
		return add_step(shielding, ACTION_LEAVE, RISK_SHIELDED, name,
				g_strconcat(name, " is drained already: ", harm, NULL));
	if (exposed) {
		struct repair_step *step =
			add_step(shielding, ACTION_LEAVE, RISK_EXPOSED, name,
				 g_strconcat(name, " cannot be drained, since ", exposed, NULL));
		/* This may pass: Slurm shows a node that was just undrained as not responding,
		 * until it has pinged it. */
		step->for_now = node->reading.out_of_service && !node->reading.down;
		return step;
	}
	shielding->drained += !g_hash_table_contains(shielding->drains, name);
	return add_step(shielding, ACTION_DRAIN, RISK_SHIELDED, name, g_strdup(harm));
}

/* Adds the step for one node at risk: a drain if one of its `hazards` (may be NULL) or the
 * rehearsal calls for it, and otherwise an accepted risk. `node` is NULL for the hazards to
 * licences, associations and QOS. */
static void plan_node(struct shielding *shielding, const struct node_audit *node,
		      const GPtrArray *hazards, enum risk rehearsed)
{
	g_autoptr(GArray) ids = finding_ids_create();
	const char *harm = "a rehearsal on a test copy of slurmctld shows harm there";
	bool needs_drain = false;

	/* A drain is named after its first finding, which is to be one that calls for it. */
	for (guint i = 0; hazards && i < hazards->len; i++) {
		const struct finding *hazard = hazards->pdata[i];
		const bool first = !needs_drain && (!i || hazard_needs_drain(hazard));
		g_array_insert_val(ids, first ? 0 : ids->len, hazard->id);
		harm = first ? hazard->detail : harm;
		needs_drain |= hazard_needs_drain(hazard);
	}
	if (!needs_drain && rehearsed == RISK_SHIELDED) {
		g_array_set_size(ids, 0);
		harm = "a rehearsal on a test copy of slurmctld shows that it would be miscounted "
		       "or overcommitted";
		needs_drain = true;
	}
	const struct repair_step *step =
		node && needs_drain
			? shield_node(shielding, node, harm)
			: add_step(shielding, ACTION_LEAVE, RISK_ACCEPTED,
				   node ? node->subject.name : NULL,
				   g_strconcat("draining would not prevent this: ", harm, NULL));
	g_array_append_vals(step->findings, ids->data, ids->len);
}

GPtrArray *shield_plan(const struct audit *audit, GHashTable *drains, struct drain_rules rules,
		       const struct threat *threat)
{
	g_autoptr(GPtrArray) hazards = hazards_triggered(audit, threat->triggers);
	g_autoptr(GHashTable) by_node = g_hash_table_new_full(g_str_hash, g_str_equal, NULL,
							      (GDestroyNotify)g_ptr_array_unref);
	struct shielding shielding = {drains, rules, repair_plan_create(),
				      g_hash_table_size(drains)};

	FOR_EACH_POINTER (struct finding, hazard, hazards) {
		const char *key = hazard->node ? hazard->node : RISK_OF_USAGE;
		if (!g_hash_table_contains(by_node, key))
			g_hash_table_insert(by_node, (void *)key, g_ptr_array_new());
		g_ptr_array_add(g_hash_table_lookup(by_node, key), hazard);
	}
	/* One pass more than there are nodes, for licences, associations and QOS. */
	for (guint i = 0; i <= audit_node_count(audit); i++) {
		const struct node_audit *node =
			i < audit_node_count(audit) ? audit_node_at(audit, i) : NULL;
		const char *key = node ? node->subject.name : RISK_OF_USAGE;
		const GPtrArray *own = g_hash_table_lookup(by_node, key);
		const enum risk rehearsed = risks_get(threat->rehearsed, key);
		if (own || rehearsed != RISK_NONE)
			plan_node(&shielding, node, own, rehearsed);
	}
	return shielding.plan;
}

char *shield_breach(const GPtrArray *plan, GHashTable *agreed)
{
	FOR_EACH_POINTER (const struct repair_step, step, plan) {
		const enum risk was = risks_get(agreed, step->node);
		if (step->risk == RISK_NONE || was == RISK_EXPOSED)
			continue;
		if (was == RISK_NONE || (was == RISK_ACCEPTED && step->risk != RISK_ACCEPTED))
			return g_strconcat("a new risk has appeared: ", step->why, NULL);
		if (step->risk == RISK_EXPOSED || step->action == ACTION_DRAIN)
			return g_strconcat(step->node, " is at risk and not drained", NULL);
	}
	return NULL;
}
