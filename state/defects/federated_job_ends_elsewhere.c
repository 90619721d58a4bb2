/* The cluster to which a job was submitted takes it off the count when another cluster starts it,
 * and again when it ends there. */
#include "state/defects/usage_signs.h"

static enum match recognise(const struct usage_case *drift, const struct usage_suspect *suspect)
{
	return suspect && usage_falls_short(drift, RESOURCE_SUBMITTED) && suspect->ended &&
			       suspect->record && suspect->record->profile.ended_elsewhere
		       ? MATCH_POSSIBLE
		       : MATCH_NO;
}

const struct defect defect_federated_job_ends_elsewhere = {
	.name = "federated_job_ends_elsewhere",
	.description = "A job that runs on another cluster of the federation comes off the "
		       "submitted count twice on the cluster to which it was submitted.",
	.steps = "While a job of the same user runs here, let another start on a sibling cluster, "
		 "and cancel it.",
	.advice = "A reconfigure cures it, until the next such job ends.",
	.cause = CAUSE_DOUBLE_RELEASE,
	.recognise_usage = recognise,
};
