#include "auditor/rehearsal/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "auditor/common/clock.h"
#include "auditor/rehearsal/layout.h"
#include "protocol/text/json_fields.h"
#include "state/rehearsal/stand_ins.h"

enum {
	GRACE_MS = 10000,
	REPORT_LIMIT = 4096,
};

/* bubblewrap's command, and for the keeper the same as a list of what it may find mounted. */
struct command {
	GPtrArray *words;
	json_t *mounts; /* path: whether it can be written */
};

struct handed_over {
	int log;
	int listener;
};

static void G_GNUC_NULL_TERMINATED add(const struct command *command, ...)
{
	va_list words;

	va_start(words, command);
	for (const char *word = NULL; (word = va_arg(words, const char *));)
		g_ptr_array_add(command->words, g_strdup(word));
	va_end(words);
}

static void add_mount(const struct command *command, const char *how, const char *source,
		      const char *inside)
{
	add(command, how, source, inside, NULL);
	json_set_flag(command->mounts, inside, strcmp(how, "--ro-bind") != 0);
}

static void add_walls(const struct command *command, const struct sandbox_plan *plan)
{
	g_autofree char *uid = g_strdup_printf("%u", plan->workspace->owner->uid);
	g_autofree char *gid = g_strdup_printf("%u", plan->workspace->owner->gid);

	add(command, "--unshare-net", "--unshare-pid", "--unshare-ipc", "--unshare-uts",
	    "--hostname", plan->host_name, "--new-session", "--die-with-parent", "--as-pid-1",
	    NULL);
	/* The keeper needs these to set lo up and become SlurmUser, and then drops them. Root does
	 * without a user namespace, which a chroot or a hardened host refuses. */
	add(command, "--cap-drop", "ALL", "--cap-add", "CAP_NET_ADMIN", "--cap-add", "CAP_SETPCAP",
	    NULL);
	if (geteuid() == 0)
		add(command, "--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID", NULL);
	else
		add(command, "--unshare-user", "--uid", uid, "--gid", gid, NULL);
}

static void cover(const struct command *command, const struct sandbox_plan *plan, const char *own,
		  const char *path)
{
	if (!programs_show(plan->programs, path) || g_file_test(path, G_FILE_TEST_IS_SYMLINK) ||
	    !g_file_test(path, G_FILE_TEST_IS_REGULAR) || json_object_get(command->mounts, path))
		return;
	if (g_file_test(own, G_FILE_TEST_IS_SYMLINK))
		add_mount(command, "--ro-bind", plan->programs->keeper, path);
	else if (g_file_test(own, G_FILE_TEST_EXISTS))
		add_mount(command, "--ro-bind", own, path);
}

/* Where a folder of the host's is shown over the workspace, the workspace's file goes on top. */
static void add_covers(const struct command *command, const struct sandbox_plan *plan)
{
	GHashTableIter each;
	void *path = NULL;

	for (g_hash_table_iter_init(&each, plan->mirrored);
	     g_hash_table_iter_next(&each, &path, NULL);) {
		g_autofree char *own = workspace_path(plan->workspace, path);
		g_autofree char *real = realpath(path, NULL);
		if (real)
			cover(command, plan, own, real);
		/* /lib is mostly a link on the host, and is a second mount inside. */
		if (real && g_str_has_prefix(path, "/lib"))
			cover(command, plan, own, path);
	}
}

static void add_root(const struct command *command, const struct sandbox_plan *plan)
{
	static const char *const devices[] = {"/dev/null", "/dev/zero", "/dev/random",
					      "/dev/urandom"};
	static const char *const writable[] = {INSIDE_STATE, INSIDE_SCRATCH};
	g_autofree char *root = workspace_path(plan->workspace, "/");
	const GPtrArray *shown = plan->programs->shown;

	add(command, "--bind", root, "/", "--proc", "/proc", NULL);
	json_set_flag(command->mounts, "/proc", true);
	for (size_t i = 0; i < G_N_ELEMENTS(writable); i++) {
		g_autofree char *own = workspace_path(plan->workspace, writable[i]);
		add_mount(command, "--bind", own, writable[i]);
	}
	for (size_t i = 0; i < G_N_ELEMENTS(devices); i++)
		add_mount(command, "--dev-bind", devices[i], devices[i]);
	FOR_EACH_POINTER (const char, name, shown)
		add_mount(command, "--ro-bind", name, name);
	add_covers(command, plan);
	add(command, "--remount-ro", "/", "--chdir", INSIDE_SCRATCH, NULL);
}

static json_t *identity_of(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0
		       ? json_pack("[II]", (json_int_t)status.st_dev, (json_int_t)status.st_ino)
		       : json_null();
}

