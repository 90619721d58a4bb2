/* The fault from which each wrong counter of a subject has not recovered.
 *
 * One fault shows in many forms as jobs come and go: an undercount, then a device given out twice,
 * then a leak. Each is a finding of its own, and all have the one cause. */
#pragma once

#include "state/findings/finding.h"

struct origins {
	GArray *list; /* NULL while empty, as on nearly every node */
};

void origins_clear(struct origins *origins);

/* Remembers the finding's diagnosis for its counter, in place of any earlier one. */
void origins_note(struct origins *origins, const struct finding *finding);
void origins_forget(struct origins *origins, const char *resource);

/* The faults of that counter, or NULL. */
const GArray *origins_faults(const struct origins *origins, const char *resource);

/* Gives a finding that has no fault of its own those of that counter. Returns whether it did. */
bool origins_pass_on(const struct origins *origins, const char *resource, struct finding *finding);
