/* Amounts of generic resources. Names and types are interned, so they compare by address. */
#pragma once

#include <glib.h>

#include "state/base/index_set.h"
#include "state/base/loops.h"

/* How the controller printed an amount, which decides what the number means. */
enum gres_form {
	GRES_FORM_COUNT,   /* a bare number; on a node this text is cached */
	GRES_FORM_INDEXES, /* with IDX; on a node, shards and MPS then count devices, not units */
	GRES_FORM_SHARES,  /* units on each device */
};

struct gres_item {
	const char *name;
	const char *type; /* NULL if untyped */
	uint64_t count;
	enum gres_form form;
	bool has_devices; /* false also when the index list was cut short */
	struct index_set devices;
	uint64_t spread; /* see gres_spread_add; 0 unless the units on each device are known */
	uint32_t bare_devices; /* of a node's shards: the GPUs that have none to give */
	bool type_unasked;     /* a job asked for any type and was given this one */
	bool type_asked;       /* a job asked for shards or MPS of one type */
};

struct gres_list {
	uint32_t length;
	struct gres_item *items;
};

/* All types of one name added up. */
struct gres_total {
	bool listed;      /* the list has that name, if only with a count of 0 */
	bool has_devices; /* every entry with a count above 0 names its devices */
	bool has_untyped_use;
	bool has_types;
	enum gres_form form; /* the most detailed among the entries */
	uint64_t count;
	uint64_t spread;
	uint32_t entries;
	uint32_t bare_devices;
	uint32_t device_count; /* summed over the entries that give units for each device */
	struct index_set devices;
};

void gres_list_append(struct gres_list *list, const struct gres_item *item);
struct gres_list gres_list_copy(const struct gres_list *list);
void gres_list_clear(struct gres_list *list);

struct gres_total gres_list_total(const struct gres_list *list, const char *name);
uint64_t gres_list_count_of_type(const struct gres_list *list, const char *name, const char *type);
/* Whether some count is 0. In a node's Gres that can mean that configured units have gone. */
bool gres_list_has_empty_item(const struct gres_list *list);
/* Whether every count is 0. For a node's GresUsed that means that nothing is in use. */
bool gres_list_is_idle(const struct gres_list *list);

/* Whether both hold the same amounts, and the same devices wherever both name them. */
bool gres_list_agrees(const struct gres_list *a, const struct gres_list *b);

/* Shards and MPS are slices of a GPU, so several jobs may name the same device. */
bool gres_is_shared(const char *name);

/* A spread is a checksum of how many shards or MPS units are on each device. The spreads of a
 * node's jobs must add up to the node's own. That shows units on the wrong device without storing a
 * count for each device in every share. */
uint64_t gres_spread_add(uint64_t spread, uint32_t device, uint64_t units);
uint64_t gres_spread_sum(uint64_t a, uint64_t b);

/* Resources are named "mem", "cpu" and "gres/NAME", interned. */
const char *resource_memory(void);
const char *resource_cpu(void);
const char *resource_of_gres(const char *name);
const char *resource_gres_name(const char *resource); /* NULL for memory and CPUs */
