/* The one comparison of a cluster before and after a change, in two steps. A copy is read for each,
 * since it goes on living in between. Guard takes both steps on one read of the real controller. */
#pragma once

#include "state/rehearsal/rehearsed.h"

/* The first step. Adds what changes and, for a sandboxed copy of slurmctld, the counters that go
 * wrong or are cured; sledgerd audits those of the real controller. The catalogue's hazards should
 * be in the forecast, since the copy confirms some. */
void judge_change(const struct rehearsed *rehearsed, struct forecast *forecast);
/* What the comparison after a guard's command gives an admin to look into, or NULL. A job that has
 * ended or a node that is out counts even if it was foretold. */
const char *judge_aftermath(const struct forecast *aftermath, const struct forecast *foretold);

/* The second step. Adds the jobs that are hurt and the nodes that drop out. `stand_ins` are the
 * slurmd processes that stand in for nodes in the copy; NULL without a copy. */
void judge_harm(const struct rehearsed *rehearsed, const GPtrArray *stand_ins,
		struct forecast *forecast);
