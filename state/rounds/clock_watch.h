/* Notices that the controller's clock has stepped back.
 *
 * slurmctld recomputes the memory and CPUs that it reports only if its nodes have changed at a
 * later time than at the last report. After a step back it reports the old numbers until the clock
 * has caught up and a node has changed again, although it counts correctly all the while. */
#pragma once

#include <stdbool.h>

#include "state/base/moment.h"

/* Times are seconds on the controller's clock. */
struct clock_watch {
	bool frozen;          /* the reported memory and CPUs may be old */
	int64_t reached;      /* what the clock may have shown before the step */
	int64_t newest_stamp; /* in any record so far */
	int64_t newest_start;
	int64_t last_time; /* of the last node read */
	struct moment last_ended;
};

/* Notes a timestamp from the controller. One that lies in the future reveals a step back; a job's
 * start later than `reached` shows that the report is up to date again. */
void clock_watch_take_stamp(struct clock_watch *watch, int64_t time, bool is_job_start);

/* A restarted slurmctld has no old numbers to repeat, so the report is no longer frozen. */
void clock_watch_take_restart(struct clock_watch *watch);

/* Looks for a step back, or for its end, after a read of the nodes. `time` is the controller's in
 * its reply; `began` and `ended` are ours. Returns whether `frozen` has changed. */
bool clock_watch_take_node_read(struct clock_watch *watch, int64_t time, struct moment began,
				struct moment ended);
