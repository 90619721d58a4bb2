/* The site's code that slurmctld would run, as a configuration names it. */
#pragma once
#include <stdint.h>

#include "protocol/conf/conf_set.h"

enum site_script_kind {
	SITE_PROGRAM,
	SITE_POWER_PROGRAM, /* which Slurm also refuses if others can write it */
	SITE_LUA,
};

struct site_script {
	const char *key;
	char *path;
	enum site_script_kind kind;
	const char *functions; /* that Lua must define, between spaces */
};

/* Of struct site_script. */
GPtrArray *site_scripts_of(const struct conf_set *set);

/* Lua that has Slurm's own interpreter compile the file at `path` without running it, and then
 * answers every call with success. For g_free(). */
char *site_script_lua_stand_in(const char *path);

/* A function that this release demands and that this Lua text cannot define, or NULL. For g_free().
 */
char *site_script_lacks(const struct site_script *script, const char *text, uint32_t release);
