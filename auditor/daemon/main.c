/* sledgerd: options, the single-instance lock, detaching and signals. */
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "auditor/daemon/daemon.h"
#include "auditor/daemon/report.h"
#include "state/base/error.h"

enum {
	DESCRIPTORS_WANTED = 4096
};

static const char usage[] =
	"Usage: sledgerd [OPTION]...\n"
	"Audit the memory and GRES counters of a Slurm controller.\n\n"
	"  -D, --foreground   do not detach, and log to standard error\n"
	"  -f, --config=FILE  read FILE, not $SLEDGER_CONF or the sledger.conf\n"
	"                     beside slurm.conf\n"
	"  -h, --help         print this help\n"
	"  -V, --version      print the version\n";

/* Holds the lock until the process ends. A StateDir that cannot be written is the journal's to
 * report: auditing goes on without it. */
static bool lock_state_dir(const char *state_dir, GError **error)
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

/* Returns, in the child, a pipe on which to say that it has started. The parent exits when it
 * knows, so a mistake still reaches the terminal and the exit status. */
static int detach(void)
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

	report_to_stderr(false);
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		dup2(null, fd);
	close(null);
	if (chdir("/") != 0 || write(started, "", 1) != 1)
		report(LOG_WARNING, "while detaching: %s", g_strerror(errno));
	close(started);
}

static void prepare_process(const struct config *config)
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

static void on_stop_signal(struct ev_loop *loop, ev_signal *watcher G_GNUC_UNUSED,
			   int events G_GNUC_UNUSED)
{
	ev_break(loop, EVBREAK_ALL);
}

static bool serve(const struct config *config, bool foreground, GError **error)
{
	static const int stop_signals[] = {SIGTERM, SIGINT};
	ev_signal watchers[G_N_ELEMENTS(stop_signals)];

	prepare_process(config);
	if (!lock_state_dir(config->state_dir, error))
		return false;
	const int started = foreground ? -1 : detach();
	for (size_t i = 0; i < G_N_ELEMENTS(watchers); i++) {
		ev_signal_init(&watchers[i], on_stop_signal, stop_signals[i]);
		ev_signal_start(EV_DEFAULT, &watchers[i]);
	}

	struct daemon *daemon = daemon_start(config, error);
	if (daemon) {
		if (!foreground)
			leave_terminal(started);
		report(LOG_INFO, "version %s started, answering on %s", SLEDGER_VERSION,
		       config->socket);
		ev_run(EV_DEFAULT, 0);
	}
	/* From here a second signal ends the process at once. */
	for (size_t i = 0; i < G_N_ELEMENTS(watchers); i++)
		ev_signal_stop(EV_DEFAULT, &watchers[i]);
	if (!daemon)
		return false;
	daemon_stop(daemon);
	report(LOG_INFO, "stopped");
	return true;
}

int main(int argc, char **argv)
{
	static const struct option options[] = {
		{"foreground", no_argument, NULL, 'D'},
		{"config", required_argument, NULL, 'f'},
		{"help", no_argument, NULL, 'h'},
		{"version", no_argument, NULL, 'V'},
		{0},
	};
	g_autoptr(GError) error = NULL;
	const char *path = NULL;
	bool foreground = false;

	for (int option = 0; (option = getopt_long(argc, argv, "Df:hV", options, NULL)) != -1;) {
		switch (option) {
		case 'D':
			foreground = true;
			break;
		case 'f':
			path = optarg;
			break;
		case 'h':
			g_print("%s", usage);
			return EXIT_SUCCESS;
		case 'V':
			g_print("sledgerd %s\n", SLEDGER_VERSION);
			return EXIT_SUCCESS;
		default:
			g_printerr("%s", usage);
			return EXIT_FAILURE;
		}
	}
	if (optind < argc) {
		g_printerr("%s", usage);
		return EXIT_FAILURE;
	}

	struct config *config = config_load(path, &error);
	const bool served = config && serve(config, foreground, &error);
	if (!served)
		report(LOG_ERR, "%s", error->message);
	config_destroy(config);
	return served ? EXIT_SUCCESS : EXIT_FAILURE;
}
