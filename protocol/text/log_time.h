/* The time stamps of Slurm, syslog, journalctl, containers and dmesg. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
	LOG_QUICK_STAMP_LENGTH = sizeof "YYYY-MM-DDTHH:MM:SS.mmm" - 1 /* Slurm's default */
};

struct log_clock {
	int64_t latest; /* a stamp without a year gets the last one that is not after this */
	/* Local time is slow to convert, so the last hour is remembered. */
	int64_t hour_key;
	int64_t hour_start;
	/* And most lines of a log have the minute of the line before. */
	char minute_text[sizeof "YYYY-MM-DDTHH:MM:"];
	int64_t minute_start_ms;
};

/* Where the stamp that begins at `text` ends, or NULL if none does:
 * 2031-07-14T03:12:55[.fraction][zone], also with a space for the T; Jul 14 03:12:55[.fraction]
 * [year]; either after a weekday; or seconds since 1970 with a fraction. */
const char *log_time_end(const char *text);

/* Milliseconds since 1970, or 0 if `text` is NULL or no valid time. */
int64_t log_time_read(struct log_clock *clock, const char *text);

/* The `latest` for a file: its last change, unless the time of interest, which may be 0, is far
 * from that. */
int64_t log_time_latest(const char *path, int64_t of_interest, int64_t now);

/* The same, but faster, if `length` bytes of the text are known to be there. */
int64_t log_time_read_quickly(struct log_clock *clock, const char *text, size_t length);

/* The time of a stamp that is `minute_text` and then "SS.mmm". */
static inline int64_t log_time_in_known_minute(const struct log_clock *clock, const char *text)
{
	const char *rest = text + sizeof clock->minute_text - 1;
	const int32_t milliseconds = (rest[0] - '0') * 10000 + (rest[1] - '0') * 1000 +
				     (rest[3] - '0') * 100 + (rest[4] - '0') * 10 + rest[5] - '0';

	return clock->minute_start_ms + milliseconds;
}
