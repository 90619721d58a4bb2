/* A job's shards or MPS on each device are listed by node, and a lost node is not taken out of
 * that list. Each later node is then released by the list of an earlier one. */
#include "state/defects/defect.h"

/* Blames a job that left in the window, had changed nodes before, and may have held this GRES. */
static enum match recognise(const struct drift_case *drift, const struct holding *holding)
{
	if (!drift_is_of_shared_gres(drift) || !drift_met_departure(drift, holding) ||
	    !holding->nodes_changed)
		return MATCH_NO;
	return !holding->share.gres_known || drift_gres_of(drift, holding).count ? MATCH_POSSIBLE
										 : MATCH_NO;
}

const struct defect defect_shrunk_shares_leak = {
	.name = "shrunk_shares_leak",
	.description = "A job with shards or MPS that has lost a node does not give them back on "
		       "its other nodes.",
	.steps = "Shrink a job with shards so that it loses its first node, where it had another "
		 "GPU than on the next. Then end it.",
	.advice = "Do not shrink such jobs. 'sledger repair' cures it once the job has ended.",
	.cause = CAUSE_MISSED_RELEASE,
	.first_version = 231100,
	.recognise = recognise,
};
