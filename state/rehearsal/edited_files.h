/* Which files of a configuration are not what the running controller has read. */
#pragma once

#include "state/rehearsal/registration.h"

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
	bool exists;
	bool included; /* another names it, so it has to exist */
	/* Of its inode, which a copy that keeps the time of the last write moves too. For a file
	 * that does not exist, of its folder. */
	int64_t changed_at;
};

struct edit_evidence {
	const GArray *files;     /* of struct slurm_file; the first is slurm.conf */
	const GArray *installed; /* those in use, if these are yet to replace them; else NULL */
	const struct audit *live;
	const struct settings *running; /* either of these may be NULL */
	const struct settings *file;
	char *(*checksum_of)(const char *path);
};

/* Lists the edited files in the forecast, and returns what has become of gres.conf. */
enum gres_conf_state edited_files_find(const struct edit_evidence *evidence,
				       struct forecast *forecast);

/* Reports as unchecked the edited files that the copy cannot try: Lua scripts, and those that only
 * slurmd acts on. */
void edited_files_name_untried(const GArray *files, struct forecast *forecast);
