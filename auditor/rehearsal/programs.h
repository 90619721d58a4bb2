/* The programs that a sandbox needs, and the files that they need: all of this host that it shows.
 */
#pragma once

#include <stdint.h>

#include "auditor/rehearsal/obstacle.h"
#include "protocol/conf/conf_set.h"

struct programs {
	char *bwrap;
	char *keeper;
	char *slurmctld;
	char *version;    /* of slurmctld, as "24.11.5" */
	uint32_t release; /* 2411 */
	char *munged;     /* NULL if Slurm does not use it */
	char *slurmd;     /* NULL if there is none that this slurmctld would hear */
	char *probe;      /* NULL if none can read this slurmctld */
	char *scontrol;   /* these two are the probe's; either may be NULL */
	char *timeout;
	GPtrArray *plugin_folders;
	GPtrArray *shown; /* paths of files and folders; none lies in another */
};

/* `slurmctld` is a path, or NULL to search. Fills in what it finds even if it fails. */
bool programs_find(struct programs *programs, const char *slurmctld, const struct conf_set *set,
		   struct obstacle *obstacle);
void programs_clear(struct programs *programs);

/* Whether the sandbox shows this path of the host. */
bool programs_show(const struct programs *programs, const char *path);

/* Our own program, which keeps the sandbox. For g_free(). */
char *programs_keeper(void);

/* One of Slurm's or the system's, or NULL. For g_free(). */
char *programs_search(const char *name);

/* What it prints, or NULL if it fails or takes long. For g_free(). */
char *programs_ask(const char *const *arguments);
