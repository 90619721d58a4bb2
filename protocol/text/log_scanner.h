/* Reads old logs into a log_history, and mends messages that a mail program has wrapped. */
#pragma once

#include "protocol/text/text_file.h"
#include "state/ledger/old_log/log_history.h"

struct scan_summary {
	uint64_t lines;
	uint64_t
		unreadable; /* they speak of an underflow or overallocation, but cannot be parsed */
	uint64_t first_unreadable; /* its line number */
	bool is_controller_log;
	bool is_node_log;
};

/* `latest` gives stamps without a year theirs; see struct log_clock. */
struct scan_summary log_scan(struct text_file *file, int64_t latest, struct log_history *history);

/* The first time near the top of the file, in milliseconds; 0 if there is none. */
int64_t log_scan_first_time(struct text_file *file, int64_t latest);

/* `runs` has a struct time_window for each job id. Sets `until` to the job's first end from `since`
 * on. */
void log_scan_ends(struct text_file *file, int64_t latest, GHashTable *runs);
