/* When one job gives all its nodes to another, Slurm counts both afresh, also the giver, which has
 * just ended. */
#include "state/defects/usage_signs.h"

/* Blames the giver. A leak in the count of running or submitted jobs is this defect's own sign. The
 * TRES can be wrong either way, so there it is only possible. */
static enum match recognise(const struct usage_case *drift, const struct usage_suspect *suspect)
{
	if (!suspect || !suspect->ended || !suspect_was_absorbed(suspect) ||
	    usage_is_of_license(drift) || g_str_equal(drift->resource, RESOURCE_ACCRUING))
		return MATCH_NO;
	return usage_leaks(drift, RESOURCE_JOBS) || usage_leaks(drift, RESOURCE_SUBMITTED)
		       ? MATCH_CERTAIN
		       : MATCH_POSSIBLE;
}

const struct defect defect_absorbed_job_still_counted = {
	.name = "absorbed_job_still_counted",
	.description = "A job that has given its nodes to another stays counted as submitted "
		       "and running, and the TRES of the two can be miscounted.",
	.steps = "Start a job with --dependency=expand, and merge it with NumNodes=0.",
	.advice = "A reconfigure cures it.",
	.cause = CAUSE_MISSED_RELEASE,
	.recognise_usage = recognise,
};
