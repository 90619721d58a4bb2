/* A finding as JSON: the one form for commands, alerts and the journal. */
#pragma once

#include "protocol/text/json_fields.h"
#include "state/findings/finding.h"

json_t *finding_to_json(const struct finding *finding);

/* NULL if it is no finding that this release knows. */
struct finding *finding_from_json(const json_t *object);

json_t *findings_to_json(const GPtrArray *findings);
json_t *job_ids_to_json(const GArray *ids);
