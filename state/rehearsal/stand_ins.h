/* The sandboxed copy of slurmctld reaches no real node, so slurmd processes on this host register
 * with it under some nodes' names. This chooses those nodes. Such a stand-in speaks for every node
 * of its kind: those with the same line in slurm.conf, the same lines in gres.conf and the same
 * GRES now. */
#pragma once

#include "state/observation/inventory.h"
#include "state/rounds/audit.h"

enum {
	STAND_IN_LIMIT = 32
};

/* What the files say of one node. The texts are interned. */
struct node_line {
	const char *name;
	const char *pairs;      /* "CPUs=8 RealMemory=64000", without its address, port and state */
	const char *gres_lines; /* which lines of gres.conf name it; "" for none */
	struct gres_list gres;  /* borrowed */
	bool is_absent;         /* FUTURE, CLOUD or EXTERNAL: no slurmd need be running */
};

struct stand_in {
	const char *node;
	GPtrArray *kin; /* the names of those that it speaks for, its own first */
	/* It reads the gres.conf beside slurm.conf. Otherwise it reports the GRES that the node has
	 * now or, if `gres_edited`, those that it is to have. */
	bool reads_gres_conf;
	bool surely_reads_it; /* and so does the real node */
	bool gres_edited;     /* in slurm.conf; true of a new node too */
	bool is_edited;       /* either that, or its gres.conf */
	bool is_local;        /* the real node is this host, so its devices can be looked at */

	/* What became of it. */
	bool registered;
	char *last_words; /* if its slurmd has ended or is stuck; may be "" */
};

struct stand_in_question {
	const struct audit *live;
	const struct inventory *inventory; /* the running controller's */
	GHashTable *lines;                 /* interned name -> struct node_line, by the new files */
	bool has_gres_conf;
	bool gres_conf_edited;
	bool configless; /* so every node has the controller's files */
};

/* One for each kind of node, edited kinds first, and then for the nodes with the most at stake.
 * `left_out` gets the names of the edited nodes whose kind has none. The array owns them. */
GPtrArray *stand_ins_choose(const struct stand_in_question *question, GPtrArray *left_out);