/* What the keeper must not find at the same path inside. */
static json_t *list_forbidden(const struct sandbox_plan *plan)
{
	static const char *const namespaces[] = {"/proc/self/ns/net", "/proc/self/ns/pid",
						 "/proc/self/ns/ipc", "/proc/self/ns/uts",
						 "/proc/self/ns/mnt"};
	json_t *forbidden = json_object();

	for (size_t i = 0; i < G_N_ELEMENTS(namespaces); i++)
		json_object_set_new(forbidden, namespaces[i], identity_of(namespaces[i]));
	FOR_EACH_POINTER (const char, secret, plan->secrets) {
		g_autofree char *real = realpath(secret, NULL);
		if (real)
			json_object_set_new(forbidden, real, identity_of(real));
	}
	return forbidden;
}

/* What it must find there. */
static json_t *list_own(const struct sandbox_plan *plan)
{
	static const char *const paths[] = {"/", INSIDE_STATE, INSIDE_SCRATCH, INSIDE_MUNGE_KEY};
	json_t *own = json_object();

	for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
		g_autofree char *outside = workspace_path(plan->workspace, paths[i]);
		json_object_set_new(own, paths[i], identity_of(outside));
	}
	return own;
}

static bool write_plan(const struct sandbox_plan *plan, json_t *mounts, int listener,
		       struct obstacle *obstacle)
{
	const struct unix_user *owner = plan->workspace->owner;
	g_autoptr(json_t) json = json_pack("{sO so so}", "mounts", mounts, "forbidden",
					   list_forbidden(plan), "own", list_own(plan));

	json_t *nodes = json_array();
	json_t *command = json_array();

	FOR_EACH_POINTER (const struct stand_in, stand_in, plan->stand_ins)
		json_array_append_new(nodes, json_text(stand_in->node));
	for (size_t i = 0; plan->command && plan->command[i]; i++)
		json_array_append_new(command, json_text(plan->command[i]));
	json_object_set_new(json, "stand_ins", nodes);
	json_object_set_new(json, "command", command);
	json_set_flag(json, "as_running", plan->as_running);
	json_set_number(json, "uid", owner->uid);
	json_set_number(json, "gid", owner->gid);
	json_set_number(json, "listener", listener);
	json_set_number(json, "deadline_ms", plan->deadline_ms);
	json_set_amount(json, "memory_mb", plan->memory_mb);
	json_set_flag(json, "munge", plan->programs->munged != NULL);
	/* Earlier releases tell by this word that they are the controller. */
	json_set_text(json, "word_zero",
		      plan->programs->release >= 2605 ? "sledger-copy" : "slurmctld");
	g_autofree char *text = json_line(json);
	return workspace_add_text(plan->workspace, INSIDE_PLAN, text, obstacle);
}

/* bubblewrap would make them too, but as root, and SlurmUser could then not remove them. */
static bool add_mount_points(const struct sandbox_plan *plan, struct obstacle *obstacle)
{
	static const char *const own[] = {INSIDE_SCRATCH, "/proc", "/dev"};
	const GPtrArray *shown = plan->programs->shown;

	for (size_t i = 0; i < G_N_ELEMENTS(own); i++)
		if (!workspace_add_folder(plan->workspace, own[i], obstacle))
			return false;
	FOR_EACH_POINTER (const char, path, shown) {
		g_autofree char *above = g_path_get_dirname(path);
		if (!workspace_add_folder(plan->workspace, above, obstacle))
			return false;
	}
	return true;
}

static bool add_links(const struct sandbox_plan *plan, struct obstacle *obstacle)
{
	const struct programs *programs = plan->programs;
	const char *const links[][2] = {
		{INSIDE_KEEPER, programs->keeper},     {INSIDE_COPY, programs->slurmctld},
		{INSIDE_MUNGED, programs->munged},     {INSIDE_PROBE, programs->probe},
		{INSIDE_SCONTROL, programs->scontrol}, {INSIDE_BIN "/timeout", programs->timeout},
		{INSIDE_SLURMD, programs->slurmd},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(links); i++)
		if (links[i][1] &&
		    !workspace_add_link(plan->workspace, links[i][0], links[i][1], obstacle))
			return false;
	return true;
}

/* Through the open folder, since a socket's path must be short. */
static int listen_in(const struct workspace *workspace)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	const int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	g_snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/" WORKSPACE_SOCKET,
		   workspace->lock);
	unlink(address.sun_path);
	if (fd >= 0 && (bind(fd, (const struct sockaddr *)&address, sizeof address) != 0 ||
			listen(fd, SOMAXCONN) != 0)) {
		close(fd);
		return -1;
	}
	return fd;
}

