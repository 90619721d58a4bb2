/* Lists of job ids: arrays of uint32_t, kept sorted and free of repeats. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "state/base/loops.h"

GArray *job_ids_create(void);
void job_ids_add(GArray *ids, uint32_t id);
bool job_ids_have(const GArray *ids, uint32_t id);
bool job_ids_equal(const GArray *a, const GArray *b);
char *job_ids_format(const GArray *ids);

/* The same of `count` jobs, of which `ids` has at least those that are shown. */
char *job_ids_format_some(const GArray *ids, size_t count, size_t most_shown);
