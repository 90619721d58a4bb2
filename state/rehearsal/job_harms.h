/* The jobs that a change hurts, as hazards. */
#pragma once

#include "state/rehearsal/rehearsed.h"

/* The forecast must have the changes already. */
void job_harms_judge(const struct rehearsed *rehearsed, struct forecast *forecast);

/* Whether the judgement could turn on what the running controller has done since it was read. It
 * must then be read again first. */
bool job_harms_need_later_read(const struct rehearsed *rehearsed, const struct forecast *forecast);
