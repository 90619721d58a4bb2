#include "auditor/cli/preflight/guarded_command.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "auditor/cli/frame/invocation.h"
#include "auditor/common/clock.h"
#include "protocol/json/guard_json.h"
#include "state/base/error.h"

enum {
	POLL_US = 20000,
	KILL_PATIENCE_MS = 5000, /* after SIGTERM, and again after SIGKILL */
};

const char *const command_end_names[] = {"not_run", "not_started", "succeeded", "failed",
					 "timed_out"};

static bool is_program(const char *word, const char *name)
{
	g_autofree char *base = word ? g_path_get_basename(word) : NULL;

	return g_strcmp0(base, name) == 0;
}

static bool is_controller_unit(const char *word)
{
	return g_str_equal(word, "slurmctld") || g_str_equal(word, "slurmctld.service");
}

static uint32_t triggers_of_verb(const char *verb)
{
	if (g_str_equal(verb, "restart") || g_str_equal(verb, "try-restart"))
		return REBUILD_BIT(REBUILD_RESTART);
	return g_str_equal(verb, "reload") ? REBUILD_BIT(REBUILD_RECONFIGURE) : 0;
}

/* Those that end the controller are no change to try on a copy. */
static bool is_plain_scontrol(char *const *words)
{
	if (!is_program(words[0], "scontrol") || !words[1] ||
	    keyword_matches(words[1], "shutdown", strlen("shu")) ||
	    keyword_matches(words[1], "takeover", strlen("ta")) ||
	    keyword_matches(words[1], "abort", 1))
		return false;
	for (size_t i = 1; words[i]; i++)
		if (*words[i] == '-')
			return false;
	return true;
}

static bool names_a(char *const *words, const char *entity)
{
	for (size_t i = 2; words[i]; i++) {
		g_autofree char *key = g_strndup(words[i], strcspn(words[i], "="));
		if (keyword_matches(key, entity, strlen("nod")))
			return true;
	}
	return false;
}

static uint32_t triggers_of_scontrol(char *const *words)
{
	const bool adds_or_removes =
		keyword_matches(words[1], "create", 2) || keyword_matches(words[1], "delete", 3);

	if (keyword_matches(words[1], "reconfigure", strlen("rec")))
		return REBUILD_BIT(REBUILD_RECONFIGURE);
	if (keyword_matches(words[1], "setdebugflags", strlen("setdebugf")))
		return REBUILD_BIT(REBUILD_DEBUG_FLAGS);
	/* A job or a reservation can name a partition too. */
	if (names_a(words, "PartitionName") && !names_a(words, "JobId") &&
	    !names_a(words, "ReservationName"))
		return REBUILD_BIT(REBUILD_PARTITION_UPDATE);
	return adds_or_removes && names_a(words, "NodeName") ? REBUILD_BIT(REBUILD_NODE_CHANGE) : 0;
}

static uint32_t triggers_of_service(char *const *words)
{
	if (g_strv_length((char **)words) != 3)
		return 0;
	if (is_program(words[0], "systemctl") && is_controller_unit(words[2]))
		return triggers_of_verb(words[1]);
	return is_program(words[0], "service") && is_controller_unit(words[1])
		       ? triggers_of_verb(words[2])
		       : 0;
}

/* Only the plain forms: an option can aim a command at another cluster or host. */
static void recognise(struct guarded_command *command)
{
	char *const *words = command->words + is_program(command->words[0], "sudo");
	const bool is_scontrol = is_plain_scontrol(words);
	const uint32_t triggers =
		is_scontrol ? triggers_of_scontrol(words) : triggers_of_service(words);

	command->recognised = is_scontrol || triggers;
	command->triggers = command->recognised ? triggers : ANY_REBUILD;
	if (is_scontrol && !rebuild_kinds_have(triggers, REBUILD_RECONFIGURE))
		command->scontrol = (const char *const *)words;
}

static char *word_command(char *const *words)
{
	g_autoptr(GString) text = g_string_new(NULL);

	for (size_t i = 0; words[i]; i++) {
		const bool plain = *words[i] && !strpbrk(words[i], " \t\n'\"\\$&|;<>()*?`");
		g_autofree char *word = plain ? g_strdup(words[i]) : g_shell_quote(words[i]);
		g_string_append_printf(text, "%s%s", i ? " " : "", word);
	}
	char *valid = g_utf8_make_valid(text->str, -1);
	if (strlen(valid) > GUARD_TEXT_LIMIT)
		memcpy(g_utf8_find_prev_char(valid, valid + GUARD_TEXT_LIMIT - strlen("...")),
		       "...", sizeof "...");
	return valid;
}

