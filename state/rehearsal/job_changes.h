/* What a change does to each job. The "copy" is a sandboxed slurmctld that starts from the last
 * saved state ("the save") and takes the change. The running ("live") controller goes on meanwhile,
 * so a difference between the two may be only the passing of time; rehearsed.h has an example.
 * After a guard's command (`rehearsed->real`), the real controller is compared with itself. */
#pragma once

#include "state/rehearsal/rehearsed.h"

enum job_change {
	JOB_CHANGE_NONE,
	JOB_CHANGE_MOVED, /* the running controller is done with that run, or was read too early */
	JOB_CHANGE_UNSAVED, /* the copy has an earlier state of it, or none */
	JOB_CHANGE_KILLED,
	JOB_CHANGE_REQUEUED,
	JOB_CHANGE_FAILED,   /* while it waits */
	JOB_CHANGE_LOST,     /* the copy has no record of it */
	JOB_CHANGE_WILL_END, /* unsaved, and sure to end once it is saved */
	JOB_CHANGE_HELD,
	JOB_CHANGE_SHRUNK,
	JOB_CHANGE_STRANDED,  /* it could start before, and never can after */
	JOB_CHANGE_CUT_SHORT, /* it runs, and a new budget will end it before its time limit */
	JOB_CHANGES,
};

/* `live` is the job before the change. The forecast must have the changed settings already. */
enum job_change job_change_of(const struct rehearsed *rehearsed, const struct ledger_job *live,
			      const struct forecast *forecast);

static inline bool job_change_ends_run(enum job_change change)
{
	return change == JOB_CHANGE_KILLED || change == JOB_CHANGE_REQUEUED ||
	       change == JOB_CHANGE_FAILED || change == JOB_CHANGE_LOST ||
	       change == JOB_CHANGE_WILL_END;
}

/* Whether the job is running or suspended in both records, and nothing has happened to it since the
 * save. */
bool job_change_is_same_holder(const struct job_record *live, const struct job_record *copy);

/* Whether the job may have ended after the copy started. */
bool job_may_be_ended_by_copy(const struct rehearsed *rehearsed, const struct job_record *copy);
