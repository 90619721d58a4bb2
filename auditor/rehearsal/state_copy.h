/* Copies what slurmctld has saved into a workspace, without the jobs' scripts and environments,
 * triggers or keys. */
#pragma once

#include "auditor/rehearsal/workspace.h"

/* Adds the words that may be names of users and groups to the set `people`. `saved_at` is when
 * the jobs were saved. */
bool state_copy(const char *state_dir, const struct workspace *workspace, GHashTable *people,
		int64_t *saved_at, struct obstacle *obstacle);
