#include "auditor/cli/preflight/preflight_view.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "auditor/common/probe_builds.h"
#include "protocol/rehearsal/loaded_files.h"
#include "protocol/rehearsal/site_names.h"
#include "protocol/rehearsal/slurm_files.h"
#include "protocol/text/path.h"
#include "state/base/error.h"
#include "state/rehearsal/changes.h"
#include "state/rehearsal/edited_files.h"
#include "state/rehearsal/edits.h"

static GArray *list_installed(const struct config *config)
{
	g_autoptr(conf_set) set =
		config->slurm_conf ? conf_set_load(config->slurm_conf, NULL) : NULL;

	return slurm_files_list(set);
}

char *preflight_fingerprint(const struct config *config)
{
	g_autoptr(GArray) files = list_installed(config);

	return slurm_files_fingerprint(files);
}

/* Has the probe read these files in place of the installed ones. Their Includes are not where they
 * name them, so they are given as one file, which the caller closes. Returns -1 on failure. */
static int aim_probe(struct probed_config *probed, const struct conf_set *set)
{
	g_autofree char *text = slurm_files_flatten(set);
	g_autofree char *probe = probed->config.probe_command
					 ? g_strdup(probed->config.probe_command[0])
					 : probe_build_choose(0, NULL);
	const int file = probe ? memfd_create("slurm.conf", MFD_CLOEXEC) : -1;
	g_autofree char *variable = g_strdup_printf("SLURM_CONF=/proc/%d/fd/%d", getpid(), file);

	if (file < 0)
		return -1;
	if (write(file, text, strlen(text)) != (ssize_t)strlen(text)) {
		close(file);
		return -1;
	}
	probed->command[0] = "/usr/bin/env";
	probed->command[1] = g_intern_string(variable);
	probed->command[2] = g_intern_string(probe);
	probed->config.probe_command = probed->command;
	return file;
}

/* Only a probe that is started on a file tells what libslurm makes of it. */
static struct settings *read_candidate(const struct config *installed, const struct conf_set *set)
{
	struct probed_config probed = {.config = *installed};
	const int file = aim_probe(&probed, set);

	if (file < 0)
		return NULL;
	struct settings *settings = live_settings(&probed.config, inventory_ask_file(), NULL);

	close(file);
	return settings;
}

/* With a slurm.conf that libslurm refuses, only sledgerd's copy still leads to the controller. */
static void reach_by_kept_files(struct preflight_view *view)
{
	const struct config *config = view->request->config;
	g_autoptr(conf_set) kept = loaded_files_last_kept(config->state_dir, config->slurm_conf);

	if (kept)
		view->probe_file = aim_probe(&view->probed, kept);
}

/* libslurm would wait a minute for it to appear. */
static bool has_its_includes(const GArray *files, GError **error)
{
	FOR_EACH_STRUCT (const struct slurm_file, file, files) {
		if (file->role == FILE_OF_SLURM_CONF && file->included && !file->exists)
			return fail(error,
				    "the controller cannot be read: slurm.conf includes %s, which "
				    "is not there",
				    file->path);
	}
	return true;
}

static struct conf_set *open_loaded_files(const struct preflight_view *view)
{
	const struct config *config = view->request->config;
	g_autoptr(conf_set) kept = loaded_files_open((struct loaded_place){
		config->state_dir, config->slurm_conf, audit_facts(view->live)});
	g_autoptr(GArray) kept_files = kept ? slurm_files_list(kept) : NULL;
	const struct edit_evidence evidence = {.files = view->installed,
					       .loaded = kept_files,
					       .live = view->live,
					       .running = view->running,
					       .file = view->installed_settings};

	if (kept)
		return loaded_files_are_wrong(&evidence) ? NULL : g_steal_pointer(&kept);
	return files_are_as_loaded(&evidence) ? conf_set_load(config->slurm_conf, NULL) : NULL;
}

