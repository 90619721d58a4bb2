#include "auditor/common/sockets.h"

#include <errno.h>
#include <netdb.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "state/base/error.h"
#include "state/base/names.h"

enum {
	CONNECT_SECONDS = 5
};

static struct sockaddr_un unix_address(const char *path)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};

	g_strlcpy(address.sun_path, path, sizeof address.sun_path);
	return address;
}

static int give_up(int fd, const char *where, GError **error)
{
	const int cause = errno;

	fail(error, "%s: %s", where, g_strerror(cause));
	if (fd >= 0)
		close(fd);
	errno = cause;
	return -1;
}

static int connect_to(const void *address, socklen_t size, const char *where, GError **error)
{
	const struct timeval patience = {.tv_sec = CONNECT_SECONDS};
	const int fd = socket(((const struct sockaddr *)address)->sa_family,
			      SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) != 0 ||
	    connect(fd, (const struct sockaddr *)address, size) != 0)
		return give_up(fd, where, error);
	return fd;
}

static int listen_on(const void *address, socklen_t size, const char *where, GError **error)
{
	const int reuse = 1;
	const int fd = socket(((const struct sockaddr *)address)->sa_family,
			      SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &reuse, sizeof reuse) != 0 ||
	    bind(fd, (const struct sockaddr *)address, size) != 0 || listen(fd, SOMAXCONN) != 0)
		return give_up(fd, where, error);
	return fd;
}

int socket_connect_unix(const char *path, GError **error)
{
	const struct sockaddr_un address = unix_address(path);

	return connect_to(&address, sizeof address, path, error);
}

int socket_listen_unix(const char *path, GError **error)
{
	const struct sockaddr_un address = unix_address(path);
	g_autofree char *folder = g_path_get_dirname(path);
	struct stat status;

	if (g_mkdir_with_parents(folder, 0755) != 0)
		return give_up(-1, folder, error);
	if (lstat(path, &status) == 0 && S_ISSOCK(status.st_mode)) {
		const int other = socket_connect_unix(path, NULL);
		if (other >= 0) {
			close(other);
			fail(error, "%s: another process is listening there", path);
			return -1;
		}
		unlink(path);
	}
	const int fd = listen_on(&address, sizeof address, path, error);
	return fd < 0 || chmod(path, 0666) == 0 ? fd : give_up(fd, path, error);
}

bool socket_parse_address(const char *text, char **host, uint16_t *port, GError **error)
{
	static const char *const wildcards[] = {"", "*", "0.0.0.0", "::"};
	const char *colon = strrchr(text, ':');
	const bool bracketed = *text == '[' && colon && colon[-1] == ']';
	g_autofree char *name =
		g_strndup(text + bracketed, colon ? (gsize)(colon - text - 2 * bracketed) : 0);
	guint64 number = 0;

	if (!g_ascii_string_to_unsigned(colon ? colon + 1 : text, 10, 1, UINT16_MAX, &number,
					NULL) ||
	    strpbrk(name, bracketed ? "/[]" : "/[]:"))
		return fail(error, "'%.60s' is not PORT, HOST:PORT or [IPv6]:PORT", text);
	*port = (uint16_t)number;
	*host = NAME_INDEX(wildcards, name) < 0 ? g_steal_pointer(&name) : NULL;
	return true;
}

typedef int socket_opener(const void *address, socklen_t size, const char *where, GError **error);

/* The first of the host's addresses that works. */
static int open_tcp(const char *host, uint16_t port, socket_opener *opener, GError **error)
{
	const struct addrinfo hints = {.ai_flags = AI_PASSIVE | AI_NUMERICSERV,
				       .ai_socktype = SOCK_STREAM};
	g_autofree char *service = g_strdup_printf("%u", port);
	g_autofree char *where = g_strconcat(host ? host : "", ":", service, NULL);
	struct addrinfo *addresses = NULL;
	const int status = getaddrinfo(host, service, &hints, &addresses);
	int fd = -1;

	if (status) {
		fail(error, "%s: %s", where, gai_strerror(status));
		return -1;
	}
	for (const struct addrinfo *address = addresses; address && fd < 0;
	     address = address->ai_next)
		fd = opener(address->ai_addr, address->ai_addrlen, where,
			    address->ai_next ? NULL : error);
	const int cause = errno;

	freeaddrinfo(addresses);
	errno = cause;
	return fd;
}

int socket_listen_tcp(const char *host, uint16_t port, GError **error)
{
	return open_tcp(host, port, listen_on, error);
}

int socket_connect_tcp(const char *host, uint16_t port, GError **error)
{
	return open_tcp(host, port, connect_to, error);
}

bool socket_is_refused(const char *host, uint16_t port)
{
	errno = 0;
	const int fd = socket_connect_tcp(host, port, NULL);

	if (fd >= 0)
		close(fd);
	return fd < 0 && errno == ECONNREFUSED;
}
