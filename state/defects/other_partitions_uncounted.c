/* Whenever a job is counted as running, it is taken off the submitted count of the QOS of its other
 * partitions, even if it was not added there first. */
#include "state/defects/usage_signs.h"

/* A recount would take the running job off the QOS of each partition that it asked for, except the
 * QOS that it does count in: its own, and that of the partition where it runs. */
static void foresee(const struct recount_case *recount, const struct recount_job *job,
		    GArray *harms)
{
	const struct usage_subjects *subjects = recount->books->subjects;
	const struct charge *charge = job->charge;

	if (!job_phase_holds(charge->phase))
		return;
	/* If the job was never seen waiting, it may have asked for any partition. */
	const GPtrArray *others =
		job->partitions_asked
			? usage_subjects_qos_of_partitions(subjects, job->partitions_asked)
			: usage_subjects_qos_of_all_partitions(subjects);
	FOR_EACH_POINTER (const struct usage_subject, qos, others) {
		if (qos->name != charge->qos &&
		    !g_ptr_array_find((GPtrArray *)usage_subjects_qos_of_partitions(
					      subjects, charge->partition),
				      qos, NULL))
			recount_harm_submitted(recount, job, qos, job->partitions_asked != NULL,
					       harms);
	}
}

/* Blames a job that runs outside this QOS and was counted as running between the reads: by a
 * recount, a resize, or a start right at submission. A requeue can set the defect off too. */
static enum match recognise(const struct usage_case *drift, const struct usage_suspect *suspect)
{
	if (!suspect || !usage_falls_short(drift, RESOURCE_SUBMITTED) ||
	    !usage_is_of_a_partitions_qos(drift))
		return MATCH_NO;
	const bool runs_elsewhere =
		job_phase_holds(suspect->charges->phase) && suspect->charged == 0;
	const bool counted_anew =
		drift->recounted || suspect->resized || (suspect->submitted && suspect->started);

	if (suspect->requeued && suspect->had_several_partitions && suspect->charged > 0)
		return MATCH_POSSIBLE;
	if (!runs_elsewhere || !counted_anew)
		return MATCH_NO;
	/* A job that has just started may have waited first, and started after the recount. */
	const bool just_started = usage_was_watched(drift) && suspect->started && !suspect->resized;

	return suspect->had_several_partitions && !just_started ? MATCH_CERTAIN : MATCH_POSSIBLE;
}

const struct defect defect_other_partitions_uncounted = {
	.name = "other_partitions_uncounted",
	.description = "A job that was submitted to several partitions is taken off the submitted "
		       "count of the other partitions' QOS once too often: at each reconfigure or "
		       "restart, when it shrinks or is requeued, and if it starts at once.",
	.steps = "Let a job wait in a partition that has a QOS. Submit another to that "
		 "partition and a second one, where it runs. Then reconfigure.",
	.advice = "A reconfigure does it again while such a job runs. It ends once no job"
		  " is left in that QOS.",
	.cause = CAUSE_LOST_ON_REBUILD,
	.trigger = TRIGGER_RECOUNT,
	.of_foreign_qos = true,
	.foresee_usage = foresee,
	.recognise_usage = recognise,
};
