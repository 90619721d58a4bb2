/* The GRES that slurm.conf gives each node. The controller shows only what it takes a node to have,
 * which after a start can still be that of its saved state. */
#pragma once

#include "protocol/conf/conf_set.h"
#include "state/observation/gres.h"

/* Interned name -> struct gres_list, without the GRES that are not among GresTypes. A node whose
 * line cannot be read is left out. `set` may be NULL. */
GHashTable *node_gres_read(const struct conf_set *set);

/* For asking about single nodes. The files are read at the first question. */
struct configured_gres;

struct configured_gres *configured_gres_create(const char *slurm_conf);
void configured_gres_destroy(struct configured_gres *configured);

/* The list stays empty if the node is not there, or a file was edited after `loaded_at`. */
void configured_gres_get(struct configured_gres *configured, const char *node, int64_t loaded_at,
			 struct gres_list *list);

/* Whether gres.conf has shards, and ties none of them to a device with File=. */
bool configured_gres_spreads_shards(struct configured_gres *configured);
