#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Where and when a line was written. */
struct log_place {
	int64_t time_ms;
	uint64_t order; /* among the lines of all files; 0 for no place */
};

/* By time, or by position where a time is missing or both are the same. */
static inline bool log_place_before(struct log_place a, struct log_place b)
{
	return a.time_ms && b.time_ms && a.time_ms != b.time_ms ? a.time_ms < b.time_ms
								: a.order < b.order;
}

static inline int log_place_compare(struct log_place a, struct log_place b)
{
	return (int)log_place_before(b, a) - (int)log_place_before(a, b);
}
