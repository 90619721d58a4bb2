/* Puts findings that have one cause into one incident. (The incidents of state/forensics are those
 * of an old log, and have numbers of their own.)
 *
 * An incident has the id of one of its findings. A finding can open before its cause is known:
 *
 *   n1's memory opens    n2's memory opens    both are traced to one reconfigure
 *   incident 7           incident 8           incident 7
 *
 * So an incident whose cause is unknown can still become part of another. One whose cause is known
 * keeps its id. */
#pragma once

#include "state/findings/finding.h"

struct grouping;

struct grouping *grouping_create(void);
void grouping_destroy(struct grouping *grouping);

/* Gives a new finding its incident, and a changed one a better incident if there is one. Returns
 * the other findings that have moved with it; the caller frees the array only. */
GPtrArray *grouping_place(struct grouping *grouping, struct finding *finding);

/* A finding that was stored with its incident stays in it. */
void grouping_restore(struct grouping *grouping, struct finding *finding);
/* Takes a finding out of its incident and of the index, before it is freed. */
void grouping_forget(struct grouping *grouping, const struct finding *finding);

/* In no order. NULL if there is no such incident. */
const GPtrArray *grouping_members(const struct grouping *grouping, uint64_t incident);
