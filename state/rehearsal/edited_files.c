#include "state/rehearsal/edited_files.h"

#include <string.h>

#include "state/base/version.h"
#include "state/rehearsal/edits.h"

enum {
	/* Reading the files moves the partitions' time at most this long before the settings'. */
	LOAD_SECONDS = 2
};

static bool reconfigure_restarts(const struct controller_facts *facts)
{
	return rebuild_kinds_have(rebuild_kinds_that_restart(version_number(facts->version)),
				  REBUILD_RECONFIGURE);
}

/* From 23.11 a reconfigure starts a new process, so that is its boot time. Before, it is the
 * earlier of two timestamps: reading the files moves both, and other things move only one. */
int64_t files_loaded_at(const struct controller_facts *facts)
{
	return reconfigure_restarts(facts) ? facts->boot_time
					   : MIN(facts->config_time, facts->partition_time);
}

bool files_were_loaded_again(const struct controller_facts *facts, int64_t boot_time,
			     int64_t config_time)
{
	/* Before 23.11 a reconfigure keeps the boot time. It shows as a new time of the settings
	 * together with a time of the partitions that is about as new. */
	return facts->boot_time != boot_time ||
	       (!reconfigure_restarts(facts) && facts->config_time != config_time &&
		facts->partition_time + LOAD_SECONDS >= facts->config_time);
}

/* A missing file has only its folder's time, which any other file moves. So it counts as changed
 * only if another file includes it. */
bool files_are_older_than(const GArray *files, int64_t loaded_at)
{
	FOR_EACH_STRUCT (const struct slurm_file, file, files)
		if (file->exists ? file->changed_at > loaded_at : file->included)
			return false;
	return true;
}

/* "" for a path that is not among the files, as for one that cannot be read. */
static const char *checksum_among(const GArray *files, const char *path)
{
	FOR_EACH_STRUCT (const struct slurm_file, file, files)
		if (file->path == path)
			return file->checksum;
	return g_intern_static_string("");
}

GPtrArray *files_that_differ(const GArray *files, const GArray *loaded, int64_t loaded_at)
{
	GPtrArray *paths = g_ptr_array_new();

	FOR_EACH_STRUCT (const struct slurm_file, file, files)
		if (loaded ? file->checksum != checksum_among(loaded, file->path)
			   : file->exists && file->changed_at > loaded_at)
			g_ptr_array_add(paths, (void *)file->path);
	return paths;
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

/* Of an installed file: by its contents where those that were loaded are known, else by its time.
 */
static bool has_changed(const struct edit_evidence *evidence, const struct slurm_file *file)
{
	if (evidence->loaded)
		return file->checksum != checksum_among(evidence->loaded, file->path);
	return file->changed_at > files_loaded_at(audit_facts(evidence->live)) &&
	       (file->exists || must_have_existed(evidence, file));
}

/* A file that is yet to be installed is an edit unless the one that it replaces has the same
 * contents and is itself unchanged since it was loaded. Files are matched by base name, but the
 * main one replaces slurm.conf, the first installed file, whatever it is called. */
static bool would_be_an_edit(const struct edit_evidence *evidence, const struct slurm_file *file)
{
	g_autofree char *name = g_path_get_basename(file->path);

	const bool is_top = file->role == FILE_OF_SLURM_CONF && !file->included;

	FOR_EACH_STRUCT (const struct slurm_file, old, evidence->installed) {
		g_autofree char *old_name = g_path_get_basename(old->path);
		if (!is_top && strcmp(name, old_name) != 0)
			continue;
		return file->checksum != old->checksum || has_changed(evidence, old);
	}
	return true;
}

/* Whether Slurm's own hash of slurm.conf differs between the controller and the file. False if
 * either is unknown. */
static bool hashes_differ(const struct edit_evidence *evidence)
{
	return evidence->running && evidence->file &&
	       evidence->running->hash != evidence->file->hash;
}

bool loaded_files_are_wrong(const struct edit_evidence *of_installed)
{
	FOR_EACH_STRUCT (const struct slurm_file, file, of_installed->files)
		if (file->role == FILE_OF_SLURM_CONF && has_changed(of_installed, file))
			return false;
	return hashes_differ(of_installed);
}

bool files_are_as_loaded(const struct edit_evidence *of_installed)
{
	FOR_EACH_STRUCT (const struct slurm_file, file, of_installed->files)
		if (has_changed(of_installed, file))
			return false;
	return of_installed->files->len && !hashes_differ(of_installed);
}

void edited_files_find(const struct edit_evidence *evidence, struct forecast *forecast)
{
	const GArray *files = evidence->files;

	FOR_EACH_STRUCT (const struct slurm_file, file, files)
		if (evidence->installed ? would_be_an_edit(evidence, file)
					: has_changed(evidence, file))
			g_ptr_array_add(forecast->edited_files, (void *)file->path);
	/* A different hash shows an edit of slurm.conf that the times miss: one in the second of
	 * the start, or under a wrong clock. */
	if (files->len && !edited_files_have(files, FILE_OF_SLURM_CONF, forecast) &&
	    !evidence->installed && hashes_differ(evidence))
		g_ptr_array_insert(forecast->edited_files, 0,
				   (void *)g_array_index(files, struct slurm_file, 0).path);
}

bool edited_files_have(const GArray *files, enum slurm_file_role role,
		       const struct forecast *forecast)
{
	FOR_EACH_STRUCT (const struct slurm_file, file, files)
		if (file->role == role &&
		    g_ptr_array_find(forecast->edited_files, file->path, NULL))
			return true;
	return false;
}

bool edited_files_spare_the_wait(const GArray *files, const struct forecast *forecast)
{
	return edits_are_harmless(forecast) &&
	       !edited_files_have(files, FILE_OF_GRES_CONF, forecast) &&
	       !edited_files_have(files, FILE_OF_TOPOLOGY, forecast) &&
	       !edited_files_have(files, FILE_OF_CONTROLLER, forecast);
}

void edited_files_name_untried(const GArray *files, struct forecast *forecast)
{
	FOR_EACH_STRUCT (const struct slurm_file, file, files) {
		if (file->role == FILE_OF_NODES &&
		    g_ptr_array_find(forecast->edited_files, file->path, NULL))
			edits_leave_to_nodes(file->path, forecast);
		if (file->exists && g_str_has_suffix(file->path, ".lua") &&
		    g_ptr_array_find(forecast->edited_files, file->path, NULL))
			gap_add_name(forecast_gap(forecast, GAP_SCRIPTS,
						  "it was edited, and is compiled but not run"),
				     file->path);
	}
}
