/* The lock is on the folder itself, which its holder removes at the end:
 *
 *   first    holds the lock
 *   second   opens the folder, and waits for the lock
 *   first    removes the folder, and lets go
 *   second   has the lock of a folder that is gone, sees that, and begins again
 *
 * The sweeper shares the lock, so that nobody begins while it clears up after a killed caller.
 */
#include "auditor/rehearsal/workspace.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "auditor/common/clock.h"
#include "auditor/rehearsal/layout.h"
#include "auditor/rehearsal/programs.h"
#include "auditor/rehearsal/sweep.h"
#include "protocol/text/path.h"

enum {
	PAUSE_US = 50000
};

static bool cannot_write(const char *path, struct obstacle *obstacle)
{
	return obstruct(obstacle, REMEDY_DISK, "cannot make %s: %s", path, g_strerror(errno));
}

static bool give_to_owner(const struct workspace *workspace, const char *path)
{
	return geteuid() != 0 || lchown(path, workspace->owner->uid, workspace->owner->gid) == 0;
}

/* Leaves the lock at -1 if the folder went away meanwhile. */
static bool open_folder(struct workspace *workspace, struct obstacle *obstacle)
{
	struct stat status;

	if (mkdir(workspace->path, 0700) == 0 ? !give_to_owner(workspace, workspace->path)
					      : errno != EEXIST)
		return cannot_write(workspace->path, obstacle);
	workspace->lock = open(workspace->path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (workspace->lock < 0 && errno == ENOENT)
		return true;
	if (workspace->lock >= 0 && fstat(workspace->lock, &status) == 0 &&
	    (status.st_uid == workspace->owner->uid || status.st_uid == 0) &&
	    !(status.st_mode & (S_IRWXG | S_IRWXO)))
		return true;
	return obstruct(obstacle, "Remove it, or set RehearsalDir in sledger.conf.",
			"%s is not a folder that only SlurmUser can enter", workspace->path);
}

static bool is_still_there(const struct workspace *workspace)
{
	struct stat held;
	struct stat named;

	return fstat(workspace->lock, &held) == 0 && lstat(workspace->path, &named) == 0 &&
	       held.st_dev == named.st_dev && held.st_ino == named.st_ino;
}

static bool lock(struct workspace *workspace, int64_t patience_ms, void (*waiting)(void),
		 struct obstacle *obstacle)
{
	const int64_t deadline_ms = clock_now().steady_ms + patience_ms;

	while (open_folder(workspace, obstacle)) {
		if (workspace->lock >= 0 && flock(workspace->lock, LOCK_EX | LOCK_NB) == 0) {
			if (is_still_there(workspace))
				return true;
		} else if (workspace->lock >= 0 && errno != EWOULDBLOCK) {
			return obstruct(obstacle, REMEDY_DISK, "cannot lock %s: %s",
					workspace->path, g_strerror(errno));
		}
		if (clock_now().steady_ms > deadline_ms)
			return obstruct(obstacle, REMEDY_TIME, "another rehearsal still holds %s",
					workspace->path);
		if (waiting)
			waiting();
		waiting = NULL;
		if (workspace->lock >= 0)
			close(workspace->lock);
		workspace->lock = -1;
		g_usleep(PAUSE_US);
	}
	return false;
}

static void prepare_sweeper(void *context)
{
	setsid(); /* out of reach of Ctrl-C */
	fcntl(((const struct workspace *)context)->lock, F_SETFD, 0);
}

static bool start_sweeper(struct workspace *workspace, struct obstacle *obstacle)
{
	g_autofree char *keeper = programs_keeper();
	const char *arguments[] = {keeper, "sweep", workspace->path, NULL};
	g_autoptr(GError) error = NULL;

	return g_spawn_async_with_pipes("/", (char **)arguments, NULL,
					G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_CLOEXEC_PIPES |
						G_SPAWN_STDOUT_TO_DEV_NULL |
						G_SPAWN_STDERR_TO_DEV_NULL,
					prepare_sweeper, workspace, &workspace->sweeper,
					&workspace->lifeline, NULL, NULL, &error) ||
	       obstruct(obstacle, "Install sledger again.", "%s", error->message);
}

struct workspace *workspace_acquire(const char *parent, uint32_t number,
				    const struct unix_user *owner, int64_t patience_ms,
				    void (*waiting)(void), struct obstacle *obstacle)
{
	struct workspace *workspace = g_new(struct workspace, 1);
	g_autofree char *name =
		number ? g_strdup_printf(WORKSPACE_PREFIX "%u.%u", owner->uid, number)
		       : g_strdup_printf(WORKSPACE_PREFIX "%u", owner->uid);

	*workspace = (struct workspace){path_absolute(name, parent), owner, -1, 0, -1};
	if (lock(workspace, patience_ms, waiting, obstacle) &&
	    (sweep_contents(workspace->path) ||
	     obstruct(obstacle, "Remove it, or set RehearsalDir in sledger.conf.",
		      "cannot empty %s: %s", workspace->path, g_strerror(errno))) &&
	    start_sweeper(workspace, obstacle))
		return workspace;
	workspace_release(workspace);
	return NULL;
}

void workspace_release(struct workspace *workspace)
{
	if (!workspace)
		return;
	if (workspace->sweeper) {
		close(workspace->lifeline);
		while (waitpid(workspace->sweeper, NULL, 0) < 0 && errno == EINTR)
			continue;
		/* The sweeper may have been killed. */
		if (is_still_there(workspace) && sweep_contents(workspace->path))
			rmdir(workspace->path);
	}
	if (workspace->lock >= 0)
		close(workspace->lock);
	g_free(workspace->path);
	g_free(workspace);
}

bool workspace_reset(const struct workspace *workspace, struct obstacle *obstacle)
{
	g_autofree char *state = workspace_path(workspace, INSIDE_STATE);
	g_autofree char *pid_file = workspace_path(workspace, INSIDE_MUNGE_PID);

	unlink(pid_file);
	return sweep_contents(state) || cannot_write(state, obstacle);
}

char *workspace_path(const struct workspace *workspace, const char *inside)
{
	g_autofree char *contained = path_absolute(inside, "/");

	return g_build_filename(workspace->path, WORKSPACE_ROOT, contained, NULL);
}

/* Makes every folder that a slash follows, whatever the umask. None may be a link, since those in
 * here lead to paths of the sandbox, which outside are the real ones. */
static bool make_folders(const struct workspace *workspace, char *path)
{
	struct stat status;
	bool made = true;

	for (char *slash = path + strlen(workspace->path); made && (slash = strchr(slash + 1, '/'));
	     *slash = '/') {
		*slash = '\0';
		made = mkdir(path, 0755) == 0
			       ? chmod(path, 0755) == 0 && give_to_owner(workspace, path)
			       : errno == EEXIST && lstat(path, &status) == 0 &&
					 S_ISDIR(status.st_mode);
	}
	return made;
}

bool workspace_add_folder(const struct workspace *workspace, const char *inside,
			  struct obstacle *obstacle)
{
	g_autofree char *path = workspace_path(workspace, inside);
	g_autofree char *with_slash = g_strconcat(path, "/", NULL);

	return make_folders(workspace, with_slash) || cannot_write(path, obstacle);
}

bool workspace_add_link(const struct workspace *workspace, const char *inside, const char *target,
			struct obstacle *obstacle)
{
	g_autofree char *path = workspace_path(workspace, inside);

	return (make_folders(workspace, path) && (symlink(target, path) == 0 || errno == EEXIST)) ||
	       cannot_write(path, obstacle);
}

bool workspace_add_file(const struct workspace *workspace, const char *inside, const void *bytes,
			size_t size, mode_t mode, struct obstacle *obstacle)
{
	g_autofree char *path = workspace_path(workspace, inside);
	const int fd =
		make_folders(workspace, path)
			? open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600)
			: -1;
	bool written = fd >= 0 && fchmod(fd, mode) == 0 && give_to_owner(workspace, path);

	for (size_t done = 0; written && done < size;) {
		const ssize_t count = write(fd, (const char *)bytes + done, size - done);
		written = count > 0;
		done += (size_t)count;
	}
	if (!written)
		cannot_write(path, obstacle);
	return (fd < 0 || close(fd) == 0 || cannot_write(path, obstacle)) && written;
}

bool workspace_add_text(const struct workspace *workspace, const char *inside, const char *text,
			struct obstacle *obstacle)
{
	return workspace_add_file(workspace, inside, text, strlen(text), 0644, obstacle);
}

void workspace_remove(const struct workspace *workspace, const char *inside)
{
	g_autofree char *path = workspace_path(workspace, inside);

	if (make_folders(workspace, path))
		unlink(path);
}
