/* Sets the copy of a controller against the running one. */
#pragma once

#include "state/rehearsal/job_changes.h"

/* Adds the hazards to jobs and counters, the drifts that would be cured and what cannot be told.
 * The catalogue's hazards should be in the forecast, since the copy confirms some. */
void judge_rehearsal(const struct rehearsed *rehearsed, struct forecast *forecast);
