/* Sets a step's state against the kernel's kills.
 *
 * A kill counts for a step only if job, step, node and time all fit. But any kill that might be
 * the step's keeps its OOM from being called false. */
#pragma once

#include "state/accounting/evidence.h"
#include "state/accounting/settings.h"
#include "state/accounting/verdict.h"

/* Returns whether the kernel's log settles it. Fills in the verdict if there is one. */
bool kills_check(const struct acct_evidence *evidence, const struct acct_settings *settings,
		 const struct acct_run *run, const struct acct_row *step,
		 struct acct_verdict *verdict);

/* What the cgroup was charged when the kernel killed a process of the step; 0 if unknown. */
int64_t kills_usage_of(const struct acct_evidence *evidence, const struct acct_row *step);
