/* Slurm counts the pending jobs that accrue age priority, for MaxJobsAccrue. A requeued job is both
 * pending and completing while its Epilog runs, and can be counted then: if it had no accrue time
 * and is given one, or if it has one and a recount comes. The end of the Epilog clears that time
 * but leaves the count, which is then one too high. */
#include "state/defects/usage_signs.h"

static void foresee(const struct recount_case *recount, const struct recount_job *job,
		    GArray *harms)
{
	const struct charge *charge = job->charge;

	/* A held job has no priority, and does not accrue. */
	if (charge->phase == JOB_PHASE_PENDING && charge->completing &&
	    charge->accruing != COUNTED_NO && job->record->has_priority)
		recount_harm_own(recount, job, recount->books->accruing, HARM_ADDS, harms);
}

static enum match recognise(const struct usage_case *drift, const struct usage_suspect *suspect)
{
	if (!suspect || !usage_leaks(drift, RESOURCE_ACCRUING) || suspect->charges->restarts == 0 ||
	    !(suspect->requeued || suspect->epilog_ran))
		return MATCH_NO;
	return MATCH_POSSIBLE;
}

const struct defect defect_requeued_job_accrues = {
	.name = "requeued_job_accrues",
	.description = "A requeued job stays counted as accruing age priority if it had run "
		       "without an accrue time, as array tasks can, or if a reconfigure or restart "
		       "comes during its Epilog.",
	.steps = "Requeue a running job whose AccrueTime is Unknown.",
	.advice = "Reconfigure while no requeued job is COMPLETING, which cures it.",
	.cause = CAUSE_MISSED_RELEASE,
	.trigger = TRIGGER_RECOUNT,
	.foresee_usage = foresee,
	.recognise_usage = recognise,
};
