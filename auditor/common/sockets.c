#include "auditor/common/sockets.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "state/base/error.h"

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
	fail(error, "%s: %s", where, g_strerror(errno));
	if (fd >= 0)
		close(fd);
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
