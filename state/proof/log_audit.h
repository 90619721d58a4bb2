/* Folds underflow lines into few findings.
 *
 * A line waits until its node has been compared. If an undercount explains it, it joins that
 * finding's timeline; otherwise it counts toward a `logged_underflow` for its node and resource.
 * Memory is bounded whatever the log says. */
#pragma once

#include "state/findings/finding.h"
#include "state/ledger/nodes/ledger.h"

enum {
	LOGGED_FINDING_LIMIT = 20, /* further nodes share one finding */
	LOG_QUIET_SECONDS = 300,
	FLOOD_WINDOW_SECONDS = 10,
	FLOOD_LINES = 1000, /* in a window */
	FLOOD_QUIET_SECONDS = 20,
};

struct log_audit;

/* Tells whether a difference on that node waits for confirmation. */
typedef bool node_confirming_query(const void *context, const char *node);

struct log_audit *log_audit_create(struct findings *findings, const struct ledger *ledger,
				   node_confirming_query *is_confirming, const void *context);
void log_audit_destroy(struct log_audit *log);

/* `last_read` is the number of the latest read to have begun; only a later one can judge the line.
 * Returns whether the line is the first of its node, resource and job to wait. */
bool log_audit_take_underflow(struct log_audit *log, const struct log_event *event,
			      uint64_t last_read, struct moment now);

/* The log has grown by `bytes`, which tells how soon a flood fills the disk. `free_bytes` of the
 * log's file system is negative if unknown. */
void log_audit_take_growth(struct log_audit *log, uint64_t bytes, int64_t free_bytes);

/* Puts the lines that need wait no longer into findings, watches for a flood, and closes findings
 * whose lines have stopped. `first_read` is the first read of the round just judged, or 0 if only
 * time has passed. */
void log_audit_settle(struct log_audit *log, uint64_t first_read, struct moment now);

/* Settles every waiting line, as before a shutdown. */
void log_audit_flush(struct log_audit *log, struct moment now);

/* Closes each `logged_underflow` whose last line came before the rebuild at `time`. A rebuild also
 * recomputes the counters that we cannot read, so those lines no longer tell of the present. */
void log_audit_take_rebuild(struct log_audit *log, int64_t time, struct moment now);

bool log_audit_has_waiting_lines(const struct log_audit *log);
