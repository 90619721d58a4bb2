/* Guard's own comparison of the real cluster, before its command and after it. */
#pragma once

#include "auditor/cli/live/live_audit.h"
#include "state/rehearsal/rehearsed.h"

struct cluster_watch_plan {
	const struct config *config;
	const struct forecast *foretold;
	bool knows_command;
	int64_t seconds;
};

struct cluster_watch;

/* Reads the cluster as it is before the command. NULL if it cannot. */
struct cluster_watch *cluster_watch_begin(struct cluster_watch_plan plan, GError **error);
void cluster_watch_destroy(struct cluster_watch *watch);

enum watch_end {
	WATCH_COMPLETE,
	WATCH_INTERRUPTED,
	WATCH_CONTROLLER_LOST,
	WATCH_CONTROLLER_RESTARTED, /* it has died, and was started again */
};

/* Waits for the plan's time and compares. The two times are the command's, in Unix seconds.
 * `aftermath` gets the changes and the harm, if the controller could be read. */
enum watch_end cluster_watch_finish(struct cluster_watch *watch, int64_t began_at, int64_t ended_at,
				    struct forecast **aftermath);
