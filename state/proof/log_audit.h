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

/* Returns whether the line is the first of its node, resource and job to wait. */
bool log_audit_take_underflow(struct log_audit *log, const struct log_event *event,
			      uint64_t last_read, struct moment now);

/* `free_bytes` of the log's file system is negative if unknown. */
void log_audit_take_growth(struct log_audit *log, uint64_t bytes, int64_t free_bytes);

/* After a round that began with read `first_read`; with 0, only lets time pass. */
void log_audit_settle(struct log_audit *log, uint64_t first_read, struct moment now);

/* Settles every waiting line, as before a shutdown. */
void log_audit_flush(struct log_audit *log, struct moment now);

/* A rebuild recomputes the hidden counters too, so earlier lines no longer tell of the present. */
void log_audit_take_rebuild(struct log_audit *log, int64_t time, struct moment now);

bool log_audit_has_waiting_lines(const struct log_audit *log);
