#include "auditor/daemon/control/ports.h"

#include <unistd.h>

#include "auditor/common/sockets.h"

static bool open_port(const char *key, const char *present, const char *address, int *fd,
		      GError **error)
{
	g_autofree char *host = NULL;
	uint16_t port = 0;

	if (!address || g_strcmp0(present, address) == 0)
		return true;
	if (socket_parse_address(address, &host, &port, error))
		*fd = socket_listen_tcp(host, port, error);
	if (*fd < 0)
		g_prefix_error(error, "%s: ", key);
	return *fd >= 0;
}

bool ports_open(struct ports *ports, const char *present_control, const char *present_metrics,
		const struct config *next, GError **error)
{
	*ports = (struct ports){-1, -1};
	if (open_port("Listen", present_control, next->listen, &ports->control, error) &&
	    open_port("MetricsAddr", present_metrics, next->metrics_addr, &ports->metrics, error))
		return true;
	ports_close(ports);
	return false;
}

void ports_close(struct ports *ports)
{
	if (ports->control >= 0)
		close(ports->control);
	if (ports->metrics >= 0)
		close(ports->metrics);
	*ports = (struct ports){-1, -1};
}
