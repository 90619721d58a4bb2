/* What the core is told about the asking of nodes. The daemon and a replay tell it by the same
 * lines. */
#pragma once

#include "protocol/text/json_fields.h"
#include "state/rounds/audit.h"

/* The lines. */
json_t *witness_line_of_rules(int64_t stuck_seconds, bool asks_nodes);
json_t *witness_line_of_testimony(json_t *testimony, struct moment asked);
json_t *witness_line_of_restraints(json_t *restraints);
/* It stands for a call of audit_next_questions(). */
json_t *witness_line_of_asking(void);

/* Fails if the line makes no sense. */
bool witness_line_feed(struct audit *audit, const json_t *line, struct moment now);

json_t *restraints_to_json(const struct audit *audit, struct moment now);

/* How many nodes have answered, and which have not and why. */
json_t *witness_coverage_to_json(const struct audit *audit);
