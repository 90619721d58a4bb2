#pragma once

#include <glib.h>

#include "state/base/moment.h"

static inline struct moment clock_now(void)
{
	return (struct moment){g_get_real_time() / 1000, g_get_monotonic_time() / 1000};
}

/* For libev's timers. */
static inline double clock_seconds(int64_t milliseconds)
{
	return (double)milliseconds / (double)SECOND_MS;
}
