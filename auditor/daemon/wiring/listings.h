/* The requests that list nodes, jobs, licences and the like, findings and history. */
#pragma once

#include "auditor/daemon/wiring/call.h"

command_handler list_nodes;
command_handler list_jobs;
command_handler list_usage;
command_handler list_findings;
command_handler list_history;

/* The ledger's job that the request names by "job" or "slurm_id", or NULL. */
const struct ledger_job *listings_find_job(const struct audit *audit, const json_t *request);

/* The refusal for a node that the controller does not have. */
json_t *listings_no_such_finding(void);
json_t *listings_no_such_node(const struct audit *audit, const char *name);
json_t *listings_node_view(const struct daemon *daemon, const struct node_audit *node);
