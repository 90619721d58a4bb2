/* A summary, and what the journal stores for it. */
#pragma once

#include "protocol/text/json_fields.h"
#include "state/summary/summary.h"

json_t *impact_to_json(uint64_t finding, const struct impact *impact);
struct impact impact_from_json(const json_t *object);

json_t *runs_to_json(const GArray *runs);

/* Adds to those that are there. */
void runs_from_json(const json_t *array, GArray *runs);

json_t *summary_to_json(const struct summary *summary);
