/* A job's end takes it off the submitted count. When Slurm then requeues it of its own accord,
 * nothing adds it again, and its next end takes off another. */
#include "state/defects/usage_signs.h"

static enum match recognise(const struct usage_case *drift, const struct usage_suspect *suspect)
{
	if (!suspect || !usage_falls_short(drift, RESOURCE_SUBMITTED) ||
	    !suspect_had_a_part(suspect))
		return MATCH_NO;
	/* An Epilog between the reads is sign enough: the count can fall only when that ends, one
	 * read after the requeue was seen. */
	if (suspect_requeues_itself(suspect) && suspect->charges->restarts > 0 &&
	    (suspect->requeued || suspect->epilog_ran))
		return usage_was_watched(drift) ? MATCH_CERTAIN : MATCH_POSSIBLE;
	/* A job that has started again has lost the exit code that would show a RequeueExit. */
	return suspect->requeued && drift->books->facts->requeues_on_exit &&
			       suspect->charges->phase != JOB_PHASE_PENDING
		       ? MATCH_POSSIBLE
		       : MATCH_NO;
}

const struct defect defect_automatic_requeue_uncounted = {
	.name = "automatic_requeue_uncounted",
	.description =
		"Each time that Slurm itself requeues a job, as after every run of a scrontab "
		"entry or for RequeueExit, the count of submitted jobs falls by one too many.",
	.steps = "While other jobs of the user wait or run, let a scrontab entry run once.",
	.advice = "Limits on submitted jobs then let more in than they allow. A reconfigure cures "
		  "it only until the next such requeue, so give these jobs an account and a QOS "
		  "without such limits.",
	.cause = CAUSE_EARLY_RELEASE,
	.recurs = true,
	.recognise_usage = recognise,
};
