/* From 24.11 a job can ask for several QOS. It is counted as submitted and accruing in the one with
 * the highest priority, even while it runs under another, and then its record names only that
 * other.
 *
 * So a row that differs from the records may be right, or may stand for a drift of another row:
 *
 *   job 7 runs under `low`, and is counted in `high`    `high` loses one by a fault
 *   `low` seems one short, `high` one over              `low` seems one short, `high` right
 *
 * So the bounds of that user's rows are widened by every job that can be counted elsewhere than its
 * record says, and the rows are unverified. A run is no longer such a job once a read has shown all
 * its user's rows to agree with the records. */
#pragma once

#include "state/ledger/usage/postings.h"

struct several_qos *several_qos_create(const struct usage_books *books);

/* Notes the job if Slurm may count it in another QOS. `possible` is from charges_at(). */
void several_qos_take_job(struct several_qos *several, struct charged_job *job,
			  const struct charge *const *possible, uint32_t count);

/* Widens the bounds of the rows, once all jobs are added to them, and frees `several`. */
void several_qos_settle(struct several_qos *several);
