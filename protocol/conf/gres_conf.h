/* gres.conf, as slurmd on each node would read it. */
#pragma once

#include "state/rehearsal/registration.h"

struct gres_conf;

/* A file that is not there has no lines. `types` is GresTypes: slurmd passes over other names. */
struct gres_conf *gres_conf_read(const char *path, const char *types);
void gres_conf_destroy(struct gres_conf *conf);

/* Appends to its lines. */
void gres_conf_declare(const struct gres_conf *conf, const char *node,
		       struct declared_gres *declared);
