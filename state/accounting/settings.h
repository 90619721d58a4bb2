/* The part of Slurm's configuration that decides what a record can mean. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* JobAcctGatherType: the plugin that samples a job's use of memory and CPU. */
enum gatherer {
	GATHER_UNKNOWN,
	GATHER_NONE,
	GATHER_LINUX,
	GATHER_CGROUP,
};

enum switch_state {
	SWITCH_UNKNOWN,
	SWITCH_OFF,
	SWITCH_ON,
};

struct acct_settings {
	uint32_t version; /* as version_number() gives it; 0 if unknown */
	enum gatherer gatherer;
	enum switch_state task_cgroup;
	enum switch_state constrains_ram;
	bool constrains_swap;
	bool tracks_by_cgroup;
	bool uses_pss;
	bool no_shared;
	bool kills_over_memory;
	bool has_sample_interval;
	uint32_t sample_seconds;
	double allowed_ram_percent;
	double allowed_swap_percent;
	int64_t least_ram_mb;
};

/* Slurm's defaults, and nothing known. */
struct acct_settings acct_settings_unknown(void);

/* Takes a key of `scontrol show config`, slurm.conf or cgroup.conf. Returns whether it is one that
 * matters. */
bool acct_settings_take(struct acct_settings *settings, const char *key, const char *value);

/* Whether a cgroup limits memory: task/cgroup, with ConstrainRAMSpace or ConstrainSwapSpace. */
enum switch_state acct_settings_enforce_memory(const struct acct_settings *settings);
/* Whether Slurm itself kills for memory. Not seeing that setting means "off" only if Slurm's
 * configuration was read, which a known JobAcctGatherType shows. */
enum switch_state acct_settings_kill_over_memory(const struct acct_settings *settings);

/* Whether the release reports an OOM kill in extern steps where there was none. */
bool version_invents_ooms(uint32_t version);

/* Sentences on what will produce false records. The caller frees the array only. */
GPtrArray *acct_settings_warnings(const struct acct_settings *settings);
