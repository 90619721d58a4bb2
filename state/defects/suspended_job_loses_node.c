/* A resize takes a suspended job to have no cores, but the scheduler's own suspend leaves them
 * charged. */
#include "state/defects/defect.h"

static enum match recognise(const struct drift_case *drift, const struct holding *holding)
{
	return drift->balance->resource == resource_cpu() && drift->live->facts->gang &&
			       drift_met_departure(drift, holding) &&
			       holding->departure == DEPARTURE_RESIZE && holding->suspended
		       ? MATCH_POSSIBLE
		       : MATCH_NO;
}

const struct defect defect_suspended_job_loses_node = {
	.name = "suspended_job_loses_node",
	.description = "A job that survives the failure of a node while gang scheduling or "
		       "preemption has it suspended keeps its cores there.",
	.steps = "Let gang scheduling suspend a job with --no-kill on two nodes. Set one of them "
		 "down.",
	.advice = "'sledger repair' cures it.",
	.cause = CAUSE_MISSED_RELEASE,
	.recognise = recognise,
};
