/* The hazards that one look at the controller shows, with what the daemon and the log know of the
 * past. The daemon's open hazards always stand. */
#pragma once

#include "auditor/common/config.h"
#include "state/audit/audit.h"

/* Findings in an array that owns them. What is learnt is added to the audit. */
GPtrArray *known_hazards(const struct config *config, struct audit *audit);
