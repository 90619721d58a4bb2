/* The ways in which a counter goes wrong, or a job or a node gets stuck. */
#pragma once

#include <stdbool.h>

#include <stdbool.h>

enum cause {
	CAUSE_UNKNOWN,
	CAUSE_DOUBLE_RELEASE,
	CAUSE_LOST_ON_REBUILD,
	CAUSE_MISSED_RELEASE,
	CAUSE_EARLY_RELEASE,
	CAUSE_LOST_ON_RESUME,
	CAUSE_LOST_ON_RESIZE,
	CAUSE_CHARGED_ON_REBUILD,
	CAUSE_DOUBLE_CHARGE,
	CAUSE_MISCOUNTED_AT_START,
	CAUSE_CHANGED_UNDER_JOB,
	CAUSE_NEEDS_RESTART,
	CAUSE_EPILOG_HANGS,
	CAUSE_PROLOG_HANGS,
	CAUSE_CONTROLLER_SCRIPT_HANGS,
	CAUSE_UNKILLABLE_TASK,
	CAUSE_STUCK_STEPD,
	CAUSE_SILENT_NODE,
	CAUSE_SCRIPT_MISSING,
	CAUSE_JOB_COUNT_WRONG,
	CAUSE_ASLEEP_AS_SILENT,
	CAUSE_PARTIAL_REGISTRATION,
	CAUSE_COUNT,
};

static inline bool cause_is_rebuild(enum cause cause)
{
	return cause == CAUSE_LOST_ON_REBUILD || cause == CAUSE_CHARGED_ON_REBUILD;
}

extern const char *const cause_names[CAUSE_COUNT];

/* What follows "Job 7" in a sentence. `of_usage`: the counter is of a licence, an association or a
 * QOS. */
const char *cause_phrase(enum cause cause, bool of_usage);
