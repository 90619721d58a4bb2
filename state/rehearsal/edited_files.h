/* Which files of a configuration are not what the running controller has read. */
#pragma once

#include "state/observation/inventory.h"
#include "state/rehearsal/forecast.h"
#include "state/rounds/audit.h"

enum slurm_file_role {
	FILE_OF_SLURM_CONF,
	FILE_OF_GRES_CONF,
	FILE_OF_TOPOLOGY,
	FILE_OF_CONTROLLER, /* any other that slurmctld reads, such as job_submit.lua */
	FILE_OF_NODES,      /* one that acts on the nodes, such as cgroup.conf */
};

struct slurm_file {
	const char *path; /* interned */
	enum slurm_file_role role;
	const char *checksum; /* of its contents, interned; "" if it cannot be read */
	bool exists;
	bool included; /* another names it, so it has to exist */
	/* Of its inode, which a copy that keeps the time of the last write moves too, or of a link
	 * on the way to it. For a file that does not exist, of its folder. */
	int64_t changed_at;
};

struct edit_evidence {
	const GArray *files;     /* of struct slurm_file; the first is slurm.conf */
	const GArray *installed; /* those in use, if these are yet to replace them; else NULL */
	const GArray *loaded;    /* the copies that sledgerd keeps of those last loaded, or NULL */
	const struct audit *live;
	const struct settings *running; /* either of these may be NULL */
	const struct settings *file;
};

/* When the controller last read its files. */
int64_t files_loaded_at(const struct controller_facts *facts);
/* Whether the controller has read them again since it was last seen with those two times. */
bool files_were_loaded_again(const struct controller_facts *facts, int64_t boot_time,
			     int64_t config_time);
/* Whether the files' times allow that they are still what it read then. */
bool files_are_older_than(const GArray *files, int64_t loaded_at);
/* The interned paths of those whose contents differ from the `loaded` ones or, where that is NULL,
 * that were written after they were loaded. */
GPtrArray *files_that_differ(const GArray *files, const GArray *loaded, int64_t loaded_at);

/* Whether Slurm's own hash contradicts the copies that sledgerd keeps. An edit in the very second
 * of a load leaves it with the wrong ones. */
bool loaded_files_are_wrong(const struct edit_evidence *of_installed);
/* Whether the installed files are still what the controller has read. */
bool files_are_as_loaded(const struct edit_evidence *of_installed);

/* Lists the edited files in the forecast. */
void edited_files_find(const struct edit_evidence *evidence, struct forecast *forecast);
/* Whether any edited file has that role. */
bool edited_files_have(const GArray *files, enum slurm_file_role role,
		       const struct forecast *forecast);

/* Whether the rehearsal can end without waiting for the copy of slurmctld to schedule and to check
 * time limits: only slurm.conf, or a file that acts on the nodes alone, is edited, and every change
 * is harmless. */
bool edited_files_spare_the_wait(const GArray *files, const struct forecast *forecast);

/* Reports as unchecked the edited files that the copy cannot try: Lua scripts, and those that only
 * slurmd acts on. */
void edited_files_name_untried(const GArray *files, struct forecast *forecast);
