/* How select/cons_tres keeps cores. Each partition has a map with a row for every job that may be
 * on a core at once. A job goes whole into the first row in which all its cores are free, on all
 * its nodes. If there is none it is in no row, and CPUAlloc, the union of the rows, leaves it out.
 */
#pragma once

#include "state/ledger/nodes/ledger.h"

/* The cores that Slurm enters: those in the job's record. Empty if they were not read. */
const struct index_set *core_map_cores(const struct holding *holding);

/* Whether the job has absorbed another, and its record may name other cores than it was given. */
bool core_map_is_garbled(const struct holding *holding);

/* Whether two of the node's holders that a rebuild would enter have a core in common. */
bool core_map_has_overlap(const struct subject_books *books);

/* Whether the holding is one of such a pair. */
bool core_map_overlaps(const struct holding *holding);

/* Whether a rebuild, which enters the jobs by age, finds no row for this one. */
bool core_map_leaves_out(const struct ledger_job *job);

/* Whether a rebuild would leave the subject's CPUAlloc other than what its jobs hold. */
bool core_map_would_be_wrong(const struct subject_books *books, bool gang);

/* Whether, at some time from `from` to `until`, another job of its partition with an id under
 * `below_id` can have been on one of the job's cores. Cores that were not read may be any. */
bool core_map_was_taken(const struct ledger_job *job, int64_t from, int64_t until,
			uint32_t below_id);
