/* Reads the logs that a command names, oldest first, and finds their incidents. */
#pragma once

#include "auditor/cli/frame/invocation.h"
#include "state/forensics/incident.h"

struct old_logs {
	struct log_history *history;
	GPtrArray *incidents;
	GPtrArray *problems; /* texts: why some of the input could not be judged */
	uint64_t lines;
	uint32_t files;
};

/* With no paths it reads standard input. Fails only for bad usage. */
bool old_logs_read(struct old_logs *logs, char *const *paths, const struct options *options,
		   GError **error);
void old_logs_clear(struct old_logs *logs);
