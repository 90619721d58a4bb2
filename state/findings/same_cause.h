/* Whether two findings have one cause. */
#pragma once

#include "state/findings/finding.h"

/* What a finding is traced to: a rebuild, or else what happened to one job. */
struct root_cause {
	int64_t time; /* 0 if it is not known */
	uint32_t job; /* 0 for a rebuild */
	bool recurs;  /* the job brings it about again and again */
};

/* From the first of its faults that is traced to a rebuild or a job; all zeros if none is. */
struct root_cause root_cause_of(const struct finding *finding);

/* Whether both are known and cannot be the same. */
bool root_causes_differ(struct root_cause a, struct root_cause b);

bool findings_share_cause(const struct finding *a, const struct finding *b);

/* Keys for an index: two findings with one cause have at least one in common, so not all pairs need
 * be compared. */
GPtrArray *same_cause_clues(const struct finding *finding);
