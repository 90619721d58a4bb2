/* What `explain job` and `explain node` tell. */
#pragma once

#include "protocol/views/view_json.h"
#include "state/accounting/job_outcome.h"
#include "state/people/viewer.h"

/* The "job" of an answer that only a record goes into. */
json_t *job_record_story_view(const struct job_record *record);

/* {"job", "explanation", "findings"}, and for a job that has ended the log's "remarks" on it. The
 * record may be newer than the ledger's. */
json_t *job_story_view(const struct audit *audit, const struct job_record *record,
		       const struct viewer *viewer);

/* Those remarks for a job that the controller no longer has, and the way back from either. */
json_t *forgotten_job_remarks_view(const struct audit *audit, uint32_t id);
GArray *remarks_from_json(const json_t *array);

/* Adds "ending", "memory", "memory_bytes", "memory_is_bound" and "for_user". */
void job_outcome_to_json(const struct job_outcome *outcome, json_t *explanation);

/* {"explanation", "findings"}, for the answer's "node" to be added. */
json_t *node_story_view(const struct audit *audit, const struct node_audit *node);
