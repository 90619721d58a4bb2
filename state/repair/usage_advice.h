/* What to do about a licence, an association or a QOS that is miscounted. */
#pragma once

#include "state/findings/finding.h"

/* `hazards` are those of a reconfigure, or NULL if they are not known. For g_free(). */
char *usage_advice(const struct finding *finding, const GPtrArray *hazards);
