/* Runs calls that can block (SQLite, munged, syslog, the user directory) off the event loop. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef void worker_task(void *data);

struct worker;

/* With one thread, tasks run in order. */
struct worker *worker_create(int threads);

/* Blocks until the tasks that were submitted are done, and calls their `done`. Returns false if
 * some are not after that long. A worker that hangs cannot be destroyed: leave it, and what its
 * tasks use, to the end of the process. */
bool worker_wait(struct worker *worker, int64_t patience_ms);

/* Waits for the tasks that were submitted, and calls their `done`. */
void worker_destroy(struct worker *worker);

/* `run` is called in a thread, then `done` on the loop. */
void worker_submit(struct worker *worker, worker_task *run, worker_task *done, void *data);
