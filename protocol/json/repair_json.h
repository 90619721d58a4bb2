/* Repair plans, the repairer's memory and explanations as JSON. */
#pragma once

#include "protocol/json/finding_json.h"
#include "state/repair/effects.h"
#include "state/repair/explanation.h"

/* An entry of the history. */
json_t *repair_news_to_json(const struct repair_news *news);

/* For an answer that is no refusal. */
json_t *repair_answer_to_json(const struct repair_answer *answer);

json_t *guard_summary_to_json(const struct guard *guard);

/* The entry of the history for the phase that it has entered, or NULL if that gets none. */
json_t *guard_entry(const struct guard *guard, int64_t time);

/* What `show repair` prints. `objection` may be NULL. */
json_t *repair_status_to_json(const struct repair_memory *memory, const char *mode,
			      const char *objection, int64_t now);

json_t *repair_memory_to_json(const struct repair_memory *memory);
void repair_memory_from_json(const json_t *object, struct repair_memory *memory);

/* The whole answer of `explain`. `node` and `plan` may be NULL. */
json_t *explanation_to_json(const struct finding *finding, const struct node_audit *node,
			    const GPtrArray *plan);
