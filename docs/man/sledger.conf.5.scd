sledger.conf(5)

# NAME

sledger.conf - configuration of sledgerd and sledger

# DESCRIPTION

The file is optional. It is looked for at *-f* _FILE_, then $SLEDGER_CONF, then beside slurm.conf.
On a configless host it is then looked for in the system's folder for slurm.conf, such as /etc/slurm.
The syntax is that of *slurm.conf*(5): Key=Value with keys in any case, # comments, quotes and
Include. A reload applies every key but StateDir, Socket, RecordFile and RecordSizeMB.

# ALERTS AND METRICS

*AlertProgram*
	Absolute path of a program that gets each alert as JSON on standard input.

*MailTo*, *MailFrom*
	Recipients, between commas, and the sender. They get one mail when an incident opens and one
	when it ends, through the host's sendmail. Default: no mail.

*AlertPer*
	*finding* or *incident*. With *incident*, findings that have one cause send one alert
	when they begin and one when they end. Default: finding.

*AlertNames*
	*yes* lets alerts name users and accounts. Default: no.

*ReminderInterval*
	Seconds between reminders of sledger's drains and of critical findings that nobody has
	acknowledged. Default: 0, for never.

*AlertmanagerURL*
	Base URLs of up to eight Alertmanager instances, between commas.

*AlertmanagerAuthFile*
	A file with USER:PASSWORD or a bearer token for them. Others must not be able to read it.

*WebhookURL*, *WebhookURLFile*
	Where to post each alert for Slack or Mattermost; or a file, unreadable by others, with that URL.

*TLSCAFile*
	Certificates to verify https receivers by. Default: the system's.

*AlertTimeout*
	Seconds that one delivery may take. Default: 10.

*RunbookURL*
	Where alerts say the runbook is. Default: the installed runbook.md.

*MetricsAddr*
	Serve /metrics on PORT, HOST:PORT or [IPv6]:PORT. Default: off.

# ACCESS

*AllowGroup*
	A group that may read and acknowledge, besides root and SlurmUser.

*UsersMayExplain*
	Whether any user may run *sledger explain job* on their own jobs: yes or no. Default: yes.

*UserRateLimit*
	How many such questions one user may ask in a minute. Default: 10.

*Listen*
	Also answer *sledger* on TCP, at an address as above. Default: off.

*ServiceUser*
	The daemon's user, if neither root nor SlurmUser. Clients believe its answers.

# REPAIR

*Repair*
	off, dry-run, contain or auto. Default: off.

*RepairInterval*
	Least seconds between automatic rebuilds. Default: 600.

*RepairExclude*
	Nodes that are never drained and never the reason for a rebuild.

*MaxDrainedNodes*
	Most nodes drained by sledger at one time. Default: 10.

# AUDITING

*Interval*
	Seconds between audits when the log shows nothing sooner. Default: 5.

*BudgetPercent*
	Part of the controller's time for reads of all jobs that nothing forces. Default: 1.

*AuditUsage*
	Whether licences, associations and QOS are audited: yes or no. Default: yes.

*StuckSeconds*
	Seconds that a job may spend completing, or in its Prolog, before it counts as stuck. Set it
	above the time of your slowest honest Prolog or Epilog. Default: 300.

*AskNodes*
	Whether sledgerd asks each slurmd what it runs: yes or no. Without that it finds no ghost
	jobs or orphan steps, and often cannot tell why a job is stuck. Default: yes.

*AccountingInterval*
	Seconds between checks of newly finished jobs in slurmdbd, and a twelfth of the time between
	searches for runaway jobs; 0 for never. Default: 300.

*LogFile*
	A path, journal, journal:/FOLDER or none. Default: SlurmctldLogFile, or else journal.
	One that is set here, and cannot be followed for 30 s, opens a blind finding.

*ControllerNumber*
	Which SlurmctldHost line, from 1, is this host. Default: by its name.

# REHEARSAL

*Rehearse*
	auto, yes or no: the default of *--rehearse*. Default: auto.

*RehearsalDir*
	Where a rehearsal keeps its private copy, on a local file system. Default: /var/tmp.

*RehearsalMemoryMB*
	The copy's memory cap. Default: 0, for half of what is free.

*RehearsalTimeout*
	Seconds that a copy may live, and that a second caller waits for it. Default: 300.

*SlurmctldPath*
	The installed slurmctld, which is the one rehearsed. Default: searched for.

# FILES

*StateDir*
	Holds the journal, on a local file system. Default: /var/lib/sledger.

*Socket*
	The control socket. Default: /run/sledger/sledger.sock.

*RetentionDays*, *JournalSizeMB*
	Age past which history and closed findings are removed, and size past which the oldest
	allocations and releases of jobs are removed sooner. Defaults: 30 and 1024.

*RecordFile*, *RecordSizeMB*
	Append every observation to this file, for *sledger replay*, up to that size. Defaults: none
	and 1024.

# EXAMPLES

```
AlertmanagerURL=http://localhost:9093
MetricsAddr=127.0.0.1:9825
AllowGroup=hpc-admins
```

share/sledger/sledger.conf.example has every key.

# SEE ALSO

*sledger*(1), *sledgerd*(8)
