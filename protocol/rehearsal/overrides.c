#include "protocol/rehearsal/overrides.h"

#include <string.h>

#include "state/base/loops.h"

struct editor {
	struct conf_set *set;
	GArray *overrides;
	GString *tail; /* for the end of slurm.conf */
};

static void note(const struct editor *editor, const char *key)
{
	const struct rehearsal_override override = {key, conf_set_value(editor->set, key) != NULL};

	g_array_append_val(editor->overrides, override);
}

/* The last one counts, so the site's can stay for Slurm to parse. */
static void append(const struct editor *editor, const char *key, const char *value)
{
	g_string_append_printf(editor->tail, "%s=\"%s\"\n", key, value);
}

/* NULL takes the key out. Slurm refuses a line with two settings, so such a line stays. */
static void replace(const struct editor *editor, const char *key, const char *value)
{
	FOR_EACH_STRUCT (const struct conf_setting, setting, editor->set->settings)
		if (setting->pair->alone && conf_pair_is(setting->pair, NULL, key))
			conf_text_blank(setting->file->text, setting->pair);
	if (value)
		append(editor, key, value);
}

static void override(const struct editor *editor, const char *key, const char *value)
{
	note(editor, key);
	replace(editor, key, value);
}

static void replace_path(const struct editor *editor, const char *key, const char *folder)
{
	g_autofree char *path = g_build_filename(folder, key, NULL);

	replace(editor, key, path);
}

char *overrides_host_name(const struct conf_set *set)
{
	const char *name = NULL;

	for (guint i = 0; i < set->settings->len && !name; i++) {
		const struct conf_pair *pair =
			g_array_index(set->settings, struct conf_setting, i).pair;
		name = conf_pair_is(pair, NULL, "SlurmctldHost") ? pair->value : NULL;
	}
	name = name ? name : conf_set_value(set, "ControlMachine");
	return name && strcspn(name, "(,") ? g_strndup(name, strcspn(name, "(,")) : NULL;
}

/* The copy is the primary wherever it runs, and has no backup to wait for. */
static void be_only_controller(const struct editor *editor)
{
	static const char *const others[] = {"ControlMachine", "ControlAddr", "BackupController",
					     "BackupAddr", "SlurmctldAddr"};
	g_autofree char *name = overrides_host_name(editor->set);
	g_autofree char *port = g_strdup_printf("%d", COPY_PORT);

	override(editor, "SlurmctldHost", name);
	for (size_t i = 0; i < G_N_ELEMENTS(others); i++)
		override(editor, others[i], NULL);
	override(editor, "SlurmctldPort", port);
}

/* site_copy.c checks that SlurmUser can write the site's logs and its pid file. */
static void use_own_files(const struct editor *editor, const struct override_places *places)
{
	override(editor, "StateSaveLocation", places->state);
	replace_path(editor, "SlurmctldPidFile", places->scratch);
	replace(editor, "SlurmctldLogFile", NULL);
	append(editor, "SlurmctldDebug", "info");
	replace(editor, "LogTimeFormat", NULL);
	if (conf_set_value(editor->set, "SlurmSchedLogFile"))
		replace_path(editor, "SlurmSchedLogFile", places->scratch);
}

char *overrides_auth_info(const struct conf_set *set, const char *munge_socket)
{
	const char *info = conf_set_value(set, "AuthInfo");

	/* Of two options of one name, Slurm takes the first. */
	return g_strconcat("socket=", munge_socket, info && strchr(info, '=') ? "," : NULL, info,
			   NULL);
}

/* Without their plugin, parameters can do no harm. */
static void override_parameters(const struct editor *editor, const char *plugin_key,
				const char *key, const char *value)
{
	if (conf_set_value(editor->set, plugin_key))
		override(editor, key, value);
	else
		replace(editor, key, NULL);
}

static void use_own_keys(const struct editor *editor, const struct override_places *places)
{
	static const char *const certificates[][2] = {{"TLSType", "TLSParameters"},
						      {"CertmgrType", "CertmgrParameters"},
						      {"CertgenType", "CertgenParameters"}};
	g_autofree char *socket = overrides_auth_info(editor->set, places->munge_socket);
	g_autofree char *jwt = g_strconcat("jwt_key=", places->jwt_key, NULL);

	note(editor, "AuthType");
	note(editor, "CredType");
	note(editor, "AuthAltTypes");
	override(editor, "AuthInfo", socket);
	override_parameters(editor, "AuthAltTypes", "AuthAltParameters", jwt);
	for (size_t i = 0; i < G_N_ELEMENTS(certificates); i++) {
		override_parameters(editor, certificates[i][0], certificates[i][1], NULL);
		override(editor, certificates[i][0], NULL);
	}
}

static void note_all(const struct editor *editor, const char *const *keys)
{
	for (size_t i = 0; keys[i]; i++)
		note(editor, keys[i]);
}

