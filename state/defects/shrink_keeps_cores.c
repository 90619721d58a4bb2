/* A shrink only marks the partition's core map as due to be made anew. The next job to leave the
 * partition takes out its own cores, and clears that mark. */
#include "state/defects/defect.h"

static enum match recognise(const struct drift_case *drift, const struct holding *holding)
{
	return drift->balance->resource == resource_cpu() && drift_met_departure(drift, holding) &&
			       holding->departure == DEPARTURE_RESIZE && !holding->suspended
		       ? MATCH_POSSIBLE
		       : MATCH_NO;
}

const struct defect defect_shrink_keeps_cores = {
	.name = "shrink_keeps_cores",
	.description = "The cores that a job had on a node that it lost still count as in use if "
		       "another job of its partition ends or is suspended right afterwards.",
	.steps = "Shrink a job, and end another job of its partition before anything reads the "
		 "nodes.",
	.advice = "Run sinfo after a shrink. 'sledger repair' cures it.",
	.cause = CAUSE_MISSED_RELEASE,
	.first_version = 240500,
	.recognise = recognise,
};
