#include "state/rehearsal/edits.h"

#include <string.h>

#include "state/base/version.h"
#include "state/defects/catalogue.h"
#include "state/rehearsal/keys.h"

enum {
	/* A timeout of less can take a sound node or srun for dead. */
	LEAST_SAFE_TIMEOUT_SECONDS = 60,
};

void edits_name_keys(struct forecast *forecast, bool settings_edited)
{
	FOR_EACH_POINTER (const struct change, change, forecast->changes) {
		if (change->scope == CHANGE_OF_SETTING && settings_edited)
			forecast_add_edited_key(forecast, change->key);
		else if (change->scope == CHANGE_OF_PARTITION)
			forecast_add_edited_key(forecast, "PartitionName");
		else if (change->scope == CHANGE_OF_NODE)
			forecast_add_edited_key(
				forecast, strcmp(change->key, "Gres") == 0 ? "Gres" : "NodeName");
	}
}

bool edits_are_harmless(const struct forecast *forecast)
{
	FOR_EACH_POINTER (const struct change, change, forecast->changes)
		if (!change_is_harmless(change))
			return false;
	return !forecast->node_lines_edited;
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

static void leave_untried(struct forecast *forecast, const char *key)
{
	gap_add_name(forecast_gap(forecast, GAP_KEYS,
				  "they were edited, and the test copy cannot try them"),
		     key);
}

void edits_take_override(const struct override_evidence *evidence, const char *key, bool is_set,
			 struct forecast *forecast)
{
	if (!evidence->file && is_set)
		gap_add_name(
			forecast_gap(forecast, GAP_KEYS,
				     "the test copy ran without them, and the installed libslurm "
				     "cannot read the file to tell whether they were edited"),
			key);
	else if (forecast_edits_key(forecast, key))
		leave_untried(forecast, key);
	/* Slurm does not print such a key, so any edit of the file may have changed it. */
	else if (is_set && !evidence->knows_loaded_files && !settings_get(evidence->running, key) &&
		 evidence->running->hash != evidence->file->hash)
		gap_add_name(forecast_gap(forecast, GAP_SECRETS,
					  "the test copy ran without them, and neither the "
					  "controller nor sledgerd knows their old values"),
			     key);
}

/* Whether a timeout is newly set or lowered to less than is safe. 0 turns a timeout off. */
static bool is_risky_timeout(const struct change *change)
{
	const uint64_t before = g_ascii_strtoull(change->before, NULL, 10);
	const uint64_t after = g_ascii_strtoull(change->after, NULL, 10);

	return after && after < LEAST_SAFE_TIMEOUT_SECONDS && (!before || after < before);
}

/* Lists an edited key as unchecked if the copy cannot show its effect. An edit that could stop a
 * slurmd or take a sound node for dead is left "untried", which makes the verdict UNKNOWN; the
 * others are only mentioned. */
static void take_unseen_key(const struct change *change, struct forecast *forecast)
{
	const enum key_reach reach = key_reach(change->key);
	const bool is_tried_plugin =
		key_names_plain_plugins(change->before) && key_names_plain_plugins(change->after);

	if (reach == KEY_FOR_JOBS)
		edits_leave_to_nodes(change->key, forecast);
	else if (reach == KEY_OF_SLURMD || (reach == KEY_PLUGIN_OF_SLURMD && !is_tried_plugin) ||
		 (reach == KEY_TIMEOUT && is_risky_timeout(change)))
		leave_untried(forecast, change->key);
	else if (reach == KEY_DELAYED || reach == KEY_TIMEOUT)
		gap_add_name(forecast_gap(forecast, GAP_DELAYED,
					  "they were edited, and take effect only after longer "
					  "than the rehearsal lasts"),
			     change->key);
}

void edits_take_unseen_keys(struct forecast *forecast)
{
	FOR_EACH_POINTER (const struct change, change, forecast->changes)
		if (change->scope == CHANGE_OF_SETTING && forecast_edits_key(forecast, change->key))
			take_unseen_key(change, forecast);
}

void edits_leave_to_nodes(const char *key_or_file, struct forecast *forecast)
{
	gap_add_name(forecast_gap(forecast, GAP_SLURMD,
				  "they were edited, and take effect on the nodes; a script or a "
				  "path that fails there can drain a node or fail new jobs"),
		     key_or_file);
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

	if (script->unchecked && !forecast_edits_key(forecast, script->key))
		return;
	if (script->unchecked)
		gap_add_name(forecast_gap(forecast, GAP_SCRIPTS, script->problem), script->key);
	else if (script->fatal)
		forecast_no_start(forecast, sentence);
	/* The gap names the key itself, so its reason is the sentence without the key. */
	else if (script->is_output && forecast_edits_key(forecast, script->key))
		gap_add_name(forecast_gap(forecast, GAP_KEYS,
					  sentence + strlen(script->key) + strlen(": ")),
			     script->key);
	else if (is_needed_by_jobs(script->key) && forecast_edits_key(forecast, script->key))
		forecast_add_hazard(forecast, EFFECT_HURTS_JOBS, NULL, NULL,
				    "new jobs would not start: %s", sentence);
	else if (!script->is_output)
		forecast_add_note(forecast, g_steal_pointer(&sentence));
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

/* `node` is the node that the defect would drain, or NULL if it would end the controller. */
static void add_hazard_of_edit(const struct defect *defect, const char *node,
			       struct forecast *forecast)
{
	struct finding *hazard =
		forecast_add_hazard(forecast, node ? EFFECT_DRAINS_NODE : EFFECT_STOPS_CONTROLLER,
				    node, NULL, "%s %s", defect->description, defect->advice);

	hazard->defect = g_strdup(defect->name);
	hazard->hazard.releases = defect_releases(defect);
	hazard->hazard.triggers = REBUILD_BIT(REBUILD_RECONFIGURE);
}

/* Adds a hazard for each edit of a node's line that is known to set off this defect. */
static void foresee_edit(const struct defect *defect, struct forecast *forecast)
{
	FOR_EACH_POINTER (const struct change, change, forecast->changes) {
		if (change->scope != CHANGE_OF_NODE ||
		    g_strcmp0(change->key, defect->edited_key) != 0)
			continue;
		if (defect->ends_controller)
			add_hazard_of_edit(defect, NULL, forecast);
		else
			FOR_EACH_POINTER (const char, node, change->names)
				add_hazard_of_edit(defect, node, forecast);
	}
}

void edits_judge_reconfigure_by_catalogue(const struct audit *live, struct forecast *forecast)
{
	g_autoptr(GPtrArray) defects = catalogue_for(version_number(audit_facts(live)->version));

	FOR_EACH_POINTER (const struct defect, defect, defects)
		foresee_edit(defect, forecast);
	if (!edits_are_harmless(forecast))
		forecast_gap(forecast, GAP_RECONFIGURE,
			     "only a restart was tried; for a reconfigure, the edits were just "
			     "compared with those known to fail. Trying a reconfigure needs the "
			     "files that slurmctld last loaded, which sledgerd saves if it is "
			     "running before you edit them");
}
