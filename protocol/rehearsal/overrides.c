#include "protocol/rehearsal/overrides.h"

#include <string.h>

#include "state/base/loops.h"

struct editor {
	struct conf_set *set;
	GPtrArray *overrides;
	GString *tail; /* for the end of slurm.conf */
};

static void override_free(void *data)
{
	struct rehearsal_override *override = data;

	g_free(override->key);
	g_free(override->value);
	g_free(override);
}

static struct rehearsal_override *note_value(const struct editor *editor, const char *key,
					     const char *value)
{
	struct rehearsal_override *override = g_new(struct rehearsal_override, 1);

	*override = (struct rehearsal_override){g_strdup(key), g_strdup(value), false};
	g_ptr_array_add(editor->overrides, override);
	return override;
}

static struct rehearsal_override *note(const struct editor *editor, const char *key)
{
	return note_value(editor, key, conf_set_value(editor->set, key));
}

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

static void override_path(const struct editor *editor, const char *key, const char *folder)
{
	g_autofree char *path = g_build_filename(folder, key, NULL);

	override(editor, key, path);
}

/* The last one counts, so the site's can stay for Slurm to parse. */
static void outvote(const struct editor *editor, const char *key, const char *value)
{
	note(editor, key)->harmless = true;
	append(editor, key, value);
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
	g_autoptr(GString) hosts = g_string_new(NULL);

	FOR_EACH_STRUCT (const struct conf_setting, setting, editor->set->settings) {
		const struct conf_pair *pair = setting->pair;
		if (conf_pair_is(pair, NULL, "SlurmctldHost"))
			g_string_append_printf(hosts, "%s%s", hosts->len ? "," : "", pair->value);
	}
	note_value(editor, "SlurmctldHost", hosts->len ? hosts->str : NULL);
	replace(editor, "SlurmctldHost", name);
	for (size_t i = 0; i < G_N_ELEMENTS(others); i++)
		override(editor, others[i], NULL);
	note(editor, "SlurmctldPort");
}

static void use_own_files(const struct editor *editor, const struct override_places *places)
{
	override(editor, "StateSaveLocation", places->state);
	override_path(editor, "SlurmctldPidFile", places->scratch);
	override(editor, "SlurmctldLogFile", NULL);
	outvote(editor, "SlurmctldDebug", "info");
	if (conf_set_value(editor->set, "SlurmSchedLogFile"))
		override_path(editor, "SlurmSchedLogFile", places->scratch);
	else
		note(editor, "SlurmSchedLogFile");
}

static void use_own_keys(const struct editor *editor, const struct override_places *places)
{
	static const char *const certificates[] = {"TLSType",     "TLSParameters",
						   "CertmgrType", "CertmgrParameters",
						   "CertgenType", "CertgenParameters"};
	const char *info = conf_set_value(editor->set, "AuthInfo");
	/* Of two options of one name, Slurm takes the first. */
	g_autofree char *socket = g_strconcat("socket=", places->munge_socket,
					      info && strchr(info, '=') ? "," : NULL, info, NULL);
	g_autofree char *jwt = g_strconcat("jwt_key=", places->jwt_key, NULL);

	note(editor, "AuthType");
	note(editor, "CredType");
	note(editor, "AuthAltTypes");
	override(editor, "AuthInfo", socket);
	override(editor, "AuthAltParameters",
		 conf_set_value(editor->set, "AuthAltTypes") ? jwt : NULL);
	for (size_t i = 0; i < G_N_ELEMENTS(certificates); i++)
		override(editor, certificates[i], NULL);
}

static void do_without_databases(const struct editor *editor, const struct override_places *places)
{
	static const char *const unreached[] = {"AccountingStorageType",
						"AccountingStorageHost",
						"AccountingStorageBackupHost",
						"AccountingStoragePort",
						"AccountingStoragePass",
						"AccountingStorageUser",
						"AccountingStorageExternalHost",
						"JobCompHost",
						"JobCompPort",
						"JobCompUser"};
	const struct conf_set *set = editor->set;

	for (size_t i = 0; i < G_N_ELEMENTS(unreached); i++)
		note(editor, unreached[i]);
	if (conf_set_has_plugin(set, "JobCompType", "filetxt")) {
		override_path(editor, "JobCompLoc", places->scratch);
	} else if (conf_set_has_plugin(set, "JobCompType", "mysql") ||
		   conf_set_has_plugin(set, "JobCompType", "elasticsearch") ||
		   conf_set_has_plugin(set, "JobCompType", "kafka")) {
		override(editor, "JobCompType", NULL);
		note(editor, "JobCompLoc");
		note(editor, "JobCompParams");
	}
}

static void stop_scheduler(const struct editor *editor)
{
	static const char *const intervals[] = {"sched_interval", "bf_interval"};
	const char *site = conf_set_value(editor->set, "SchedulerParameters");
	g_autofree char *lower = g_ascii_strdown(site ? site : "", -1);
	g_autoptr(GString) value = g_string_new(NULL);

	for (size_t i = 0; i < G_N_ELEMENTS(intervals); i++) {
		g_autofree char *key = g_strconcat("SchedulerParameters:", intervals[i], NULL);
		g_autofree char *option = g_strconcat(intervals[i], "=", NULL);
		const char *found = strstr(lower, option);
		g_autofree char *was = found ? g_strndup(found + strlen(option),
							 strcspn(found + strlen(option), ","))
					     : NULL;
		note_value(editor, key, was)->harmless = true;
		g_string_append_printf(value, "%s-1,", option);
	}
	replace(editor, "SchedulerParameters", g_string_append(value, site ? site : "")->str);
}

/* No node and no srun answers the copy, which must not end their jobs for that. */
static void wait_for_ever(const struct editor *editor)
{
	outvote(editor, "SlurmdTimeout", "0");
	outvote(editor, "InactiveLimit", "0");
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

GPtrArray *overrides_apply(struct conf_set *set, const struct override_places *places,
			   const GPtrArray *plugin_folders)
{
	const struct conf_file *slurm_conf = set->files->pdata[0];
	const struct editor editor = {set, g_ptr_array_new_with_free_func(override_free),
				      slurm_conf->text};

	g_assert(slurm_conf->text);
	g_string_append(editor.tail, "\n\n"); /* its last line may be open, or continued */
	be_only_controller(&editor);
	use_own_files(&editor, places);
	use_own_keys(&editor, places);
	do_without_databases(&editor, places);
	stop_scheduler(&editor);
	wait_for_ever(&editor);
	drop_site_plugins(&editor, "JobSubmitPlugins", "job_submit",
			  "all_partitions cray_aries defaults logging lua partition pbs "
			  "require_timelimit throttle",
			  plugin_folders);
	drop_site_plugins(&editor, "PrEpPlugins", "prep", "script", plugin_folders);
	drop_site_plugins(&editor, "PrioritySiteFactorPlugin", "site_factor", "none example",
			  plugin_folders);
	return editor.overrides;
}
