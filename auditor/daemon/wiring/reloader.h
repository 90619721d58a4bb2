/* Reads and checks the configuration again, off the loop: that asks file systems, the user
 * directory and name servers. */
#pragma once

#include "auditor/daemon/control/ports.h"

/* Takes over `next` and its new ports. After a failure, `next` is NULL and `error` says why. */
typedef void reloader_finished(void *context, struct config *next, struct ports ports,
			       const char *error);

struct reloader;

struct reloader *reloader_create(const struct config *present, reloader_finished *finished,
				 void *context);
void reloader_destroy(struct reloader *reloader);

void reloader_start(struct reloader *reloader);
