/* The copy's counters against what the jobs hold in the running controller. */
#pragma once

#include "state/rehearsal/rehearsed.h"

void counters_judge_nodes(const struct rehearsed *rehearsed, struct forecast *forecast);
