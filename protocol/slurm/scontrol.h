/* What scontrol prints of a job's allocation, which libslurm's public interface does not give.
 *
 * scontrol looks up users' names, so it hangs when the user directory does. It is then ended and
 * left alone for a while, and the audit goes on without it. */
#pragma once

#include "protocol/slurm/release.h"

struct scontrol {
	int64_t resting_until_us;
};

bool scontrol_is_resting(const struct scontrol *scontrol);

/* As job_detail_memory(). */
GArray *scontrol_job_memory(struct scontrol *scontrol, const slurm_job_info_t *job);

/* As job_layouts_parse(), for one job and its siblings, or for all jobs if `id` is 0. */
GHashTable *scontrol_job_layouts(struct scontrol *scontrol, uint32_t id);
