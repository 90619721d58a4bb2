/* Times as people give them on a command line. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* YYYY-MM-DD[THH:MM[:SS]] in local time unless a zone follows, "now", "now-2hours", or the
 * midnight that begins "today" or "yesterday". */
bool time_text_parse(const char *text, int64_t now, int64_t *seconds, GError **error);

/* "2hours", "90min", "3d". */
bool duration_text_parse(const char *text, int64_t *seconds, GError **error);

/* Local time as Slurm prints it; the caller frees it. */
char *time_text_format(int64_t seconds);

/* 0 is no bound. */
struct time_window {
	int64_t since;
	int64_t until;
};

/* Either text may be NULL. */
bool time_window_parse(const char *since, const char *until, int64_t now,
		       struct time_window *window, GError **error);
