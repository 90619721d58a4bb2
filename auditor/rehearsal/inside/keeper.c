/* The sandbox's first process: when it ends, the kernel ends all the others. It does so when
 * slurmctld ends, when the time is up, or when its standard input closes, as it does however
 * sledger goes. A byte there has it start the stand-ins, or make them read their files again. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "auditor/common/clock.h"
#include "auditor/rehearsal/inside/inside.h"
#include "auditor/rehearsal/layout.h"
#include "state/base/error.h"
#include "state/rehearsal/stand_ins.h"

enum {
	TICK_MS = 10,
	EXIT_NOT_RUN = 127,
	LOG_LIMIT = 256 << 20,
};

struct keeper {
	const json_t *plan;
	int listener;
	pid_t munged;
	pid_t copy;
	uint64_t peak_mb;
	pid_t stand_ins[STAND_IN_LIMIT]; /* 0 until it is started, and -1 once it has ended */
};

static void G_GNUC_NORETURN run(bool ready, const char *program, const char *const *arguments)
{
	if (ready)
		execv(program, (char **)arguments);
	/* It must not allocate: under the memory cap that can fail, and change the exit status. */
	(void)fputs(strerror(errno), stderr);
	(void)fputc('\n', stderr);
	_exit(EXIT_NOT_RUN);
}

/* Returns once the child is that program. Until then it has our memory, which measure() would take
 * for the program's. */
static pid_t start(const char *program, const char *const *arguments, rlim_t bytes, int log)
{
	int until_exec[2];

	if (pipe2(until_exec, O_CLOEXEC) != 0)
		return -1;
	const pid_t child = fork();
	if (child == 0) {
		const int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
		run(dup2(nothing, STDIN_FILENO) >= 0 && dup2(nothing, STDOUT_FILENO) >= 0 &&
			    dup2(log, STDERR_FILENO) >= 0 &&
			    setrlimit(RLIMIT_DATA, &(struct rlimit){bytes, bytes}) == 0,
		    program, arguments);
	}
	close(until_exec[1]);
	poll(&(struct pollfd){.fd = until_exec[0], .events = POLLIN}, 1, -1);
	close(until_exec[0]);
	return child;
}

/* A limit that we were started with cannot be raised. */
static rlim_t memory_cap(const struct keeper *keeper)
{
	struct rlimit given = {0};

	getrlimit(RLIMIT_DATA, &given);
	return MIN(given.rlim_max, json_get_amount(keeper->plan, "memory_mb") << 20);
}

static pid_t start_munged(const struct keeper *keeper)
{
	/* Forced, since it distrusts the owners of folders in a user namespace. */
	static const char *const arguments[] = {
		"sledger-munged",
		"--foreground",
		"--force",
		("--key-file=" INSIDE_MUNGE_KEY),
		("--socket=" INSIDE_MUNGE_SOCKET),
		("--pid-file=" INSIDE_MUNGE_PID),
		("--seed-file=" INSIDE_SCRATCH "/sledger-munge.seed"),
		NULL};

	return start(INSIDE_MUNGED, arguments, memory_cap(keeper), STDERR_FILENO);
}

/* Never with -i, which would start without the jobs of a state that it cannot read. With -R it
 * takes up what was set with scontrol, and so is as like the running controller as can be. */
static pid_t start_copy(const struct keeper *keeper)
{
	const char *const arguments[] = {json_get_text(keeper->plan, "word_zero"), "-D",
					 json_get_flag(keeper->plan, "as_running") ? "-R" : NULL,
					 NULL};

	return start(INSIDE_COPY, arguments, memory_cap(keeper), STDERR_FILENO);
}

