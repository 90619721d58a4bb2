#include "auditor/rehearsal/programs.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "auditor/common/probe_builds.h"
#include "protocol/text/path.h"
#include "state/base/loops.h"
#include "state/base/version.h"

enum {
	ANSWER_SECONDS = 20,
	OLDEST_PROBE_YEARS = 2, /* a controller still answers clients of that age */
};

static const char *const system_paths[] = {
	"/usr/lib", "/usr/lib64", "/lib", "/lib64", "/etc/ld.so.cache", "/etc/localtime",
};

char *programs_keeper(void)
{
	return installed_path(PROBE_DIR_FROM_BIN "/sledger-sandbox");
}

char *programs_search(const char *name)
{
	static const char *const folders[] = {(SLURM_BINARY_DIR "/../sbin"), (SLURM_BINARY_DIR),
					      "/usr/local/sbin", "/usr/sbin", "/usr/bin"};
	char *path = g_find_program_in_path(name);

	for (size_t i = 0; !path && i < G_N_ELEMENTS(folders); i++) {
		g_autofree char *there = g_build_filename(folders[i], name, NULL);
		path = g_find_program_in_path(there);
	}
	return path;
}

static void limit_time(void *unused G_GNUC_UNUSED)
{
	alarm(ANSWER_SECONDS);
}

static char *ask_with(char **environment, const char *const *arguments)
{
	g_autofree char *output = NULL;
	int status = 0;

	if (!g_spawn_sync(NULL, (char **)arguments, environment, G_SPAWN_STDERR_TO_DEV_NULL,
			  limit_time, NULL, &output, NULL, &status, NULL) ||
	    status != 0)
		return NULL;
	return g_steal_pointer(&output);
}

char *programs_ask(const char *const *arguments)
{
	return ask_with(NULL, arguments);
}

/* Takes over the path, which may be NULL. */
static char *without_links(char *path)
{
	g_autofree char *given = path;

	return given ? realpath(given, NULL) : NULL;
}

static bool lies_in(const char *folder, const char *path)
{
	return g_str_has_prefix(path, folder) && strchr("/", path[strlen(folder)]);
}

bool programs_show(const struct programs *programs, const char *path)
{
	FOR_EACH_POINTER (const char, name, programs->shown)
		if (lies_in(name, path))
			return true;
	return false;
}

static void show_as_named(const struct programs *programs, const char *path)
{
	if (programs_show(programs, path))
		return;
	for (guint i = programs->shown->len; i-- > 0;)
		if (lies_in(path, programs->shown->pdata[i]))
			g_ptr_array_remove_index(programs->shown, i);
	g_ptr_array_add(programs->shown, g_strdup(path));
}

static void show(const struct programs *programs, const char *path)
{
	g_autofree char *named = path_absolute(path, NULL);
	g_autofree char *real = without_links(g_strdup(named));

	/* A link in a folder that is shown is still a link inside. */
	if (real)
		show_as_named(programs, programs_show(programs, named) ? real : named);
}

static void add_once(GPtrArray *paths, const char *path)
{
	if (!g_ptr_array_find_with_equal_func(paths, path, g_str_equal, NULL))
		g_ptr_array_add(paths, g_strdup(path));
}

/* As ldd finds them, with those of `plugins`, a list between colons. */
static GPtrArray *libraries_of(const char *program, const char *plugins, bool *complete)
{
	g_auto(GStrv) environment = g_environ_setenv(
		g_environ_setenv(g_get_environ(), "LD_TRACE_LOADED_OBJECTS", "1", TRUE),
		"LD_PRELOAD", plugins, TRUE);
	g_autofree char *output = ask_with(environment, (const char *const[]){program, "-V", NULL});
	g_auto(GStrv) lines = g_strsplit(output ? output : "", "\n", -1);
	GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);

	for (size_t i = 0; lines[i]; i++) {
		const char *start = strchr(lines[i], '/');
		const char *end = g_strrstr(lines[i], " (0x");
		if (start && end > start)
			g_ptr_array_add(paths, g_strndup(start, (size_t)(end - start)));
	}
	if (complete)
		*complete = output && !strstr(output, "not found");
	return paths;
}

