/* A child's exit races with its last output, and with our wish to kill it:
 *
 *   child    writes, and exits
 *   libev    collects the exit, after which the id may become another process's
 *   owner    may destroy the child before it has been told, and then nothing is killed
 *   we       otherwise read what is left in the pipes, and only then tell of the exit
 */
#include "auditor/common/child.h"

#include <errno.h>
#include <glib-unix.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	COMPLAINT_LIMIT = 400,
	FINAL_READS = 64,
	AWAIT_STEP_MS = 10,
};

struct stream {
	ev_io watcher;
	struct line_buffer lines;
};

struct child {
	struct child_listener listener;
	ev_child process;
	ev_io input;
	GString *unsent;
	bool close_input;
	struct stream output;
	struct stream errors;
	char *complaint; /* the last line of its standard error */
};

static void close_watcher(ev_io *watcher)
{
	ev_io_stop(EV_DEFAULT, watcher);
	if (watcher->fd >= 0)
		close(watcher->fd);
	watcher->fd = -1;
}

/* Returns whether there may be more to read at once. */
static bool read_stream(struct child *child, struct stream *stream)
{
	const ssize_t got =
		stream->watcher.fd < 0 ? 0 : line_buffer_fill(&stream->lines, stream->watcher.fd);
	const bool ended = got == 0 || (got < 0 && errno != EAGAIN);
	const char *line = NULL;
	bool cut = false;

	while ((line = line_buffer_next(&stream->lines, &cut))) {
		if (stream == &child->output) {
			child->listener.line(child->listener.context, line);
		} else if (*line) {
			g_free(child->complaint);
			child->complaint = g_strdup(line);
		}
	}
	if (ended)
		close_watcher(&stream->watcher);
	return got > 0;
}

static void on_readable(struct ev_loop *loop G_GNUC_UNUSED, ev_io *watcher,
			int events G_GNUC_UNUSED)
{
	read_stream(watcher->data, (struct stream *)watcher);
}

static void on_writable(struct ev_loop *loop, ev_io *watcher, int events G_GNUC_UNUSED)
{
	struct child *child = watcher->data;
	const ssize_t sent = write(watcher->fd, child->unsent->str, child->unsent->len);

	if (sent < 0 && (errno == EAGAIN || errno == EINTR))
		return;
	/* A child that will not read is judged by its exit. */
	g_string_erase(child->unsent, 0, sent);
	if (child->unsent->len)
		return;
	ev_io_stop(loop, watcher);
	if (child->close_input)
		close_watcher(watcher);
}

static void on_exit_status(struct ev_loop *loop, ev_child *watcher, int events G_GNUC_UNUSED)
{
	struct child *child = watcher->data;
	const int status = watcher->rstatus;

	ev_child_stop(loop, watcher);
	for (int i = 0; i < FINAL_READS &&
			(read_stream(child, &child->output) || read_stream(child, &child->errors));
	     i++)
		continue;
	g_autofree char *end =
		WIFEXITED(status) ? g_strdup_printf("exited with status %d", WEXITSTATUS(status))
				  : g_strdup_printf("was killed by signal %d", WTERMSIG(status));
	g_autofree char *how = g_strjoin(": ", end, child->complaint, NULL);
	child->listener.exited(child->listener.context, WIFEXITED(status) && !WEXITSTATUS(status),
			       how);
}

static void prepare_child(void *unused G_GNUC_UNUSED)
{
	sigset_t none;

	setpgid(0, 0);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	(void)signal(SIGPIPE, SIG_DFL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
}

static void watch_stream(struct child *child, struct stream *stream, int fd, size_t limit)
{
	line_buffer_init(&stream->lines, limit);
	ev_io_init(&stream->watcher, on_readable, MAX(fd, 0), EV_READ);
	stream->watcher.fd = fd;
	stream->watcher.data = child;
	if (fd < 0)
		return;
	g_unix_set_fd_nonblocking(fd, TRUE, NULL);
	ev_io_start(EV_DEFAULT, &stream->watcher);
}

struct child *child_start(const char *const *arguments, size_t line_limit,
			  struct child_listener listener, GError **error)
{
	return child_start_in(NULL, arguments, line_limit, listener, error);
}

struct child *child_start_in(GStrv environment, const char *const *arguments, size_t line_limit,
			     struct child_listener listener, GError **error)
{
	const GSpawnFlags flags = G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_CLOEXEC_PIPES |
				  (listener.line ? G_SPAWN_DEFAULT : G_SPAWN_STDOUT_TO_DEV_NULL);
	struct ev_loop *loop = EV_DEFAULT; /* it must exist first, to catch the child's exit */
	GPid pid = 0;
	int input = -1;
	int output = -1;
	int errors = -1;

	if (!g_spawn_async_with_pipes(NULL, (char **)arguments, environment, flags, prepare_child,
				      NULL, &pid, &input, listener.line ? &output : NULL, &errors,
				      error))
		return NULL;

	struct child *child = g_new0(struct child, 1);
	child->listener = listener;
	child->unsent = g_string_new(NULL);
	g_unix_set_fd_nonblocking(input, TRUE, NULL);
	ev_io_init(&child->input, on_writable, input, EV_WRITE);
	ev_child_init(&child->process, on_exit_status, pid, 0);
	child->input.data = child->process.data = child;
	ev_child_start(loop, &child->process);
	watch_stream(child, &child->output, output, line_limit);
	watch_stream(child, &child->errors, errors, COMPLAINT_LIMIT);
	return child;
}

void child_destroy(struct child *child)
{
	if (!child)
		return;
	/* Once its exit is collected, the id may be another process's. */
	if (ev_is_active(&child->process) && !ev_is_pending(&child->process))
		kill(-child->process.pid, SIGKILL);
	ev_child_stop(EV_DEFAULT, &child->process);
	close_watcher(&child->input);
	close_watcher(&child->output.watcher);
	close_watcher(&child->errors.watcher);
	line_buffer_clear(&child->output.lines);
	line_buffer_clear(&child->errors.lines);
	g_string_free(child->unsent, TRUE);
	g_free(child->complaint);
	g_free(child);
}

void child_send(struct child *child, const char *text, bool last)
{
	g_string_append(child->unsent, text);
	child->close_input = last;
	ev_io_start(EV_DEFAULT, &child->input);
}

bool child_await_success(struct child *child, int64_t patience_ms)
{
	ev_child *process = &child->process;
	bool exited = ev_is_pending(process);

	for (int64_t waited_ms = 0; !exited && waited_ms < patience_ms;
	     waited_ms += AWAIT_STEP_MS) {
		if (ev_is_active(&child->input))
			on_writable(EV_DEFAULT, &child->input, EV_WRITE);
		g_usleep(AWAIT_STEP_MS * G_TIME_SPAN_MILLISECOND);
		exited = waitpid(process->pid, &process->rstatus, WNOHANG) == process->pid;
	}
	if (exited)
		ev_child_stop(EV_DEFAULT, process);
	return exited && WIFEXITED(process->rstatus) && !WEXITSTATUS(process->rstatus);
}