/* A key of a plugin that is not in use can do no harm, so it is not noted. */
static void do_without_databases(const struct editor *editor, const struct override_places *places)
{
	static const char *const of_slurmdbd[] = {
		"AccountingStorageHost", "AccountingStorageBackupHost", "AccountingStoragePort",
		"AccountingStoragePass", "AccountingStorageUser",       NULL};
	static const char *const of_job_database[] = {"JobCompHost", "JobCompPort",   "JobCompUser",
						      "JobCompLoc",  "JobCompParams", NULL};
	const struct conf_set *set = editor->set;

	note(editor, "AccountingStorageType");
	note(editor, "AccountingStorageExternalHost");
	if (conf_set_has_plugin(set, "AccountingStorageType", "slurmdbd"))
		note_all(editor, of_slurmdbd);
	if (conf_set_has_plugin(set, "JobCompType", "filetxt")) {
		replace_path(editor, "JobCompLoc", places->scratch);
	} else if (conf_set_has_plugin(set, "JobCompType", "mysql") ||
		   conf_set_has_plugin(set, "JobCompType", "elasticsearch") ||
		   conf_set_has_plugin(set, "JobCompType", "kafka")) {
		override(editor, "JobCompType", NULL);
		note_all(editor, of_job_database);
	}
}

/* Soon, but after the stand-ins have registered. A scheduler that the site has turned off stays
 * so. Of two options of one name, Slurm takes the first. */
static void schedule_soon(const struct editor *editor)
{
	static const char *const key = "SchedulerParameters";
	const char *site = conf_set_value(editor->set, key);
	const bool has_main = !conf_set_has_plugin(editor->set, key, "sched_interval=-1");
	const bool has_backfill = !conf_set_has_plugin(editor->set, key, "bf_interval=-1");
	g_autofree char *value =
		g_strconcat("batch_sched_delay=4,", has_main ? "sched_interval=4," : "",
			    has_backfill ? "bf_interval=5," : "", site, NULL);

	replace(editor, key, value);
}

/* The copy reaches no node and no srun, and a stand-in has neither the node's jobs nor its
 * hardware. None of that may end a job or drain a node. */
static void trust_the_nodes(const struct editor *editor)
{
	const char *site = conf_set_value(editor->set, "SlurmdParameters");
	g_autofree char *parameters = g_strjoin(",", "config_overrides", site, NULL);

	append(editor, "SlurmdTimeout", "0");
	append(editor, "InactiveLimit", "0");
	append(editor, "BatchStartTimeout", "65000");
	replace(editor, "SlurmdParameters", parameters);
}

static bool is_installed(const GPtrArray *folders, const char *type, const char *name)
{
	FOR_EACH_POINTER (const char, folder, folders) {
		g_autofree char *path = g_strdup_printf("%s/%s_%s.so", folder, type, name);
		if (g_file_test(path, G_FILE_TEST_EXISTS))
			return true;
	}
	return false;
}

/* A plugin that the site wrote is site code too. One that is missing stays, for Slurm to miss. */
static void drop_site_plugins(const struct editor *editor, const char *key, const char *type,
			      const char *slurms_own, const GPtrArray *folders)
{
	const char *value = conf_set_value(editor->set, key);
	g_auto(GStrv) plugins = g_strsplit(value ? value : "", ",", -1);
	g_auto(GStrv) own = g_strsplit(slurms_own, " ", -1);
	g_autoptr(GString) kept = g_string_new(NULL);
	bool dropped = false;

	for (size_t i = 0; plugins[i]; i++) {
		const char *slash = strchr(plugins[i], '/');
		const char *name = slash ? slash + 1 : plugins[i];
		if (!g_strv_contains((const char *const *)own, name) &&
		    is_installed(folders, type, name))
			dropped = true;
		else
			g_string_append_printf(kept, "%s%s", kept->len ? "," : "", plugins[i]);
	}
	if (dropped)
		override(editor, key, kept->len ? kept->str : NULL);
}

GArray *overrides_apply(struct conf_set *set, const struct override_places *places,
			const GPtrArray *plugin_folders)
{
	const struct conf_file *slurm_conf = set->files->pdata[0];
	const struct editor editor = {set,
				      g_array_new(FALSE, FALSE, sizeof(struct rehearsal_override)),
				      slurm_conf->text};

	g_assert(slurm_conf->text);
	g_string_append(editor.tail, "\n\n"); /* its last line may be open, or continued */
	be_only_controller(&editor);
	use_own_files(&editor, places);
	use_own_keys(&editor, places);
	do_without_databases(&editor, places);
	schedule_soon(&editor);
	trust_the_nodes(&editor);
	drop_site_plugins(&editor, "JobSubmitPlugins", "job_submit",
			  "all_partitions cray_aries defaults logging lua partition pbs "
			  "require_timelimit throttle",
			  plugin_folders);
	drop_site_plugins(&editor, "PrEpPlugins", "prep", "script", plugin_folders);
	drop_site_plugins(&editor, "PrioritySiteFactorPlugin", "site_factor", "none example",
			  plugin_folders);
	return editor.overrides;
}
