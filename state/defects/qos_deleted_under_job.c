/* The job is taken off every submitted count, and once more at its end. */
#include "state/defects/usage_signs.h"

static enum match recognise(const struct usage_case *drift, const struct usage_suspect *suspect)
{
	if (!suspect || usage_is_of_license(drift) || !suspect->record)
		return MATCH_NO;
	/* The record then has no QOS, or goes on naming the one that it asked for. */
	if (usage_subjects_qos_named(drift->books->subjects, suspect->record->profile.qos)->len)
		return MATCH_NO;
	return usage_falls_short(drift, RESOURCE_SUBMITTED) && (suspect->charged || suspect->ended)
		       ? MATCH_CERTAIN
		       : MATCH_NO;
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
