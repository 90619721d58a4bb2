/* Works out, from the amounts alone, which job moved a subject's counters away from the ledger.
 *
 * The *window* is the time between the last comparison that was accounted for and the one that
 * differs. Each job that left in it, was resumed or resized, or was there during a rebuild, is
 * tried against all counters. A job is named only if it alone fits, its amounts were read, and no
 * job can have gone unseen.
 *
 * Slurm's counters *stop at zero*: a release that would take one below 0 sets it to 0. So a counter
 * that is too low can become less wrong without any new fault. */
#pragma once

#include "state/diagnosis/diagnosis.h"
#include "state/diagnosis/drift_snapshot.h"

/* A second release within this many seconds of the end of a job's Epilog is a likely one. A later
 * one is considered only if no other single fault explains all the counters. */
enum {
	SECOND_RELEASE_SECONDS = 10
};

struct amount_question {
	const struct live_case *live;
	struct read_stamp from;
	const struct drift_snapshot *before;
	const struct drift_snapshot *after;
	int64_t proved_time; /* the fault had struck by then; 0 if not known better than `after` */
	int64_t jobs_known_since; /* every job that ended after this has been read */
	GPtrArray *explained;     /* resources to leave out */
};

/* The counters whose change neither a rebuild nor a stop at zero explains. The caller frees the
 * array only. */
GPtrArray *amount_search_faulty_resources(const struct amount_question *question);

/* Adds one diagnosis for those counters, if there are any. Returns whether a single job fits the
 * exact amounts, other than by a late second release. */
bool amount_search(const struct amount_question *question, GPtrArray *diagnoses);
