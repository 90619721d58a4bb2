/* A requeue takes the job off the submitted count and adds it again, even if its end has taken it
 * off already. */
#include "state/defects/usage_signs.h"

static enum match recognise(const struct usage_case *drift, const struct usage_suspect *suspect)
{
	if (!suspect || !usage_falls_short(drift, RESOURCE_SUBMITTED) || !suspect->requeued ||
	    !suspect_had_a_part(suspect) || suspect_requeues_itself(suspect))
		return MATCH_NO;
	/* This defect adds the job again, so a QOS that counts 0 has met requeued_without_qos. */
	if (usage_qos_of(drift) && suspect->charged > 0 && drift->counter->controller == 0)
		return MATCH_NO;
	/* Certain if the job was seen to have ended before the requeue. But not with RequeueExit:
	 * Slurm may have requeued the job itself, and a new run clears the exit code that would
	 * tell. */
	return suspect_changed(drift, suspect, charge_follows_an_end) &&
			       !drift->books->facts->requeues_on_exit
		       ? MATCH_CERTAIN
		       : MATCH_POSSIBLE;
}

const struct defect defect_finished_job_requeued = {
	.name = "finished_job_requeued",
	.description = "Requeueing a job that has ended makes the count of submitted jobs one too "
		       "low (SchedMD ticket 24379).",
	.steps = "While another job of the account waits, requeue a job that has ended.",
	.advice = "Submit such a job again instead of requeueing it. A reconfigure cures it.",
	.cause = CAUSE_DOUBLE_RELEASE,
	.fixed_version = 251103,
	.recognise_usage = recognise,
};
