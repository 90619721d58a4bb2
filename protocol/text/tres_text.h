/* Slurm's TRES strings, "cpu=8,mem=62.50G,node=1,gres/gpu=2". */
#pragma once

#include "state/observation/gres.h"

/* The count of one resource, memory in MB. False if it is absent or unreadable. */
bool tres_text_get(const char *text, const char *name, uint64_t *amount);

/* A job's total memory. Slurm moves to the next unit at every multiple of 512 and then keeps two
 * decimals, so "1.00T" stands for 1,049,088 MB. Both are 0 if there is none. */
struct tres_memory {
	uint64_t least_mb;
	uint64_t most_mb;
};

struct tres_memory tres_text_memory(const char *text);
bool tres_memory_fits(struct tres_memory total, uint64_t megabytes);

static inline bool tres_memory_is_exact(struct tres_memory total)
{
	return total.least_mb == total.most_mb;
}

/* The memory or CPUs for each GPU, from "gpu:700", "gres:gpu:700" or "gres/gpu:700"; 0 if none. */
uint64_t tres_text_per_gpu(const char *text);

/* The GRES in a request such as "gres:gpu:a100:2,gres/nic". False, and empty, if there is none or
 * its form is unknown. */
bool tres_text_gres_request(const char *text, struct gres_list *list);
