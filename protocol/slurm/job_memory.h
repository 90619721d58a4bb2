/* A job's memory on each of its nodes, derived from what it asked for.
 *
 * A record gives only the total. A split is believed if it adds up and no other reading of the
 * request does. */
#pragma once

#include "protocol/slurm/release.h"
#include "protocol/text/tres_text.h"
#include "state/observation/observation.h"

#define MEMORY_UNKNOWN UINT64_MAX

/* The shares' GRES and CPUs must be set. `usable_mb` and `megabytes` have an entry for each. */
bool job_memory_derive(const slurm_job_info_t *job, const struct job_record *record,
		       const uint64_t *usable_mb, struct tres_memory total, uint64_t *megabytes);
