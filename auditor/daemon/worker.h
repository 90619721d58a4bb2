/* Runs calls that can block (SQLite, munged, syslog, the user directory) off the event loop. */
#pragma once

#include <stdbool.h>

typedef void worker_task(void *data);

struct worker;

/* With one thread, tasks run in order. */
struct worker *worker_create(int threads);

/* Waits for the tasks that were submitted, and calls their `done`. */
void worker_destroy(struct worker *worker);

/* `run` is called in a thread, then `done` on the loop. */
void worker_submit(struct worker *worker, worker_task *run, worker_task *done, void *data);
