/* What every job holds on every node, from job records alone.
 *
 * Reads are numbered in the order in which they were made. Each holding remembers the reads that
 * first and last showed it, so that a comparison can tell who held a node while it was read.
 * A record that contradicts what the same run of the job held before does not overwrite it. */
#pragma once

#include "state/ledger/nodes/ledger_parts.h"

struct read_stamp {
	uint64_t number;
	int64_t time;  /* the controller had answered by then */
	int64_t asked; /* and not before this */
};

struct ledger *ledger_create(struct ledger_listener listener);
void ledger_destroy(struct ledger *ledger);

struct ledger_job *ledger_find_job(const struct ledger *ledger, uint32_t id);
/* The node's books, created empty if it has none. */
struct subject_books *ledger_node(struct ledger *ledger, const char *interned_name);

/* False for a job that has only waited, or has been named by the log and not yet read. */
static inline bool ledger_job_has_run(const struct ledger_job *job)
{
	return job->record.phase != JOB_PHASE_PENDING || job->record.restarts;
}

/* Books a job's record: opens and closes its holdings to match, and tells the listener. */
void ledger_take_job(struct ledger *ledger, const struct job_record *record,
		     struct read_stamp read);
/* The controller no longer knows the job: releases what it held, and drops it. */
void ledger_take_job_gone(struct ledger *ledger, uint32_t id, struct read_stamp read);

/* Ends a read of all jobs: those that it did not list are gone, unless it listed changes only. */
void ledger_finish_listing(struct ledger *ledger, bool changes_only, struct read_stamp read);

/* Brings back a stored job without posting anything. `before_resize` may be NULL. */
void ledger_restore_job(struct ledger *ledger, const struct job_record *record,
			const struct job_record *before_resize, int64_t last_seen);

/* Tells a restored job that the cores in its record are not to be believed. */
void ledger_job_set_expanded(struct ledger_job *job);

/* Gives a resized job the shares that it began with, from a stored record. */
void ledger_job_set_first_shares(struct ledger_job *job, const struct job_record *first);

/* Gives a job that has absorbed another its stored cores, which its record does not tell. */
void ledger_job_set_true_cores(struct ledger_job *job, const struct job_record *booked);

void ledger_take_log_event(struct ledger *ledger, const struct log_event *event, int64_t time);
/* Lines may have been missed, so the lack of a line no longer proves anything. */
void ledger_take_log_gap(struct ledger *ledger);

/* Drops releases too old to explain anything. */
void ledger_forget(struct ledger *ledger, int64_t now);

/* Whether a read after `read` has shown the job as it is now. */
bool ledger_job_read_since(const struct ledger *ledger, const struct ledger_job *job,
			   uint64_t read);
