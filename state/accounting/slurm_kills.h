/* With JobAcctGatherParams=OverMemoryKill, Slurm adds up the RSS of a step's processes at each
 * sample and kills the step itself. The kernel logs nothing, and the state is CANCELLED. */
#pragma once

#include "state/accounting/evidence.h"
#include "state/accounting/settings.h"
#include "state/accounting/verdict.h"

/* The reason for a kill whose sum is not proved false. UsePss and jobacct_gather/cgroup count
 * shared pages once, so the step was really over its limit. Otherwise the sum may be too high. */
enum acct_reason slurm_kill_reason(const struct acct_settings *settings);

/* Returns whether Slurm killed the step, as slurmd's log shows or the record suggests, and fills in
 * the verdict if so. `granted` is the step's memory, and `charge_limit` its cgroup's limit, both in
 * bytes; either can be AMOUNT_UNKNOWN. */
bool slurm_kill_find(const struct acct_evidence *evidence, const struct acct_settings *settings,
		     const struct acct_row *step, int64_t granted, int64_t charge_limit,
		     struct acct_verdict *verdict);