/* Slurm's plugins lie with libslurmfull, in the folder "slurm" beside libslurm. */
static void add_plugin_folders(const GPtrArray *libraries, GPtrArray *folders)
{
	FOR_EACH_POINTER (const char, library, libraries) {
		g_autofree char *name = g_path_get_basename(library);
		g_autofree char *folder = g_path_get_dirname(library);
		g_autofree char *below = g_build_filename(folder, "slurm", NULL);
		if (g_str_has_prefix(name, "libslurmfull"))
			add_once(folders, folder);
		else if (g_str_has_prefix(name, "libslurm."))
			add_once(folders, below);
	}
}

static char *list_plugins(const GPtrArray *folders)
{
	GString *list = g_string_new(NULL);

	FOR_EACH_POINTER (const char, folder, folders) {
		g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
		for (const char *name = NULL; listing && (name = g_dir_read_name(listing));)
			if (g_str_has_suffix(name, ".so") && !g_str_has_prefix(name, "lib"))
				g_string_append_printf(list, "%s/%s:", folder, name);
	}
	return g_string_free(list, FALSE);
}

/* `folders` are those of its plugins that are known, and gets the rest. */
static void show_program(const struct programs *programs, const char *program, GPtrArray *folders)
{
	g_autoptr(GPtrArray) libraries = libraries_of(program, "", NULL);

	add_plugin_folders(libraries, folders);
	FOR_EACH_POINTER (const char, folder, folders)
		show(programs, folder);
	if (folders == programs->plugin_folders) {
		g_autofree char *plugins = list_plugins(folders);
		g_autoptr(GPtrArray) more = libraries_of(program, plugins, NULL);
		FOR_EACH_POINTER (const char, name, more)
			add_once(libraries, name);
	}
	show(programs, program);
	FOR_EACH_POINTER (const char, library, libraries)
		show(programs, library);
}

static void show_all(const struct programs *programs, const struct conf_set *set)
{
	/* A probe of the installed release needs that release's scontrol and plugins. */
	g_autofree char *installed = without_links(programs_search("scontrol"));
	const char *const helpers[] = {programs->keeper,
				       programs->munged,
				       programs->probe,
				       programs->scontrol,
				       programs->timeout,
				       programs->slurmd,
				       g_strcmp0(installed, programs->scontrol) ? installed : NULL};
	const char *plugin_dir = conf_set_value(set, "PluginDir");
	g_auto(GStrv) named = g_strsplit(plugin_dir ? plugin_dir : "", ":", -1);

	for (size_t i = 0; i < G_N_ELEMENTS(system_paths); i++)
		show(programs, system_paths[i]);
	for (size_t i = 0; named[i]; i++)
		if (g_path_is_absolute(named[i]))
			add_once(programs->plugin_folders, named[i]);
	show_program(programs, programs->slurmctld, programs->plugin_folders);
	for (size_t i = 0; i < G_N_ELEMENTS(helpers); i++) {
		g_autoptr(GPtrArray) folders = g_ptr_array_new_with_free_func(g_free);
		if (helpers[i])
			show_program(programs, helpers[i], folders);
	}
}

/* "24.11.5", or NULL if it is no program of Slurm's. */
static char *version_of(const char *program)
{
	g_autofree char *answer = programs_ask((const char *const[]){program, "-V", NULL});
	const char *number =
		answer && g_str_has_prefix(answer, "slurm") ? strchr(answer, ' ') : NULL;

	return number && version_number(number + 1) ? g_strstrip(g_strdup(number)) : NULL;
}

