#include "state/rehearsal/edits.h"

#include <string.h>

#include "state/base/version.h"

/* Not settings, or ones that slurmctld fills in for itself. */
static const char *const computed_keys[] = {"BOOT_TIME",
					    "HASH_VAL",
					    "NEXT_JOB_ID",
					    "SLURM_CONF",
					    "SLURM_VERSION",
					    "MULTIPLE_SLURMD",
					    "AccountingStorageTRES",
					    "HealthCheckTimeout",
					    "MaxDBDMsgs",
					    "MaxNodeCount",
					    "PrioritySiteFactorPlugin",
					    NULL};

static const char *const keys_of_slurmd[] = {"AcctGatherEnergyType",
					     "AcctGatherFilesystemType",
					     "AcctGatherInterconnectType",
					     "AcctGatherProfileType",
					     "CoreSpecPlugin",
					     "CredType",
					     "Epilog",
					     "GresTypes",
					     "HealthCheckProgram",
					     "JobAcctGatherParams",
					     "JobAcctGatherType",
					     "JobContainerType",
					     "LaunchParameters",
					     "MpiDefault",
					     "NamespaceType",
					     "PlugStackConfig",
					     "ProctrackType",
					     "Prolog",
					     "PrologFlags",
					     "SlurmdLogFile",
					     "SlurmdParameters",
					     "SlurmdPidFile",
					     "SlurmdPort",
					     "SlurmdSpoolDir",
					     "SlurmdUser",
					     "SwitchType",
					     "TaskEpilog",
					     "TaskPlugin",
					     "TaskPluginParam",
					     "TaskProlog",
					     "TmpFS",
					     "UsePam",
					     NULL};

/* These can end a job or take a node away when a timer next runs. */
static const char *const delayed_keys[] = {"AccountingStorageEnforce",
					   "BatchStartTimeout",
					   "DependencyParameters",
					   "OverTimeLimit",
					   "PreemptExemptTime",
					   "PreemptMode",
					   "PreemptParameters",
					   "PreemptType",
					   "ResumeTimeout",
					   "ResvOverRun",
					   "SuspendExcNodes",
					   "SuspendExcParts",
					   "SuspendExcStates",
					   "SuspendTime",
					   "VSizeFactor",
					   NULL};

static bool differs(const char *a, const char *b)
{
	return strcmp(a ? a : "", b ? b : "") != 0;
}

static void add_differing_keys(const struct settings *these, const struct settings *others,
			       struct forecast *forecast)
{
	FOR_EACH_VALUE (const struct setting, setting, these->values)
		if (differs(setting->value, settings_get(others, setting->key)) &&
		    !g_strv_contains(computed_keys, setting->key))
			forecast_add_edited_key(forecast, setting->key);
}

void edits_find_keys(const struct settings *running, const struct settings *file,
		     struct forecast *forecast)
{
	if (running->hash == file->hash)
		return;
	add_differing_keys(running, file, forecast);
	add_differing_keys(file, running, forecast);
}

void edits_find_lines(const struct inventory *running, const struct inventory *copy,
		      struct forecast *forecast)
{
	bool nodes = g_hash_table_size(running->nodes) != g_hash_table_size(copy->nodes);
	bool partitions =
		g_hash_table_size(running->partitions) != g_hash_table_size(copy->partitions);
	GHashTableIter each;
	void *name = NULL;
	void *value = NULL;

	for (g_hash_table_iter_init(&each, running->nodes);
	     g_hash_table_iter_next(&each, &name, &value);) {
		const struct node_setup *before = value;
		const struct node_setup *after = inventory_node(copy, name);
		nodes |= !after || after->sizes != before->sizes ||
			 after->address != before->address || after->features != before->features;
	}
	for (g_hash_table_iter_init(&each, running->partitions);
	     g_hash_table_iter_next(&each, &name, &value);)
		partitions |= g_hash_table_lookup(copy->partitions, name) != value;
	if (nodes)
		forecast_add_edited_key(forecast, "NodeName");
	if (partitions)
		forecast_add_edited_key(forecast, "PartitionName");
}

