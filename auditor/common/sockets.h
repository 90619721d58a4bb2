/* Opening the control sockets. Each returns a descriptor, or -1 with the reason. */
#pragma once

#include <glib.h>

/* Open to everyone, since the protocol does the checking. A dead daemon's socket is replaced. */
int socket_listen_unix(const char *path, GError **error);
int socket_connect_unix(const char *path, GError **error);
