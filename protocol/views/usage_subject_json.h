/* Licences, associations and QOS as `show` presents them: the controller beside the ledger. */
#pragma once

#include "protocol/text/json_fields.h"
#include "state/rounds/audit.h"

/* An array of the scope's subjects; of those that `name` selects, unless it is NULL. A name selects
 * its subject, the users and rows directly in that, and a user's associations. */
json_t *usage_subjects_view(const struct audit *audit, const char *scope, const char *name);