static bool find_slurmctld(struct programs *programs, const char *given, struct obstacle *obstacle)
{
	programs->slurmctld = without_links(given ? g_strdup(given) : programs_search("slurmctld"));
	if (!programs->slurmctld)
		return obstruct(obstacle,
				"Give its path with --slurmctld, or as SlurmctldPath in "
				"sledger.conf.",
				"there is no %s here", given ? given : "slurmctld");
	programs->version = version_of(programs->slurmctld);
	programs->release = version_number(programs->version) / 100;
	if (!programs->release)
		return obstruct(obstacle, "Name a slurmctld that runs on this host.",
				"'%s -V' does not give a version of Slurm", programs->slurmctld);

	return true;
}

/* The one for its release, or else the newest before it whose libslurm is still installed. */
static char *find_probe(uint32_t release)
{
	g_autofree char *newest = probe_build_choose(0, NULL);

	for (uint32_t choice = 0; newest; choice++) {
		g_autofree char *path = probe_build_choose(choice, NULL);
		if (!path || (choice && strcmp(path, newest) == 0))
			break;
		const uint32_t its = version_number(strrchr(path, '-') + 1) / 100;
		bool loads = false;
		if (its <= release && its + 100 * OLDEST_PROBE_YEARS >= release)
			g_ptr_array_unref(libraries_of(path, "", &loads));
		if (loads)
			return without_links(g_steal_pointer(&path));
	}
	return NULL;
}

/* The one that was installed with that slurmctld, or else the one on the path. */
static char *find_beside(const char *slurmctld, const char *path_from_it)
{
	g_autofree char *folder = g_path_get_dirname(slurmctld);
	g_autofree char *name = g_path_get_basename(path_from_it);
	char *beside = without_links(g_build_filename(folder, path_from_it, NULL));

	return beside ? beside : without_links(programs_search(name));
}

static char *find_slurmd(const struct programs *programs)
{
	g_autofree char *path = find_beside(programs->slurmctld, "slurmd");
	g_autofree char *version = path ? version_of(path) : NULL;

	return version && version_number(version) / 100 <= programs->release
		       ? g_steal_pointer(&path)
		       : NULL;
}

static bool uses_munge(const struct conf_set *set)
{
	return !conf_set_value(set, "AuthType") || conf_set_has_plugin(set, "AuthType", "munge") ||
	       conf_set_has_plugin(set, "AuthAltTypes", "munge");
}

bool programs_find(struct programs *programs, const char *slurmctld, const struct conf_set *set,
		   struct obstacle *obstacle)
{
	programs->plugin_folders = g_ptr_array_new_with_free_func(g_free);
	programs->shown = g_ptr_array_new_with_free_func(g_free);
	if (!find_slurmctld(programs, slurmctld, obstacle))
		return false;
	programs->bwrap = programs_search("bwrap");
	if (!programs->bwrap)
		return obstruct(obstacle, "Install the package bubblewrap.",
				"bwrap is not installed");
	programs->munged = uses_munge(set) ? without_links(programs_search("munged")) : NULL;
	if (uses_munge(set) && !programs->munged)
		return obstruct(obstacle, "Put its folder in PATH.", "munged cannot be found");
	programs->keeper = programs_keeper();
	programs->probe = find_probe(programs->release);
	programs->scontrol = find_beside(programs->slurmctld, "../bin/scontrol");
	programs->slurmd = find_slurmd(programs);
	programs->timeout = without_links(programs_search("timeout"));
	show_all(programs, set);
	return true;
}

void programs_clear(struct programs *programs)
{
	g_free(programs->bwrap);
	g_free(programs->keeper);
	g_free(programs->slurmctld);
	g_free(programs->version);
	g_free(programs->munged);
	g_free(programs->slurmd);
	g_free(programs->probe);
	g_free(programs->scontrol);
	g_free(programs->timeout);
	g_clear_pointer(&programs->plugin_folders, g_ptr_array_unref);
	g_clear_pointer(&programs->shown, g_ptr_array_unref);
}
