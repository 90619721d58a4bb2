/* Slurm's TRES strings, "cpu=8,mem=62.50G,node=1,gres/gpu=2". */
#pragma once

#include "state/books/gres.h"

/* The count of one resource, memory in MB. False if it is absent or unreadable. */
bool tres_text_get(const char *text, const char *name, uint64_t *amount);

/* The memory for each GPU from "gpu:700", "gres:gpu:700" or "gres/gpu:700"; 0 if none. */
uint64_t tres_text_memory_per_gpu(const char *text);

/* The GRES in a request such as "gres:gpu:a100:2,gres/nic". False, and empty, if there is none or
 * its form is unknown. */
bool tres_text_gres_request(const char *text, struct gres_list *list);
