/* Prometheus's text format. No label holds a node, job or user, so the number of series does not
 * grow with the cluster. */
#pragma once

#include "protocol/text/json_fields.h"
#include "state/rounds/audit.h"

enum {
	METRIC_GRES_LIMIT = 16 /* further names share resource="gres/other" */
};

/* `stats` is the answer to `show stats`. For g_free(). */
char *metrics_render(const struct audit *audit, const json_t *stats, const char *cluster);
