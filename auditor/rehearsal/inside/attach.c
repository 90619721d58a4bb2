/* Only a process inside can reach the copy, so the probe runs there, on pipes that are passed in.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "auditor/rehearsal/inside/inside.h"
#include "auditor/rehearsal/layout.h"

enum {
	STREAMS = 3
};

struct parcel {
	char byte;
	struct iovec data;
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(STREAMS * sizeof(int))];
	struct msghdr message;
};

static void parcel_init(struct parcel *parcel)
{
	*parcel = (struct parcel){.data = {&parcel->byte, 1},
				  .message = {.msg_iov = &parcel->data,
					      .msg_iovlen = 1,
					      .msg_control = parcel->control,
					      .msg_controllen = sizeof parcel->control}};
}

int attach_run(const char *workspace, enum attached program)
{
	static const int streams[STREAMS] = {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO};
	const struct sockaddr_un address = {AF_UNIX, WORKSPACE_SOCKET};
	const int connection = socket(AF_UNIX, SOCK_STREAM, 0);
	struct parcel parcel;

	parcel_init(&parcel);
	parcel.byte = (char)program;
	struct cmsghdr *header = CMSG_FIRSTHDR(&parcel.message);
	header->cmsg_len = CMSG_LEN(sizeof streams);
	header->cmsg_level = SOL_SOCKET;
	header->cmsg_type = SCM_RIGHTS;
	memcpy(CMSG_DATA(header), streams, sizeof streams);
	if (connection < 0 || chdir(workspace) != 0 ||
	    connect(connection, (const struct sockaddr *)&address, sizeof address) != 0 ||
	    sendmsg(connection, &parcel.message, MSG_NOSIGNAL) < 0) {
		perror("the sandbox cannot be reached");
		return EXIT_FAILURE;
	}
	/* The other end closes when the program has ended. Only a command's status comes over it:
	 * a probe that ends while it is still wanted has failed. */
	char status = program == ATTACHED_PING ? EXIT_SUCCESS : EXIT_FAILURE;
	while (read(connection, &status, 1) > 0)
		continue;
	return status;
}

enum attached attach_take_streams(int connection)
{
	int streams[STREAMS];
	struct parcel parcel;

	parcel_init(&parcel);
	const struct cmsghdr *header = recvmsg(connection, &parcel.message, MSG_CMSG_CLOEXEC) > 0
					       ? CMSG_FIRSTHDR(&parcel.message)
					       : NULL;
	if (!header || header->cmsg_type != SCM_RIGHTS ||
	    header->cmsg_len != CMSG_LEN(sizeof streams))
		return ATTACHED_NOTHING;
	memcpy(streams, CMSG_DATA(header), sizeof streams);
	for (int i = 0; i < STREAMS; i++)
		if (dup2(streams[i], i) < 0)
			return ATTACHED_NOTHING;
	return (enum attached)parcel.byte;
}