bool guarded_command_init(struct guarded_command *command, char *const *words, GError **error)
{
	*command = (struct guarded_command){.words = words,
					    .program = g_find_program_in_path(words[0]),
					    .text = word_command(words)};
	recognise(command);
	return command->program ||
	       fail(error, "there is no program '%.200s'%s", words[0],
		    strchr(words[0], ' ')
			    ? "; guard uses no shell, so do not put the whole command in quotes"
			    : "");
}

void guarded_command_clear(struct guarded_command *command)
{
	g_free(command->program);
	g_free(command->text);
}

static const int caught[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGPIPE};
static struct sigaction before_catching[G_N_ELEMENTS(caught)];
static volatile sig_atomic_t interruption;

static void on_signal(int number)
{
	if (number != SIGTSTP && number != SIGPIPE)
		interruption = number;
}

void interruptions_catch(void)
{
	const struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};

	interruption = 0;
	for (size_t i = 0; i < G_N_ELEMENTS(caught); i++) {
		sigaction(caught[i], NULL, &before_catching[i]);
		if (before_catching[i].sa_handler != SIG_IGN) /* as under nohup */
			sigaction(caught[i], &action, NULL);
	}
}

void interruptions_release(void)
{
	for (size_t i = 0; i < G_N_ELEMENTS(caught); i++)
		sigaction(caught[i], &before_catching[i], NULL);
}

int interruption_take(void)
{
	const int number = interruption;

	if (number)
		interruption = 0;
	return number;
}

/* Returns an errno value. */
static int spawn(const struct guarded_command *command, bool output_to_stderr, pid_t *pid)
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;

	posix_spawn_file_actions_init(&actions);
	if (output_to_stderr)
		posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
	const int failure =
		posix_spawn(pid, command->program, &actions, &attributes, command->words, environ);
	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&actions);
	return failure;
}

struct run {
	pid_t pid;
	int terminal; /* -1 unless it is lent to the command */
	int status;
};

/* A command that asks for a password stops, since its group is not the terminal's. */
static void resume(struct run *run)
{
	const int terminal = run->terminal < 0 ? open("/dev/tty", O_RDWR | O_CLOEXEC) : -1;

	if (terminal >= 0 && tcgetpgrp(terminal) == getpgrp() && tcsetpgrp(terminal, run->pid) == 0)
		run->terminal = terminal;
	else if (terminal >= 0)
		close(terminal);
	if (run->terminal >= 0)
		kill(-run->pid, SIGCONT);
}

static void take_terminal_back(const struct run *run)
{
	const sighandler_t before = signal(SIGTTOU, SIG_IGN);

	tcsetpgrp(run->terminal, getpgrp());
	(void)signal(SIGTTOU, before);
	close(run->terminal);
}

/* Returns whether it has ended. */
static bool await_end(struct run *run, int64_t patience_ms)
{
	const int64_t limit_ms = clock_now().steady_ms + patience_ms;

	for (;; g_usleep(POLL_US)) {
		const int number = interruption_take();
		if (number)
			kill(-run->pid, number);
		if (waitpid(run->pid, &run->status, WNOHANG | WUNTRACED) == run->pid) {
			if (!WIFSTOPPED(run->status))
				return true;
			resume(run);
		}
		if (clock_now().steady_ms >= limit_ms)
			return false;
	}
}

/* What it has started must not act once the drains are lifted. */
static void end_group(struct run *run)
{
	kill(-run->pid, SIGTERM);
	kill(-run->pid, SIGCONT);
	const bool ended = await_end(run, KILL_PATIENCE_MS);
	kill(-run->pid, SIGKILL);
	if (!ended)
		await_end(run, KILL_PATIENCE_MS);
}

static struct command_result result_of(int status)
{
	if (WIFSIGNALED(status))
		return (struct command_result){COMMAND_FAILED, -1,
					       g_strdup_printf("was ended by signal %d (%s)",
							       WTERMSIG(status),
							       g_strsignal(WTERMSIG(status)))};
	return (struct command_result){
		WEXITSTATUS(status) ? COMMAND_FAILED : COMMAND_SUCCEEDED, WEXITSTATUS(status),
		g_strdup_printf("exited with status %d", WEXITSTATUS(status))};
}

struct command_result guarded_command_run(const struct guarded_command *command,
					  int64_t timeout_seconds, bool output_to_stderr)
{
	struct run run = {.terminal = -1};
	const int failure = spawn(command, output_to_stderr, &run.pid);

	if (failure)
		return (struct command_result){
			COMMAND_NOT_STARTED, -1,
			g_strconcat("could not be started: ", g_strerror(failure), NULL)};

	const bool ended = await_end(&run, timeout_seconds * SECOND_MS);
	if (!ended)
		end_group(&run);
	if (run.terminal >= 0)
		take_terminal_back(&run);
	return ended ? result_of(run.status)
		     : (struct command_result){
			       COMMAND_TIMED_OUT, -1,
			       g_strdup_printf("had not ended after %" G_GINT64_FORMAT
					       " s, and was killed",
					       timeout_seconds)};
}
