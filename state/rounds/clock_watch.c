#include "state/rounds/clock_watch.h"

#include <glib.h>

enum {
	LEAST_STEP_MS = 500
};

void clock_watch_take_stamp(struct clock_watch *watch, int64_t time, bool is_job_start)
{
	watch->newest_stamp = MAX(watch->newest_stamp, time);
	if (is_job_start)
		watch->newest_start = MAX(watch->newest_start, time);
}

void clock_watch_take_restart(struct clock_watch *watch)
{
	watch->reached = MAX(watch->reached, watch->newest_stamp);
	watch->frozen = false;
	watch->last_time = 0;
}

/* Whether the controller's clock or our wall clock has fallen behind the steady clock since the
 * last read. The controller gives whole seconds, hence the 1 s of slack. On the controller's host
 * our wall clock is the same clock, and shows smaller steps. */
static bool has_stepped_back(const struct clock_watch *watch, int64_t time, struct moment began,
			     struct moment ended)
{
	const struct moment last = watch->last_ended;

	return watch->last_time &&
	       (time < watch->last_time + (began.steady_ms - last.steady_ms) / SECOND_MS - 1 ||
		ended.wall_ms - last.wall_ms < ended.steady_ms - last.steady_ms - LEAST_STEP_MS);
}

bool clock_watch_take_node_read(struct clock_watch *watch, int64_t time, struct moment began,
				struct moment ended)
{
	const bool was_frozen = watch->frozen;

	if (has_stepped_back(watch, time, began, ended)) {
		watch->frozen = true;
		/* The most that the clock can have shown: its last time plus all that has passed
		 * since, rounded up. */
		watch->reached = MAX(
			watch->reached,
			watch->last_time +
				(ended.steady_ms - watch->last_ended.steady_ms) / SECOND_MS + 1);
	} else if (watch->newest_stamp > MAX(time + 1, watch->reached)) {
		/* A timestamp lies in the future, so the clock stepped back unseen. */
		watch->frozen = true;
		watch->reached = watch->newest_stamp;
	} else if (watch->newest_start > watch->reached) {
		/* The clock has caught up, and a job's start has changed a node since. */
		watch->frozen = false;
	}
	watch->last_time = time;
	watch->last_ended = ended;
	return watch->frozen != was_frozen;
}
