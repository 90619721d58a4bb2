sledger(1)

# NAME

sledger - find a Slurm cluster's wrong counters, stuck jobs and false job records

# SYNOPSIS

*sledger* [_OPTION_]... [_COMMAND_]

# DESCRIPTION

*sledger* inspects the ledger that *sledgerd*(8) keeps, and audits a controller, old logs and
accounting records by itself. As with *scontrol*(1), keywords can be shortened in any case, nodes
are host lists, and with no command there is a prompt. A job is named as *squeue*(1) shows it: 12,
5_4 or 7+1.

# COMMANDS

These ask the daemon:

*status*
	The cluster on one screen: the verdict, incidents, hazards, drains, lost capacity, coverage
	and the daemon's health.

*explain* _ID_
	What happened in an incident or a finding, who is hurt and what to do. Without the daemon it
	reads the journal.

*explain job* _ID_, *explain node* _NAME_
	Why a job waits and whether it can ever start, whether it shares what it should not, or why
	it ended; what is wrong on a node, and who waits for it.

*show* *node* [_LIST_] | *job* [_ID_] | *license* [_NAME_] | *assoc* [_NAME_] | *qos* [_NAME_]
	What jobs hold, beside the controller's counters.

*show* *findings* [_ID_|_LIST_] | *stats* | *config* | *repair*
	Findings; coverage and cost; settings; drains.

*history* [*node* _LIST_ | *job* _ID_], *watch*
	What jobs took and gave back, when Slurm rebuilt its counters, findings and repairs; the
	same as they happen.

*ack* [*finding*] _ID_ [_NOTE_]
	Mark an incident or a finding as seen, which ends its reminders. With *finding*, an
	incident's id means only its first finding.

*silence* [_ID_ | _LIST_ *--for* _TIME_ [_NOTE_]], *unsilence* _ID_ | _LIST_
	Hold back new alerts about an incident, a finding or nodes for a time such as 30minutes,
	2hours or 3days, or list the silences; end one. Audits, repairs and *blind* alerts go on.

*summary* [*-S* _TIME_ [*-E* _TIME_]] [*--output* _FILE_]
	Incidents by cause, hours lost or oversubscribed, users affected, time to detect and to
	cure, repairs, guarded changes, and the time that was not seen; by default for the last seven
	days. With *--output* it writes an HTML page with charts. Without the daemon it reads the
	journal.

*repair* [*pause* [_MINUTES_] | *resume*]
	Correct the wrong counters, after showing the plan and asking; or pause and resume
	automatic repair.

*guard* -- _COMMAND_
	Try the change on a test copy of slurmctld, show the plan and ask;
	drain the nodes at risk, run _COMMAND_ once and without a
	shell, audit, undrain the sound nodes, and watch jobs and nodes. It refuses if a job would
	end, the controller would not start, a change could not be tried or a node at risk cannot be
	drained.

*ping*
	Tell whether the daemon answers.

These need no daemon:

*check* [*--nodes* _FILE_ *--jobs* _FILE_]
	Audit the controller once, or saved output of *scontrol -a -d show node* and *show job*.

*preflight* [*--rehearse* _WHEN_] [*--slurm-conf* _FILE_] [*--slurmctld* _PATH_] [-- _COMMAND_]
	Tell what a reconfigure, a restart, an upgrade or an scontrol command would change, whom it would
	hurt, and what could not be checked. It exits 2 if a job would end or slurmctld would not start,
	and 3 if the change could not be tried.

*defects* [_RELEASE_]
	List what can go wrong on this Slurm or that release, and how to avoid it.

*drains* [_LIST_], *undrain* [_LIST_]
	List or undrain the nodes that sledger has drained.

*scan* [_LOG_]...
	Find the incidents and stuck jobs in old logs of slurmctld, or in standard input.

*report* _ID_ [_LOG_]... *--output* _FILE_
	Write an HTML page on a finding, or with logs on that incident of their scan.

*replay* _FILE_
	Audit again what the daemon has saved in its RecordFile.

*acct*
	Tell which job accounting records are false.

*doctor*
	Check access to the controller, its log, munged and StateDir, and Slurm's rate limit on this user,
	and tell how to mend each.

