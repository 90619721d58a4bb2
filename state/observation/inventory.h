/* How a controller is configured, as far as its counters and jobs do not show that. All texts are
 * interned, so they compare by address. */
#pragma once

#include "state/observation/fields.h"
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

/* Each `description` is what an admin can set, as Key=Value pairs between tabs. */
struct node_setup {
	const char *name;
	const char *description;
	const char *features; /* all that it can have, parted by commas */
	const char *address;
	uint32_t port;
	uint64_t usable_memory_mb;
	uint32_t cores;
	bool local; /* its slurmd runs on this host */
	bool registered;
};

/* What decides whether a job that waits in it can start. A limit of 0 is none, and a list that is
 * NULL leaves nobody out. */
struct partition_setup {
	const char *name;
	const char *description;
	const char *closed_state; /* "DOWN" or "INACTIVE" if it starts no job, else NULL */
	const char *allowed_accounts;
	const char *denied_accounts;
	const char *allowed_qos;
	const char *denied_qos;
	uint32_t max_minutes;
	uint32_t min_nodes;
	uint32_t max_nodes;
	uint32_t max_cpus_per_node;
	uint64_t max_memory_per_node_mb;
	uint64_t max_memory_per_cpu_mb;
	/* For a job that names none. These are the cluster's if the partition has none. */
	uint64_t default_memory_per_cpu_mb;
	uint64_t default_memory_per_node_mb;
	bool only_for_root;
	bool not_for_root;
	bool needs_reservation;
};

struct reservation_setup {
	const char *name;
	const char *description;
	const char *nodes; /* a host list */
	int64_t start_time;
	int64_t end_time;
};

/* Each table is by interned name. */
struct inventory {
	struct settings *settings;
	GHashTable *nodes;
	GHashTable *partitions;
	GHashTable *reservations;
	uint32_t slurm_user_id;
};

extern const struct field node_setup_fields[];
extern const struct field partition_setup_fields[];
extern const struct field reservation_setup_fields[];

struct settings *settings_create(void);
void settings_destroy(struct settings *settings);

/* A key that comes again, as SlurmctldHost does, gets a list. */
void settings_add(struct settings *settings, const char *key, const char *value);

/* NULL if Slurm does not print that key. */
const char *settings_get(const struct settings *settings, const char *key);

/* One option of a list, with its value: "a=1" of "b,a=1". "" if it is not there. */
const char *settings_option(const struct settings *settings, const char *key, const char *option);

/* The pairs of a `description`. */
struct settings *settings_of_description(const char *description);

/* Takes over the settings. */
struct inventory *inventory_create(struct settings *settings);
void inventory_destroy(struct inventory *inventory);

/* Each gives NULL if there is none of that name. */
const struct node_setup *inventory_node(const struct inventory *inventory, const char *name);
const struct partition_setup *inventory_partition(const struct inventory *inventory,
						  const char *name);

typedef struct settings owned_settings;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(owned_settings, settings_destroy)
