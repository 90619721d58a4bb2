#include "protocol/rehearsal/loaded_files.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

#include "protocol/text/json_fields.h"
#include "protocol/text/path.h"
#include "state/base/error.h"

static char *folder_of(struct loaded_place place)
{
	return g_build_filename(place.state_dir, "loaded", NULL);
}

/* It tells which load the copies are of, and is there only while they are whole. */
static char *label_path(struct loaded_place place)
{
	return g_build_filename(place.state_dir, "loaded.json", NULL);
}

static bool is_current(struct loaded_place place)
{
	g_autofree char *path = label_path(place);
	g_autoptr(json_t) label = json_load_file(path, 0, NULL);

	return g_strcmp0(json_get_text(label, "slurm_conf"), place.slurm_conf) == 0 &&
	       !files_were_loaded_again(place.facts, json_get_number(label, "boot_time"),
					json_get_number(label, "config_time"));
}

static bool write_privately(const char *path, const char *text, gssize size, GError **error)
{
	return g_file_set_contents(path, text, size, error) &&
	       (chmod(path, 0600) == 0 || fail(error, "%s: %s", path, g_strerror(errno)));
}

static bool write_label(struct loaded_place place, GError **error)
{
	g_autofree char *path = label_path(place);
	g_autoptr(json_t) label = json_pack("{so sI sI}", "slurm_conf", json_text(place.slurm_conf),
					    "boot_time", (json_int_t)place.facts->boot_time,
					    "config_time", (json_int_t)place.facts->config_time);
	g_autofree char *text = json_line(label);

	return write_privately(path, text, -1, error);
}

static bool drop_copies(struct loaded_place place, GError **error)
{
	g_autofree char *label = label_path(place);
	g_autofree char *folder = folder_of(place);

	return ((remove(label) == 0 || errno == ENOENT) &&
		((path_remove_contents(folder) && remove(folder) == 0) || errno == ENOENT)) ||
	       fail(error, "cannot remove %s: %s", folder, g_strerror(errno));
}

static bool copy_file(const char *path, const char *root, GError **error)
{
	g_autofree char *copy = g_build_filename(root, path, NULL);
	g_autofree char *folder = g_path_get_dirname(copy);
	g_autofree char *text = NULL;
	gsize size = 0;

	if (g_mkdir_with_parents(folder, 0700) != 0)
		return fail(error, "cannot make %s: %s", folder, g_strerror(errno));
	return g_file_get_contents(path, &text, &size, error) &&
	       write_privately(copy, text, (gssize)size, error);
}

static GArray *list_installed(struct loaded_place place)
{
	g_autoptr(conf_set) set = conf_set_load(place.slurm_conf, NULL);

	return slurm_files_list(set);
}

bool loaded_files_keep(struct loaded_place place, GError **error)
{
	g_autofree char *folder = folder_of(place);

	/* scontrol moves the settings' time too, so the label follows it. */
	if (is_current(place))
		return write_label(place, error);
	g_autoptr(GArray) files = list_installed(place);

	if (!drop_copies(place, error))
		return false;
	FOR_EACH_STRUCT (const struct slurm_file, file, files)
		if (g_file_test(file->path, G_FILE_TEST_IS_REGULAR) &&
		    !copy_file(file->path, folder, error))
			return false;
	/* The times are read after the copying, so that an edit during it shows. */
	g_autoptr(GArray) afterwards = list_installed(place);

	return files_are_older_than(afterwards, files_loaded_at(place.facts))
		       ? write_label(place, error)
		       : drop_copies(place, error);
}

struct conf_set *loaded_files_last_kept(const char *state_dir, const char *slurm_conf)
{
	const struct loaded_place place = {state_dir, slurm_conf, NULL};
	g_autofree char *folder = folder_of(place);
	g_autofree char *label = label_path(place);

	return g_file_test(label, G_FILE_TEST_EXISTS) ? conf_set_load_under(folder, slurm_conf)
						      : NULL;
}

struct conf_set *loaded_files_open(struct loaded_place place)
{
	return is_current(place) ? loaded_files_last_kept(place.state_dir, place.slurm_conf) : NULL;
}
