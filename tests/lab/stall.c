/* Preloaded into sledgerd to hang what it depends on. Each kind of call waits while its file exists
 * in $STALL_DIR: stall-disk, stall-syslog, stall-names, stall-users, or stall-file-NAME for reads
 * and writes of files of that name. A call that waits creates the file's name with ".reached"
 * appended, so that a test knows when. */
#undef _FORTIFY_SOURCE /* it would define syslog() as well */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <netdb.h>
#include <pwd.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <syslog.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

static void stall(const char *what)
{
	const int saved = errno;
	const char *folder = getenv("STALL_DIR");
	char path[PATH_MAX];
	char reached[PATH_MAX];

	if (folder && snprintf(path, sizeof path, "%s/stall-%s", folder, what) > 0 &&
	    snprintf(reached, sizeof reached, "%s/stall-%s.reached", folder, what) > 0 &&
	    access(path, F_OK) == 0) {
		close(open(reached, O_WRONLY | O_CREAT | O_CLOEXEC, 0644));
		while (access(path, F_OK) == 0)
			usleep(20000);
	}
	errno = saved;
}

static void stall_file(int fd)
{
	const int saved = errno;
	char link[64];
	char target[PATH_MAX] = "";
	char what[PATH_MAX];

	if (snprintf(link, sizeof link, "/proc/self/fd/%d", fd) > 0 &&
	    readlink(link, target, sizeof target - 1) > 0 && *target == '/' &&
	    snprintf(what, sizeof what, "file-%s", strrchr(target, '/') + 1) > 0)
		stall(what);
	errno = saved;
}

#define STALLED(what, type, name, parameters, ...)                                                 \
	type name parameters                                                                       \
	{                                                                                          \
		stall(what);                                                                       \
		return REAL(name)(__VA_ARGS__);                                                    \
	}

/* NOLINTBEGIN: the names of these functions and of their parameters are libc's. */
STALLED("disk", int, fsync, (int fd), fd)
STALLED("disk", int, fdatasync, (int fd), fd)

ssize_t read(int fd, void *buffer, size_t size)
{
	stall_file(fd);
	return REAL(read)(fd, buffer, size);
}

ssize_t write(int fd, const void *buffer, size_t size)
{
	stall_file(fd);
	return REAL(write)(fd, buffer, size);
}

STALLED("names", int, getaddrinfo,
	(const char *host, const char *service, const struct addrinfo *hints,
	 struct addrinfo **found),
	host, service, hints, found)

STALLED("users", struct passwd *, getpwnam, (const char *name), name)
STALLED("users", struct passwd *, getpwuid, (uid_t uid), uid)
STALLED("users", struct group *, getgrnam, (const char *name), name)
STALLED("users", struct group *, getgrgid, (gid_t gid), gid)
STALLED("users", int, getpwnam_r,
	(const char *name, struct passwd *entry, char *buffer, size_t size, struct passwd **found),
	name, entry, buffer, size, found)
STALLED("users", int, getpwuid_r,
	(uid_t uid, struct passwd *entry, char *buffer, size_t size, struct passwd **found), uid,
	entry, buffer, size, found)
STALLED("users", int, getgrnam_r,
	(const char *name, struct group *entry, char *buffer, size_t size, struct group **found),
	name, entry, buffer, size, found)
STALLED("users", int, getgrgid_r,
	(gid_t gid, struct group *entry, char *buffer, size_t size, struct group **found), gid,
	entry, buffer, size, found)
STALLED("users", int, getgrouplist, (const char *name, gid_t gid, gid_t *groups, int *count), name,
	gid, groups, count)

/* Messages go to $STALL_DIR/syslog, and never to the machine's own log. */
void vsyslog(int priority, const char *format, va_list arguments)
{
	const char *folder = getenv("STALL_DIR");
	char path[PATH_MAX];
	char message[8192];

	vsnprintf(message, sizeof message, format, arguments);
	stall("syslog");
	if (!folder)
		return;
	snprintf(path, sizeof path, "%s/syslog", folder);
	const int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
	dprintf(fd, "<%d>%s\n", priority, message);
	close(fd);
}

void syslog(int priority, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsyslog(priority, format, arguments);
	va_end(arguments);
}

void __vsyslog_chk(int priority, int flag, const char *format, va_list arguments)
{
	vsyslog(priority, format, arguments);
}

void __syslog_chk(int priority, int flag, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsyslog(priority, format, arguments);
	va_end(arguments);
}
/* NOLINTEND */
