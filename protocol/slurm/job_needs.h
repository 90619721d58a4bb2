/* What a pending job needs of the nodes, in the form of protocol/json/job_request_json.h. */
#pragma once

#include "protocol/slurm/release.h"

/* For g_free(). NULL unless it waits for a reason that a node's counter or a drain can be behind.
 */
char *job_needs_text(const slurm_job_info_t *job);
