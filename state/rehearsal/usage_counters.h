/* The copy's licences, associations and QOS. Its own audit holds them against its own jobs, so what
 * the running controller has done since the save does not matter. */
#pragma once

#include "state/rehearsal/rehearsed.h"

void usage_counters_judge(const struct rehearsed *rehearsed, struct forecast *forecast);
