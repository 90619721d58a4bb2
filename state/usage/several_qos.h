/* From 24.11 a job can ask for several QOS. It is counted as submitted and accruing in the one with
 * the highest priority, even while it runs under another, and then its record names only that
 * other.
 *
 * So one user's or account's counts are held to their sum over the QOS that it may use: what one
 * row lacks excuses as much in another, up to the number of jobs that can have been placed so.
 * A run is no longer one of those once a read has shown that its row lacks nothing for it. */
#pragma once

#include "state/usage/postings.h"

struct several_qos *several_qos_create(const struct usage_books *books);

/* With the charges that the job can have had; some may be NULL. */
void several_qos_take_job(struct several_qos *several, struct charged_job *job,
			  const struct charge *const *possible, uint32_t count);

/* Moves the bounds of the rows, once all jobs are added to them, and frees `several`. */
void several_qos_settle(struct several_qos *several);
