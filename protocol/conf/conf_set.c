#include "protocol/conf/conf_set.h"

#include <errno.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "protocol/conf/key_value.h"
#include "protocol/text/path.h"
#include "state/base/loops.h"

enum {
	FILE_LIMIT = 256 << 20,
	READ_LIMIT = 10000, /* of files, against Includes that multiply */
};

static const char *const companions[] = {
	"acct_gather.conf",
	"burst_buffer.conf",
	"burst_buffer_datawarp.conf",
	"burst_buffer_lua.conf",
	"cgroup.conf",
	"ext_sensors.conf",
	"gres.conf",
	"helpers.conf",
	"job_container.conf",
	"knl_cray.conf",
	"knl_generic.conf",
	"mpi.conf",
	"namespace.yaml",
	"nonstop.conf",
	"oci.conf",
	"resources.yaml",
	"rpc_queue.yaml",
	"topology.conf",
	"topology.yaml",
};

/* A file whose pairs are being gone through. Include pushes another. */
struct visit {
	struct conf_file *file;
	guint next;
};

static void file_free(void *data)
{
	struct conf_file *file = data;

	g_free(file->path);
	g_free(file->source);
	if (file->text)
		g_string_free(file->text, TRUE);
	g_ptr_array_unref(file->pairs);
	g_free(file);
}

static const char *below(const char *folder, const char *path)
{
	return g_str_has_prefix(path, folder) && path[strlen(folder)] == '/' ? path + strlen(folder)
									     : NULL;
}

char *conf_set_source(const struct conf_set *set, const char *path)
{
	const char *name = set->installed_folder ? below(set->folder, path) : NULL;

	if (set->root)
		return g_build_filename(set->root, path, NULL);
	if (set->installed_folder && !name)
		name = below(set->installed_folder, path);
	if (!name)
		return g_strdup(path);
	g_autofree char *candidate = g_strconcat(set->folder, name, NULL);
	g_autofree char *installed = g_strconcat(set->installed_folder, name, NULL);
	if (g_file_test(candidate, G_FILE_TEST_EXISTS))
		return g_steal_pointer(&candidate);
	return g_strdup(g_file_test(installed, G_FILE_TEST_EXISTS) ? installed : path);
}

/* Returns an errno. What has no size is empty to Slurm, which keeps us out of a FIFO too. */
static int read_text(struct conf_file *file)
{
	g_autofree char *bytes = NULL;
	struct stat status;
	gsize size = 0;

	if (stat(file->source, &status) != 0 || access(file->source, R_OK) != 0)
		return errno;
	if (status.st_size > FILE_LIMIT)
		return EFBIG;
	if (status.st_size && S_ISREG(status.st_mode) &&
	    !g_file_get_contents(file->source, &bytes, &size, NULL))
		return EIO;
	file->text = g_string_new_len(bytes, (gssize)size);
	return 0;
}

/* `name` is relative to slurm.conf's folder. */
static struct conf_file *file_named(struct conf_set *set, const char *name)
{
	g_autofree char *path = path_absolute(name, set->folder);

	FOR_EACH_POINTER (struct conf_file, file, set->files)
		if (strcmp(file->path, path) == 0)
			return file;

	struct conf_file *file = g_new0(struct conf_file, 1);
	g_autofree char *as_written = g_path_is_absolute(name)
					      ? g_strdup(name)
					      : g_build_filename(set->folder, name, NULL);
	file->source = conf_set_source(set, as_written);
	file->path = g_steal_pointer(&path);
	file->failure = read_text(file);
	file->pairs = file->text ? conf_text_pairs(file->text) : g_ptr_array_new();
	g_ptr_array_add(set->files, file);
	return file;
}

static bool exists(const struct conf_set *set, const char *path)
{
	g_autofree char *source = conf_set_source(set, path);

	return g_file_test(source, G_FILE_TEST_EXISTS);
}

/* The file that an Include names, with the cluster's name for each %c; NULL if Slurm would refuse
 * the name. From 23.02 Slurm looks beside slurm.conf, and before that beside the file with the
 * Include. */
