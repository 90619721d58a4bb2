/* The GRES that slurm.conf gives each node. The controller shows only what it takes a node to have.
 * The files are read at the first question. */
#pragma once

#include "state/observation/gres.h"

struct configured_gres;

struct configured_gres *configured_gres_create(const char *slurm_conf);
void configured_gres_destroy(struct configured_gres *configured);

/* The list stays empty if the node is not there, or a file was edited after `loaded_at`. */
void configured_gres_get(struct configured_gres *configured, const char *node, int64_t loaded_at,
			 struct gres_list *list);
