/* Works out which jobs' cores the controller has left out or kept.
 *
 * CPUAlloc is the size of a union, so a job that was left out long ago can show only when its
 * neighbour ends. The whole present difference is therefore explained, not its last change: by the
 * fewest jobs that give it, those that the catalogue points to before any others. */
#pragma once

#include "state/diagnosis/diagnosis.h"

/* `known` holds the node's earlier faults (struct fault), and every job that ended after
 * `jobs_known_since` has been read. Adds a diagnosis for each job that can be named, and one for
 * the other suspects together, or an empty one if none fits. Only jobs that err in the same
 * direction as the counter are included. */
void core_search(const struct drift_case *drift, const GArray *known, int64_t jobs_known_since,
		 GPtrArray *diagnoses);
