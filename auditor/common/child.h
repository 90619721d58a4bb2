/* A child process with pipes, in a process group of its own, started without a shell. */
#pragma once

#include <ev.h>
#include <glib.h>
#include <stdbool.h>

#include "protocol/text/line_buffer.h"

/* None may destroy the child, except `exited`. */
struct child_listener {
	void *context;
	void (*line)(void *context, const char *line); /* of its output; NULL discards that */
	void (*exited)(void *context, bool succeeded, const char *how);
};

struct child;

struct child *child_start(const char *const *arguments, size_t line_limit,
			  struct child_listener listener, GError **error);

struct child *child_start_in(GStrv environment, const char *const *arguments, size_t line_limit,
			     struct child_listener listener, GError **error);

/* Kills it and its own children, if it still runs. No listener is called. */
void child_destroy(struct child *child);

/* Queues text for its standard input. With `last`, that is closed afterwards. */
void child_send(struct child *child, const char *text, bool last);

/* For an owner whose loop has ended: waits that long for the child to exit, and returns whether it
 * did so with success. No listener is told of the exit. */
bool child_await_success(struct child *child, int64_t patience_ms);
