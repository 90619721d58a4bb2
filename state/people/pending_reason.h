/* Slurm's reasons for a pending job, in plain words. */
#pragma once

#include "state/ledger/usage/job_limits.h"

/* What the name of a reason tells of the limit behind it. */
struct limit_reason {
	const char *name; /* as sacctmgr has it, "GrpTRES"; NULL if the reason names no one limit */
	const char *tres; /* how the name of the TRES begins, "gres/"; "" if it may be any */
	const char *what; /* that is limited: "memory", "running jobs" */
	bool of_qos;
};

/* `reason` may be NULL. */
struct limit_reason limit_reason_of(const char *reason);
bool limit_is_named_by(const struct job_limit *limit, struct limit_reason reason);

/* A clause, "it waits for another job", for g_free(). NULL for a reason that is not known. `reason`
 * is NULL for Slurm's "None". */
char *pending_reason_meaning(const char *reason);

/* A sentence on what helps in general. */
const char *pending_reason_advice(const char *reason);
