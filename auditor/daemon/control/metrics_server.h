/* Serves /metrics through libmicrohttpd, on the event loop. Idle and slow clients cannot shut a
 * scraper out: when connections run short, the oldest is dropped. */
#pragma once

#include <glib.h>

/* The page, for g_free(). It is asked for at most once a second. */
typedef char *metrics_source(void *context);

struct metrics_server;

/* Takes over a listening socket. */
struct metrics_server *metrics_server_create(int fd, metrics_source *source, void *context,
					     GError **error);
void metrics_server_destroy(struct metrics_server *server);
