#include "auditor/daemon/wiring/listeners.h"

#include <unistd.h>

#include "auditor/common/sockets.h"
#include "auditor/daemon/wiring/requests.h"
#include "protocol/export/metrics.h"

static char *render_metrics(void *context)
{
	const struct daemon *daemon = context;
	g_autoptr(json_t) stats = requests_stats(daemon);

	return metrics_render(daemon->audit, stats,
			      config_cluster(daemon->config, audit_facts(daemon->audit)->cluster));
}

static bool move_from(struct daemon *daemon, const struct config *present,
		      const struct config *next, struct ports ports, GError **error)
{
	const bool control_moves = g_strcmp0(present->listen, next->listen) != 0;
	const bool metrics_move = g_strcmp0(present->metrics_addr, next->metrics_addr) != 0;
	struct metrics_server *metrics = NULL;

	if (ports.metrics >= 0 &&
	    !(metrics = metrics_server_create(ports.metrics, render_metrics, daemon, error))) {
		if (ports.control >= 0)
			close(ports.control);
		return false;
	}
	if (metrics_move) {
		metrics_server_destroy(daemon->metrics);
		daemon->metrics = metrics;
	}
	if (control_moves && present->listen)
		server_drop_last_listener(daemon->server);
	if (ports.control >= 0)
		server_adopt(daemon->server, ports.control);
	return true;
}

bool listeners_open(struct daemon *daemon, GError **error)
{
	const int fd = socket_listen_unix(daemon->config->socket, error);
	struct ports ports;

	if (fd < 0) {
		g_prefix_error(error, "Socket: ");
		return false;
	}
	daemon->listening = true;
	server_adopt(daemon->server, fd);
	return ports_open(&ports, NULL, NULL, daemon->config, error) &&
	       move_from(daemon, &(struct config){0}, daemon->config, ports, error);
}

bool listeners_move(struct daemon *daemon, const struct config *next, struct ports ports,
		    GError **error)
{
	return move_from(daemon, daemon->config, next, ports, error);
}

void listeners_close(struct daemon *daemon)
{
	metrics_server_destroy(g_steal_pointer(&daemon->metrics));
	server_destroy(g_steal_pointer(&daemon->server));
	if (daemon->listening)
		unlink(daemon->config->socket);
}