static char *included_name(const struct conf_set *set, const struct conf_setting *include)
{
	const char *written = include->pair->value;
	g_autofree char *name =
		*written && !strchr(written, '*')
			? key_value_included_name(written, conf_set_value(set, "ClusterName"))
			: NULL;

	if (!name)
		return NULL;
	g_autofree char *folder = g_path_get_dirname(include->file->path);
	g_autofree char *beside_slurm_conf = path_absolute(name, set->folder);
	g_autofree char *beside_include = path_absolute(name, folder);
	return !exists(set, beside_slurm_conf) && exists(set, beside_include)
		       ? g_steal_pointer(&beside_include)
		       : g_steal_pointer(&name);
}

static bool is_being_read(const GArray *visits, const struct conf_file *file)
{
	FOR_EACH_STRUCT (const struct visit, visit, visits)
		if (visit->file == file)
			return true;
	return false;
}

static void read_with_includes(struct conf_set *set, const char *name, bool is_slurm_conf)
{
	g_autoptr(GArray) visits = g_array_new(FALSE, FALSE, sizeof(struct visit));

	struct conf_file *top = file_named(set, name);

	top->top = top->path;
	g_array_append_vals(visits, &(struct visit){top, 0}, 1);
	for (uint32_t reads = 0; visits->len;) {
		struct visit *visit = &g_array_index(visits, struct visit, visits->len - 1);
		if (visit->next == visit->file->pairs->len) {
			g_array_set_size(visits, visits->len - 1);
			continue;
		}
		const struct conf_setting setting = {visit->file,
						     visit->file->pairs->pdata[visit->next++]};
		if (strcmp(setting.pair->key, CONF_INCLUDE) != 0) {
			g_array_append_vals(set->settings, &setting, is_slurm_conf);
			continue;
		}
		g_autofree char *included = included_name(set, &setting);
		const struct visit next = {included ? file_named(set, included) : NULL, 0};
		if (next.file && !next.file->top)
			next.file->top = top->path;
		if (next.file && !is_being_read(visits, next.file) && reads++ < READ_LIMIT)
			g_array_append_val(visits, next);
	}
}

static struct conf_set *load_slurm_conf(const char *root, const char *slurm_conf,
					const char *installed)
{
	struct conf_set *set = g_new0(struct conf_set, 1);

	set->root = g_strdup(root);
	set->folder = g_path_get_dirname(slurm_conf);
	set->files = g_ptr_array_new_with_free_func(file_free);
	set->settings = g_array_new(FALSE, FALSE, sizeof(struct conf_setting));
	file_named(set, slurm_conf); /* no other file makes up for this one */
	g_autofree char *other = installed ? g_path_get_dirname(installed) : NULL;
	if (other && strcmp(other, set->folder) != 0)
		set->installed_folder = g_steal_pointer(&other);
	read_with_includes(set, slurm_conf, true);
	return set;
}

struct conf_set *conf_set_load_settings(const char *slurm_conf)
{
	return load_slurm_conf(NULL, slurm_conf, NULL);
}

static struct conf_set *add_companions(struct conf_set *set)
{
	for (size_t i = 0; i < G_N_ELEMENTS(companions); i++) {
		g_autofree char *path = g_build_filename(set->folder, companions[i], NULL);
		if (exists(set, path))
			read_with_includes(set, path, false);
	}
	return set;
}

struct conf_set *conf_set_load(const char *slurm_conf, const char *installed)
{
	return add_companions(load_slurm_conf(NULL, slurm_conf, installed));
}

struct conf_set *conf_set_load_under(const char *root, const char *slurm_conf)
{
	return add_companions(load_slurm_conf(root, slurm_conf, NULL));
}

void conf_set_destroy(struct conf_set *set)
{
	if (!set)
		return;
	g_array_unref(set->settings);
	g_ptr_array_unref(set->files);
	g_free(set->root);
	g_free(set->folder);
	g_free(set->installed_folder);
	g_free(set);
}

const char *conf_set_value(const struct conf_set *set, const char *key)
{
	for (guint i = set->settings->len; i-- > 0;) {
		const struct conf_pair *pair =
			g_array_index(set->settings, struct conf_setting, i).pair;
		if (conf_pair_is(pair, NULL, key))
			return pair->value;
	}
	return NULL;
}

bool conf_set_has_plugin(const struct conf_set *set, const char *key, const char *plugin)
{
	const char *value = conf_set_value(set, key);
	g_auto(GStrv) words = g_strsplit_set(value ? value : "", ",/", -1);

	return g_strv_contains((const char *const *)words, plugin);
}
