/* Reads what a pending job needs of the nodes. */
#pragma once

#include "protocol/slurm/release.h"

/* A profile's `needs`, in the form of protocol/json/job_request_json.h. For g_free(). NULL unless
 * the job is pending. */
char *slurm_job_needs_text(const slurm_job_info_t *job);
