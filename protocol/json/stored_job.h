/* A ledger job as the journal keeps it, so that its past outlives the daemon. */
#pragma once

#include "protocol/json/observation_json.h"
#include "state/ledger/nodes/ledger.h"

json_t *stored_job_to_json(const struct ledger_job *job);

/* A record with the shares that the job began with; JSON null if those were not seen. */
json_t *stored_job_first_shares(const struct ledger_job *job);
bool stored_job_restore(const json_t *object, struct ledger *ledger);
