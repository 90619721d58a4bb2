/* The optional files of `sledger acct`. `latest` gives stamps without a year theirs. */
#pragma once

#include "protocol/text/text_file.h"
#include "state/accounting/evidence.h"
#include "state/accounting/settings.h"

/* `scontrol show config`, or slurm.conf and cgroup.conf. */
bool slurm_config_read(struct text_file *file, struct acct_settings *settings, GError **error);

struct kernel_log_origin {
	const char *nodes; /* a host list or "ALL"; NULL to go by the hosts in its lines */
	int64_t latest;
	int64_t boot_time; /* for raw dmesg; 0 if unknown */
};

/* dmesg in any form, syslog or journalctl. */
bool kernel_log_read(struct text_file *file, struct kernel_log_origin origin,
		     struct acct_evidence *evidence, GError **error);
bool slurmd_log_read(struct text_file *file, int64_t latest, struct acct_evidence *evidence,
		     GError **error);
