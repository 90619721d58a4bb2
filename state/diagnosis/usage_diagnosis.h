/* Seeks the cause and the culprit of what has newly gone wrong in one licence, association or QOS.
 *
 * A subject whose children (the users of an account, say) account for its difference has their
 * faults. Otherwise the catalogue is asked, and then which jobs fit the amount.
 *
 * A suspect is a job that may be to blame. `charged` is what it should add to the counter now, and
 * `released` and `acquired` are how far that fell and rose between the two reads. A `from.number`
 * of 0 means that there was no earlier read. */
#pragma once

#include "state/diagnosis/judgement.h"
#include "state/ledger/usage/postings.h"

struct usage_step {
	struct finding *finding;
	const struct usage_counter *counter;
	int64_t amount; /* by which the controller has moved away from the jobs */
};

/* Gives the finding of a subject's counter, or NULL. */
typedef struct finding *usage_finding_lookup(const struct usage_subject *subject,
					     const char *resource);

/* Adds faults to the findings of an array of steps. Children are diagnosed before their parents. */
void usage_diagnose(const struct usage_books *books, const struct charges *charges,
		    const struct usage_subject *subject, const GArray *steps,
		    usage_finding_lookup *finding_of, const struct judgement *judgement);

/* Only a restart and a reconfigure count licences, associations and QOS afresh. */
static inline bool rebuild_recounts_usage(const struct rebuild *rebuild)
{
	return rebuild->kind == REBUILD_RESTART || rebuild->kind == REBUILD_RECONFIGURE;
}
