/* Which leaks keep a pending job waiting. */
#pragma once

#include "state/ledger/usage/postings.h"

struct usage_blocker {
	const struct usage_subject *subject;
	const char *resource;
};

/* The counters that are above their jobs and so refuse a job for which there is room. Empty unless
 * Slurm gives such a limit as its reason, and unless the job would pass every limit that it comes
 * under if all counters were right. An array of struct usage_blocker for the caller to free. */
GArray *usage_blockers(const struct usage_books *books, const struct job_record *job);

/* Whether Slurm gives a licence or a limit as the reason why the job waits. A cheap test that
 * spares most jobs usage_blockers(). */
bool job_waits_for_a_limit(const struct job_record *job);
