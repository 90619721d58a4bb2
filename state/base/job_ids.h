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

/* "1, 2, 3". A long list is cut short, and ends in "and 5 more". */
char *job_ids_format(const GArray *ids);

/* As job_ids_format(), "1, 2 and 5 more", for a list of `count` jobs. `ids` need only hold the
 * first `most_shown` of them. The caller frees the result of either. */
char *job_ids_format_some(const GArray *ids, size_t count, size_t most_shown);
