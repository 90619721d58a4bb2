/* When a fault happened, as against when a read showed it. */
#pragma once

#include "state/audit/diagnosis.h"

/* The diagnosed fault, with `struck` and `by_rebuild` as far as they are known. */
struct fault fault_dated(const struct diagnosis *diagnosis, const struct rebuilds *rebuilds);
