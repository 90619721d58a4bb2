/* The jobs that a change hurts, as hazards. A waiting job is "stranded" if it could start before
 * the change and never can after it. The "copy" is the sandboxed slurmctld of a rehearsal. */
#pragma once

#include "state/rehearsal/rehearsed.h"

/* Adds one hazard for each way in which jobs are hurt, and lists the jobs that cannot be judged as
 * unchecked. The forecast must have the changes already. */
void job_harms_judge(const struct rehearsed *rehearsed, struct forecast *forecast);

/* Whether the judgement could turn on what the running controller has done since it was read. It
 * must then be read again first. */
bool job_harms_need_later_read(const struct rehearsed *rehearsed, const struct forecast *forecast);
