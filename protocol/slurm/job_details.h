/* Reads what only `explain job` needs to know of a job. */
#pragma once

#include "protocol/slurm/release.h"

/* A profile's `details`, for g_free(). For a pending job it may ask the controller for the
 * reservations, the job that it waits for, or the other jobs of the same user. `siblings` has the
 * records that came with it, if it was asked for by a plain id; otherwise it is NULL. */
char *slurm_job_details_text(const slurm_job_info_t *job, const job_info_msg_t *siblings);
