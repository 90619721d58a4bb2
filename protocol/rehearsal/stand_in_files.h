/* The configuration of a stand-in slurmd.
 *
 * It is written from nothing, out of the few keys that a node needs to register. So it names no
 * Prolog, no health check, no SPANK plugin and no other code of the site's, whatever new key a
 * release may bring. */
#pragma once

#include "protocol/conf/conf_set.h"
#include "state/rehearsal/stand_ins.h"

/* Interned name -> struct node_line. They borrow from `node_gres`; see node_gres_read(). */
GHashTable *node_lines_read(const struct conf_set *set, GHashTable *node_gres);

struct stand_in_place {
	const char *controller;
	const char *auth_info;
	const char *user;
	const char *scratch; /* its own folder to write in */
	uint32_t port;
};

/* For g_free(), as is the next. */
char *stand_in_slurm_conf(const struct conf_set *set, const struct node_line *line,
			  struct stand_in_place place);

struct stand_in_gres {
	bool reads_gres_conf;
	const struct gres_list *has;  /* what it reports where it does not, or GPUs are detected */
	const struct gres_list *used; /* by which to tell the GRES with devices; may be NULL */
};

/* NULL for no file. `devices` gets the paths that the text names, and owns them. */
char *stand_in_gres_conf(const struct conf_set *set, struct stand_in_gres gres, GPtrArray *devices);

/* The start of the paths of the devices that are made up. */
#define MADE_UP_DEVICES "/dev/stand-in-"

/* Of what a slurmd has logged: why it refuses its GRES, or NULL if it says nothing of the kind. */
char *stand_in_complaint(const char *log);
