/* The per-node lines of `scontrol -d show job`, the only public source of exact memory shares. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* The memory on each node that the lines cover, in their order, as an array of uint64_t; NULL if
 * there are none or they are in doubt. `user_texts` (NULL-terminated) are the job's name, comment
 * and the like: lines that they imitate are left out. */
GArray *job_detail_memory(const char *output, uint32_t job_id, const char *const *user_texts);
