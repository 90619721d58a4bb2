#include "state/defects/defect.h"

#include <string.h>

/* Adds as suspects the jobs that an error names although they had ended before the rebuild and not
 * started again: their release came late. Only on a Cray, which a hung health check or the GRES
 * craynetwork gives away. */
static bool released_after_health_check(const struct log_case *log)
{
	bool on_cray = false;

	FOR_EACH_POINTER (const struct milestone, milestone, log->disturbances)
		on_cray |= milestone->happening == HAPPENING_HEALTH_CHECK_HUNG;
	FOR_EACH_POINTER (const struct symptom, symptom, log->symptoms)
		on_cray |= strcmp(symptom->resource, "gres/craynetwork") == 0;
	for (guint i = 0; on_cray && i < log->symptoms->len; i++) {
		const struct symptom *symptom = log->symptoms->pdata[i];
		const struct milestone *end =
			job_milestone_before(log->history, symptom->job, log->rebuild->place);
		if (end && happening_ends_job(end->happening) &&
		    end == job_milestone_before(log->history, symptom->job, symptom->first) &&
		    log_history_is_whole(log->history, end->place, symptom->first))
			job_ids_add(log->suspects, symptom->job);
	}
	return log->suspects->len > 0;
}

const struct defect defect_release_after_health_check = {
	.name = "release_after_health_check",
	.description = "On Cray systems, a reconfigure during a job's node health check forgets "
		       "the job, and its resources are freed a second time when the check ends "
		       "(SchedMD ticket 2353).",
	.steps = "Reconfigure while a job's node health check runs.",
	.advice = "Reconfigure only when no health check runs.",
	.cause = CAUSE_DOUBLE_RELEASE,
	.trigger = TRIGGER_ANY_REBUILD,
	.fixed_version = 160501,
	.fits_log = released_after_health_check,
};
