/* How much of the licences, associations and QOS has been verified. */
#pragma once

#include "protocol/text/json_fields.h"
#include "state/rounds/usage_view.h"

/* An object with a member for each scope that applies. `now` is in wall seconds. */
json_t *usage_coverage_to_json(const struct usage_audit *usage, int64_t now);
