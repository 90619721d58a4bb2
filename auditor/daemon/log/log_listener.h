/* What a follower of slurmctld's log tells, whether that is a file or the systemd journal. */
#pragma once

#include "state/observation/observation.h"

struct log_listener {
	void *context;
	void (*event)(void *context, const struct log_event *event, struct moment now);
	void (*grew)(void *context, uint64_t bytes, int64_t free_bytes); /* after the events */
	void (*gap)(void *context); /* lines may have been missed */
	/* Again and again while the log has long been out of reach; with NULL while it is followed,
	 * or none is wanted. */
	void (*trouble)(void *context, const char *reason);
};
