/* Starts sledgerd's parts, passes events between them, and stops them. */
#pragma once

#include "auditor/common/config.h"

struct daemon;

struct daemon *daemon_start(struct config *config, GError **error);

/* Reads the configuration again, and takes it a moment later. If anything is wrong with it, all
 * stays as it was. */
void daemon_reload(struct daemon *daemon);
void daemon_stop(struct daemon *daemon);
