/* Slurm adjusts the run minutes for a new time limit only if the job is running. A suspended job
 * stays charged by its old limit, and its end refunds by the new one. */
#include "state/defects/usage_signs.h"

static enum match recognise(const struct usage_case *drift, const struct usage_suspect *suspect)
{
	if (!suspect || !usage_leaks_run_minutes(drift))
		return MATCH_NO;
	if (suspect->limit_cut_while_suspended)
		return MATCH_CERTAIN;
	return suspect->was_suspended && suspect_had_a_part(suspect) ? MATCH_POSSIBLE : MATCH_NO;
}

const struct defect defect_suspended_time_limit = {
	.name = "suspended_time_limit",
	.description = "When the time limit of a suspended job is lowered, the run minutes that it "
		       "no longer needs are never taken off the count.",
	.steps = "Suspend a job, lower its TimeLimit, and end it.",
	.advice = "Resume a job before changing its time limit. A reconfigure cures it.",
	.cause = CAUSE_MISSED_RELEASE,
	.recognise_usage = recognise,
};
