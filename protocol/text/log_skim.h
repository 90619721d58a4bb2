/* The fast path of `sledger scan`, for lines in Slurm's default form, "[stamp] message". Most of
 * them say nothing of interest, or only that a job has started or ended. This settles those sixteen
 * bytes at a time, and leaves every line of which it is not sure to log_scanner.c. The results are
 * the same either way. */
#pragma once

#include "protocol/text/log_time.h"
#include "protocol/text/text_file.h"
#include "state/ledger/old_log/log_history.h"

enum {
	LOG_SKIM_HASH_BITS = 12
};

struct log_skim {
	struct log_history *history;
	struct log_clock *clock;
	int64_t *last_ms; /* set to the time of each line that goes into the history */
	bool may_be_news[1 << LOG_SKIM_HASH_BITS]; /* by a hash of a message's first four bytes */
};

/* Fills in `may_be_news`. The caller sets the rest. */
void log_skim_prepare(struct log_skim *skim);

/* Takes lines from the one at index `from` on, and returns the index of the first that it has not
 * taken. `lines_before` is how many lines of the file come before the one at index 0. */
size_t log_skim(const struct log_skim *skim, struct text_lines lines, size_t from,
		uint64_t lines_before);
