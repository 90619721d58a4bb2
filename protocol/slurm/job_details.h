/* Reads what only `explain job` needs to know of a job. */
#pragma once

#include "protocol/slurm/release.h"

/* A profile's `details`, for g_free(). For a pending job it may ask the controller for the
 * reservations, and for the other jobs of the same user. */
char *slurm_job_details_text(const slurm_job_info_t *job);
