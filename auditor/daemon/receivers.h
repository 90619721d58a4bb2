/* The places that alerts go to. */
#pragma once

#include "auditor/daemon/outbox.h"

#define PROGRAM_RECEIVER "AlertProgram"

void receivers_add(struct outbox *outbox, const struct config *config);
