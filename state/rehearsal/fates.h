/* What becomes of each job in the copy. rehearsed.h has the reasoning. */
#pragma once

#include "state/rehearsal/rehearsed.h"

enum fate {
	FATE_SAME,
	FATE_MOVED,   /* the running controller is done with that run, or was read too early */
	FATE_UNSAVED, /* the copy has an earlier state of it, or none */
	FATE_KILLED,
	FATE_REQUEUED,
	FATE_FAILED, /* while it waits */
	FATE_LOST,   /* the copy has no record of it */
	FATE_DOOMED, /* unsaved, and sure to end once it is saved */
	FATE_HELD,
	FATE_SHRUNK,
	FATES,
};

enum fate fate_of(const struct rehearsed *rehearsed, const struct ledger_job *live);

static inline bool fate_ends_run(enum fate fate)
{
	return fate == FATE_KILLED || fate == FATE_REQUEUED || fate == FATE_FAILED ||
	       fate == FATE_LOST || fate == FATE_DOOMED;
}

/* Whether it holds in both, and nothing has happened to it since the save. */
bool fate_is_same_holder(const struct job_record *live, const struct job_record *copy);

void fates_judge(const struct rehearsed *rehearsed, struct forecast *forecast);

/* Whether the judgement could turn on what the running controller has done since it was read. It
 * must then be read again first. */
bool judge_needs_later_read(const struct rehearsed *rehearsed);

/* When a job was last submitted, started, suspended, resized or ended; 0 without jobs. */
int64_t judge_last_job_change(const struct audit *live);