GPtrArray *edits_find_lost_partitions(const struct audit *live, const struct settings *running,
				      GHashTable *configured)
{
	g_autoptr(GPtrArray) records = audit_jobs(live);
	GPtrArray *lost = g_ptr_array_new();

	/* With this flag a reconfigure keeps the partitions that slurm.conf lacks. */
	if (*settings_option(running, "ReconfigFlags", "KeepPartInfo"))
		return lost;
	FOR_EACH_POINTER (const struct job_record, record, records) {
		if (!record->partition || job_phase_is_over(record->phase))
			continue;
		g_auto(GStrv) names = g_strsplit(record->partition, ",", -1);
		for (char *const *each = names; *each; each++) {
			const char *name = g_intern_string(*each);
			if (!g_hash_table_contains(configured, name) &&
			    !g_ptr_array_find(lost, name, NULL))
				g_ptr_array_add(lost, (void *)name);
		}
	}
	return lost;
}

void edits_take_override(const struct settings *running, const struct settings *file,
			 const char *key, bool is_set, bool harmless, struct forecast *forecast)
{
	const char *colon = strchr(key, ':');
	g_autofree char *name = g_strndup(key, strcspn(key, ":"));

	if (!file) {
		if (is_set && !harmless)
			gap_add_name(forecast_gap(forecast, GAP_KEYS,
						  "the copy ran without them, and the installed "
						  "libslurm cannot "
						  "read the file to tell whether they were edited"),
				     key);
	} else if (!settings_get(running, name) && !settings_get(file, name)) {
		/* Slurm does not print this key, so any edit of the file may have changed it. */
		if (is_set && running->hash != file->hash)
			gap_add_name(forecast_gap(forecast, GAP_SECRETS,
						  "the copy ran without them, and the controller "
						  "does not tell "
						  "its own values, so an edit would go unseen"),
				     key);
	} else if (forecast_edits_key(forecast, name) &&
		   (!colon || settings_option(running, name, colon + 1) !=
				      settings_option(file, name, colon + 1))) {
		gap_add_name(
			harmless ? forecast_gap(forecast, GAP_DELAYED,
						"they were edited, and the copy ran with other "
						"values; they act only after the start")
				 : forecast_gap(forecast, GAP_KEYS,
						"they were edited, and the copy cannot try them"),
			key);
	}
}

void edits_take_unseen_keys(struct forecast *forecast)
{
	FOR_EACH_POINTER (const char, key, forecast->edited_keys) {
		if (g_strv_contains(keys_of_slurmd, key))
			forecast_leave_to_slurmd(forecast, key);
		else if (g_strv_contains(delayed_keys, key))
			gap_add_name(forecast_gap(forecast, GAP_DELAYED,
						  "they can end jobs or take nodes away some time "
						  "after the start"),
				     key);
	}
}

/* Whether jobs cannot start without this script. They can without others, such as MailProg. */
static bool is_needed_by_jobs(const char *key)
{
	return strcmp(key, "PrologSlurmctld") == 0 || strcmp(key, "ResumeProgram") == 0;
}

void edits_take_script(const struct rehearsal_script *script, struct forecast *forecast)
{
	g_autofree char *sentence =
		g_strdup_printf("%s: %s: %s", script->key, script->path, script->problem);

	if (script->unchecked)
		gap_add_name(forecast_gap(forecast, GAP_SCRIPTS, script->problem), script->key);
	else if (script->fatal)
		forecast_no_start(forecast, sentence);
	else if (is_needed_by_jobs(script->key) && forecast_edits_key(forecast, script->key))
		forecast_add_hazard(forecast, EFFECT_HURTS_JOBS, NULL, NULL,
				    "new jobs would not start: %s", sentence);
	else
		g_ptr_array_add(forecast->notes, g_steal_pointer(&sentence));
}

void edits_take_empty_state_folder(const struct audit *live, const char *folder,
				   struct forecast *forecast)
{
	g_autoptr(GPtrArray) records = audit_jobs(live);
	struct finding *hazard = NULL;

	FOR_EACH_POINTER (const struct job_record, record, records) {
		if (job_phase_is_over(record->phase))
			continue;
		if (!hazard)
			hazard = forecast_add_hazard(
				forecast, EFFECT_ENDS_JOBS, NULL, NULL,
				"every job would be lost: the new StateSaveLocation, %s, holds "
				"no saved jobs; stop slurmctld and move them there first",
				folder);
		job_ids_add(hazard->jobs, record->id);
	}
}

void edits_note_untried_reconfigure(const struct audit *live, struct forecast *forecast)
{
	const uint32_t version = version_number(audit_facts(live)->version);

	if (!rebuild_kinds_have(rebuild_kinds_that_restart(version), REBUILD_RECONFIGURE))
		forecast_gap(
			forecast, GAP_RECONFIGURE,
			"this was a restart, and before 23.11 a reconfigure takes another path: "
			"it can spare a job that a restart ends, and refuses some edits");
}