static void prepare_child(void *context)
{
	const struct handed_over *fds = context;
	sigset_t none;

	dup2(fds->log, STDERR_FILENO);
	fcntl(fds->listener, F_SETFD, 0);
	(void)signal(SIGPIPE, SIG_DFL);
	(void)signal(SIGCHLD, SIG_DFL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
}

static GStrv environment_of(const struct sandbox_plan *plan)
{
	const char *libraries = g_getenv("LD_LIBRARY_PATH");
	GStrv environment = g_environ_setenv(NULL, "SLURM_CONF", plan->slurm_conf, TRUE);

	return libraries ? g_environ_setenv(environment, "LD_LIBRARY_PATH", libraries, TRUE)
			 : environment;
}

static bool spawn(struct sandbox *sandbox, const struct sandbox_plan *plan, struct handed_over *fds,
		  struct obstacle *obstacle)
{
	g_autoptr(GPtrArray) words = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(json_t) mounts = json_object();
	const struct command command = {words, mounts};
	g_auto(GStrv) environment = environment_of(plan);
	g_autoptr(GError) error = NULL;

	add(&command, plan->programs->bwrap, NULL);
	add_walls(&command, plan);
	add_root(&command, plan);
	add(&command, INSIDE_KEEPER, "keep", NULL);
	g_ptr_array_add(words, NULL);
	return add_mount_points(plan, obstacle) && add_links(plan, obstacle) &&
	       write_plan(plan, mounts, fds->listener, obstacle) &&
	       (g_spawn_async_with_pipes("/", (char **)words->pdata, environment,
					 G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_CLOEXEC_PIPES,
					 prepare_child, fds, &sandbox->pid, &sandbox->lifeline,
					 &sandbox->report, NULL, &error) ||
		obstruct(obstacle, "Install the package bubblewrap again.", "%s", error->message));
}

struct sandbox *sandbox_start(const struct sandbox_plan *plan, struct obstacle *obstacle)
{
	g_autofree struct sandbox *sandbox = g_new0(struct sandbox, 1);
	struct handed_over fds = {
		openat(plan->workspace->lock, WORKSPACE_LOG,
		       O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600),
		listen_in(plan->workspace)};
	const bool started = fds.log >= 0 && fds.listener >= 0
				     ? spawn(sandbox, plan, &fds, obstacle)
				     : obstruct(obstacle, REMEDY_DISK, "cannot write in %s: %s",
						plan->workspace->path, g_strerror(errno));

	if (fds.log >= 0)
		close(fds.log);
	if (fds.listener >= 0)
		close(fds.listener);
	sandbox->deadline_ms = plan->deadline_ms;
	return started ? g_steal_pointer(&sandbox) : NULL;
}

static bool can_read(int fd, int wait_ms)
{
	return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, wait_ms) > 0;
}

static void take_report(struct sandbox *sandbox, char *line)
{
	g_auto(GStrv) words = g_strsplit(g_strchomp(line), " ", 2);
	char *rest = NULL;

	sandbox->state = SANDBOX_FAILED;
	if (g_strcmp0(words[0], KEEPER_EXPIRED) == 0) {
		sandbox->state = SANDBOX_EXPIRED;
	} else if (g_strcmp0(words[0], KEEPER_REFUSED) == 0 && words[1]) {
		sandbox->state = SANDBOX_REFUSED;
		sandbox->why = g_strdup(words[1]);
	} else if (g_strcmp0(words[0], KEEPER_FAILED) == 0) {
		sandbox->why = g_strdup(words[1]);
	} else if (g_strcmp0(words[0], KEEPER_ENDED) == 0 && words[1]) {
		sandbox->state = SANDBOX_COPY_ENDED;
		sandbox->copy_status = (int)g_ascii_strtoll(words[1], &rest, 10);
		sandbox->copy_peak_mb = g_ascii_strtoull(rest, NULL, 10);
	}
}

void sandbox_watch(struct sandbox *sandbox, int wait_ms)
{
	char line[REPORT_LIMIT] = {0};

	if (sandbox->state != SANDBOX_RUNS)
		return;
	if (can_read(sandbox->report, wait_ms) && read(sandbox->report, line, sizeof line - 1) >= 0)
		take_report(sandbox, line);
	else if (clock_now().steady_ms > sandbox->deadline_ms)
		sandbox->state = SANDBOX_EXPIRED;
}

void sandbox_wake_stand_ins(const struct sandbox *sandbox)
{
	/* If the keeper has just ended, sandbox_watch() tells. */
	const sighandler_t before = signal(SIGPIPE, SIG_IGN);

	(void)!write(sandbox->lifeline, "w", 1);
	(void)signal(SIGPIPE, before);
}

void sandbox_destroy(struct sandbox *sandbox)
{
	const int64_t deadline_ms = clock_now().steady_ms + GRACE_MS;
	char line[REPORT_LIMIT];
	bool ended = false;

	if (!sandbox)
		return;
	/* The keeper then ends, the kernel ends the rest, and bubblewrap closes the pipe last. */
	close(sandbox->lifeline);
	while (!ended && clock_now().steady_ms < deadline_ms)
		ended = can_read(sandbox->report, GRACE_MS) &&
			read(sandbox->report, line, sizeof line) == 0;
	/* The event loop may have collected it. */
	if (waitpid(sandbox->pid, NULL, WNOHANG) == 0) {
		kill(sandbox->pid, SIGKILL);
		waitpid(sandbox->pid, NULL, 0);
	}
	close(sandbox->report);
	g_free(sandbox->why);
	g_free(sandbox);
}
