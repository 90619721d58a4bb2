/* The hazards that one look at the controller shows, with what the daemon and the log know of the
 * past. The daemon's open hazards always stand. */
#pragma once

#include "auditor/common/config.h"
#include "state/rounds/audit.h"

/* Findings in an array that owns them. What is learnt is added to the audit. `cleared` is when the
 * daemon last closed one, or 0 if it has not in the last `recent_seconds`. */
GPtrArray *known_hazards(const struct config *config, struct audit *audit, int64_t recent_seconds,
			 int64_t *cleared);
