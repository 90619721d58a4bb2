/* What slurmctld's log tells of a job's cores, and its record does not. */
#pragma once

#include "state/ledger/nodes/ledger_parts.h"

/* `job` is the one that the line names, or NULL if the ledger has none. */
void job_log_take_event(struct ledger *ledger, struct ledger_job *job,
			const struct log_event *event, int64_t time);

/* Called when all jobs are known, to keep what the departed ones prove before they are forgotten.
 */
void job_log_settle(const struct ledger *ledger, struct ledger_job *job);

/* By an admin, as far as the log tells. */
bool job_may_have_been_resumed(const struct ledger *ledger, const struct ledger_job *job);

/* Whether only the gang scheduler can have suspended and resumed it. */
bool job_was_left_to_the_scheduler(const struct ledger *ledger, const struct ledger_job *job);

enum core_claim {
	CORE_CLAIM_KEPT,  /* gang scheduling or preemption has suspended it */
	CORE_CLAIM_FREED, /* an admin suspended it while it ran */
	CORE_CLAIM_UNKNOWN,
};

/* Of a suspended job under gang scheduling. */
enum core_claim job_core_claim(const struct ledger *ledger, const struct ledger_job *job);

/* When Slurm, by its own words, found no room for the job in the present core map. */
enum overflow job_overflow(const struct ledger *ledger, const struct ledger_job *job);

/* Whether the log would have told of that, and has not. */
bool job_did_not_overflow(const struct ledger *ledger, const struct ledger_job *job);
