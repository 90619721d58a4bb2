/* sledger: the table of commands, and the prompt. */
#include <editline/readline.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "auditor/cli/commands.h"
#include "auditor/cli/output.h"

#define ANY_NUMBER UINT32_MAX

struct command {
	const char *name;
	size_t shortest;
	uint32_t most_words;
	enum outcome misuse; /* its exit status for bad usage */
	command_function *run;
	const char *options; /* beyond those of every command */
	const char *synopsis;
	const char *summary;
};

static const struct command commands[] = {
	{"check", 1, 0, OUTCOME_UNKNOWN, command_check, "nodes jobs", "check",
	 "audit the controller once, or files given with --nodes and --jobs"},
	{"preflight", 2, 0, OUTCOME_UNKNOWN, command_preflight, "rehearse slurm-config slurmctld",
	 "preflight", "what would a reconfigure, restart or upgrade do now?"},
	{"guard", 1, ANY_NUMBER, OUTCOME_UNKNOWN, command_guard, "dry-run force slurmctld timeout",
	 "guard -- COMMAND", "rehearse, drain the nodes at risk, run it, audit"},
	{"defects", 2, 1, OUTCOME_FAILED, command_defects, "", "defects [RELEASE]",
	 "what can go wrong on this Slurm, and how to avoid it"},
	{"show", 2, 2, OUTCOME_FAILED, command_show, "severity kind user since until",
	 "show ENTITY [NAME]", "node [LIST], job [ID], findings [ID|LIST], config, stats, repair"},
	{"history", 2, 2, OUTCOME_FAILED, command_history, "severity kind user since until limit",
	 "history [node N|job J]", "postings, rebuilds and findings"},
	{"watch", 1, 0, OUTCOME_FAILED, command_watch, "", "watch", "the same as they happen"},
	{"ack", 3, ANY_NUMBER, OUTCOME_FAILED, command_ack, "", "ack ID [NOTE]",
	 "mark an incident or a finding as seen"},
	{"silence", 2, ANY_NUMBER, OUTCOME_FAILED, command_silence, "for", "silence [ID|NODES]",
	 "hold back alerts about it --for a time; alone, list the silences"},
	{"unsilence", 3, 1, OUTCOME_FAILED, command_unsilence, "", "unsilence ID|NODES",
	 "lift a silence"},
	{"summary", 2, 0, OUTCOME_FAILED, command_summary, "since until", "summary",
	 "what wrong counters have cost in the last week, or from -S to -E"},
	{"explain", 3, 2, OUTCOME_FAILED, command_explain, "slurmd-log kernel-log boot-time",
	 "explain ID|job J|node N", "what happened, what is at risk, what to do"},
	{"repair", 3, 2, OUTCOME_FAILED, command_repair, "dry-run shield", "repair",
	 "show the plan, ask, act, verify; or: pause [MIN], resume"},
	{"drains", 2, 1, OUTCOME_FAILED, command_drains, "", "drains [LIST]",
	 "list sledger's drains; needs no daemon"},
	{"undrain", 3, 1, OUTCOME_FAILED, command_undrain, "dry-run", "undrain [LIST]",
	 "lift them; needs no daemon"},
	{"scan", 2, ANY_NUMBER, OUTCOME_UNKNOWN, command_scan, "since until slurm-version",
	 "scan [LOG]...", "find the incidents in old slurmctld logs"},
	{"acct", 3, 0, OUTCOME_UNKNOWN, command_acct,
	 ("jobs user nodes nodelist since starttime until endtime sacct slurm-config slurmd-log "
	  "kernel-log boot-time"),
	 "acct", "tell which job accounting records are false"},
	{"report", 4, ANY_NUMBER, OUTCOME_FAILED, command_report,
	 "output anonymize since until slurm-version", "report ID [LOG]...",
	 "write a page on a finding, or on an incident of a scan"},
	{"replay", 4, 1, OUTCOME_UNKNOWN, command_replay, "", "replay FILE",
	 "audit again what sledgerd has recorded"},
	{"doctor", 2, 0, OUTCOME_UNKNOWN, command_doctor, "", "doctor",
	 "check access to the controller, log, munged and state"},
	{"alert", 2, 1, OUTCOME_FAILED, command_alert, "", "alert test",
	 "send a test alert to each receiver"},
	{"ping", 2, 0, OUTCOME_FAILED, command_ping, "", "ping", "ask whether sledgerd is up"},
};

