/* Puts the site's configuration into a workspace, each file at its own path, so that Slurm's
 * messages name the real file and line. Keys are new ones, and scripts are stand-ins.
 *
 * What the real controller could not read or run is the same to the copy, so that Slurm itself
 * decides whether that is fatal. */
#pragma once

#include "auditor/rehearsal/programs.h"
#include "auditor/rehearsal/workspace.h"
#include "protocol/conf/conf_set.h"
#include "state/rehearsal/edits.h"

struct site_copy {
	const struct workspace *workspace;
	const struct programs *programs;
	const struct conf_set *set;
	/* The installed slurm.conf, if the files are to replace those that the copy started on. */
	const char *replaces;
	bool installed;     /* not a candidate, whose owners and modes are yet to be set */
	bool on_controller; /* this host is one, so it should have the scripts */
	GPtrArray *scripts; /* gets each struct rehearsal_script */
	/* Gets the paths at which the sandbox is as the site is, or stands in for it. Owns them. */
	GHashTable *mirrored;
};

GPtrArray *site_copy_new_scripts(void);

bool site_copy_write_keys(const struct site_copy *copy, struct obstacle *obstacle);
/* These can be written for several sets, and add up. */
bool site_copy_write_programs(const struct site_copy *copy, struct obstacle *obstacle);
/* The configuration and its Lua scripts, of which there can be one set at a time. */
bool site_copy_write_files(const struct site_copy *copy, struct obstacle *obstacle);
void site_copy_remove_files(const struct site_copy *copy);
