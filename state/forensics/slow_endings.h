/* The jobs that an old log shows to have been stuck completing. */
#pragma once

#include "state/findings/finding.h"
#include "state/ledger/old_log/log_history.h"

/* A `stuck_job` for each, by time, in an array that owns them. A job is left out only if the log
 * shows that it finished within `stuck_seconds`. Unless the log shows that it took longer, its
 * finding is unconfirmed. */
GPtrArray *scan_stuck_jobs(const struct log_history *history, int64_t stuck_seconds);
