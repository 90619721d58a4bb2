#include "state/findings/outcome.h"

enum outcome outcome_of_severity(enum severity severity)
{
	static const enum outcome outcomes[SEVERITIES] = {[SEVERITY_INFO] = OUTCOME_OK,
							  [SEVERITY_WARNING] = OUTCOME_WARNING,
							  [SEVERITY_CRITICAL] = OUTCOME_CRITICAL};

	return outcomes[severity];
}

enum outcome outcome_worse(enum outcome a, enum outcome b)
{
	static const uint8_t gravity[] = {[OUTCOME_OK] = 0,
					  [OUTCOME_UNKNOWN] = 1,
					  [OUTCOME_WARNING] = 2,
					  [OUTCOME_CRITICAL] = 3};

	return gravity[b] > gravity[a] ? b : a;
}

const char *outcome_word(enum outcome outcome)
{
	static const char *const words[] = {"OK", "WARNING", "CRITICAL", "UNKNOWN"};

	return words[outcome];
}
