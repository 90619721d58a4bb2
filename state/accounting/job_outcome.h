/* How a job ended and what it really used, from its record and the verdicts on that. */
#pragma once

#include "state/accounting/end_cause.h"
#include "state/accounting/verdict.h"

struct job_outcome {
	char *ending; /* a sentence, as is the next */
	char *memory;
	int64_t memory_bytes; /* may be AMOUNT_UNKNOWN */
	bool memory_is_bound; /* it used at most that */
	char *letter;         /* a paragraph for the job's owner */
};

/* `verdicts` is of struct acct_verdict, on the run's steps. The run must have its job's row. */
struct job_outcome job_outcome_of(const struct acct_run *run, const GArray *verdicts,
				  const struct end_cause *cause);
void job_outcome_clear(struct job_outcome *outcome);
