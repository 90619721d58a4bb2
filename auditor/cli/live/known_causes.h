/* One audit sees only what is left of a fault. The daemon has watched it happen. */
#pragma once

#include "auditor/common/config.h"

/* Gives each of an array of findings the cause that this cluster's daemon has for it, and that
 * finding's id as "daemon_id". A daemon that does not answer soon is done without. */
void known_causes_borrow(const struct config *config, const char *cluster, json_t *findings);
