/* Audits nodes and jobs that were saved once, by showing the core a controller that stands still.
 */
#pragma once

#include "state/rounds/audit.h"

struct snapshot {
	GArray *nodes; /* of struct node_reading */
	GArray *jobs;  /* of struct job_record, without times but for the end of a completing one */
	int64_t saved_at;      /* at the earliest; 0 if unknown */
	int64_t stuck_seconds; /* 0 to look for nothing stuck */
};

void snapshot_init(struct snapshot *snapshot);
void snapshot_clear(struct snapshot *snapshot);

/* Nothing was read twice and no history is known, so the findings are unconfirmed and name no
 * cause. The caller destroys the audit. */
struct audit *snapshot_audit(const struct snapshot *snapshot, int64_t now);
