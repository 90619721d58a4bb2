/* Calls that may never return, run on a worker with a deadline. Nothing waits for one that hangs,
 * not even the daemon's stop. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct errand_steps {
	/* In a thread, unless the deadline passes first. It may outlive whoever started it. */
	void (*run)(void *data);
	/* Exactly once, later, on the loop. Unless `in_time`, it must not touch what `run` writes.
	 */
	void (*finish)(void *data, bool in_time);
	/* After both. */
	void (*free)(void *data);
};

struct errands;

/* With one thread, errands run in order. */
struct errands *errands_create(int threads);

/* Finishes those under way at once, as late. */
void errands_destroy(struct errands *errands);

void errands_start(struct errands *errands, struct errand_steps steps, void *data,
		   int64_t patience_ms);
