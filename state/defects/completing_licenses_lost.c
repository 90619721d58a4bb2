/* A job returns its licences when its Epilog ends, but a recount passes over it until then. */
#include "state/defects/usage_signs.h"

static void foresee(const struct recount_case *recount, const struct recount_job *job,
		    GArray *harms)
{
	if (job->charge->completing)
		recount_harm_own(recount, job, recount->books->license, HARM_TAKES, harms);
}

static enum match recognise(const struct usage_case *drift, const struct usage_suspect *suspect)
{
	if (!suspect || !usage_falls_short(drift, RESOURCE_LICENSE) || !drift->recounted ||
	    !suspect_had_a_part(suspect))
		return MATCH_NO;
	/* A job that is still in the same run has had no Epilog for the recount to meet. */
	if (job_phase_holds(suspect->charges->phase) && !suspect->requeued)
		return MATCH_NO;
	/* Certain only if the recount fell between two reads and the job is completing even now. */
	return suspect->charges->completing && usage_was_watched(drift) ? MATCH_CERTAIN
									: MATCH_POSSIBLE;
}

const struct defect defect_completing_licenses_lost = {
	.name = "completing_licenses_lost",
	.description = "A reconfigure or restart forgets the licences of a COMPLETING job. The job "
		       "still returns them when it ends, so licences of another job are counted as "
		       "free (SchedMD ticket 22215).",
	.steps = "While the Epilog of a job with licences runs, reconfigure.",
	.advice = "Reconfigure while no job with licences is COMPLETING, which cures it.",
	.cause = CAUSE_DOUBLE_RELEASE,
	.trigger = TRIGGER_RECOUNT,
	.fixed_version = 251100,
	.passes = true,
	.foresee_usage = foresee,
	.recognise_usage = recognise,
};
