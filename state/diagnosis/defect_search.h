/* Asks the catalogue about one counter that has gone wrong. */
#pragma once

#include "state/diagnosis/diagnosis.h"

/* Adds a diagnosis for each job that a defect has certainly miscounted. Failing that, if `least`
 * allows, it adds one for those that it possibly has. Returns whether it added any. */
bool defect_search(const struct drift_case *drift, bool of_capacity, enum match least,
		   GPtrArray *diagnoses);
