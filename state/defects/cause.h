/* The ways in which a counter goes wrong. */
#pragma once

enum cause {
	CAUSE_UNKNOWN,
	CAUSE_DOUBLE_RELEASE,
	CAUSE_LOST_ON_REBUILD,
	CAUSE_MISSED_RELEASE,
	CAUSE_COUNT,
};

extern const char *const cause_names[CAUSE_COUNT];
