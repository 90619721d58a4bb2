/* The differences between a subject's counters and its books at one read. */
#pragma once

#include "state/ledger/nodes/compare.h"

struct drift {
	const char *resource;
	int64_t amount; /* controller minus ledger */
	struct index_set missing;
	struct index_set extra;
};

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

/* CPUs are left out: their counter is a union, and no sum of what happened. */
bool drift_snapshot_covers(const struct balance *balance);

/* All zero if the counter agreed. */
struct drift drift_snapshot_find(const struct drift_snapshot *snapshot, const char *resource);
