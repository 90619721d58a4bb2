#include "state/defects/defect.h"

/* The sign in a log: after a reconfigure or a restart, an error about a step's GRES names a job
 * that ran through it. HAPPENING_REBUILD is a rebuild that the log shows to be neither. */
static bool step_after_rebuild(const struct log_case *log)
{
	return log->rebuild->happening != HAPPENING_REBUILD &&
	       log_case_has_gres_job_from_before(log, true);
}

const struct defect defect_step_gres_after_rebuild = {
	.name = "step_gres_after_rebuild",
	.description = "A reconfigure or restart loses count of the GRES that steps hold.",
	.steps = "Reconfigure or restart while a step with GRES runs.",
	.advice = "Nothing is needed: the node's counters stay right, and it ends with the job.",
	.cause = CAUSE_LOST_ON_REBUILD,
	.trigger = TRIGGER_ANY_REBUILD,
	.fixed_version = 240500,
	.of_steps = true,
	.fits_log = step_after_rebuild,
};
