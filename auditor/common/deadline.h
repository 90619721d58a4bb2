/* Waits for a call that can hang and cannot be cancelled. The daemon never waits, and has
 * errands.h instead. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Calls `run` in a thread, and returns whether it finished in time. If not, the caller must leave
 * `data` alone: the thread gives it to `abandon` if `run` ever returns. */
bool run_within(int64_t patience_ms, void (*run)(void *data), void *data, GDestroyNotify abandon);
