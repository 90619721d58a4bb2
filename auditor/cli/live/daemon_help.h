/* What a command that audits by itself can learn from this cluster's daemon. One that does not
 * answer soon is done without. */
#pragma once

#include "auditor/common/config.h"
#include "protocol/text/json_fields.h"
#include "state/rounds/audit.h"

/* Gives each of an array of findings the daemon's cause for it, and that finding's id as
 * "daemon_id". */
void daemon_lend_causes(const struct config *config, const char *cluster, json_t *findings);

/* Adds the daemon's findings about what is stuck, since only it asks the nodes. Returns how many
 * nodes have answered it, or why none were asked. */
json_t *daemon_lend_stuck_findings(const struct config *config, struct audit *audit);
