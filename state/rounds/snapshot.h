/* Audits nodes and jobs that were saved once, by showing the core a controller that stands still.
 */
#pragma once

#include "state/rounds/audit.h"

struct snapshot {
	GArray *nodes; /* of struct node_reading */
	GArray *jobs;  /* of struct job_record, without times */
};

void snapshot_init(struct snapshot *snapshot);
void snapshot_clear(struct snapshot *snapshot);

/* Nothing was read twice and no history is known, so the findings are unconfirmed and name no
 * cause. The caller destroys the audit. */
struct audit *snapshot_audit(const struct snapshot *snapshot, int64_t now);
