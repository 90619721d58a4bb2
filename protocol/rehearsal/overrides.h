/* The settings that a sealed copy of slurmctld cannot run with, and what it gets instead. */
#pragma once

#include "protocol/conf/conf_set.h"

/* A setting that the copy does not run with or cannot try, so that a mistake in it would pass. */
struct rehearsal_override {
	char *key;   /* as slurm.conf(5) spells it; "Key:option" for one option of a list */
	char *value; /* in the rehearsed files; NULL if they do not set it */
	/* No value of it can end a job or the controller at a start, bar one that the copy refuses
	 * too. An edit of it is no reason to stop. */
	bool harmless;
};

/* The copy's own, as paths in the sandbox. */
struct override_places {
	const char *state;
	const char *scratch;
	const char *munge_socket;
	const char *jwt_key;
};

/* The primary controller's, which the copy's host must bear. NULL if none is named. For g_free().
 */
char *overrides_host_name(const struct conf_set *set);

/* Changes the set's texts, but not its settings. Lines keep their numbers. `plugin_folders` hold
 * the slurmctld's plugins. Returns every struct rehearsal_override, set or not. */
GPtrArray *overrides_apply(struct conf_set *set, const struct override_places *places,
			   const GPtrArray *plugin_folders);
