/* Preloaded to keep root out of $SQUASHED_FOLDER, as NFS with root_squash does. */
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/fsuid.h>

static bool is_denied(const char *path)
{
	const char *folder = getenv("SQUASHED_FOLDER");

	/* An invalid id changes nothing, and gives the present one. */
	if (!folder || strncmp(path, folder, strlen(folder)) != 0 || setfsuid((uid_t)-1) != 0)
		return false;
	errno = EACCES;
	return true;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved. */
DIR *opendir(const char *path)
{
	DIR *(*real)(const char *) = dlsym(RTLD_NEXT, "opendir");

	return is_denied(path) ? NULL : real(path);
}

int open(const char *path, int flags, ...)
{
	va_list arguments;

	va_start(arguments, flags);
	const mode_t mode = flags & O_CREAT ? va_arg(arguments, mode_t) : 0;
	va_end(arguments);
	return is_denied(path) ? -1 : openat(AT_FDCWD, path, flags, mode);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
