/* Repair plans, the repairer's memory and explanations as JSON. */
#pragma once

#include "protocol/json/finding_json.h"
#include "state/repair/explanation.h"

json_t *repair_step_to_json(const struct repair_step *step);
json_t *repair_plan_to_json(const GPtrArray *plan);

json_t *repair_memory_to_json(const struct repair_memory *memory);
void repair_memory_from_json(const json_t *object, struct repair_memory *memory);

/* The whole answer of `explain`. `node` and `plan` may be NULL. */
json_t *explanation_to_json(const struct finding *finding, const struct node_audit *node,
			    const GPtrArray *plan);
