/* The settings that a sealed copy of slurmctld cannot run with, and what it gets instead. */
#pragma once

#include "protocol/conf/conf_set.h"

/* A setting that the copy does not run with or cannot try, so that a mistake in it would pass. */
struct rehearsal_override {
	const char *key; /* as slurm.conf(5) spells it */
	bool is_set;     /* in the rehearsed files */
};

enum {
	COPY_PORT = 63999 /* the stand-ins have those after it */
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

/* AuthInfo with the copy's own munged. For g_free(). */
char *overrides_auth_info(const struct conf_set *set, const char *munge_socket);

/* Changes the set's texts, but not its settings. Lines keep their numbers. `plugin_folders` hold
 * the slurmctld's plugins. Returns an array of struct rehearsal_override, set or not. It lacks the
 * keys that are checked in another way, and those of which no value does harm. */
GArray *overrides_apply(struct conf_set *set, const struct override_places *places,
			const GPtrArray *plugin_folders);
