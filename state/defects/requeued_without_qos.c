/* A new slurmctld does not look up the QOS of a job that has ended. */
#include "state/defects/usage_signs.h"

/* Whether an earlier run of the job was seen alive, or ended, after the last recount. The present
 * slurmctld has then looked up its QOS. */
static bool lived_after_the_recount(const struct usage_case *drift,
				    const struct usage_suspect *suspect)
{
	for (const struct charge *charge = suspect->charges; charge; charge = charge->earlier)
		if (charge->restarts != suspect->charges->restarts && !charge->inferred &&
		    (job_phase_is_over(charge->phase) ? charge->began : charge->seen) >
			    drift->last_recount)
			return true;
	return false;
}

static enum match recognise(const struct usage_case *drift, const struct usage_suspect *suspect)
{
	if (!suspect || !usage_falls_short(drift, RESOURCE_SUBMITTED) || !usage_qos_of(drift) ||
	    !suspect->requeued || !suspect_had_a_part(suspect))
		return MATCH_NO;
	/* Slurm's own requeue is automatic_requeue_uncounted, and a job that lived under this
	 * slurmctld has had its QOS looked up. */
	if (suspect_requeues_itself(suspect) || lived_after_the_recount(drift, suspect))
		return MATCH_NO;
	return suspect_changed(drift, suspect, charge_follows_an_end) ? MATCH_CERTAIN
								      : MATCH_POSSIBLE;
}

const struct defect defect_requeued_without_qos = {
	.name = "requeued_without_qos",
	.description = "A job that had ended before the last reconfigure or restart is not "
		       "counted as submitted in its QOS when it is requeued.",
	.steps = "Let a batch job end, reconfigure, and requeue it.",
	.advice = "Submit such a job again instead of requeueing it. A reconfigure cures it.",
	.cause = CAUSE_MISCOUNTED_AT_START,
	.first_version = 241100,
	.recognise_usage = recognise,
};
