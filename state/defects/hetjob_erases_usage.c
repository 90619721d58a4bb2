/* To check a new heterogeneous job against the limits, its components are charged to a copy of the
 * counters, and then taken off the real ones. That can also show later, while the job waits. */
#include "state/defects/usage_signs.h"

/* Blames a counter that is too low on the first component of a heterogeneous job: possibly if it
 * was just submitted, weakly if it is older and was waiting between the reads. */
static enum match recognise(const struct usage_case *drift, const struct usage_suspect *suspect)
{
	if (!suspect || drift->step > 0 || usage_is_of_license(drift) ||
	    g_str_equal(drift->resource, RESOURCE_ACCRUING))
		return MATCH_NO;
	if (suspect_leads_a_new_hetjob(suspect))
		return MATCH_POSSIBLE;
	const bool leads_a_hetjob =
		suspect->record && suspect->record->profile.het_job == suspect->id;

	return leads_a_hetjob && (suspect->charges->phase == JOB_PHASE_PENDING || suspect->started)
		       ? MATCH_WEAK
		       : MATCH_NO;
}

const struct defect defect_hetjob_erases_usage = {
	.name = "hetjob_erases_usage",
	.description = "Submitting a heterogeneous job takes what it asks for off the usage of"
		       " its association and QOS, although that was never added.",
	.steps = "While a job of the same account runs, submit a heterogeneous job.",
	.advice = "A reconfigure cures it, until the next such job is submitted.",
	.cause = CAUSE_EARLY_RELEASE,
	.first_version = 260500,
	.recognise_usage = recognise,
};
