/* Works out which job's release or loss moved a node's counters away from the ledger.
 *
 * Each job that ended, or was there during a rebuild, between the last comparison that was
 * accounted for and the one that differs is tried against all counters of the node. A job is
 * named only if it alone fits and no job can have gone unseen. */
#pragma once

#include "state/audit/finding.h"
#include "state/books/compare.h"
#include "state/books/rebuilds.h"

/* A second release is put down to a job's end only this long after its Epilog has finished. */
enum {
	SECOND_RELEASE_SECONDS = 10
};

struct drift {
	const char *resource;
	int64_t amount; /* controller minus ledger */
	struct index_set missing;
	struct index_set extra;
};

/* The differences on a node at one read. */
struct drift_snapshot {
	struct read_stamp read; /* number 0 if none was taken */
	bool all_jobs_known;
	uint32_t unverified; /* counters left out */
	GArray *drifts;      /* of struct drift; NULL if there is none */
};

/* Fails if jobs were moving, so that the differences are not known exactly. */
bool drift_snapshot_take(struct drift_snapshot *snapshot, const struct comparison *comparison,
			 struct read_stamp read);
bool drift_snapshot_equal(const struct drift_snapshot *a, const struct drift_snapshot *b);
void drift_snapshot_clear(struct drift_snapshot *snapshot);

/* Whether it may have been taken in ignorance of a start or an end, and agreed by chance. */
bool drift_snapshot_misjudged(const struct drift_snapshot *snapshot,
			      const struct subject_books *books);

struct diagnosis_input {
	const struct ledger *ledger;
	const struct subject_books *books;
	const struct rebuilds *rebuilds;
	const struct comparison *comparison;
	struct read_stamp surely_before; /* to fall back on if `before` raced with a job */
	const struct drift_snapshot *before;
	const struct drift_snapshot *after;
	int64_t proved_time; /* the fault had struck by then; 0 if not known better than `after` */
	int64_t jobs_known_since; /* every job that ended after this has been read */
};

struct diagnosis {
	bool is_fault; /* false if a rebuild or a counter stopping at zero explains the change */
	struct fault fault;
	GArray *candidates;   /* of uint32_t */
	GPtrArray *suspects;  /* their holdings; valid until the ledger changes */
	GPtrArray *resources; /* the counters that the fault moved */
	int64_t since;        /* the books were last accounted for */
};

struct diagnosis diagnose(const struct diagnosis_input *input);
void diagnosis_clear(struct diagnosis *diagnosis);

/* Adds the fault and its story to a finding. */
void diagnosis_apply(const struct diagnosis *diagnosis, const struct rebuilds *rebuilds,
		     struct finding *finding);
