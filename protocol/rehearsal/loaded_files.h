/* Copies of the files that slurmctld last loaded, which an edit overwrites. sledgerd keeps them in
 * StateDir/loaded, each at its whole path, and preflight reads them there. All of this can block.
 */
#pragma once

#include "protocol/rehearsal/slurm_files.h"

struct loaded_place {
	const char *state_dir;
	const char *slurm_conf;               /* the installed one; absolute */
	const struct controller_facts *facts; /* of which only the version and the times count */
};

/* Copies the files if slurmctld has loaded them since they were last copied. If one has been edited
 * since, what it loaded is not known, and the old copies are dropped. */
bool loaded_files_keep(struct loaded_place place, GError **error);
/* NULL unless the copies are what this controller has loaded. */
struct conf_set *loaded_files_open(struct loaded_place place);
/* The same without asking whether it has loaded others since. */
struct conf_set *loaded_files_last_kept(const char *state_dir, const char *slurm_conf);
