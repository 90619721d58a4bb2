/* Whether this host's slurmctld is the one in control. Primary and backup both answer a ping, but
 * only the active one writes StateSaveLocation/heartbeat. Where several hosts share one
 * SlurmctldHost line there is no heartbeat, and the active one is that which has the line's
 * address. NFS and DNS can hang, so a thread finds out. */
#pragma once

#include "auditor/common/config.h"
#include "state/observation/observation.h"

struct standby;

/* Both are watched for as long as it lives. */
struct standby *standby_create(const struct config *config, const struct controller_facts *facts);
void standby_destroy(struct standby *standby);

/* NULL if this sidecar may repair, as the only one always may; otherwise why not. */
const char *standby_reason(const struct standby *standby);
