/* The TCP sockets of Listen and MetricsAddr. Opening them can block on a name server. */
#pragma once

#include "auditor/common/config.h"

/* -1 where there is no new socket. */
struct ports {
	int control;
	int metrics;
};

/* Opens those whose addresses differ from the present ones, which may be NULL. On failure none is
 * open. */
bool ports_open(struct ports *ports, const char *present_control, const char *present_metrics,
		const struct config *next, GError **error);
void ports_close(struct ports *ports);
