#include "state/repair/plan_wording.h"

#include <inttypes.h>

const char *const cure_obstacle_words[CURE_OBSTACLES] = {
	[CURE_UNDONE_BY_DEFECT] = "Slurm would miscount the job again if it rebuilt its counters "
				  "before that job ends",
	[CURE_MEETS_FALSE_RECORD] = "a job's own record is wrong, so the counter cannot be "
				    "corrected until that job ends",
	[CURE_MEETS_SHARED_CORES] =
		"the counter cannot be corrected while two running jobs are on the same cores",
	[CURE_IS_ON_THE_NODE] = "the node still runs a step whose resources Slurm counts as free",
	[CURE_WAS_TRIED] = "rebuilding Slurm's counters has already been tried, and did not help",
};

const char *const drain_obstacle_words[DRAIN_OBSTACLES] = {
	[DRAIN_NEEDLESS] =
		"this cannot oversubscribe memory or GRES, so the node need not be drained",
	[DRAIN_IS_OURS_ALREADY] = "sledger has already drained the node",
	[DRAIN_IS_ANOTHERS_ALREADY] = "the node is already drained or out of service",
	[DRAIN_WAS_LIFTED_BY_ADMIN] =
		"an admin has undone sledger's drain, so the node is not drained again",
	[DRAIN_LIMIT_REACHED] = "sledger may drain no more nodes (MaxDrainedNodes)",
};

const char drain_awaits_rebuild_words[] =
	"the node stays drained until Slurm rebuilds its counters: the GRES devices are counted "
	"correctly again, but Slurm's internal total for them cannot be checked";
const char drain_lacks_log_words[] = "without slurmctld's log, sledger cannot tell whether a "
				     "prolog or epilog failed during the drain";

char *word_objecting_hazards(const GPtrArray *hazards, const GPtrArray *shield)
{
	const struct finding *first = hazards->pdata[0];
	const struct repair_step *exposed = repair_plan_find_risk(shield, RISK_EXPOSED);
	g_autofree char *end = hazards_word_end(hazards);
	const char *way = "'sledger repair --shield' corrects the counter now, despite that harm";

	if (exposed)
		way = "'sledger repair --shield' cannot be used, because ";
	else if (repair_plan_find_risk(shield, RISK_SHIELDED))
		way = "'sledger repair --shield' drains the nodes at risk first, and corrects the "
		      "counter now";
	return g_strdup_printf(
		"making Slurm rebuild its counters would do harm: %s; that lasts %s; %s%s",
		first->detail, end, way, exposed ? exposed->why : "");
}

char *word_recurring_hazards(const GPtrArray *hazards)
{
	const struct finding *first = hazards->pdata[0];
	g_autofree char *end = hazards_word_end(hazards);

	return g_strdup_printf(
		"making Slurm rebuild its counters would not help: %s; that lasts %s",
		first->detail, end);
}

char *word_rebuild(bool shielded, bool lifts_drains)
{
	return g_strconcat(
		"a partition update that changes no setting makes Slurm rebuild its counters; ",
		shielded ? "it also does the harm that this plan lists"
			 : "no known Slurm bug makes that unsafe now",
		lifts_drains ? "; nodes that sledger drained are undrained if their counters are "
			       "then right"
			     : "",
		NULL);
}

char *word_hands_off(enum doubt doubt)
{
	return doubt ? g_strconcat("the node's counters cannot be verified: ",
				   doubt_explanations[doubt], NULL)
		     : g_strdup("the node is in RepairExclude");
}

char *word_containment(const struct finding *finding, const char *uncured)
{
	if (finding->kind == FINDING_ORPHAN_STEP)
		return g_strdup_printf(
			"the node stays drained until the step of job %u has gone (finding %" PRIu64
			")",
			finding->culprit, finding->id);
	return g_strdup_printf(
		"the node stays drained for finding %" PRIu64
		", the %s of %s; %s%s'sledger repair' corrects the counter and undrains the node",
		finding->id, finding_traits(finding)->name, finding->resource,
		uncured ? uncured : "", uncured ? "; after that, " : "");
}

char *word_drain_stays(const char *node, const char *objection, bool objection_may_end)
{
	return g_strdup_printf(
		"the node stays drained: %s; 'sledger undrain %s' undrains it%s", objection, node,
		objection_may_end ? ", and so does 'sledger repair' once that is over" : "");
}

char *word_lift(bool awaits_recount)
{
	return g_strconcat("Slurm's counters match the node's jobs again",
			   awaits_recount
				   ? "; Slurm's internal total for its GRES may be wrong until the "
				     "next reconfigure, restart or partition update"
				   : "",
			   NULL);
}

char *word_stuck_step(const struct finding *finding)
{
	if (finding->cause == CAUSE_ASLEEP_AS_SILENT)
		return g_strdup("State=POWER_DOWN clears its mark as not responding, and runs "
				"SuspendProgram for it");
	return g_strdup_printf("sledger cannot fix this %s by itself; 'sledger explain %" PRIu64
			       "' tells what to do",
			       finding_traits(finding)->name, finding->id);
}
