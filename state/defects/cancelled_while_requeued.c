/* A requeue counts the job as submitted again, and the cancel of a job that is both pending and
 * completing returns before it takes that back. */
#include "state/defects/usage_signs.h"

/* Whether the job was seen to go straight from pending and completing, as it is during the Epilog
 * after a requeue, to its end. That is the cancel which this defect needs. */
static bool ends_a_requeue(const struct charge *charge)
{
	const struct charge *before = charge->earlier;

	return job_phase_is_over(charge->phase) && before && !before->inferred &&
	       before->phase == JOB_PHASE_PENDING && before->completing;
}

/* Whether the job was last seen alive as pending and completing. Inferred charges are skipped: its
 * record keeps the TRES of the last run, so another run is inferred before its end. */
static bool was_last_seen_requeued(const struct usage_suspect *suspect)
{
	const struct charge *seen = suspect->charges;

	while (seen && (seen->inferred || job_phase_is_over(seen->phase)))
		seen = seen->earlier;
	return seen && seen->phase == JOB_PHASE_PENDING && seen->completing;
}

/* Whether this defect can make such a leak: of submitted jobs, or of accruing ones along with
 * that. */
static bool leak_fits_defect(const struct usage_case *drift)
{
	const struct usage_counter *submitted =
		usage_counter_find(drift->subject, drift->books->submitted);

	return usage_leaks(drift, RESOURCE_SUBMITTED) ||
	       (usage_leaks(drift, RESOURCE_ACCRUING) && submitted &&
		usage_difference(drift->subject, submitted) > 0);
}

/* Whether the job was requeued, has lost its charge and is over. The cancel itself was not seen, so
 * only "COMPLETED" clears the job: that shows a run to its end. Any other state leaves it a
 * suspect, and so does a purged record. */
static bool may_have_been_cancelled_in_requeue(const struct usage_suspect *suspect)
{
	const bool was_requeued = suspect->requeued || was_last_seen_requeued(suspect);

	return was_requeued && suspect->released > 0 &&
	       job_phase_is_over(suspect->charges->phase) &&
	       !suspect_ended_as(suspect, "COMPLETED");
}

static enum match recognise(const struct usage_case *drift, const struct usage_suspect *suspect)
{
	if (!suspect || !suspect->ended || !leak_fits_defect(drift))
		return MATCH_NO;
	if (suspect_changed(drift, suspect, ends_a_requeue))
		return MATCH_CERTAIN;
	return may_have_been_cancelled_in_requeue(suspect) ? MATCH_POSSIBLE : MATCH_NO;
}

const struct defect defect_cancelled_while_requeued = {
	.name = "cancelled_while_requeued",
	.description = "A job that is cancelled after a requeue or a preemption, while its "
		       "Epilog still runs, stays counted as submitted.",
	.steps = "Requeue a running job, and cancel it while it is COMPLETING.",
	.advice = "Cancel a requeued job only once it is PENDING. A reconfigure cures it.",
	.cause = CAUSE_MISSED_RELEASE,
	.recognise_usage = recognise,
};
