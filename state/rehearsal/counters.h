/* Compares the node counters of the copy, the sandboxed slurmctld that has taken the change, with
 * what the jobs hold in the running ("live") controller. A "stand-in" is a slurmd that registers
 * with the copy under a node's name; only some nodes get one. */
#pragma once

#include "state/rehearsal/rehearsed.h"

/* Adds a hazard for each node that would be miscounted or have less than its jobs hold, and tells
 * which of the present drifts would be cured. */
void counters_judge_nodes(const struct rehearsed *rehearsed, struct forecast *forecast);
