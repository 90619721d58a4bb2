/* A finding as JSON: the one form for commands, alerts and the journal. */
#pragma once

#include "protocol/json/field_json.h"
#include "state/findings/owners.h"

json_t *finding_to_json(const struct finding *finding);

/* NULL if it is no finding that this release knows. */
struct finding *finding_from_json(const json_t *object);

json_t *findings_to_json(const GPtrArray *findings);
/* The owners of all the jobs that it names. */
json_t *finding_users_to_json(const struct finding *finding);

/* Adds a job's "slurm_id", "user", "account" and "partition", unless the record does not tell. */
void json_set_owner(json_t *object, const struct job_record *job);
