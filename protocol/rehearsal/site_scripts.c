#include "protocol/rehearsal/site_scripts.h"

#include <string.h>

#include "protocol/text/path.h"

static const struct {
	const char *key;
	enum site_script_kind kind;
	bool repeats;
} programs[] = {
	{"PrologSlurmctld", SITE_PROGRAM, true},
	{"EpilogSlurmctld", SITE_PROGRAM, true},
	{"SlurmctldPrimaryOnProg", SITE_PROGRAM, false},
	{"SlurmctldPrimaryOffProg", SITE_PROGRAM, false},
	{"MailProg", SITE_PROGRAM, false},
	{"ResvProlog", SITE_PROGRAM, false},
	{"ResvEpilog", SITE_PROGRAM, false},
	{"JobCompPassScript", SITE_PROGRAM, false},
	{"SuspendProgram", SITE_POWER_PROGRAM, false},
	{"ResumeProgram", SITE_POWER_PROGRAM, false},
	{"ResumeFailProgram", SITE_POWER_PROGRAM, false},
};

static const struct {
	const char *key;
	const char *file;
	const char *functions; /* those that every release demands */
} lua_plugins[] = {
	{"JobSubmitPlugins", "job_submit.lua", "slurm_job_submit slurm_job_modify"},
	{"JobCompType", "jobcomp.lua", "slurm_jobcomp_log_record"},
	{"BurstBufferType", "burst_buffer.lua",
	 "slurm_bb_job_process slurm_bb_pools slurm_bb_job_teardown slurm_bb_setup "
	 "slurm_bb_data_in slurm_bb_real_size slurm_bb_paths slurm_bb_pre_run slurm_bb_post_run "
	 "slurm_bb_data_out slurm_bb_get_status"},
};

static void script_free(void *data)
{
	g_free(((struct site_script *)data)->path);
	g_free(data);
}

/* Any other value is the name of a PowerAction, or finds nothing in the sandbox. */
static struct site_script *add(GPtrArray *scripts, const char *key, const char *path,
			       enum site_script_kind kind)
{
	if (!path || !g_path_is_absolute(path))
		return NULL;
	struct site_script *script = g_new(struct site_script, 1);
	*script = (struct site_script){key, path_absolute(path, NULL), kind, NULL};
	g_ptr_array_add(scripts, script);
	return script;
}

static const struct conf_pair *pair_at(const struct conf_set *set, guint index)
{
	return g_array_index(set->settings, struct conf_setting, index).pair;
}

static void add_programs(GPtrArray *scripts, const struct conf_set *set)
{
	for (size_t i = 0; i < G_N_ELEMENTS(programs); i++) {
		const char *key = programs[i].key;
		if (!programs[i].repeats)
			add(scripts, key, conf_set_value(set, key), programs[i].kind);
		for (guint j = 0; programs[i].repeats && j < set->settings->len; j++)
			if (conf_pair_is(pair_at(set, j), NULL, key))
				add(scripts, key, pair_at(set, j)->value, programs[i].kind);
	}
	if (conf_set_has_plugin(set, "JobCompType", "script"))
		add(scripts, "JobCompLoc", conf_set_value(set, "JobCompLoc"), SITE_PROGRAM);
	if (conf_set_has_plugin(set, "SlurmctldParameters", "reboot_from_controller"))
		add(scripts, "RebootProgram", conf_set_value(set, "RebootProgram"), SITE_PROGRAM);
}

static void add_power_actions(GPtrArray *scripts, const struct conf_set *set)
{
	const char *program = NULL;
	bool on_controller = false;

	for (guint i = 0; i < set->settings->len; i++) {
		const struct conf_pair *pair = pair_at(set, i);
		if (conf_pair_is(pair, "PowerAction", "PowerAction")) {
			program = NULL;
			on_controller = false;
		} else if (conf_pair_is(pair, "PowerAction", "Program")) {
			program = pair->value;
		} else if (conf_pair_is(pair, "PowerAction", "Location")) {
			on_controller = g_ascii_strcasecmp(pair->value, "slurmctld") == 0;
		}
		if (program && on_controller)
			add(scripts, "PowerAction", g_steal_pointer(&program), SITE_POWER_PROGRAM);
	}
}

/* Its other scripts run on the nodes. */
static void add_certificate_scripts(GPtrArray *scripts, const struct conf_set *set)
{
	const char *value = conf_set_value(set, "CertmgrParameters");
	g_auto(GStrv) options = g_strsplit(value ? value : "", ",", -1);

	for (size_t i = 0; options[i]; i++)
		if (g_str_has_prefix(options[i], "sign_csr_script=") ||
		    g_str_has_prefix(options[i], "validate_node_script="))
			add(scripts, "CertmgrParameters", strchr(options[i], '=') + 1,
			    SITE_PROGRAM);
}

GPtrArray *site_scripts_of(const struct conf_set *set)
{
	GPtrArray *scripts = g_ptr_array_new_with_free_func(script_free);

	add_programs(scripts, set);
	add_power_actions(scripts, set);
	add_certificate_scripts(scripts, set);
	for (size_t i = 0; i < G_N_ELEMENTS(lua_plugins); i++) {
		g_autofree char *path = g_build_filename(set->folder, lua_plugins[i].file, NULL);
		if (conf_set_has_plugin(set, lua_plugins[i].key, "lua"))
			add(scripts, lua_plugins[i].key, path, SITE_LUA)->functions =
				lua_plugins[i].functions;
	}
	return scripts;
}

char *site_script_lua_stand_in(const char *path)
{
	return g_strdup_printf("local compiled, why = loadfile('%s')\n"
			       "if not compiled then error(why, 0) end\n"
			       "local function succeed() return 0 end\n"
			       "setmetatable(_G, {__index = function() return succeed end})\n"
			       "return 0\n",
			       path);
}

char *site_script_lacks(const struct site_script *script, const char *text, uint32_t release)
{
	const bool needs_tests = release >= 2405 && strcmp(script->key, "BurstBufferType") == 0;
	g_autofree char *all = g_strconcat(
		script->functions,
		needs_tests ? " slurm_bb_test_data_in slurm_bb_test_data_out" : NULL, NULL);
	g_auto(GStrv) functions = g_strsplit(all, " ", -1);

	if (g_regex_match_simple("\\b(require|dofile|load|loadfile|loadstring|_G|_ENV)\\b", text,
				 G_REGEX_RAW, 0))
		return NULL;
	for (size_t i = 0; functions[i]; i++) {
		g_autofree char *word = g_strdup_printf("\\b%s\\b", functions[i]);
		if (!g_regex_match_simple(word, text, G_REGEX_RAW, 0))
			return g_strdup(functions[i]);
	}
	return NULL;
}
