/* Keeps, for one node, the window in which its present differences must have arisen, and has each
 * new one diagnosed once. */
#pragma once

#include "state/audit/node_audit.h"

/* Takes the node's last comparison. Returns whether every difference is accounted for. */
bool drift_account(struct node_audit *node, const struct judgement *judgement);

/* Whether a finding waits for a read of all jobs to be diagnosed. */
bool drift_awaits_diagnosis(const struct node_audit *node, const struct comparison *comparison,
			    struct read_stamp read);