/* It has no slurmstepd to run a job with, and the copy does not know its port. */
static pid_t start_stand_in(const struct keeper *keeper, uint32_t number, const char *node)
{
	g_autofree char *conf = g_strdup_printf(INSIDE_NODES "/%u/slurm.conf", number);
	g_autofree char *log_path = g_strdup_printf(INSIDE_NODE_LOG, number);
	const char *const arguments[] = {"slurmd",        "-D", "-N", node, "-f", conf, "-d",
					 (INSIDE_KEEPER), NULL};

	if (access(conf, F_OK) != 0)
		return 0;
	const int log = open(log_path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
	const pid_t child = start(INSIDE_SLURMD, arguments, memory_cap(keeper), log);

	close(log);
	return child;
}

/* A reconfigure does no more to a slurmd than this signal. */
static void wake_stand_ins(struct keeper *keeper)
{
	const json_t *nodes = json_object_get(keeper->plan, "stand_ins");

	for (uint32_t i = 0; i < MIN(json_array_size(nodes), STAND_IN_LIMIT); i++)
		if (keeper->stand_ins[i] > 0)
			kill(keeper->stand_ins[i], SIGHUP);
		else if (!keeper->stand_ins[i])
			keeper->stand_ins[i] = start_stand_in(
				keeper, i, json_string_value(json_array_get(nodes, i)));
}

static void note_if_stand_in(struct keeper *keeper, pid_t ended)
{
	for (uint32_t i = 0; i < STAND_IN_LIMIT; i++) {
		if (keeper->stand_ins[i] != ended)
			continue;
		g_autofree char *mark = g_strdup_printf(INSIDE_NODE_ENDED, i);
		keeper->stand_ins[i] = -1;
		g_file_set_contents(mark, "", 0, NULL);
	}
}

static void G_GNUC_NORETURN run_command(const struct keeper *keeper, int connection)
{
	g_autoptr(GPtrArray) words = g_ptr_array_new();
	int status = 0;

	FOR_EACH_JSON (word, json_object_get(keeper->plan, "command"))
		g_ptr_array_add(words, (void *)json_string_value(word));
	g_ptr_array_add(words, NULL);
	const pid_t child = fork();

	if (child == 0)
		run(words->len > 1, INSIDE_SCONTROL, (const char *const *)words->pdata);
	const char failed = (char)(waitpid(child, &status, 0) != child || status != 0);

	_exit(write(connection, &failed, 1) != 1);
}

static void start_attached(const struct keeper *keeper)
{
	const int connection = accept(keeper->listener, NULL, NULL);

	if (connection < 0)
		return;
	if (fork() == 0) {
		const enum attached program = attach_take_streams(connection);
		if (program == ATTACHED_COMMAND)
			run_command(keeper, connection);
		if (program == ATTACHED_PING)
			run(true, INSIDE_SCONTROL, (const char *const[]){"scontrol", "ping", NULL});
		run(program == ATTACHED_PROBE, INSIDE_PROBE,
		    (const char *const[]){"sledger-probe", NULL});
	}
	close(connection);
}

static void measure(struct keeper *keeper)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/status", keeper->copy);
	g_autofree char *status = NULL;
	const char *line =
		g_file_get_contents(path, &status, NULL, NULL) ? strstr(status, "VmData:") : NULL;
	const uint64_t now_mb = line ? g_ascii_strtoull(strchr(line, ':') + 1, NULL, 10) >> 10 : 0;

	keeper->peak_mb = MAX(keeper->peak_mb, now_mb);
}

/* The line to report, or NULL to go on. */
static char *look(struct keeper *keeper)
{
	struct stat log;
	int status = 0;

	if (!keeper->copy && (!keeper->munged || access(INSIDE_MUNGE_PID, F_OK) == 0))
		keeper->copy = start_copy(keeper);
	if (keeper->copy < 0 || keeper->munged < 0)
		return g_strdup_printf(KEEPER_FAILED " cannot fork: %s", g_strerror(errno));
	measure(keeper);
	for (pid_t ended = 0; (ended = waitpid(-1, &status, WNOHANG)) > 0;) {
		if (ended == keeper->copy)
			return g_strdup_printf(KEEPER_ENDED " %d %" PRIu64, status,
					       keeper->peak_mb);
		if (ended == keeper->munged)
			return g_strdup(KEEPER_FAILED " its munged ended");
		note_if_stand_in(keeper, ended);
	}
	if (fstat(STDERR_FILENO, &log) == 0 && log.st_size > LOG_LIMIT)
		return g_strdup_printf(KEEPER_FAILED " the copy has logged more than %d MB",
				       LOG_LIMIT >> 20);
	return clock_now().steady_ms > json_get_number(keeper->plan, "deadline_ms")
		       ? g_strdup(KEEPER_EXPIRED)
		       : NULL;
}

static char *keep(const json_t *plan)
{
	struct keeper keeper = {.plan = plan, .listener = (int)json_get_number(plan, "listener")};
	struct pollfd watched[] = {{.fd = STDIN_FILENO, .events = POLLIN},
				   {.fd = keeper.listener, .events = POLLIN}};
	char *report = NULL;

	fcntl(keeper.listener, F_SETFD, FD_CLOEXEC);
	g_setenv("PATH", INSIDE_BIN, TRUE);
	keeper.munged = json_get_flag(plan, "munge") ? start_munged(&keeper) : 0;
	while (!(report = look(&keeper))) {
		if (poll(watched, G_N_ELEMENTS(watched), TICK_MS) <= 0)
			continue;
		char order = 0;
		if (!watched[0].revents)
			start_attached(&keeper);
		else if (read(STDIN_FILENO, &order, 1) == 1)
			wake_stand_ins(&keeper);
		else
			return NULL;
	}
	return report;
}

int keeper_run(void)
{
	g_autoptr(GError) error = NULL;
	g_autofree char *text = NULL;
	g_autoptr(json_t) plan = g_file_get_contents(INSIDE_PLAN, &text, NULL, &error)
					 ? json_parse_object(text, &error)
					 : NULL;
	g_autofree char *report = plan && walls_check_entry(plan, &error) &&
						  confine(plan, &error) && walls_check(plan, &error)
					  ? keep(plan)
					  : g_strconcat(KEEPER_REFUSED " ", error->message, NULL);

	if (report)
		dprintf(STDOUT_FILENO, "%s\n", report);
	return EXIT_SUCCESS;
}
