#include "auditor/common/logger.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

bool logger_listens(void)
{
	const struct sockaddr_un address = {AF_UNIX, LOGGER_SOCKET};
	const int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	/* One that takes a stream refuses us in that way, and syslog() then tries a stream. */
	const bool listens = connect(fd, (const struct sockaddr *)&address, sizeof address) == 0 ||
			     errno == EPROTOTYPE;

	close(fd);
	return listens;
}
