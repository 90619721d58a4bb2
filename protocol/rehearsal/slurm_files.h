/* The files that make up a configuration of Slurm, and when they last changed. */
#pragma once

#include "protocol/conf/conf_set.h"
#include "state/rehearsal/edited_files.h"

/* Of struct slurm_file: slurm.conf, every file that Slurm looks for beside it, and what they
 * include. Empty for NULL. */
GArray *slurm_files_list(const struct conf_set *set);

/* The keys of slurm.conf and of what it includes as one file, without nodes and partitions. The
 * caller frees it. */
char *slurm_files_flatten(const struct conf_set *set);

/* The same keys as they are written, with no default filled in. */
struct settings *slurm_files_settings(const struct conf_set *set);

/* Of their names and contents. The caller frees it. */
char *slurm_files_fingerprint(const GArray *files);

/* What the lines other than settings and partitions say, but for the nodes' Weight. For g_free().
 */
char *slurm_files_node_text(const struct conf_set *set);
