/* Why there can be no rehearsal, and what would mend that. */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct obstacle {
	char *reason;
	char *remedy;
};

/* Returns false, for `return obstruct(...)`. The first obstacle is the one that is kept. */
bool obstruct(struct obstacle *obstacle, const char *remedy, const char *format, ...)
	G_GNUC_PRINTF(3, 4);

#define REMEDY_TIME "Try again, or raise RehearsalTimeout in sledger.conf."
#define REMEDY_DISK                                                                                \
	"Set RehearsalDir in sledger.conf to a local folder with room, that you can write."
#define REMEDY_MEMORY                                                                              \
	"Raise RehearsalMemoryMB in sledger.conf, or rehearse on a host with more free memory, "   \
	"such as the backup controller's."
#define REMEDY_USER "Run as root or SlurmUser, on a host that mounts StateSaveLocation."
#define REMEDY_CACHE "Try again when slurmdbd answers."
#define REMEDY_SLURMD                                                                              \
	"Install Slurm's slurmd on this host, as the package slurmd or slurm-slurmd. Its service " \
	"need not run."
