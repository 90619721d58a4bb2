/* The catalogue as `sledger defects` gives it. */
#pragma once

#include "protocol/text/json_fields.h"
#include "state/defects/catalogue.h"

/* The names of a set of kinds of rebuild. */
json_t *rebuild_kinds_to_json(uint32_t kinds);

/* With `version` 0, its triggers are those of the last release that has it. */
json_t *defect_view(const struct defect *defect, uint32_t version);
