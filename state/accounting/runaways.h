/* A job is a runaway if its row is open, the controller does not know it, and nothing is on its way
 * to slurmdbd. A job that ends as we look can seem so:
 *
 *   we           read its row, which is open
 *   slurmctld    sends its end, and forgets it
 *   we           find no such job, and an empty queue
 *   slurmdbd     commits the end only after its CommitDelay
 *
 * So all of it must still hold a little later. These are the rows for which it has held so far. */
#pragma once

#include "state/accounting/verdict.h"

enum {
	RUNAWAY_SECOND_LOOK_SECONDS = 6 /* at least: past slurmdbd's usual CommitDelay */
};

enum runaway_match {
	MATCH_RUN, /* the controller must know the row's own run of the job */
	MATCH_JOB, /* any run will do, which can put the verdict off until the job is purged */
};

struct runaways;

struct runaways *runaways_create(enum runaway_match match);
void runaways_destroy(struct runaways *runaways);

/* Any row may be given; only those of jobs without an end count. */
void runaways_take_row(struct runaways *runaways, const struct acct_row *row);

/* A run that the controller knows, and which is therefore no runaway. */
void runaways_take_known(struct runaways *runaways, uint32_t job, int64_t submit);

/* Ends a look at the controller. The remaining rows are in doubt if it did not show all jobs, or
 * has a backlog of messages for slurmdbd, which may hold their ends. */
void runaways_take_controller(struct runaways *runaways, bool shows_all, bool has_backlog);

/* The second look at the database, after which only the rows that it gave as open remain. */
void runaways_take_row_again(struct runaways *runaways, const struct acct_row *row);
void runaways_drop_closed(struct runaways *runaways);

uint32_t runaways_count(const struct runaways *runaways);
bool runaways_have(const struct runaways *runaways, const struct acct_row *row);

/* Their ids, in a new list of the kind that job_ids.h describes. */
GArray *runaways_jobs(const struct runaways *runaways);

/* Of the rows that remain: REASON_END_NEVER_STORED, or the doubt that either look has left. */
enum acct_reason runaways_reason(const struct runaways *runaways);
