/* What a follower of slurmctld's log tells, whether that is a file or the systemd journal. */
#pragma once

#include "state/observation/observation.h"

struct log_listener {
	void *context;
	void (*event)(void *context, const struct log_event *event, struct moment now);
	/* For the same lines, and at first for the last ones before where following begins, which
	 * are too old to audit by. `logged_at` is 0 for a line that has only just been written. */
	void (*remark)(void *context, const struct log_event *event, int64_t logged_at);
	void (*grew)(void *context, uint64_t bytes, int64_t free_bytes); /* after the events */
	void (*gap)(void *context); /* lines may have been missed */
	/* Again and again while the log has long been out of reach; with NULL while it is followed,
	 * or none is wanted. */
	void (*trouble)(void *context, const char *reason);
};
