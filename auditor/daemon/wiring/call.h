/* One request that has been let in, as its handler gets it. */
#pragma once

#include "auditor/daemon/wiring/parts.h"

struct call {
	struct daemon *daemon;
	struct caller *caller;
	const json_t *request;
	const GPtrArray *nodes; /* the request's host list, or NULL */
};

/* Returns the reply, or NULL if it has seen to one. */
typedef json_t *command_handler(const struct call *call);

static inline json_t *journal_refusal(const char *error)
{
	return control_error("unavailable", "the journal cannot be read: %s", error);
}
