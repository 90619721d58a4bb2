/* Opening the control sockets. Each returns a descriptor, or -1 with the reason. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Open to everyone, since the protocol does the checking. A dead daemon's socket is replaced. */
int socket_listen_unix(const char *path, GError **error);
int socket_connect_unix(const char *path, GError **error);

/* "PORT", ":PORT", "HOST:PORT" or "[IPv6]:PORT". The host is NULL for any address of a machine. */
bool socket_parse_address(const char *text, char **host, uint16_t *port, GError **error);

int socket_listen_tcp(const char *host, uint16_t port, GError **error);
int socket_connect_tcp(const char *host, uint16_t port, GError **error);
/* Whether the host answers that nothing listens there. It sends no data. */
bool socket_is_refused(const char *host, uint16_t port);
