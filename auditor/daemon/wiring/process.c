#include "auditor/daemon/wiring/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "auditor/common/timer.h"
#include "auditor/daemon/threads/report.h"
#include "state/base/error.h"

enum {
	DESCRIPTORS_WANTED = 4096
};

static struct timer watchdog;

bool process_lock(const char *state_dir, GError **error)
{
	if (g_mkdir_with_parents(state_dir, 0700) != 0 &&
	    !g_file_test(state_dir, G_FILE_TEST_IS_DIR))
		return fail(error, "StateDir: %s: %s", state_dir, g_strerror(errno));

	const int fd = open(state_dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0)
		return fail(error, "StateDir: %s: %s", state_dir, g_strerror(errno));
	if (flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
		return fail(error, "StateDir: %s: another sledgerd is using it", state_dir);
	return true;
}

int process_detach(void)
{
	int ends[2];
	char started = 0;

	const pid_t child = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
	if (child < 0) {
		report(LOG_ERR, "cannot detach: %s", g_strerror(errno));
		exit(EXIT_FAILURE);
	}
	if (child > 0) {
		close(ends[1]);
		_exit(read(ends[0], &started, 1) == 1 ? EXIT_SUCCESS : EXIT_FAILURE);
	}
	close(ends[0]);
	setsid();
	return ends[1];
}

static void leave_terminal(int started)
{
	const int null = open("/dev/null", O_RDWR | O_CLOEXEC);

	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		dup2(null, fd);
	close(null);
	if (chdir("/") != 0 || write(started, "", 1) != 1)
		report(LOG_WARNING, "while detaching: %s", g_strerror(errno));
	close(started);
}

void process_prepare(const struct config *config)
{
	struct rlimit files;

	(void)signal(SIGPIPE, SIG_IGN);
	(void)signal(SIGXFSZ, SIG_IGN);
	(void)signal(SIGHUP, SIG_IGN);
	umask(022);
	openlog("sledgerd", LOG_PID, LOG_DAEMON);
	if (g_getenv("SLURM_CONF") && config->slurm_conf)
		g_setenv("SLURM_CONF", config->slurm_conf,
			 TRUE); /* absolute, for after the chdir */
	if (getrlimit(RLIMIT_NOFILE, &files) == 0 && files.rlim_cur < DESCRIPTORS_WANTED) {
		files.rlim_cur = MIN(files.rlim_max, DESCRIPTORS_WANTED);
		setrlimit(RLIMIT_NOFILE, &files);
	}
}

static void feed_watchdog(void *context G_GNUC_UNUSED)
{
	sd_notify(0, "WATCHDOG=1");
}

void process_announce_start(int started)
{
	uint64_t microseconds = 0;

	/* syslog reaches the systemd journal too, and with priorities. */
	report_begin(started >= 0 || g_log_writer_is_journald(STDERR_FILENO));
	if (started >= 0)
		leave_terminal(started);
	if (sd_watchdog_enabled(0, &microseconds) > 0) {
		timer_init(&watchdog, feed_watchdog, NULL);
		timer_repeat(&watchdog, 0, MAX((int64_t)(microseconds / 3000), 1));
	}
	sd_notify(0, "READY=1");
}

void process_announce_stop(void)
{
	timer_stop(&watchdog);
	sd_notify(0, "STOPPING=1");
}
