/* What can be told of a job that the copy does not have as it is now. A start by backfill brings no
 * save, so that lasts for up to five minutes. */
#pragma once

#include "state/rehearsal/rehearsed.h"

/* Whether it fails one of the checks that every starting slurmctld makes of a job. */
bool unsaved_job_would_end(const struct rehearsed *rehearsed, const struct ledger_job *live);
