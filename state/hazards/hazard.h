/* What a rebuild of the counters would corrupt right now. */
#pragma once

#include "state/rounds/audit.h"

/* Of a hazard that only the rehearsal of `sledger guard` has shown. It ends with that guard. */
#define GUARD_SUBJECT "guard"

static inline bool hazard_is_of_guard(const struct finding *finding)
{
	return finding->kind == FINDING_HAZARD && g_strcmp0(finding->subject, GUARD_SUBJECT) == 0;
}

/* Whether it will end by itself within moments, so that guard can wait for that. */
bool hazard_passes(const struct finding *hazard);

/* New findings of kind `hazard`, without ids. The array owns them. It is empty while jobs are
 * hidden from us, which then does not mean that a rebuild is safe. */
GPtrArray *hazards_collect(const struct audit *audit);

/* Sorts such an array by node, subject and resource, and drops duplicates, keeping the earlier. */
void hazards_tidy(GPtrArray *hazards);

/* Brings the audit's hazard findings in line with hazards_collect(): opens the new ones, updates
 * those that stand, and closes those that are gone. */
void hazards_follow(struct audit *audit);

/* Appends the hazards that come and go too fast to be findings, and sentences about harm that is
 * only possible or does not matter. */
void hazards_add_passing(const struct audit *audit, GPtrArray *hazards, GPtrArray *notes);
