/* The ways in which a counter goes wrong. */
#pragma once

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
	CAUSE_COUNT,
};

static inline bool cause_is_rebuild(enum cause cause)
{
	return cause == CAUSE_LOST_ON_REBUILD || cause == CAUSE_CHARGED_ON_REBUILD;
}

extern const char *const cause_names[CAUSE_COUNT];

/* What follows "Job 7" in a sentence. */
extern const char *const cause_phrases[CAUSE_COUNT];
