#include "state/accounting/settings.h"

#include <string.h>

#include "state/base/version.h"

enum {
	BYSTANDERS_FIXED = 220504, /* from 22.05.4, an OOM kill marks only its own step */
	NUMBER_LIMIT = 1000000,
};

struct acct_settings acct_settings_unknown(void)
{
	return (struct acct_settings){.allowed_ram_percent = 100, .least_ram_mb = 30};
}

/* The number that `value` begins with, up to NUMBER_LIMIT; 0 if there is none or it is negative. */
static double number_in(const char *value)
{
	const double number = g_ascii_strtod(value, NULL);

	return number > 0 ? MIN(number, NUMBER_LIMIT) : 0;
}

/* Takes a key of cgroup.conf and its value, both in lower case. False if the key is not of use. */
static bool take_cgroup_key(struct acct_settings *settings, const char *key, const char *value)
{
	const bool yes = strcmp(value, "yes") == 0 || strcmp(value, "true") == 0;

	if (strcmp(key, "constrainramspace") == 0)
		settings->constrains_ram = yes ? SWITCH_ON : SWITCH_OFF;
	else if (strcmp(key, "constrainswapspace") == 0)
		settings->constrains_swap = yes;
	else if (strcmp(key, "allowedramspace") == 0 && number_in(value) > 0)
		settings->allowed_ram_percent = number_in(value);
	else if (strcmp(key, "allowedswapspace") == 0)
		settings->allowed_swap_percent = number_in(value);
	else if (strcmp(key, "minramspace") == 0)
		settings->least_ram_mb = (int64_t)number_in(value);
	else
		return false;
	return true;
}

static enum gatherer gatherer_named(const char *value)
{
	if (strstr(value, "cgroup"))
		return GATHER_CGROUP;
	return strstr(value, "linux") ? GATHER_LINUX : GATHER_NONE;
}

bool acct_settings_take(struct acct_settings *settings, const char *key, const char *value)
{
	g_autofree char *name = g_ascii_strdown(key, -1);
	g_autofree char *text = g_ascii_strdown(value ? value : "", -1);
	const char *task = strstr(text, "task=");

	if (strcmp(name, "slurm_version") == 0) {
		settings->version = version_number(text);
	} else if (strcmp(name, "jobacctgathertype") == 0) {
		settings->gatherer = gatherer_named(text);
	} else if (strcmp(name, "jobacctgatherparams") == 0) {
		settings->uses_pss = strstr(text, "usepss") != NULL;
		settings->no_shared = strstr(text, "noshare") != NULL;
		settings->kills_over_memory |= strstr(text, "overmemorykill") != NULL;
	} else if (strcmp(name, "memlimitenforce") == 0) {
		settings->kills_over_memory |= strcmp(text, "yes") == 0;
	} else if (strcmp(name, "jobacctgatherfrequency") == 0) {
		/* Slurm takes "task=30,energy=60", or a bare number as the interval for tasks. */
		settings->has_sample_interval = task || g_ascii_isdigit(*text);
		settings->sample_seconds =
			(uint32_t)number_in(task ? task + strlen("task=") : text);
	} else if (strcmp(name, "taskplugin") == 0) {
		settings->task_cgroup = strstr(text, "cgroup") ? SWITCH_ON : SWITCH_OFF;
	} else if (strcmp(name, "proctracktype") == 0) {
		settings->tracks_by_cgroup = strstr(text, "cgroup") != NULL;
	} else {
		return take_cgroup_key(settings, name, text);
	}
	return true;
}

enum switch_state acct_settings_enforce_memory(const struct acct_settings *settings)
{
	/* ConstrainSwapSpace limits RAM too, even with ConstrainRAMSpace=no. */
	const enum switch_state limited =
		settings->constrains_swap ? SWITCH_ON : settings->constrains_ram;

	if (settings->task_cgroup == SWITCH_OFF || limited == SWITCH_OFF)
		return SWITCH_OFF;
	return settings->task_cgroup == SWITCH_ON && limited == SWITCH_ON ? SWITCH_ON
									  : SWITCH_UNKNOWN;
}

enum switch_state acct_settings_kill_over_memory(const struct acct_settings *settings)
{
	if (settings->kills_over_memory)
		return SWITCH_ON;
	return settings->gatherer == GATHER_UNKNOWN ? SWITCH_UNKNOWN : SWITCH_OFF;
}

bool version_invents_ooms(uint32_t version)
{
	return version == 200206 || version == 201100; /* 20.02.6 and 20.11.0 */
}

GPtrArray *acct_settings_warnings(const struct acct_settings *settings)
{
	const bool sums = settings->gatherer == GATHER_LINUX;
	const struct {
		bool applies;
		const char *text;
	} warnings[] = {
		{sums && !settings->uses_pss,
		 "jobacct_gather/linux counts shared pages once for each process, so the MaxRSS of "
		 "a job that forks is too high. "
		 "Use jobacct_gather/cgroup, or else JobAcctGatherParams=UsePss."},
		{sums && !settings->uses_pss && settings->kills_over_memory,
		 "OverMemoryKill uses that inflated total, so it can kill a job that forks "
		 "although the job is within its limit. Add UsePss, or enforce limits with "
		 "task/cgroup instead."},
		{sums && settings->no_shared,
		 "JobAcctGatherParams=NoShared does not help with forks, and hides shared memory."},
		{sums && settings->tracks_by_cgroup,
		 "jobacct_gather/linux with proctrack/cgroup loses the TotalCPU of child processes "
		 "when a job is cancelled or times out. "
		 "Use jobacct_gather/cgroup."},
		{settings->gatherer == GATHER_NONE ||
			 (settings->has_sample_interval && settings->sample_seconds == 0),
		 "Jobs are not sampled while they run, so MaxRSS and TotalCPU cannot be checked. "
		 "Set JobAcctGatherType and JobAcctGatherFrequency."},
		{settings->gatherer == GATHER_CGROUP && version_invents_ooms(settings->version),
		 "With jobacct_gather/cgroup this release marks extern steps OUT_OF_MEMORY when "
		 "nothing was killed. Upgrade to 20.02.7 or 20.11.1."},
		{settings->version && settings->version < BYSTANDERS_FIXED &&
			 acct_settings_enforce_memory(settings) == SWITCH_ON,
		 "This release marks other steps of a job OUT_OF_MEMORY when one step has a "
		 "process killed. Upgrade to 22.05.4 or later."},
	};
	GPtrArray *texts = g_ptr_array_new();

	for (size_t i = 0; i < G_N_ELEMENTS(warnings); i++)
		if (warnings[i].applies)
			g_ptr_array_add(texts, (void *)warnings[i].text);
	return texts;
}
