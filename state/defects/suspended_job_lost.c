#include "state/defects/defect.h"

/* Adds as suspects the jobs that were suspended before the rebuild and not resumed until after
 * it. */
static bool suspended_at_rebuild(const struct log_case *log)
{
	const GPtrArray *disturbances = log->disturbances;

	for (guint i = 0; i < disturbances->len; i++) {
		const struct milestone *suspension = disturbances->pdata[i];
		bool still_suspended = suspension->happening == HAPPENING_SUSPEND &&
				       log_place_before(suspension->place, log->rebuild->place) &&
				       log_case_job_lasted(log, suspension);
		bool resumed_later = false;
		for (guint k = i + 1; still_suspended && k < disturbances->len; k++) {
			const struct milestone *later = disturbances->pdata[k];
			still_suspended = later->job != suspension->job ||
					  later->happening != HAPPENING_RESUME ||
					  log_place_before(log->rebuild->place, later->place);
			resumed_later |= later->job == suspension->job &&
					 later->happening == HAPPENING_RESUME;
		}
		/* Without a later resume, only a log with no gap proves that none came earlier. */
		if (still_suspended &&
		    (resumed_later ||
		     log_history_is_whole(log->history, suspension->place, log->rebuild->place)))
			job_ids_add(log->suspects, suspension->job);
	}
	return log->suspects->len > 0;
}

const struct defect defect_suspended_job_lost = {
	.name = "suspended_job_lost",
	.description = "A reconfigure forgets the memory and GRES of suspended jobs (SchedMD "
		       "ticket 2353).",
	.steps = "Suspend a job. Then reconfigure.",
	.advice = "Resume all jobs before a reconfigure.",
	.cause = CAUSE_LOST_ON_REBUILD,
	.trigger = TRIGGER_ANY_REBUILD,
	.fixed_version = 150807,
	.fits_log = suspended_at_rebuild,
};
