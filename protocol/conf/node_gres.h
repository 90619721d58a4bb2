/* The GRES that a configuration gives its nodes. A controller that has just started may still show
 * those of its saved state. */
#pragma once

#include "protocol/conf/conf_set.h"

/* Interned name -> struct gres_list, without the GRES that are not among GresTypes. A node whose
 * line cannot be read is left out. */
GHashTable *node_gres_read(const struct conf_set *set);
