/* What is known of one finding, from the daemon or else from its journal. */
#pragma once

#include "auditor/common/config.h"

/* The answer to `explain`. With `surroundings` it also has the "history" of the finding's node
 * and the controller's "facts". */
json_t *finding_details_fetch(const struct config *config, uint64_t id, bool surroundings,
			      GError **error);
