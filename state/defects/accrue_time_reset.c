/* The job is taken off the count and given a new accrue time, so it looks counted. */
#include "state/defects/usage_signs.h"

static enum match recognise(const struct usage_case *drift, const struct usage_suspect *suspect)
{
	if (!suspect || !usage_falls_short(drift, RESOURCE_ACCRUING) || suspect->charged == 0 ||
	    !suspect->record)
		return MATCH_NO;
	const struct job_profile *profile = &suspect->record->profile;

	/* The only sign is an accrue time later than the submission or, if there was an earlier
	 * read, a new one on a job that was accruing already. */
	if (!usage_was_watched(drift))
		return profile->accrue_time > profile->submit_time ? MATCH_WEAK : MATCH_NO;
	return suspect->acquired == 0 && profile->accrue_time + 1 >= drift->from.asked ? MATCH_WEAK
										       : MATCH_NO;
}

const struct defect defect_accrue_time_reset = {
	.name = "accrue_time_reset",
	.description = "A waiting job whose accrue time is reset goes on gaining age priority,"
		       " but is no longer counted as accruing.",
	.steps = "Run 'scontrol update JobId=N ResetAccrueTime' on a job that waits.",
	.advice = "Hold and release the job instead. A reconfigure cures it.",
	.cause = CAUSE_EARLY_RELEASE,
	.first_version = 210806,
	.recognise_usage = recognise,
};
