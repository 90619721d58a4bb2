/* When its QOS is deleted, a job is taken off every submitted count, and once more at its end. */
#include "state/defects/usage_signs.h"

static enum match recognise(const struct usage_case *drift, const struct usage_suspect *suspect)
{
	if (!suspect || usage_is_of_license(drift) || !suspect->record)
		return MATCH_NO;
	/* The record of such a job names no QOS, or one that no longer exists. */
	if (usage_subjects_qos_named(drift->books->subjects, suspect->record->profile.qos)->len)
		return MATCH_NO;
	if (!usage_falls_short(drift, RESOURCE_SUBMITTED))
		return MATCH_NO;
	/* The QOS goes a moment before the count does, so it can be missing from the earlier read.
	 */
	const bool just_deleted = drift->books->subjects->qos_changed_read >= drift->from.number;

	if (suspect->charged > 0)
		return just_deleted || drift->recounted ? MATCH_CERTAIN : MATCH_NO;
	/* A job that had ended before its QOS was deleted looks the same, and has done no harm. */
	return suspect->ended ? MATCH_WEAK : MATCH_NO;
}

const struct defect defect_qos_deleted_under_job = {
	.name = "qos_deleted_under_job",
	.description = "A job whose QOS is deleted is no longer counted as submitted in its "
		       "association. slurmdbd refuses the deletion only for jobs that it knows"
		       " to be active.",
	.steps = "Submit a job, and delete its QOS before slurmdbd has heard of the job.",
	.advice = "Cancel such jobs, or give them another QOS. A reconfigure then cures "
		  "it.",
	.cause = CAUSE_CHANGED_UNDER_JOB,
	.recognise_usage = recognise,
};
