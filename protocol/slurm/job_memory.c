#include "protocol/slurm/job_memory.h"

#include <string.h>

enum rule {
	RULE_PER_GPU,
	RULE_PER_CPU,
	RULE_PER_NODE,
	RULE_WHOLE_NODE,
	RULE_COUNT,
};

static uint64_t apply_rule(enum rule rule, const slurm_job_info_t *job, const struct share *share,
			   uint64_t usable_mb)
{
	const bool per_cpu = job->pn_min_memory & MEM_PER_CPU;
	const uint64_t asked = job->pn_min_memory & ~MEM_PER_CPU;
	const uint64_t per_gpu = tres_text_per_gpu(job->mem_per_tres);

	switch (rule) {
	case RULE_PER_GPU:
		return per_gpu && share->gres_known
			       ? per_gpu * gres_list_total(&share->gres,
							   g_intern_static_string("gpu"))
						   .count
			       : MEMORY_UNKNOWN;
	case RULE_PER_CPU:
		return per_cpu && share->cpus ? asked * share->cpus : MEMORY_UNKNOWN;
	case RULE_PER_NODE:
		/* From 24.11 this field repeats the memory for each GPU. */
		return per_cpu || asked == per_gpu ? MEMORY_UNKNOWN : asked;
	default:
		return usable_mb;
	}
}

bool job_memory_derive(const slurm_job_info_t *job, const struct job_record *record,
		       const uint64_t *usable_mb, struct tres_memory total, uint64_t *megabytes)
{
	const size_t size = record->share_count * sizeof(uint64_t);
	g_autofree uint64_t *tried = g_malloc(size);
	bool found = false;

	for (enum rule rule = 0; rule < RULE_COUNT; rule++) {
		uint64_t sum = 0;
		uint32_t k = 0;
		for (; k < record->share_count; k++) {
			tried[k] = apply_rule(rule, job, &record->shares[k], usable_mb[k]);
			if (tried[k] > total.most_mb - sum)
				break;
			sum += tried[k];
		}
		if (k < record->share_count || !tres_memory_fits(total, sum))
			continue;
		if (found && memcmp(tried, megabytes, size) != 0)
			return false;
		for (k = 0; k < record->share_count; k++)
			megabytes[k] = tried[k];
		found = true;
	}
	return found;
}
