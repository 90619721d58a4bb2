/* Works out which jobs' cores the controller has left out or kept.
 *
 * CPUAlloc is the size of a union, so a job that was left out long ago can show only when its
 * neighbour ends. The whole present difference is therefore explained, not its last change: by the
 * fewest jobs that give it, those that the catalogue points to before any others. */
#pragma once

#include "state/diagnosis/diagnosis.h"

/* `known` has the struct fault that are diagnosed on this node. Adds a diagnosis for each job in
 * the explanation that errs in the counter's direction, or a single one without a culprit. */
void core_search(const struct drift_case *drift, const GArray *known, int64_t jobs_known_since,
		 GPtrArray *diagnoses);
