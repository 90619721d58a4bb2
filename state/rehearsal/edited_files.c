#include "state/rehearsal/edited_files.h"

#include <string.h>

#include "state/base/version.h"

/* When the controller last read its files. From 23.11 a reconfigure starts a new process, so that
 * is its boot time. Before, it is the earlier of two timestamps: reading the files moves both, and
 * other things move only one. */
static int64_t files_read_at(const struct controller_facts *facts)
{
	return rebuild_kinds_have(rebuild_kinds_that_restart(version_number(facts->version)),
				  REBUILD_RECONFIGURE)
		       ? facts->boot_time
		       : MIN(facts->config_time, facts->partition_time);
}

static bool has_gpus(const struct audit *live)
{
	for (uint32_t i = 0; i < audit_node_count(live); i++) {
		const struct node_reading *reading = &audit_node_at(live, i)->reading;
		if (reading->registered &&
		    gres_list_total(&reading->gres, g_intern_static_string("gpu")).count)
			return true;
	}
	return false;
}

static bool has_topology(const GArray *files)
{
	FOR_EACH_STRUCT (const struct slurm_file, file, files)
		if (file->role == FILE_OF_TOPOLOGY && file->exists)
			return true;
	return false;
}

static bool runs_with(const struct edit_evidence *evidence, const char *key, const char *word)
{
	const char *value = evidence->running ? settings_get(evidence->running, key) : NULL;

	return value && strstr(value, word);
}

/* Whether a file that is absent was deleted, and not just never there. A deletion leaves only a
 * mark on the folder, so the configuration or the controller must show that it had one. */
static bool must_have_existed(const struct edit_evidence *evidence, const struct slurm_file *file)
{
	if (file->included || file->role == FILE_OF_SLURM_CONF)
		return true;
	if (file->role == FILE_OF_GRES_CONF)
		return has_gpus(evidence->live);
	if (g_str_has_suffix(file->path, "/topology.conf"))
		return !has_topology(evidence->files) &&
		       (runs_with(evidence, "TopologyPlugin", "tree") ||
			runs_with(evidence, "TopologyPlugin", "block"));
	if (g_str_has_suffix(file->path, "/burst_buffer.lua"))
		return runs_with(evidence, "BurstBufferType", "lua");
	return g_str_has_suffix(file->path, "/job_submit.lua") &&
	       runs_with(evidence, "JobSubmitPlugins", "lua");
}

static bool has_changed(const struct edit_evidence *evidence, const struct slurm_file *file)
{
	return file->changed_at > files_read_at(audit_facts(evidence->live)) &&
	       (file->exists || must_have_existed(evidence, file));
}

/* A file that is yet to be installed is an edit unless the one in its place is the same and old. */
static bool would_be_an_edit(const struct edit_evidence *evidence, const struct slurm_file *file)
{
	g_autofree char *name = g_path_get_basename(file->path);
	g_autofree char *sum = evidence->checksum_of(file->path);
	const bool is_top = file->role == FILE_OF_SLURM_CONF && !file->included;

	FOR_EACH_STRUCT (const struct slurm_file, old, evidence->installed) {
		g_autofree char *old_name = g_path_get_basename(old->path);
		if (!is_top && strcmp(name, old_name) != 0)
			continue;
		g_autofree char *old_sum = evidence->checksum_of(old->path);
		return strcmp(sum, old_sum) != 0 || has_changed(evidence, old);
	}
	return true;
}

static bool hashes_differ(const struct edit_evidence *evidence)
{
	return evidence->running && evidence->file &&
	       evidence->running->hash != evidence->file->hash;
}

enum gres_conf_state edited_files_find(const struct edit_evidence *evidence,
				       struct forecast *forecast)
{
	const GArray *files = evidence->files;
	enum gres_conf_state gres_conf = GRES_CONF_UNCHANGED;
	bool slurm_conf_edited = false;

	if (!files->len)
		return GRES_CONF_ABSENT;
	FOR_EACH_STRUCT (const struct slurm_file, file, files) {
		const bool edited = evidence->installed ? would_be_an_edit(evidence, file)
							: has_changed(evidence, file);
		if (edited)
			g_ptr_array_add(forecast->edited_files, (void *)file->path);
		slurm_conf_edited |= edited && file->role == FILE_OF_SLURM_CONF;
		if (file->role == FILE_OF_GRES_CONF && !file->exists && !file->included)
			gres_conf = edited ? GRES_CONF_MAYBE_DELETED : GRES_CONF_ABSENT;
		else if (file->role == FILE_OF_GRES_CONF && edited)
			gres_conf = GRES_CONF_EDITED;
	}
	/* A different hash shows an edit of slurm.conf that the times miss: one in the second of
	 * the start, through a link higher up, or under a wrong clock. */
	if (!slurm_conf_edited && !evidence->installed && hashes_differ(evidence))
		g_ptr_array_insert(forecast->edited_files, 0,
				   (void *)g_array_index(files, struct slurm_file, 0).path);
	return gres_conf;
}

void edited_files_name_untried(const GArray *files, struct forecast *forecast)
{
	FOR_EACH_STRUCT (const struct slurm_file, file, files) {
		if (file->role == FILE_OF_NODES &&
		    g_ptr_array_find(forecast->edited_files, file->path, NULL))
			forecast_leave_to_slurmd(forecast, file->path);
		if (file->exists && g_str_has_suffix(file->path, ".lua") &&
		    g_ptr_array_find(forecast->edited_files, file->path, NULL))
			gap_add_name(forecast_gap(forecast, GAP_SCRIPTS,
						  "it was edited, and is compiled but not run"),
				     file->path);
	}
}