static bool read_controller(struct preflight_view *view, GError **error)
{
	const struct config *config = &view->probed.config;

	view->live = live_audit_run(config, error);
	if (view->live && audit_facts(view->live)->jobs_hidden)
		fail(error, "%s", doubt_explanations[DOUBT_JOBS_HIDDEN]);
	else if (view->live)
		view->running = live_settings(config, inventory_ask_running(), error);
	if (!view->running)
		g_clear_pointer(&view->live, audit_destroy);
	else if (config->slurm_conf)
		view->loaded = open_loaded_files(view);
	return view->live != NULL;
}

bool preflight_view_read(struct preflight_view *view, const struct preflight_request *request,
			 GError **error)
{
	const char *installed = request->config->slurm_conf;
	const bool is_candidate = request->slurm_conf != NULL;

	*view = (struct preflight_view){.request = request, .probe_file = -1};
	view->slurm_conf =
		is_candidate ? path_absolute(request->slurm_conf, NULL) : g_strdup(installed);
	if (view->slurm_conf)
		view->set = conf_set_load(view->slurm_conf, is_candidate ? installed : NULL);
	view->files = slurm_files_list(view->set);
	view->installed = is_candidate ? list_installed(request->config) : g_array_ref(view->files);
	live_choose_probe(&view->probed, request->config);
	if (is_candidate)
		view->file = read_candidate(&view->probed.config, view->set);
	if (!has_its_includes(view->installed, error))
		return false;
	view->installed_settings = live_settings(&view->probed.config, inventory_ask_file(), NULL);
	if (!is_candidate)
		view->file = view->installed_settings;
	if (!view->installed_settings && installed)
		reach_by_kept_files(view);
	return read_controller(view, error);
}

void preflight_view_clear(struct preflight_view *view)
{
	if (view->file != view->installed_settings)
		settings_destroy(view->file);
	settings_destroy(view->installed_settings);
	settings_destroy(view->running);
	audit_destroy(view->live);
	conf_set_destroy(view->set);
	conf_set_destroy(view->loaded);
	g_array_unref(view->files);
	g_array_unref(view->installed);
	g_clear_pointer(&view->lost_partitions, g_ptr_array_unref);
	g_free(view->slurm_conf);
	if (view->probe_file >= 0)
		close(view->probe_file);
}

static void compare_settings(const struct preflight_view *view, struct forecast *forecast)
{
	g_autoptr(owned_settings) loaded = view->loaded ? slurm_files_settings(view->loaded) : NULL;
	g_autoptr(owned_settings) written = slurm_files_settings(view->set);
	g_autofree char *old_nodes = view->loaded ? slurm_files_node_text(view->loaded) : NULL;
	g_autofree char *new_nodes = slurm_files_node_text(view->set);

	forecast->node_lines_edited = old_nodes && strcmp(old_nodes, new_nodes) != 0;
	changes_of_settings(view->running, view->file, forecast);
	changes_of_written_settings(view->running, loaded, written, forecast);
	edits_name_keys(forecast, edited_files_have(view->files, FILE_OF_SLURM_CONF, forecast));
}

static void find_lost_partitions(struct preflight_view *view)
{
	g_autoptr(GHashTable) configured =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	site_names_of_partitions(view->set, configured);
	view->lost_partitions = edits_find_lost_partitions(view->live, view->running, configured);
}

void preflight_find_edits(struct preflight_view *view, struct forecast *forecast)
{
	g_autoptr(GArray) loaded = view->loaded ? slurm_files_list(view->loaded) : NULL;
	const GArray *installed = view->request->slurm_conf ? view->installed : NULL;

	edited_files_find(&(struct edit_evidence){view->files, installed, loaded, view->live,
						  view->running, view->file},
			  forecast);
	if (view->loaded && view->loaded->root)
		forecast->loaded_folder =
			g_build_filename(view->loaded->root, view->loaded->folder, NULL);
	if (!view->set || !view->file)
		return;
	compare_settings(view, forecast);
	if (!installed && !forecast->edited_files->len)
		find_lost_partitions(view);
}