*help* [_COMMAND_]
	List the commands, or give the options of one with examples.

*alert test*
	Send a test alert to each receiver.

# OPTIONS

*-a*, *--all*
	Also closed findings and ended jobs.

*-d*, *--details*
	Also timelines, evidence and the jobs' owners.

*-f*, *--config* _FILE_
	The *sledger.conf*(5) to read.

*--json*, *-o*, *--oneliner*, *-Q*, *--quiet*
	JSON; one line for each record; only records and errors.

*--dry-run*, *-y*, *--yes*
	For *guard*, *repair* and *undrain*: only show; do not ask.

*--shield*
	For *repair*: drain the nodes at risk, and rebuild in spite of hazards.

*--force*, *--timeout* _SECONDS_
	For *guard*: run the command where it would refuse; the limit for the command, and again for
	the controller (180).

*--watch* _SECONDS_
	For *guard*: how long to watch jobs and nodes after the command (30).

*-S*, *--since* _TIME_, *-E*, *--until* _TIME_
	YYYY-MM-DD[THH:MM[:SS]], today, yesterday or now-2hours.

*--severity* _LIST_, *--kind* _LIST_, *-u*, *--user* _LIST_
	Filter *show findings* and *history*, as *-S* and *-E* do too.

*--for* _TIME_
	How long a silence lasts.

*--limit* _N_
	The last _N_ entries of *history*.

*--rehearse* *auto*|*yes*|*no*
	Whether *preflight* starts a test copy of slurmctld. With *auto* it does if files were edited
	or given, or at a terminal. With *yes* it exits 3 if it cannot.

*--slurm-conf* _FILE_, *--slurmctld* _PATH_
	For *preflight*: try this slurm.conf and the files beside it, or this slurmctld, before they are
	installed.

*--slurm-version* _VERSION_
	For a log that does not give it.

*--anonymize*
	Replace the names of hosts, users, accounts, partitions, QOS and the cluster in a report.

*-j*, *--jobs* _LIST_, *-u*, *--user* _LIST_, *-N*, *--nodelist* _LIST_, *--starttime*, *--endtime*
	For *acct*, as for *sacct*(1).

*--sacct* _FILE_, *--slurm-config* _FILE_
	For *acct*: saved output of sacct, in place of slurmdbd, and of *scontrol show config*.

*--slurmd-log* _FILE_, *--kernel-log* [_NODELIST_=|ALL=]_FILE_, *--boot-time* _TIME_
	For *acct* and *explain job*: evidence of memory kills. Raw dmesg needs the node's boot time.

*-h*, *--help*, *-V*, *--version*
	Print help or the version.

# EXIT STATUS

*check*, *preflight*, *scan*, *replay*, *acct* and *doctor* exit 0 if all is clean, 1 for a
warning, 2 for something critical, and 3 if they could not tell. The others exit 0 or 1, but
for *guard*:

[[ 0
:[ The command succeeded, ended no job and lost no node.
|  1
:  It succeeded, but the audit found something to look into.
|  2
:  Not run: refused, declined or called off.
|  3
:  Not run: bad usage, or no daemon or controller.
|  4
:  The command failed.
|  5
:  The command hung, and was killed.
|  6
:  The controller has not come back, or has died.
|  7
:  The command succeeded, but the audit's result could not be had.

# AUTHORIZATION

Root and SlurmUser may do everything. Members of AllowGroup may only read and acknowledge. Any other
user may run *explain job* on their own jobs, unless UsersMayExplain=no. A sudo rule
that allows *sledger guard* with any arguments allows every command.

# ENVIRONMENT VARIABLES

*SLURM_CONF*, *SLEDGER_CONF*
	The paths of slurm.conf and sledger.conf.

*NO_COLOR*
	Turns off colour, which is used only on a terminal.

# EXAMPLES

```
sledger status
sledger explain job 5_4
sledger guard -- scontrol reconfigure
sledger scan /var/log/slurm/slurmctld.log*
sledger acct -j 1041
```

# SEE ALSO

*sledgerd*(8), *sledger.conf*(5), and the manual in share/doc/sledger, which begins with get-started.md.
