/* Compares a step's recorded state with the OOM kills in the kernel's log.
 *
 * A kill counts for a step only if job, step, node and time all fit. But any kill that might be
 * the step's keeps its OOM from being called false. */
#pragma once

#include "state/accounting/evidence.h"
#include "state/accounting/settings.h"
#include "state/accounting/verdict.h"

/* Returns whether the logs prove the state right or wrong. Fills in the verdict if there is one.
 * `by_slurm` is what slurm_kill_find() has found, or NULL; a kill by the kernel outranks it. */
bool kills_check(const struct acct_evidence *evidence, const struct acct_settings *settings,
		 const struct acct_run *run, const struct acct_row *step,
		 const struct acct_verdict *by_slurm, struct acct_verdict *verdict);

/* What the cgroup was charged when the kernel killed a process of the step; 0 if unknown. */
int64_t kills_usage_of(const struct acct_evidence *evidence, const struct acct_row *step);
