sledgerd(8)

# NAME

sledgerd - keep an independent ledger beside a Slurm controller

# SYNOPSIS

*sledgerd* [*-D*] [*-t*] [*-f* _FILE_]

# DESCRIPTION

*sledgerd* works out from job records what every job holds on every node, and compares that with
the memory, GRES and CPU counters of slurmctld. It also asks each slurmd what it runs, to find stuck
jobs, ghost jobs and orphan steps. It keeps a history, sends alerts, and answers *sledger*(1).
It changes nothing unless it is asked to repair or Repair is set.

Run it on the controller's host as SlurmUser or root. Any other user can audit but not repair.

# OPTIONS

*-D*, *--foreground*
	Do not detach, and log to standard error. Under systemd it reports readiness and feeds the
	watchdog.

*-f*, *--config* _FILE_
	Read _FILE_, not $SLEDGER_CONF or the sledger.conf beside slurm.conf.

*-t*, *--test-config*
	Check the configuration and the files that it names, and exit 0 or 1.

*--test-alerts*
	Send a test alert to each receiver, print the outcomes as JSON, and exit 0 or 1.

*-h*, *--help*, *-V*, *--version*
	Print help or the version.

# SIGNALS

*SIGHUP*
	Reload. A configuration that is wrong, or cannot be read and checked within 20 s, is logged,
	and the old one stays. Auditing goes on meanwhile.

*SIGTERM*, *SIGINT*
	Stop. Undelivered alerts go out after the next start.

# FILES

_/var/lib/sledger/journal.db_
	The journal. Its folder is locked, so only one daemon can use it.

_/run/sledger/sledger.sock_
	The control socket.

_/etc/default/sledgerd_, _/etc/sysconfig/sledgerd_
	The unit's environment, for SLURM_CONF or https_proxy.

It does not start if its configuration, StateDir or AlertProgram could be changed by anyone but
root, SlurmUser, ServiceUser or its own user. That goes for every link and folder on the way to them.

# SEE ALSO

*sledger*(1), *sledger.conf*(5), and runbook.md in share/doc/sledger.
