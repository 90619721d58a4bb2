/* The CPUs, cores and memory of a job on each of its nodes.
 *
 * What a record does not tell takes further reads: a lookup of the allocation, or scontrol. They
 * are counted, and the CPUs and memory that they gave are kept until the job changes. */
#pragma once

#include "protocol/slurm/release.h"
#include "state/observation/observation.h"

struct allocations;

struct allocations *allocations_create(void);
void allocations_destroy(struct allocations *allocations);

/* Around each read. The further reads that it took are put into the result. */
void allocations_begin_read(struct allocations *allocations, const struct read_request *request,
			    uint32_t listed_records);
void allocations_end_read(const struct allocations *allocations, struct read_result *result);

/* Fills in the shares, whose GRES must be set. `usable_mb` has the memory of each share's node, or
 * MEMORY_UNKNOWN. Returns false if something is left for a later read. */
bool allocations_fill(struct allocations *allocations, const slurm_job_info_t *job,
		      const struct controller_facts *facts, const uint64_t *usable_mb,
		      struct job_record *record);

void allocations_forget(struct allocations *allocations, uint32_t id);
