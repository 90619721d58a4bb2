/* What a check comes to, which is also its exit status. */
#pragma once

#include "state/findings/kinds.h"

/* As monitoring plugins exit. */
enum outcome {
	OUTCOME_OK = 0,
	OUTCOME_WARNING = 1,
	OUTCOME_FAILED = 1, /* of a command that only asks the daemon */
	OUTCOME_CRITICAL = 2,
	OUTCOME_UNKNOWN = 3,
};

enum outcome outcome_of_severity(enum severity severity);

/* From worst to best: critical, warning, unknown, OK. That is not the order of their numbers. */
enum outcome outcome_worse(enum outcome a, enum outcome b);

/* OK, WARNING, CRITICAL or UNKNOWN. */
const char *outcome_word(enum outcome outcome);