static const char options_help[] =
	"\nOptions:\n"
	"  -a, --all              also closed findings, ended jobs and other releases' defects\n"
	"      --anonymize        replace the names of hosts and users in a report\n"
	"  -d, --details          also each finding's timeline\n"
	"      --dry-run          only show what guard, repair or undrain would do\n"
	"  -f, --config=FILE      not $SLEDGER_CONF or the sledger.conf beside slurm.conf\n"
	"      --for=TIME         how long a silence lasts: 30minutes, 2hours, 3days\n"
	"      --json             print JSON\n"
	"      --limit=N          the last N entries of the history (1000)\n"
	"      --nodes=F --jobs=F saved 'scontrol -a -d show node' and 'show job', for check\n"
	"      --output=FILE      where report writes its page\n"
	"  -o, --oneliner         one line for each record\n"
	"  -Q, --quiet            print only records and errors; check prints nothing\n"
	"  -S, --since=TIME       from YYYY-MM-DD[THH:MM[:SS]] or now-2hours\n"
	"  -E, --until=TIME       up to that time\n"
	"      --shield           let repair drain the nodes at risk and rebuild despite hazards\n"
	"      --slurm-version=V  for a log that does not give it\n"
	"  -y, --yes              do not ask before acting\n"
	"  -h, --help\n"
	"  -V, --version\n"
	"\nFor preflight:\n"
	"      --rehearse=WHEN    auto, yes or no: try it on a sealed copy of the controller\n"
	"      --slurm-conf=FILE  try this slurm.conf and the files beside it\n"
	"      --slurmctld=PATH   try this slurmctld, as for an upgrade\n"
	"\nFor guard, also --slurmctld:\n"
	"      --force            run the command though guard would refuse\n"
	"      --timeout=SECONDS  for the command, and again for the controller (180)\n"
	"\nFor acct:\n"
	"  -j JOBS, -u USERS, -N NODES, -S TIME, -E TIME   as for sacct\n"
	"      --sacct=FILE       saved sacct output, in place of slurmdbd\n"
	"      --slurm-config=F   saved 'scontrol show config'\n"
	"      --slurmd-log=FILE  may be repeated\n"
	"      --kernel-log=[NODELIST=|ALL=]FILE   dmesg, syslog or journalctl; may be repeated\n"
	"      --boot-time=TIME   of the node, for dmesg without dates\n"
	"\nKeywords can be shortened, in any case. With no command there is a prompt.\n"
	"check, preflight, scan and acct exit 0 clean, 1 warning, 2 critical, 3 could not tell.\n";

static enum outcome print_help(void)
{
	printf("Usage: sledger [OPTION]... [COMMAND]\n"
	       "Inspect the independent ledger of a Slurm controller's memory and "
	       "GRES.\n\nCommands:\n");
	for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
		printf("  %-22s %s\n", commands[i].synopsis, commands[i].summary);
	printf("%s", options_help);
	return OUTCOME_OK;
}

static const struct command *find_command(const char *word)
{
	for (size_t i = 0; word && i < G_N_ELEMENTS(commands); i++)
		if (keyword_matches(word, commands[i].name, commands[i].shortest))
			return &commands[i];
	return NULL;
}

static enum outcome run_command(struct invocation invocation, const GError *misuse)
{
	const char *word = invocation.words[0];
	const struct command *command = find_command(word);
	g_autoptr(GError) error = NULL;

	if (misuse)
		return complain(&invocation, command ? command->misuse : OUTCOME_UNKNOWN, "%s",
				misuse->message);
	if (invocation.options.help || (word && keyword_matches(word, "help", 2)))
		return print_help();
	if (invocation.options.version || (word && keyword_matches(word, "version", 1))) {
		print_line("sledger %s", SLEDGER_VERSION);
		return OUTCOME_OK;
	}
	if (!command)
		return complain(&invocation, OUTCOME_UNKNOWN,
				"unknown command '%.60s'; try 'sledger help'", word ? word : "");
	invocation.words++;
	if (--invocation.word_count > command->most_words)
		return complain(&invocation, command->misuse, "too many arguments; usage: %s",
				command->synopsis);

	const char *stray = options_find_stray(&invocation.options, command->options);
	if (stray)
		return complain(&invocation, command->misuse, "%s does not take --%s",
				command->name, stray);

	struct config *config = config_load(invocation.options.config_path, &error);
	if (!config)
		return complain(&invocation, command->misuse, "%s", error->message);
	invocation.config = config;
	const enum outcome outcome = command->run(&invocation);
	config_destroy(config);
	if (fflush(stdout) == 0 && !ferror(stdout))
		return outcome;
	perror("sledger: standard output");
	return command->misuse;
}

/* For free(); NULL at the end of the input. */
static char *next_line(void)
{
	char *line = NULL;
	size_t size = 0;

	if (isatty(STDIN_FILENO) && isatty(STDOUT_FILENO)) {
		line = readline("sledger: ");
		if (!line)
			putchar('\n');
		else if (*line)
			add_history(line);
	} else if (getline(&line, &size, stdin) < 0) {
		free(line);
		return NULL;
	}
	return line;
}

/* Returns false for "quit". A line's options last for that line. */
static bool run_line(const struct options *options, char *line, enum outcome *outcome)
{
	g_autofree char *command_line = g_strconcat("sledger ", g_strstrip(line), NULL);
	struct invocation invocation = {.options = *options};
	g_autoptr(GError) error = NULL;
	g_auto(GStrv) argv = NULL;
	int argc = 0;

	if (!g_shell_parse_argv(command_line, &argc, &argv, NULL)) {
		*outcome = complain(&invocation, OUTCOME_FAILED, "a quote is not closed");
		return true;
	}
	if (argc > 1 &&
	    (keyword_matches(argv[1], "quit", 1) || keyword_matches(argv[1], "exit", 3)))
		return false;
	invocation_parse(&invocation, argc, argv, &error);
	if (argc > 1)
		*outcome = run_command(invocation, error);
	return true;
}

static enum outcome run_prompt(const struct options *options)
{
	enum outcome outcome = OUTCOME_OK;
	bool going = true;

	for (char *line = NULL; going && (line = next_line()); free(line))
		going = run_line(options, line, &outcome);
	return outcome;
}

int main(int argc, char **argv)
{
	struct invocation invocation = {0};
	g_autoptr(GError) error = NULL;

	(void)setlocale(LC_CTYPE, "");
	invocation_parse(&invocation, argc, argv, &error);
	if (error || invocation.word_count || invocation.options.help || invocation.options.version)
		return (int)run_command(invocation, error);
	return (int)run_prompt(&invocation.options);
}
