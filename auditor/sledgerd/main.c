/* sledgerd: options and signals. */
#include <ev.h>
#include <getopt.h>
#include <signal.h>
#include <stdlib.h>

#include "auditor/common/trust.h"
#include "auditor/daemon/alerts/receiver_test.h"
#include "auditor/daemon/threads/report.h"
#include "auditor/daemon/wiring/daemon.h"
#include "auditor/daemon/wiring/process.h"
#include "protocol/export/alert.h"

enum task {
	TASK_SERVE,
	TASK_TEST_CONFIG = 't',
	TASK_TEST_ALERTS = 256,
};

static const char usage[] =
	"Usage: sledgerd [OPTION]...\n"
	"Watch a Slurm controller for wrong counters and for stuck jobs and nodes.\n\n"
	"  -D, --foreground   do not detach, and log to standard error\n"
	"  -f, --config=FILE  read FILE, not $SLEDGER_CONF or the sledger.conf\n"
	"                     beside slurm.conf\n"
	"  -t, --test-config  check the configuration and exit\n"
	"      --test-alerts  send a test alert to each receiver, print JSON and exit\n"
	"  -h, --help         print this help\n"
	"  -V, --version      print the version\n";

static void on_signal(struct ev_loop *loop, ev_signal *watcher, int events G_GNUC_UNUSED)
{
	if (watcher->signum == SIGHUP)
		daemon_reload(*(struct daemon **)watcher->data);
	else
		ev_break(loop, EVBREAK_ALL);
}

static bool serve(struct config *config, bool foreground, GError **error)
{
	static const int signals[] = {SIGTERM, SIGINT, SIGHUP};
	ev_signal watchers[G_N_ELEMENTS(signals)];
	struct daemon *daemon = NULL;
	g_autoptr(GError) lack = NULL;

	if (!process_lock(config->state_dir, error))
		return false;
	if (!trust_receivers(config, &lack))
		report(LOG_WARNING, "%s", lack->message);
	const int started = foreground ? -1 : process_detach();
	for (size_t i = 0; i < G_N_ELEMENTS(watchers); i++) {
		ev_signal_init(&watchers[i], on_signal, signals[i]);
		watchers[i].data = &daemon;
		ev_signal_start(EV_DEFAULT, &watchers[i]);
	}
	daemon = daemon_start(config, error);
	if (daemon) {
		process_announce_start(started);
		report(LOG_INFO, "version %s started, answering on %s", SLEDGER_VERSION,
		       config->socket);
		ev_run(EV_DEFAULT, 0);
		process_announce_stop();
	}
	/* From here a second signal to stop ends the process at once. */
	for (size_t i = 0; i < G_N_ELEMENTS(watchers); i++)
		ev_signal_stop(EV_DEFAULT, &watchers[i]);
	(void)signal(SIGHUP, SIG_IGN);
	if (!daemon)
		return false;
	daemon_stop(daemon);
	report(LOG_INFO, "stopped");
	report_end();
	return true;
}

static void on_receiver_test_finished(void *context, json_t *result)
{
	g_autofree char *line = json_line(result);

	*(bool *)context = alert_test_has_passed(result);
	g_print("%s\n", line);
	json_decref(result);
	ev_break(EV_DEFAULT, EVBREAK_ALL);
}

static bool run(enum task task, struct config *config, bool foreground, GError **error)
{
	bool delivered = true;

	if (!trust_config(config, error))
		return false;
	process_prepare(config);
	if (task == TASK_SERVE)
		return serve(config, foreground, error);
	if (task == TASK_TEST_CONFIG) {
		if (!trust_receivers(config, error))
			return false;
		g_print("%s\n", config->path ? "The configuration is valid."
					     : "There is no sledger.conf; the defaults are valid.");
		return true;
	}
	struct receiver_test *test = receiver_test_start(config, NULL, g_get_user_name(),
							 on_receiver_test_finished, &delivered);
	ev_run(EV_DEFAULT, 0);
	receiver_test_destroy(test);
	return delivered;
}

int main(int argc, char **argv)
{
	static const struct option options[] = {
		{"foreground", no_argument, NULL, 'D'},
		{"config", required_argument, NULL, 'f'},
		{"test-config", no_argument, NULL, TASK_TEST_CONFIG},
		{"test-alerts", no_argument, NULL, TASK_TEST_ALERTS},
		{"help", no_argument, NULL, 'h'},
		{"version", no_argument, NULL, 'V'},
		{0},
	};
	g_autoptr(GError) error = NULL;
	const char *path = NULL;
	enum task task = TASK_SERVE;
	bool foreground = false;

	for (int option = 0; (option = getopt_long(argc, argv, "Df:thV", options, NULL)) != -1;) {
		switch (option) {
		case 'D':
			foreground = true;
			break;
		case 'f':
			path = optarg;
			break;
		case TASK_TEST_CONFIG:
		case TASK_TEST_ALERTS:
			task = (enum task)option;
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
	const bool served = config && run(task, config, foreground, &error);
	if (error)
		report(LOG_ERR, "%s", error->message);
	config_destroy(config);
	return served ? EXIT_SUCCESS : EXIT_FAILURE;
}
