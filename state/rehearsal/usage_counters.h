/* The licences, associations and QOS of the copy, the sandboxed slurmctld that has taken the
 * change. Its own audit compares them with its own jobs, so what the running ("live") controller
 * has done since it saved its state does not matter. */
#pragma once

#include "state/rehearsal/rehearsed.h"

/* Adds a hazard or a note for each counter that would go wrong, and tells which of the present
 * drifts would be cured. */
void usage_counters_judge(const struct rehearsed *rehearsed, struct forecast *forecast);
