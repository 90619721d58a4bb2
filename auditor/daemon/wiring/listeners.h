/* The daemon's sockets: control on Unix and TCP, and metrics. */
#pragma once

#include "auditor/daemon/wiring/parts.h"

bool listeners_open(struct daemon *daemon, GError **error);

/* Moves to the addresses of `next`, which is not yet in effect, and takes over its ports. On
 * failure nothing has changed. */
bool listeners_move(struct daemon *daemon, const struct config *next, struct ports ports,
		    GError **error);
void listeners_close(struct daemon *daemon);
