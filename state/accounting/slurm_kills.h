/* With JobAcctGatherParams=OverMemoryKill, Slurm adds up the RSS of a step's processes at each
 * sample and kills the step itself. The kernel logs nothing, and the state is CANCELLED. */
#pragma once

#include "state/accounting/evidence.h"
#include "state/accounting/settings.h"
#include "state/accounting/verdict.h"

/* The reason for a kill of which no more is known, by whether shared pages were counted once. */
enum acct_reason slurm_kill_reason(const struct acct_settings *settings);

/* `granted` is the step's memory, and `charge_limit` the most that a cgroup is known to have let it
 * have; either can be AMOUNT_UNKNOWN. Returns whether it has filled in the verdict. */
bool slurm_kill_find(const struct acct_evidence *evidence, const struct acct_settings *settings,
		     const struct acct_row *step, int64_t granted, int64_t charge_limit,
		     struct acct_verdict *verdict);
