#include "auditor/rehearsal/site_copy.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "auditor/rehearsal/layout.h"
#include "protocol/rehearsal/site_scripts.h"
#include "state/base/loops.h"

enum {
	KEY_BYTES = 128
};

static void script_free(void *data)
{
	struct rehearsal_script *script = data;

	g_free(script->key);
	g_free(script->path);
	g_free(script->problem);
	g_free(script);
}

GPtrArray *site_copy_new_scripts(void)
{
	return g_ptr_array_new_with_free_func(script_free);
}

/* Returns false if the path has been dealt with. */
static bool claim(const struct site_copy *copy, const char *path)
{
	return g_hash_table_add(copy->mirrored, g_strdup(path));
}

static bool add_key(const struct site_copy *copy, const char *inside, struct obstacle *obstacle)
{
	uint8_t key[KEY_BYTES];

	if (getrandom(key, sizeof key, 0) != sizeof key)
		return obstruct(obstacle, "Try again.", "cannot make a key: %s", g_strerror(errno));
	claim(copy, inside);
	return workspace_add_file(copy->workspace, inside, key, sizeof key, 0600, obstacle);
}

bool site_copy_write_keys(const struct site_copy *copy, struct obstacle *obstacle)
{
	g_autofree char *slurm_key = g_build_filename(copy->set->folder, "slurm.key", NULL);

	return add_key(copy, INSIDE_MUNGE_KEY, obstacle) &&
	       add_key(copy, INSIDE_JWT_KEY, obstacle) && add_key(copy, slurm_key, obstacle);
}

/* A candidate's file lies at its own path, and also where a copy that started on the installed
 * files looks for it. */
static bool put_file(const struct site_copy *copy, const char *path, const char *bytes, size_t size,
		     mode_t mode, struct obstacle *obstacle)
{
	const struct conf_file *slurm_conf = copy->set->files->pdata[0];
	g_autofree char *folder = copy->replaces ? g_path_get_dirname(copy->replaces) : NULL;
	g_autofree char *own_folder = g_strconcat(copy->set->folder, "/", NULL);
	g_autofree char *installed =
		!folder || !g_str_has_prefix(path, own_folder) ? NULL
		: strcmp(path, slurm_conf->path) == 0
			? g_strdup(copy->replaces)
			: g_build_filename(folder, path + strlen(own_folder), NULL);

	return workspace_add_file(copy->workspace, path, bytes, size, mode, obstacle) &&
	       (!installed || strcmp(installed, path) == 0 ||
		workspace_add_file(copy->workspace, installed, bytes, size, mode, obstacle));
}

static bool is_denied(const struct site_copy *copy, const char *source)
{
	return copy->installed && copy->on_controller &&
	       account_access(copy->workspace->owner, source, R_OK) == EACCES;
}

static bool add_conf_file(const struct site_copy *copy, const struct conf_file *file,
			  struct obstacle *obstacle)
{
	claim(copy, file->path);
	if (file->failure == ENOENT || file->failure == ENOTDIR)
		return true;
	if (is_denied(copy, file->source))
		return put_file(copy, file->path, "\n", 1, 0, obstacle);
	if (!file->text)
		return obstruct(obstacle, REMEDY_USER, "cannot read %s: %s", file->source,
				g_strerror(file->failure));
	return put_file(copy, file->path, file->text->str, file->text->len, 0644, obstacle);
}

static struct rehearsal_script *report(const struct site_copy *copy, const char *key,
				       const char *path, const char *problem)
{
	struct rehearsal_script *script = g_new0(struct rehearsal_script, 1);

	script->key = g_strdup(key);
	script->path = g_strdup(path);
	script->unchecked = problem && !copy->on_controller;
	script->problem =
		script->unchecked
			? g_strconcat(problem, " on this host, which is no controller", NULL)
			: g_strdup(problem);
	g_ptr_array_add(copy->scripts, script);
	return script;
}

/* Among the libraries, a link is the host's own, and leads to the real script's place. */
static bool add_stand_in(const struct site_copy *copy, const char *path, struct obstacle *obstacle)
{
	g_autofree char *real = programs_show(copy->programs, path) ? realpath(path, NULL) : NULL;

	return workspace_add_link(copy->workspace, path, INSIDE_KEEPER, obstacle) &&
	       (!real || workspace_add_link(copy->workspace, real, INSIDE_KEEPER, obstacle));
}

static bool add_program(const struct site_copy *copy, const struct site_script *script,
			struct obstacle *obstacle)
{
	const int failure = account_access(copy->workspace->owner, script->path, X_OK);
	struct stat status = {0};
	const bool exists = stat(script->path, &status) == 0;
	const bool refused = script->kind == SITE_POWER_PROGRAM && (status.st_mode & 022);
	const char *problem = failure                   ? g_strerror(failure)
			      : S_ISDIR(status.st_mode) ? g_strerror(EISDIR)
			      : refused                 ? "Writable by its group or by everyone"
							: NULL;
	const bool unchecked = report(copy, script->key, script->path, problem)->unchecked;

