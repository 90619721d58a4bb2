/* What a rehearsal can tell about an edit of each key of slurm.conf. In a rehearsal a sandboxed
 * copy of slurmctld takes the edit, and slurmd processes on this host stand in for the nodes. */
#pragma once

#include "state/rehearsal/forecast.h"

enum key_reach {
	KEY_TRIED,    /* the copy shows what it does, by its first check of time limits */
	KEY_HARMLESS, /* the same at once: no value of it hurts a job or a node later */
	KEY_DELAYED,  /* it acts later than the copy lives */
	KEY_TIMEOUT,  /* the copy runs without it, since no node and no srun answers there */
	KEY_FOR_JOBS, /* it acts on the nodes when jobs run, as a Prolog does */
	KEY_PLUGIN_OF_SLURMD,
	KEY_OF_SLURMD, /* a stand-in runs with its own value, and a mistake stops slurmd */
};

enum key_reach key_reach(const char *key);
/* Whether that value of a KEY_PLUGIN_OF_SLURMD names only plugins of Slurm's that need no rights
 * and no hardware. An edit from one such value to another counts as tried. */
bool key_names_plain_plugins(const char *value);
/* Whether no job or node can come to harm by it after the copy has started and been read. */
bool change_is_harmless(const struct change *change);
