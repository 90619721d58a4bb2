/* The commands of the control protocol. */
#pragma once

#include "auditor/daemon/server.h"

/* A server_handler; the context is the daemon. */
void requests_handle(void *context, struct caller *caller, const struct request *request);
