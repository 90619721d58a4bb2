#include "auditor/sledger/command_table.h"

#include <stdio.h>

#include "auditor/cli/frame/output.h"
#include "auditor/sledger/help_pages.h"

#define ANY_NUMBER UINT32_MAX

static const struct command commands[] = {
	{"status", 2, 0, OUTCOME_FAILED, command_status, "", "status", "the cluster on one screen"},
	{"explain", 3, 2, OUTCOME_FAILED, command_explain,
	 "sacct slurm-config slurmd-log kernel-log boot-time", "explain ID|job J|node N",
	 "what happened and what to do; why a job waits or ended"},
	{"summary", 2, 0, OUTCOME_FAILED, command_summary, "since until output", "summary",
	 "what wrong counters and stuck jobs have cost"},
	{"guard", 1, ANY_NUMBER, OUTCOME_UNKNOWN, command_guard,
	 "dry-run force slurmctld timeout watch", "guard -- COMMAND",
	 "reconfigure or restart, with checks before and after"},
	{"preflight", 2, ANY_NUMBER, OUTCOME_UNKNOWN, command_preflight,
	 "rehearse slurm-config slurmctld", "preflight",
	 "what would a reconfigure, restart or update do now?"},
	{"repair", 3, 2, OUTCOME_FAILED, command_repair, "dry-run shield", "repair",
	 "correct Slurm's counters; or: pause [MINUTES], resume"},
	{"check", 1, 0, OUTCOME_UNKNOWN, command_check, "nodes jobs", "check",
	 "check the counters once; needs no daemon"},
	{"show", 2, 2, OUTCOME_FAILED, command_show, "severity kind user since until",
	 "show ENTITY [NAME]", "node, job, license, assoc, qos, findings, stats, ..."},
	{"history", 2, 2, OUTCOME_FAILED, command_history, "severity kind user since until limit",
	 "history [node N|job J]", "what jobs took and gave back; findings; repairs"},
	{"watch", 1, 0, OUTCOME_FAILED, command_watch, "", "watch", "the same as they happen"},
	{"ack", 3, ANY_NUMBER, OUTCOME_FAILED, command_ack, "", "ack ID [NOTE]",
	 "mark an incident or a finding as seen"},
	{"silence", 2, ANY_NUMBER, OUTCOME_FAILED, command_silence, "for", "silence [ID|NODES]",
	 "suppress alerts about it for a time"},
	{"unsilence", 3, 1, OUTCOME_FAILED, command_unsilence, "", "unsilence ID|NODES",
	 "end a silence early"},
	{"drains", 2, 1, OUTCOME_FAILED, command_drains, "", "drains [LIST]",
	 "list the nodes that sledger drained; needs no daemon"},
	{"undrain", 3, 1, OUTCOME_FAILED, command_undrain, "dry-run", "undrain [LIST]",
	 "put them back in service; needs no daemon"},
	{"report", 4, ANY_NUMBER, OUTCOME_FAILED, command_report,
	 "output anonymize since until slurm-version", "report ID [LOG]...",
	 "write a page for a ticket"},
	{"defects", 2, 1, OUTCOME_FAILED, command_defects, "", "defects [RELEASE]",
	 "what can go wrong on this Slurm, and how to avoid it"},
	{"acct", 3, 0, OUTCOME_UNKNOWN, command_acct,
	 ("jobs user nodes nodelist since starttime until endtime sacct slurm-config slurmd-log "
	  "kernel-log boot-time"),
	 "acct", "tell which job accounting records are false"},
	{"scan", 2, ANY_NUMBER, OUTCOME_UNKNOWN, command_scan, "since until slurm-version",
	 "scan [LOG]...", "find the incidents in old slurmctld logs"},
	{"replay", 4, 1, OUTCOME_UNKNOWN, command_replay, "", "replay FILE",
	 "repeat the checks on a recording of sledgerd's"},
	{"doctor", 2, 0, OUTCOME_UNKNOWN, command_doctor, "", "doctor",
	 "check access to the controller, log, munged and state"},
	{"alert", 2, 1, OUTCOME_FAILED, command_alert, "", "alert test",
	 "send a test alert to each receiver"},
	{"ping", 2, 0, OUTCOME_FAILED, command_ping, "", "ping", "ask whether sledgerd is up"},
	{"help", 2, 1, OUTCOME_UNKNOWN, command_help, "", "help [COMMAND]",
	 "its options, with examples"},
};

const struct command *command_find(const char *word)
{
	for (size_t i = 0; word && i < G_N_ELEMENTS(commands); i++)
		if (keyword_matches(word, commands[i].name, commands[i].shortest))
			return &commands[i];
	return NULL;
}

static void print_overview(void)
{
	printf("Usage: sledger [OPTION]... [COMMAND]\n"
	       "Check what Slurm's controller counts against what its jobs hold.\n\nCommands:\n");
	for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
		printf("  %-24s %s\n", commands[i].synopsis, commands[i].summary);
	printf("\nOptions:\n"
	       "  -a, --all                also what is closed, ended or left out\n"
	       "  -d, --details            also timelines, evidence and the jobs' owners\n"
	       "  -f, --config=FILE        default: $SLEDGER_CONF, or sledger.conf beside "
	       "slurm.conf\n"
	       "      --json               print JSON\n"
	       "  -o, --oneliner           one line for each record\n"
	       "  -Q, --quiet              print only records and errors\n"
	       "  -h, --help\n"
	       "  -V, --version\n"
	       "\nKeywords can be shortened, in any case. With no command there is a prompt.\n");
}

enum outcome command_help(const struct invocation *invocation)
{
	const char *word = invocation->word_count ? invocation->words[0] : NULL;
	const struct command *command = command_find(word);

	if (word && !command)
		return complain(invocation, OUTCOME_UNKNOWN,
				"unknown command '%.60s'; try 'sledger help'", word);
	if (command && command->run != command_help)
		printf("Usage: sledger %s\n\n%s", command->synopsis, help_page(command->name));
	else
		print_overview();
	return OUTCOME_OK;
}
