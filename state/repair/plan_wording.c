#include "state/repair/plan_wording.h"

#include <inttypes.h>

const char *const cure_obstacle_words[CURE_OBSTACLES] = {
	[CURE_UNDONE_BY_DEFECT] =
		"a rebuild would charge the job in the same way, until that job ends",
	[CURE_MEETS_FALSE_RECORD] =
		"a rebuild cannot cure it: a job's own record is wrong there, until that job ends",
	[CURE_MEETS_SHARED_CORES] =
		"a rebuild cannot cure it while two running jobs are on the same cores",
	[CURE_IS_ON_THE_NODE] = "the node still runs a step whose resources Slurm takes for free",
	[CURE_WAS_TRIED] = "a rebuild has been tried for it",
};

const char *const drain_obstacle_words[DRAIN_OBSTACLES] = {
	[DRAIN_NEEDLESS] =
		"it cannot oversubscribe memory or GRES, so it is no reason to drain the node",
	[DRAIN_IS_OURS_ALREADY] = "our drain contains the node",
	[DRAIN_IS_ANOTHERS_ALREADY] = "the node is already drained or out of service",
	[DRAIN_WAS_LIFTED_BY_ADMIN] = "an admin has lifted our drain",
	[DRAIN_LIMIT_REACHED] = "MaxDrainedNodes is reached",
};

const char drain_awaits_rebuild_words[] = "our drain stays until the rebuild: the devices agree "
					  "again, but the totals behind them cannot be read";
const char drain_lacks_log_words[] =
	"without slurmctld's log, a failed prolog or epilog during the drain cannot be ruled out";

char *word_objecting_hazards(const GPtrArray *hazards, const GPtrArray *shield)
{
	const struct finding *first = hazards->pdata[0];
	const struct repair_step *exposed = repair_plan_find_risk(shield, RISK_EXPOSED);
	g_autofree char *end = hazards_word_end(hazards);
	const char *way = "'sledger repair --shield' cures this now, and accepts that harm";

	if (exposed)
		way = "no shield is possible, as ";
	else if (repair_plan_find_risk(shield, RISK_SHIELDED))
		way = "'sledger repair --shield' cures this now, with the nodes at risk drained";
	return g_strdup_printf("a rebuild would do harm: %s; that lasts %s; %s%s", first->detail,
			       end, way, exposed ? exposed->why : "");
}

char *word_recurring_hazards(const GPtrArray *hazards)
{
	const struct finding *first = hazards->pdata[0];
	g_autofree char *end = hazards_word_end(hazards);

	return g_strdup_printf("a rebuild cannot cure it: %s; that lasts %s", first->detail, end);
}

char *word_rebuild(bool shielded, bool lifts_drains)
{
	return g_strconcat(
		"a name-only partition update recomputes the counters, and ",
		shielded ? "does the harm that is foretold" : "no hazard objects",
		lifts_drains ? "; our drains of nodes that are then sound are lifted" : "", NULL);
}

char *word_hands_off(enum doubt doubt)
{
	return doubt ? g_strconcat("the node is unverified: ", doubt_explanations[doubt], NULL)
		     : g_strdup("the node is in RepairExclude");
}

char *word_containment(const struct finding *finding, const char *uncured)
{
	if (finding->kind == FINDING_ORPHAN_STEP)
		return g_strdup_printf(
			"our drain stays until the step of job %u has gone (finding %" PRIu64 ")",
			finding->culprit, finding->id);
	return g_strdup_printf("our drain stays for finding %" PRIu64 ", the %s of %s; %s%s"
			       "'sledger repair' cures it and lifts the drain",
			       finding->id, finding_traits(finding)->name, finding->resource,
			       uncured ? uncured : "", uncured ? "; after that, " : "");
}

char *word_drain_stays(const char *node, const char *objection, bool objection_may_end)
{
	return g_strdup_printf(
		"our drain stays: %s; 'sledger undrain %s' lifts it%s", objection, node,
		objection_may_end ? ", and so does 'sledger repair' once that is over" : "");
}

char *word_lift(bool awaits_recount)
{
	return g_strconcat(
		"the books agree again",
		awaits_recount ? "; a total behind its devices may be wrong until the next rebuild"
			       : "",
		NULL);
}

char *word_stuck_step(const struct finding *finding)
{
	if (finding->cause == CAUSE_ASLEEP_AS_SILENT)
		return g_strdup("State=POWER_DOWN clears its mark as not responding, and runs "
				"SuspendProgram for it");
	return g_strdup_printf("this %s needs a person; 'sledger explain %" PRIu64
			       "' tells what to do",
			       finding_traits(finding)->name, finding->id);
}
