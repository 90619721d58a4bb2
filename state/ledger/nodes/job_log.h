/* What slurmctld's log tells of a job's cores, and its record does not. */
#pragma once

#include "state/ledger/nodes/ledger_parts.h"

/* Numbers the line, and notes it as the job's last of its kind, so that the order of events within
 * one second can be told. `job` is the one that the line names, or NULL if the ledger has none. */
void job_log_take_event(struct ledger *ledger, struct ledger_job *job,
			const struct log_event *event, int64_t time);

/* Call after a listing. Stores the proof that an admin's suspend freed the job's cores, because it
 * rests on released holdings, which the ledger soon forgets. */
void job_log_settle(const struct ledger *ledger, struct ledger_job *job);

/* Whether an admin may have resumed it: the log says so, or does not cover its whole run. */
bool job_may_have_been_resumed(const struct ledger *ledger, const struct ledger_job *job);

/* Whether only the gang scheduler can have suspended and resumed it. */
bool job_was_left_to_the_scheduler(const struct ledger *ledger, const struct ledger_job *job);

enum core_claim {
	CORE_CLAIM_KEPT,  /* gang scheduling or preemption has suspended it */
	CORE_CLAIM_FREED, /* an admin suspended it while it ran */
	CORE_CLAIM_UNKNOWN,
};

/* Whether the cores of a suspended job still count in CPUAlloc, under gang scheduling. */
enum core_claim job_core_claim(const struct ledger *ledger, const struct ledger_job *job);

/* On which occasion Slurm logged `job overflow` for the job, and so left it out of the core map.
 * OVERFLOW_NONE if it has not since the last rebuild or gap in the log. */
enum overflow job_overflow(const struct ledger *ledger, const struct ledger_job *job);

/* Whether the log would have had such a line since the last rebuild, and has none. */
bool job_did_not_overflow(const struct ledger *ledger, const struct ledger_job *job);
