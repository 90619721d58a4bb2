/* The files that make up a configuration of Slurm, and when they last changed. */
#pragma once

#include <stdint.h>

#include "protocol/conf/conf_set.h"

enum slurm_file_role {
	FILE_OF_SLURM_CONF,
	FILE_OF_GRES_CONF,
	FILE_OF_TOPOLOGY,
	FILE_OF_CONTROLLER,
	FILE_OF_NODES,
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

/* Of struct slurm_file: slurm.conf, every file that Slurm looks for beside it, and what they
 * include. Empty for NULL. */
GArray *slurm_files_list(const struct conf_set *set);

/* The keys of slurm.conf and of what it includes as one file, without nodes and partitions. The
 * caller frees it. */
char *slurm_files_flatten(const struct conf_set *set);

/* Of their names and contents. The caller frees it. */
char *slurm_files_fingerprint(const GArray *files);

/* Of one file's contents; "" if it cannot be read. The caller frees it. */
char *slurm_file_checksum(const char *path);
