#include "auditor/sledger/help_pages.h"

#include <glib.h>

#define WINDOW_OPTIONS                                                                             \
	"  -S, --since=TIME       YYYY-MM-DD[THH:MM[:SS]], today or now-2hours\n"                  \
	"  -E, --until=TIME\n"
#define FILTER_OPTIONS                                                                             \
	"      --severity=LIST    critical, warning, info\n"                                       \
	"      --kind=LIST        undercount, leak, double_booked, hazard, ...\n"                  \
	"  -u, --user=LIST        about these users' jobs\n" WINDOW_OPTIONS
#define EVIDENCE_OPTIONS                                                                           \
	"      --sacct=FILE       saved sacct output, in place of slurmdbd\n"                      \
	"      --slurm-config=F   saved 'scontrol show config'\n"                                  \
	"      --kernel-log=[NODELIST=|ALL=]FILE   dmesg, syslog or journalctl; may be repeated\n" \
	"      --slurmd-log=FILE  may be repeated\n"                                               \
	"      --boot-time=TIME   of the node, for dmesg without dates\n"
#define PLUGIN_STATUS "Exit status: 0 clean, 1 warning, 2 critical, 3 could not tell.\n"

static const char *const pages[][2] = {
	{"status",
	 "The verdict, then incidents, hazards, drains, lost capacity, coverage and sledgerd's\n"
	 "health. An incident is all the findings that have one cause. A hazard is harm that the\n"
	 "next reconfigure or restart would do.\n\n"
	 "Examples:\n"
	 "  sledger status\n"
	 "  sledger status -a      # every incident\n"
	 "  sledger status -o      # the verdict alone\n"},
	{"explain",
	 "For an incident or a finding: the cause, who is hurt and what to do. For a job: why it\n"
	 "waits, whether it shares what it should not, or how it ended and what is false in its\n"
	 "record. For a node: what is wrong there and who waits for it.\n\n"
	 "Options, for a job that has ended:\n" EVIDENCE_OPTIONS "\n"
	 "Examples:\n"
	 "  sledger explain 310623205\n"
	 "  sledger explain job 5_4\n"
	 "  sledger explain node n1\n"},
	{"summary",
	 "Incidents by cause, hours lost or oversubscribed, users affected, time to detect and to\n"
	 "cure, repairs, the changes that 'guard' made or refused, and the time when sledger was\n"
	 "not watching. By default, the last seven days.\n\n"
	 "Options:\n"
	 "      --output=FILE      write an HTML page with charts; - for standard "
	 "output\n" WINDOW_OPTIONS "\n"
	 "Examples:\n"
	 "  sledger summary -S today\n"
	 "  sledger summary -S now-30days --output month.html\n"
	 "  sledger summary -S 2026-12-01 -E 2026-12-08 --json\n"},
	{"check",
	 "Compares Slurm's counters with what its jobs hold. It needs no daemon, but takes the\n"
	 "causes from one that runs.\n\n"
	 "Options:\n"
	 "      --nodes=FILE       saved 'scontrol -a -d show node', in place of the controller\n"
	 "      --jobs=FILE        saved 'scontrol -a -d show job'\n\n"
	 "Examples:\n"
	 "  sledger check\n"
	 "  sledger check --nodes nodes.txt --jobs jobs.txt\n\n" PLUGIN_STATUS},
	{"preflight",
	 "Tells what a reconfigure, a restart or an scontrol command would change, and which "
	 "jobs,\n"
	 "nodes and counters it would hurt. It tries that on an isolated test copy of "
	 "slurmctld.\n\n"
	 "Options:\n"
	 "      --rehearse=WHEN    auto, yes or no: whether to use the test copy\n"
	 "      --slurm-conf=FILE  try this slurm.conf and the files beside it\n"
	 "      --slurmctld=PATH   try this slurmctld, as for an upgrade\n\n"
	 "Examples:\n"
	 "  sledger preflight\n"
	 "  sledger preflight -- scontrol update PartitionName=main MaxTime=12:00:00\n"
	 "  sledger preflight --slurm-conf new/slurm.conf\n"
	 "  sledger preflight --slurmctld /opt/slurm-26.05/sbin/slurmctld\n\n" PLUGIN_STATUS},
	{"guard",
	 "Tries the change on a test copy of slurmctld, drains the nodes at risk, runs your\n"
	 "command, checks the result and undrains the nodes. It refuses if a job would end.\n\n"
	 "Options:\n"
	 "  -y, --yes              do not ask\n"
	 "      --dry-run          stop after the plan\n"
	 "      --force            run the command where guard would refuse\n"
	 "      --timeout=SECONDS  for the command, and again for the controller (180)\n"
	 "      --watch=SECONDS    how long to watch jobs and nodes afterwards (30)\n"
	 "      --slurmctld=PATH   the slurmctld that the command starts\n\n"
	 "Examples:\n"
	 "  sledger guard -- scontrol reconfigure\n"
	 "  sledger guard --yes -- systemctl restart slurmctld\n\n"
	 "Exit status: 0 done, 1 done but something needs a look, 2 refused, 3 could not begin;\n"
	 "see sledger(1) for a command that fails or hangs.\n"},
	{"repair",
	 "Shows what would correct Slurm's counters, asks, does it and checks the result. It "
	 "never\n"
	 "ends a job. 'pause' stops sledgerd's automatic repairs (Repair=) until 'resume'.\n\n"
	 "Options:\n"
	 "  -y, --yes              do not ask\n"
	 "      --dry-run          only show the plan\n"
	 "      --shield           repair even if that harms other nodes; drain those first\n\n"
	 "Examples:\n"
	 "  sledger repair\n"
	 "  sledger repair pause 60\n"},
	{"show", "  node [LIST]            Slurm's counters beside what jobs hold\n"
		 "  job [ID]               what a job holds on each node\n"
		 "  license [NAME], assoc [ACCOUNT|USER], qos [NAME]\n"
		 "  findings [ID|LIST]     the open ones; with -a or a time, closed ones too\n"
		 "  stats, config, repair\n\n"
		 "Options, for findings:\n" FILTER_OPTIONS "\n"
		 "Examples:\n"
		 "  sledger show node n[1-4]\n"
		 "  sledger show findings --severity=critical\n"
		 "  sledger show findings -u alice -S today\n"},
	{"history",
	 "What jobs took and gave back, when Slurm recomputed its counters, findings and "
	 "repairs.\n\n"
	 "Options:\n" FILTER_OPTIONS "      --limit=N          the last N entries (1000)\n\n"
	 "Examples:\n"
	 "  sledger history node n1 -S now-2hours\n"
	 "  sledger history job 5_4\n"
	 "  sledger history --kind=leak -S today\n"},
	{"watch", "Prints each entry of the history as it is made, until Ctrl-C.\n\n"
		  "Examples:\n"
		  "  sledger watch\n"
		  "  sledger watch --json\n"},
	{"ack",
	 "Stops the reminders about an incident or a finding. You still get an alert when it\n"
	 "closes. 'ack finding ID' acknowledges one finding, not its whole incident.\n\n"
	 "Examples:\n"
	 "  sledger ack 310623205 ticket 4711\n"},
	{"silence",
	 "Suppresses new alerts about an incident, a finding or nodes. Checks and repairs go on,\n"
	 "and so do alerts that sledger itself is not working.\n\n"
	 "Options:\n"
	 "      --for=TIME         30minutes, 2hours, 3days\n\n"
	 "Examples:\n"
	 "  sledger silence n[1-4] --for 2hours rack move\n"
	 "  sledger silence        # list them\n"},
	{"unsilence", "Ends a silence early.\n\n"
		      "Examples:\n"
		      "  sledger unsilence n[1-4]\n"},
	{"drains", "Lists the nodes that sledger has drained, and whether each can be resumed.\n\n"
		   "Examples:\n"
		   "  sledger drains\n"},
	{"undrain",
	 "Resumes nodes that sledger has drained. It never undoes an admin's own drain.\n\n"
	 "Options:\n"
	 "  -y, --yes              do not ask\n"
	 "      --dry-run          only show which\n\n"
	 "Examples:\n"
	 "  sledger undrain n2\n"},
	{"report",
	 "Writes one HTML file for a ticket: a plot, the events and jobs, the relevant settings\n"
	 "and, for a known Slurm bug, how to reproduce it. With logs, ID is a number from "
	 "'scan'.\n\n"
	 "Options:\n"
	 "      --output=FILE      or - for standard output\n"
	 "      --anonymize        replace the names of hosts, users, accounts and partitions\n"
	 "      --slurm-version=V  for a log that does not give it\n" WINDOW_OPTIONS "\n"
	 "Examples:\n"
	 "  sledger report 310623205 --anonymize --output ticket.html\n"
	 "  sledger report 1 slurmctld.log --output ticket.html\n"},
	{"defects", "Lists the known bugs of a Slurm release, and how to avoid each.\n\n"
		    "Examples:\n"
		    "  sledger defects\n"
		    "  sledger defects 24.11\n"},
	{"scan",
	 "Reads slurmctld's logs, compressed or not, or standard input. It needs no Slurm.\n\n"
	 "Options:\n"
	 "      --slurm-version=V  for a log that does not give it\n" WINDOW_OPTIONS "\n"
	 "Examples:\n"
	 "  sledger scan /var/log/slurm/slurmctld.log*\n"
	 "  journalctl -u slurmctld | sledger scan\n\n" PLUGIN_STATUS},
	{"acct", "Tells whether a job's OUT_OF_MEMORY, MaxRSS and TotalCPU are true, and finds "
		 "runaways.\n\n"
		 "Options:\n"
		 "  -j, --jobs=LIST; -u, --user=LIST; -N, --nodelist=LIST   as for sacct\n"
		 "  -S, --starttime=TIME; -E, --endtime=TIME                by default, "
		 "today\n" EVIDENCE_OPTIONS "\n"
		 "Examples:\n"
		 "  sledger acct -j 1041\n"
		 "  sledger acct -S now-7days --kernel-log ALL=kern.log\n\n" PLUGIN_STATUS},
	{"replay",
	 "Repeats the checks on what sledgerd saved in its RecordFile. It needs no Slurm.\n\n"
	 "Examples:\n"
	 "  sledger replay -a recording\n\n" PLUGIN_STATUS},
	{"doctor", "Checks what this user can reach and run, and tells how to fix each problem.\n\n"
		   "Examples:\n"
		   "  sudo -u slurm sledger doctor\n\n" PLUGIN_STATUS},
	{"alert", "Sends a test alert to each receiver, and shows which accepted it.\n\n"
		  "Examples:\n"
		  "  sledger alert test\n"},
	{"ping", "Exits 0 if sledgerd answers.\n\n"
		 "Examples:\n"
		 "  sledger ping\n"},
};

const char *help_page(const char *command)
{
	for (size_t i = 0; i < G_N_ELEMENTS(pages); i++)
		if (g_str_equal(pages[i][0], command))
			return pages[i][1];
	g_assert_not_reached();
}
