/* What a rebuild of the counters would corrupt right now. */
#pragma once

#include "state/rounds/audit.h"

enum {
	STUCK_EPILOG_SECONDS = 300
};

/* Of a hazard that only the rehearsal of `sledger guard` has shown. It ends with that guard. */
#define GUARD_SUBJECT "guard"

static inline bool hazard_is_of_guard(const struct finding *finding)
{
	return finding->kind == FINDING_HAZARD && g_strcmp0(finding->subject, GUARD_SUBJECT) == 0;
}

/* Whether it will end by itself within moments, so that guard can wait for that. */
bool hazard_passes(const struct finding *hazard);

/* New findings of kind `hazard`, without ids. The array owns them. It is empty under select/linear
 * and while jobs are hidden from us, which then does not mean that a rebuild is safe. */
GPtrArray *hazards_collect(const struct audit *audit);

/* Sorts such an array by node, subject and resource, and drops duplicates, keeping the earlier. */
void hazards_tidy(GPtrArray *hazards);

/* Brings the audit's hazard findings in line with hazards_collect(): opens the new ones, updates
 * those that stand, and closes those that are gone. */
void hazards_follow(struct audit *audit);

/* Sentences about Epilogs that have run for too long. They are no hazard: the job has been
 * released, and a rebuild leaves it out. The array owns them. */
GPtrArray *hazards_stuck_epilogs(const struct ledger *ledger, int64_t now);
