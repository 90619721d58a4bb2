/* Amounts and times in sentences. The results are the caller's to free. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* "32000 MB", "4 CPUs", "2 GPUs". */
char *word_amount(const char *resource, uint64_t amount);
/* "memory", "CPUs", "submitted jobs". */
char *word_resource(const char *resource);

/* Builds "a, b, c and 5 more". Call it for index 0, 1, ... and append that item for as long as it
 * returns true. */
bool word_list_next(GString *text, size_t index, size_t count, size_t most_shown);

/* "45 s", "12 min", "3 h", "9 days". */
char *word_duration(int64_t seconds);
/* As Slurm writes one: "12:00:00", "2-00:00:00". */
char *word_time_limit(uint64_t minutes);

/* Local time as Slurm prints it: "2026-12-31T23:59:00". */
char *word_time(int64_t seconds);
