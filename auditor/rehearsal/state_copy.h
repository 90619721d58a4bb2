/* Copies what slurmctld has saved into a workspace, without the jobs' scripts and environments,
 * triggers or keys. */
#pragma once

#include "auditor/rehearsal/workspace.h"

/* Adds the words that may be names of users and groups to the set `people`. `saved_at` is when
 * the jobs were saved. */
bool state_copy(const char *state_dir, const struct workspace *workspace, GHashTable *people,
		int64_t *saved_at, struct obstacle *obstacle);
/* Puts one of the files of inventory_ask_cache() in the saved one's place. */
bool state_put_cache(const struct workspace *workspace, const char *name, const char *base64,
		     GHashTable *people, struct obstacle *obstacle);

/* Until slurmctld has saved what has happened so far. Asking for a save would be a write, and a
 * start by backfill brings none. */
void state_await_save(const char *state_dir);
