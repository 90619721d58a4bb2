/* Observations as JSON, for the probe's pipe and the journal. Defaults are left out. */
#pragma once

#include "protocol/text/json_fields.h"
#include "state/observation/observation.h"

json_t *share_to_json(const struct share *share);
/* The readers fill a zeroed struct, which the caller clears whether or not they succeed. */
json_t *job_record_to_json(const struct job_record *record);
bool job_record_from_json(const json_t *object, struct job_record *record);

json_t *node_reading_to_json(const struct node_reading *reading);
bool node_reading_from_json(const json_t *object, struct node_reading *reading);

json_t *usage_reading_to_json(const struct usage_reading *reading);
bool usage_reading_from_json(const json_t *object, struct usage_reading *reading);

json_t *controller_facts_to_json(const struct controller_facts *facts);
void controller_facts_from_json(const json_t *object, struct controller_facts *facts);

json_t *read_request_to_json(const struct read_request *request);
bool read_request_from_json(const json_t *object, struct read_request *request);

json_t *read_result_to_json(const struct read_result *result);
struct read_result read_result_from_json(const json_t *object);
