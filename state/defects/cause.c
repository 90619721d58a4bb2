#include "state/defects/cause.h"

const char *const cause_names[] = {
	[CAUSE_UNKNOWN] = "unknown",
	[CAUSE_DOUBLE_RELEASE] = "double_release",
	[CAUSE_LOST_ON_REBUILD] = "lost_on_rebuild",
	[CAUSE_MISSED_RELEASE] = "missed_release",
	[CAUSE_EARLY_RELEASE] = "early_release",
	[CAUSE_LOST_ON_RESUME] = "lost_on_resume",
	[CAUSE_LOST_ON_RESIZE] = "lost_on_resize",
	[CAUSE_CHARGED_ON_REBUILD] = "charged_on_rebuild",
	[CAUSE_DOUBLE_CHARGE] = "double_charge",
	[CAUSE_MISCOUNTED_AT_START] = "miscounted_at_start",
	[CAUSE_CHANGED_UNDER_JOB] = "changed_under_job",
	[CAUSE_NEEDS_RESTART] = "needs_restart",
	[CAUSE_EPILOG_HANGS] = "epilog_hangs",
	[CAUSE_PROLOG_HANGS] = "prolog_hangs",
	[CAUSE_CONTROLLER_SCRIPT_HANGS] = "controller_script_hangs",
	[CAUSE_UNKILLABLE_TASK] = "unkillable_task",
	[CAUSE_STUCK_STEPD] = "stuck_stepd",
	[CAUSE_SILENT_NODE] = "silent_node",
	[CAUSE_SCRIPT_MISSING] = "script_missing",
	[CAUSE_JOB_COUNT_WRONG] = "job_count_wrong",
	[CAUSE_ASLEEP_AS_SILENT] = "asleep_as_silent",
	[CAUSE_PARTIAL_REGISTRATION] = "partial_registration",
};

static const char *const phrases[CAUSE_COUNT] = {
	[CAUSE_UNKNOWN] = "was miscounted, but sledger cannot tell how",
	[CAUSE_DOUBLE_RELEASE] = "had its resources freed twice",
	[CAUSE_LOST_ON_REBUILD] = "was left out when Slurm rebuilt its counters",
	[CAUSE_MISSED_RELEASE] = "ended or left the node, but Slurm never freed its resources",
	[CAUSE_EARLY_RELEASE] = "made Slurm free something that was still in use",
	[CAUSE_LOST_ON_RESUME] = "was not counted again when it was resumed",
	[CAUSE_LOST_ON_RESIZE] = "was miscounted after it lost or gained a node",
	[CAUSE_CHARGED_ON_REBUILD] =
		"was counted for resources that it does not hold when Slurm rebuilt its counters",
	[CAUSE_DOUBLE_CHARGE] = "was counted twice",
	[CAUSE_MISCOUNTED_AT_START] = "was miscounted when it started",
	[CAUSE_CHANGED_UNDER_JOB] =
		"was miscounted when its association, QOS or partition was changed",
	[CAUSE_NEEDS_RESTART] =
		"was hit by a configuration change that needs a restart of slurmctld",
	[CAUSE_EPILOG_HANGS] = "waits for an Epilog or health check that has not ended",
	[CAUSE_PROLOG_HANGS] = "waits for a Prolog that has not ended",
	[CAUSE_CONTROLLER_SCRIPT_HANGS] =
		"waits for PrologSlurmctld or EpilogSlurmctld, which has not ended",
	[CAUSE_UNKILLABLE_TASK] = "has a process that does not die",
	[CAUSE_STUCK_STEPD] = "has a slurmstepd that does not answer",
	[CAUSE_SILENT_NODE] = "waits for a node that does not respond",
	[CAUSE_SCRIPT_MISSING] = "has no batch script running on its node",
	[CAUSE_JOB_COUNT_WRONG] = "is still in slurmctld's count of the jobs on its node",
	[CAUSE_ASLEEP_AS_SILENT] =
		"was hit by a powered-down node that slurmctld has marked as not responding",
	[CAUSE_PARTIAL_REGISTRATION] =
		"was hit by a node that had first registered with only some of its GPUs",
};

/* A count of jobs or of minutes has no resources to free. */
static const char *const usage_phrases[CAUSE_COUNT] = {
	[CAUSE_DOUBLE_RELEASE] = "was taken off the count twice",
	[CAUSE_MISSED_RELEASE] = "was never taken off the count",
	[CAUSE_EARLY_RELEASE] = "made Slurm take something off the count too early",
};

const char *cause_phrase(enum cause cause, bool of_usage)
{
	return of_usage && usage_phrases[cause] ? usage_phrases[cause] : phrases[cause];
}
