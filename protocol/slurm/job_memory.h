/* A job's memory on each of its nodes.
 *
 * A record gives only the total. The split is derived from what the job asked for, and believed
 * if it adds up and no other reading of the request does. Otherwise scontrol is asked. */
#pragma once

#include "protocol/slurm/reader.h"

GHashTable *job_memory_cache_create(void);

/* Drops what is cached for jobs that were not read since the last call. */
void job_memory_cache_sweep(GHashTable *cache);

/* Fills in the shares, whose GRES must be set. `slots` has each share's node, or NULL. */
void job_memory_split(struct slurm_reader *reader, const slurm_job_info_t *job,
		      const struct node_slot *const *slots, struct job_record *record);
