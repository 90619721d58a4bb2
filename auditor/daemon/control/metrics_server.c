#include "auditor/daemon/control/metrics_server.h"

#include <ev.h>
#include <microhttpd.h>
#include <string.h>
#include <unistd.h>

#include "auditor/common/clock.h"
#include "auditor/common/timer.h"
#include "state/base/error.h"

#if MHD_VERSION >= 0x00097002
typedef enum MHD_Result http_result;
#else
typedef int http_result;
#endif

enum {
	CLIENT_LIMIT = 600,
	CLIENT_BYTES = 16384,
	IDLE_SECONDS = 10,
	FRESH_MS = 1000,
};

struct metrics_server {
	struct MHD_Daemon *http;
	metrics_source *source;
	void *context;
	char *page;
	int64_t rendered_ms;
	GQueue clients; /* descriptors, oldest first */
	ev_io watcher;
	struct timer timer;
};

static http_result respond(struct MHD_Connection *connection, unsigned status, const char *text)
{
	struct MHD_Response *response =
		MHD_create_response_from_buffer(strlen(text), (void *)text, MHD_RESPMEM_MUST_COPY);

	MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE,
				"text/plain; version=0.0.4; charset=utf-8");
	const http_result result = MHD_queue_response(connection, status, response);
	MHD_destroy_response(response);
	return result;
}

static http_result
on_request(void *context, struct MHD_Connection *connection, const char *path, const char *method,
	   const char *version G_GNUC_UNUSED, const char *body G_GNUC_UNUSED,
	   size_t *body_size G_GNUC_UNUSED, /* NOLINT(readability-non-const-parameter) */
	   void **own G_GNUC_UNUSED)
{
	struct metrics_server *server = context;
	const int64_t now_ms = clock_now().steady_ms;

	if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
		return respond(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "Only GET is served.\n");
	if (strcmp(path, "/metrics") != 0)
		return respond(connection, MHD_HTTP_NOT_FOUND, "See /metrics.\n");
	if (!server->page || now_ms - server->rendered_ms >= FRESH_MS) {
		g_free(server->page);
		server->page = server->source(server->context);
		server->rendered_ms = now_ms;
	}
	return respond(connection, MHD_HTTP_OK, server->page);
}

static void on_connection(void *context, struct MHD_Connection *connection,
			  void **own G_GNUC_UNUSED, enum MHD_ConnectionNotificationCode what)
{
	struct metrics_server *server = context;

	if (what == MHD_CONNECTION_NOTIFY_CLOSED) {
		g_queue_remove(&server->clients, connection);
		return;
	}
	if (server->clients.length == CLIENT_LIMIT)
		shutdown(MHD_get_connection_info(g_queue_pop_head(&server->clients),
						 MHD_CONNECTION_INFO_CONNECTION_FD)
				 ->connect_fd,
			 SHUT_RDWR);
	g_queue_push_tail(&server->clients, connection);
}

static void serve(struct metrics_server *server)
{
	MHD_UNSIGNED_LONG_LONG delay_ms = 0;

	MHD_run(server->http);
	if (MHD_get_timeout(server->http, &delay_ms) == MHD_YES)
		timer_start(&server->timer, (int64_t)delay_ms);
	else
		timer_stop(&server->timer);
}

static void on_ready(struct ev_loop *loop G_GNUC_UNUSED, ev_io *watcher, int events G_GNUC_UNUSED)
{
	serve(watcher->data);
}

static void on_timeout(void *context)
{
	serve(context);
}

struct metrics_server *metrics_server_create(int fd, metrics_source *source, void *context,
					     GError **error)
{
	struct metrics_server *server = g_new(struct metrics_server, 1);

	*server = (struct metrics_server){.source = source, .context = context};
	server->http = MHD_start_daemon(
		MHD_USE_EPOLL, 0, NULL, NULL, on_request, server, MHD_OPTION_LISTEN_SOCKET, fd,
		MHD_OPTION_CONNECTION_LIMIT, (unsigned)(CLIENT_LIMIT + 100),
		MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS,
		MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CLIENT_BYTES,
		MHD_OPTION_NOTIFY_CONNECTION, on_connection, server, MHD_OPTION_END);
	if (!server->http) {
		fail(error, "libmicrohttpd does not start");
		close(fd);
		g_free(server);
		return NULL;
	}
	ev_io_init(&server->watcher, on_ready,
		   MHD_get_daemon_info(server->http, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd, EV_READ);
	timer_init(&server->timer, on_timeout, server);
	server->watcher.data = server;
	ev_io_start(EV_DEFAULT, &server->watcher);
	serve(server);
	return server;
}

void metrics_server_destroy(struct metrics_server *server)
{
	if (!server)
		return;
	ev_io_stop(EV_DEFAULT, &server->watcher);
	timer_stop(&server->timer);
	MHD_stop_daemon(server->http);
	g_queue_clear(&server->clients);
	g_free(server->page);
	g_free(server);
}
