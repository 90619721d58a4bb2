/* How a controller is configured, as far as its counters and jobs do not show that. All texts are
 * interned, so they compare by address. */
#pragma once

#include "state/observation/gres.h"

/* The keys of slurm.conf with their defaults filled in, as Slurm prints them. */
struct settings {
	GHashTable *values; /* key in lower case -> struct setting */
	uint32_t hash;      /* Slurm's, of slurm.conf and what it includes */
};

struct setting {
	const char *key;
	const char *value; /* "" if it is not set */
};

struct node_setup {
	const char *sizes; /* what slurmd's hardware must match, and its specialised cores */
	const char *address;
	const char *features;
	uint64_t usable_memory_mb;
	uint32_t cores;
	bool local;   /* its slurmd runs on this host */
	bool invalid; /* it is drained for what it registered */
};

struct inventory {
	GHashTable *nodes;        /* name -> struct node_setup */
	GHashTable *partitions;   /* name -> its nodes and limits, as text */
	GHashTable *reservations; /* a set of names */
};

struct settings *settings_create(void);
void settings_destroy(struct settings *settings);

/* A key that comes again, as SlurmctldHost does, gets a list. */
void settings_add(struct settings *settings, const char *key, const char *value);

/* NULL if Slurm does not print that key. */
const char *settings_get(const struct settings *settings, const char *key);

/* One option of a list, with its value: "a=1" of "b,a=1". "" if it is not there. */
const char *settings_option(const struct settings *settings, const char *key, const char *option);

struct inventory *inventory_create(void);
void inventory_destroy(struct inventory *inventory);
void inventory_add_node(struct inventory *inventory, const char *name, struct node_setup setup);

/* NULL if there is no such node. */
const struct node_setup *inventory_node(const struct inventory *inventory, const char *name);
