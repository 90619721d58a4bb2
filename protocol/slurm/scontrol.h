/* What scontrol prints of a job's allocation, which libslurm's public interface does not give. */
#pragma once

#include "protocol/slurm/release.h"

/* As job_detail_memory(). */
GArray *scontrol_job_memory(const slurm_job_info_t *job);

/* As job_layouts_parse(), for one job and its siblings, or for all jobs if `id` is 0. */
GHashTable *scontrol_job_layouts(uint32_t id);
