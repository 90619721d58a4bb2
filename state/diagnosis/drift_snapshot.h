/* The differences between a subject's counters and its books at one read. */
#pragma once

#include "state/ledger/nodes/compare.h"

struct drift {
	const char *resource;
	int64_t amount;           /* controller minus ledger */
	struct index_set missing; /* devices that only the ledger has in use */
	struct index_set extra;   /* those that only the controller has */
};

struct drift_snapshot {
	struct read_stamp read; /* number 0 if none was taken */
	bool all_jobs_known;
	uint32_t unverified; /* counters left out */
	GArray *drifts;      /* of struct drift; NULL if there is none */
};

/* Stores how far each counter is off. Returns false, with an empty snapshot, if jobs were starting
 * or ending during the read, so that the differences are not known exactly. */
bool drift_snapshot_take(struct drift_snapshot *snapshot, const struct comparison *comparison,
			 struct read_stamp read);

/* Whether the two have the same differences, whenever they were read. */
bool drift_snapshot_equal(const struct drift_snapshot *a, const struct drift_snapshot *b);
void drift_snapshot_clear(struct drift_snapshot *snapshot);

/* Whether a job may have started or ended by then without our knowing yet. The snapshot can then
 * have agreed with the books by chance. */
bool drift_snapshot_misjudged(const struct drift_snapshot *snapshot,
			      const struct subject_books *books);

/* Whether snapshots include this counter. Unverified ones are left out, and so is CPUAlloc: it is a
 * union of cores, so its change is not the sum of the jobs' amounts. */
bool drift_snapshot_covers(const struct balance *balance);

/* All zero if the counter agreed. */
struct drift drift_snapshot_find(const struct drift_snapshot *snapshot, const char *resource);
