/* Whether this host's slurmctld is the one in control. Primary and backup both answer a ping, but
 * only the active one writes StateSaveLocation/heartbeat. That is often on NFS, so a thread reads
 * it. */
#pragma once

#include "auditor/common/config.h"
#include "state/books/observation.h"

struct heartbeat;

/* Both are watched for as long as it lives. */
struct heartbeat *heartbeat_create(const struct config *config,
				   const struct controller_facts *facts);
void heartbeat_destroy(struct heartbeat *heartbeat);

/* NULL if this sidecar may repair, as the only one always may; otherwise why not. */
const char *heartbeat_objection(const struct heartbeat *heartbeat);
