#include "auditor/daemon/listeners.h"

#include <unistd.h>

#include "auditor/common/sockets.h"
#include "auditor/daemon/requests.h"
#include "protocol/export/metrics.h"

/* A NULL address opens nothing, and leaves -1. */
static bool listen_at(const char *key, const char *address, int *fd, GError **error)
{
	g_autofree char *host = NULL;
	uint16_t port = 0;

	*fd = address && socket_parse_address(address, &host, &port, error)
		      ? socket_listen_tcp(host, port, error)
		      : -1;
	if (address && *fd < 0)
		g_prefix_error(error, "%s: ", key);
	return !address || *fd >= 0;
}

static char *render_metrics(void *context)
{
	const struct daemon *daemon = context;
	g_autoptr(json_t) stats = requests_stats(daemon);

	return metrics_render(daemon->audit, stats,
			      config_cluster(daemon->config, audit_facts(daemon->audit)->cluster));
}

static bool move_from(struct daemon *daemon, const struct config *present,
		      const struct config *next, GError **error)
{
	const bool control_moves = g_strcmp0(present->listen, next->listen) != 0;
	const bool metrics_move = g_strcmp0(present->metrics_addr, next->metrics_addr) != 0;
	struct metrics_server *metrics = NULL;
	int control_fd = -1;
	int metrics_fd = -1;

	if (!listen_at("Listen", control_moves ? next->listen : NULL, &control_fd, error))
		return false;
	if (!listen_at("MetricsAddr", metrics_move ? next->metrics_addr : NULL, &metrics_fd,
		       error) ||
	    (metrics_fd >= 0 &&
	     !(metrics = metrics_server_create(metrics_fd, render_metrics, daemon, error)))) {
		if (control_fd >= 0)
			close(control_fd);
		return false;
	}
	if (metrics_move) {
		metrics_server_destroy(daemon->metrics);
		daemon->metrics = metrics;
	}
	if (control_moves && present->listen)
		server_drop_last_listener(daemon->server);
	if (control_fd >= 0)
		server_adopt(daemon->server, control_fd);
	return true;
}

bool listeners_open(struct daemon *daemon, GError **error)
{
	const int fd = socket_listen_unix(daemon->config->socket, error);

	if (fd < 0) {
		g_prefix_error(error, "Socket: ");
		return false;
	}
	daemon->listening = true;
	server_adopt(daemon->server, fd);
	return move_from(daemon, &(struct config){0}, daemon->config, error);
}

bool listeners_move(struct daemon *daemon, const struct config *next, GError **error)
{
	return move_from(daemon, daemon->config, next, error);
}

void listeners_close(struct daemon *daemon)
{
	metrics_server_destroy(g_steal_pointer(&daemon->metrics));
	server_destroy(g_steal_pointer(&daemon->server));
	if (daemon->listening)
		unlink(daemon->config->socket);
}
