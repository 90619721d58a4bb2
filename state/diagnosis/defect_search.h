/* Asks the catalogue about one counter that has gone wrong. */
#pragma once

#include "state/diagnosis/diagnosis.h"

/* Adds a diagnosis for each job that a defect has certainly miscounted. Failing that, if `least` is
 * MATCH_POSSIBLE, it adds one for all that a defect possibly has. Returns whether it added any.
 * With `of_capacity` it asks about a drop in what the node has, not about what is counted as
 * used. */
bool defect_search(const struct drift_case *drift, bool of_capacity, enum match least,
		   GPtrArray *diagnoses);
