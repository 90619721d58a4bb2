/* Whose a job is, wherever one appears. */
#pragma once

#include "protocol/text/json_fields.h"
#include "state/findings/owners.h"

/* Adds "slurm_id", "user", "account" and "partition", unless the record does not tell. */
void json_set_owner(json_t *object, const struct job_record *job);

/* A finding's "job_details", "at_risk", "at_risk_users", "waiting" and "waiting_users". */
void finding_people_to_json(const struct finding *finding, json_t *object);
void finding_people_from_json(const json_t *object, struct finding *finding);

/* The owners of all the jobs that it names. */
json_t *finding_users_to_json(const struct finding *finding);
