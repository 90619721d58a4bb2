#pragma once

#include <stdint.h>

#define SECOND_MS INT64_C(1000)
#define MINUTE_MS (60 * SECOND_MS)

/* The core is told the time. Waits use the steady clock, so a step of the wall clock neither
 * fires nor stalls them; records use the wall clock. */
struct moment {
	int64_t wall_ms;
	int64_t steady_ms;
};

static inline int64_t moment_seconds(struct moment moment)
{
	return moment.wall_ms / SECOND_MS;
}
