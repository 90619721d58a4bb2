#include "state/defects/defect.h"

/* The sign in a log: after a restart, an error about a single device's counter names a job that ran
 * through that restart. */
static bool devices_after_restart(const struct log_case *log)
{
	return log->rebuild->happening == HAPPENING_RESTART &&
	       log_case_has_gres_job_from_before(log, false);
}

const struct defect defect_device_counters_after_restart = {
	.name = "device_counters_after_restart",
	.description = "A restart does not reset the counters of single GRES devices properly "
		       "(SchedMD ticket 6370).",
	.steps = "Restart slurmctld while a job with GRES devices runs.",
	.advice = "Restart only when no such job runs.",
	.cause = CAUSE_LOST_ON_REBUILD,
	.trigger = TRIGGER_NEW_PROCESS,
	.first_version = 180800,
	.fixed_version = 180806,
	.fits_log = devices_after_restart,
};