	if (!claim(copy, script->path))
		return true;
	if (unchecked || !(failure || refused))
		return S_ISDIR(status.st_mode)
			       ? workspace_add_folder(copy->workspace, script->path, obstacle)
			       : add_stand_in(copy, script->path, obstacle);
	return !exists || S_ISDIR(status.st_mode) ||
	       workspace_add_text(copy->workspace, script->path, "", obstacle);
}

static bool add_lua(const struct site_copy *copy, const struct site_script *script,
		    struct obstacle *obstacle)
{
	g_autofree char *source = conf_set_source(copy->set, script->path);
	g_autofree char *inside = g_strconcat(INSIDE_LUA, strrchr(script->path, '/'), NULL);
	g_autofree char *stand_in = site_script_lua_stand_in(inside);
	const int failure = is_denied(copy, source)                       ? EACCES
			    : access(source, R_OK) != 0                   ? errno
			    : g_file_test(source, G_FILE_TEST_IS_REGULAR) ? 0
									  : EINVAL;
	struct rehearsal_script *found =
		report(copy, script->key, source, failure ? g_strerror(failure) : NULL);
	g_autoptr(GError) error = NULL;
	g_autofree char *text = NULL;
	gsize size = 0;

	claim(copy, script->path);
	if (failure && !found->unchecked)
		return failure == ENOENT || put_file(copy, script->path, "", 0, 0, obstacle);
	if (!failure && !g_file_get_contents(source, &text, &size, &error))
		return obstruct(obstacle, REMEDY_USER, "%s", error->message);
	/* Compiled Lua begins with an escape. */
	g_autofree char *lacking =
		text && *text != '\033' ? site_script_lacks(script, text, copy->programs->release)
					: NULL;
	if (lacking) {
		found->problem = g_strdup_printf("It does not define %s", lacking);
		found->fatal = true;
	}
	return workspace_add_file(copy->workspace, inside, text, size, 0600, obstacle) &&
	       put_file(copy, script->path, stand_in, strlen(stand_in), 0644, obstacle);
}

/* The copy writes elsewhere, and so would not miss this file. NULL if SlurmUser can write it. */
static struct rehearsal_script *check_output(const struct site_copy *copy, const char *key,
					     const char *by_default)
{
	const char *path = conf_set_value(copy->set, key);

	path = path ? path : by_default;
	if (!path)
		return NULL;
	g_autofree char *folder = g_path_get_dirname(path);
	int failure = !g_path_is_absolute(path) ? EINVAL
		      : g_file_test(path, G_FILE_TEST_IS_DIR)
			      ? EISDIR
			      : account_access(copy->workspace->owner, path, W_OK);

	if (failure == ENOENT)
		failure = account_access(copy->workspace->owner, folder, W_OK | X_OK);
	struct rehearsal_script *problem =
		failure ? report(copy, key, path, g_strerror(failure)) : NULL;

	if (problem)
		problem->is_output = true;
	return problem;
}

static void check_outputs(const struct site_copy *copy)
{
	struct rehearsal_script *records =
		conf_set_has_plugin(copy->set, "JobCompType", "filetxt")
			? check_output(copy, "JobCompLoc", "/var/log/slurm_jobcomp.log")
			: NULL;

	if (records)
		records->fatal = copy->on_controller;
	check_output(copy, "SlurmctldLogFile", NULL);
	check_output(copy, "SlurmSchedLogFile", NULL);
	check_output(copy, "SlurmctldPidFile", "/var/run/slurmctld.pid");
}

bool site_copy_write_programs(const struct site_copy *copy, struct obstacle *obstacle)
{
	g_autoptr(GPtrArray) scripts = site_scripts_of(copy->set);

	FOR_EACH_POINTER (const struct site_script, script, scripts)
		if (script->kind != SITE_LUA && !add_program(copy, script, obstacle))
			return false;
	check_outputs(copy);
	return true;
}

bool site_copy_write_files(const struct site_copy *copy, struct obstacle *obstacle)
{
	g_autoptr(GPtrArray) scripts = site_scripts_of(copy->set);

	FOR_EACH_POINTER (const struct conf_file, file, copy->set->files)
		if (!add_conf_file(copy, file, obstacle))
			return false;
	FOR_EACH_POINTER (const struct site_script, script, scripts)
		if (script->kind == SITE_LUA && !add_lua(copy, script, obstacle))
			return false;
	return true;
}

/* A file that lies over one of the host's must stay, and is written anew in its place. */
static void remove_file(const struct site_copy *copy, const char *path)
{
	if (!programs_show(copy->programs, path))
		workspace_remove(copy->workspace, path);
}

void site_copy_remove_files(const struct site_copy *copy)
{
	g_autoptr(GPtrArray) scripts = site_scripts_of(copy->set);

	FOR_EACH_POINTER (const struct conf_file, file, copy->set->files)
		remove_file(copy, file->path);
	FOR_EACH_POINTER (const struct site_script, script, scripts)
		if (script->kind == SITE_LUA)
			remove_file(copy, script->path);
}
