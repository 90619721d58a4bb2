#include "protocol/rehearsal/slurm_files.h"

#include <string.h>
#include <sys/stat.h>

#include "state/base/loops.h"

/* Those that are looked for even where they are not in the set, and those that have a role. */
static const struct {
	const char *name;
	enum slurm_file_role role;
} beside[] = {
	{"gres.conf", FILE_OF_GRES_CONF},
	{"topology.conf", FILE_OF_TOPOLOGY},
	{"topology.yaml", FILE_OF_TOPOLOGY},
	{"burst_buffer.conf", FILE_OF_CONTROLLER},
	{"burst_buffer.lua", FILE_OF_CONTROLLER},
	{"job_submit.lua", FILE_OF_CONTROLLER},
	{"jobcomp.lua", FILE_OF_CONTROLLER},
	{"burst_buffer_lua.conf", FILE_OF_CONTROLLER},
	{"resources.yaml", FILE_OF_CONTROLLER},
	{"rpc_queue.yaml", FILE_OF_CONTROLLER},
	{"acct_gather.conf", FILE_OF_NODES},
	{"cgroup.conf", FILE_OF_NODES},
	{"helpers.conf", FILE_OF_NODES},
	{"job_container.conf", FILE_OF_NODES},
	{"mpi.conf", FILE_OF_NODES},
	{"namespace.yaml", FILE_OF_NODES},
	{"oci.conf", FILE_OF_NODES},
	{"plugstack.conf", FILE_OF_NODES},
};

enum {
	LINK_LIMIT = 40 /* as the kernel's */
};

static const char *checksum_of(const char *path)
{
	g_autofree char *text = NULL;
	gsize size = 0;

	if (!g_file_test(path, G_FILE_TEST_IS_REGULAR) ||
	    !g_file_get_contents(path, &text, &size, NULL))
		return g_intern_static_string("");
	g_autofree char *sum =
		g_compute_checksum_for_data(G_CHECKSUM_SHA256, (const guchar *)text, size);

	return g_intern_string(sum);
}

/* When a link on the way to the file last changed: one can be pointed at an older file. */
static int64_t last_link_change(const char *given)
{
	g_autoptr(GString) path = g_string_new(given);
	int64_t last = 0;
	struct stat status;

	for (size_t end = 1, links = 0; end <= path->len && links < LINK_LIMIT; end++) {
		g_autofree char *part =
			strchr("/", path->str[end]) ? g_strndup(path->str, end) : NULL;
		g_autofree char *target = part ? g_file_read_link(part, NULL) : NULL;
		if (!target || lstat(part, &status) != 0)
			continue;
		last = MAX(last, status.st_ctime);
		const size_t start = *target == '/' ? 0 : (size_t)(strrchr(part, '/') - part) + 1;
		g_string_insert(g_string_erase(path, (gssize)start, (gssize)(end - start)),
				(gssize)start, target);
		end = start;
		links++;
	}
	return last;
}

/* A copy under a root goes by the name of its original. */
static void add_file(GArray *files, const struct conf_set *set, const char *source,
		     enum slurm_file_role role, bool included)
{
	g_autofree char *folder = g_path_get_dirname(source);
	struct slurm_file file = {g_intern_string(source + (set->root ? strlen(set->root) : 0)),
				  role, .included = included};
	struct stat status;

	FOR_EACH_STRUCT (const struct slurm_file, slurm_file, files)
		if (slurm_file->path == file.path)
			return;
	file.checksum = checksum_of(source);
	file.exists = stat(source, &status) == 0;
	if (file.exists || stat(folder, &status) == 0)
		file.changed_at = status.st_ctime;
	file.changed_at = MAX(file.changed_at, last_link_change(source));
	g_array_append_val(files, file);
}

static bool find_role(const struct conf_set *set, const char *path, enum slurm_file_role *role)
{
	for (size_t i = 0; i < G_N_ELEMENTS(beside); i++) {
		g_autofree char *known = g_build_filename(set->folder, beside[i].name, NULL);
		if (strcmp(known, path) == 0) {
			*role = beside[i].role;
			return true;
		}
	}
	return false;
}

GArray *slurm_files_list(const struct conf_set *set)
{
	GArray *files = g_array_new(FALSE, FALSE, sizeof(struct slurm_file));
	enum slurm_file_role role = FILE_OF_SLURM_CONF;

	/* Each file of the set is followed by those that it includes. */
	for (guint i = 0; set && i < set->files->len; i++) {
		const struct conf_file *file = set->files->pdata[i];
		const bool included = i && !find_role(set, file->path, &role);
		add_file(files, set, file->source, role, included);
	}
	for (size_t i = 0; set && i < G_N_ELEMENTS(beside); i++) {
		g_autofree char *path = g_build_filename(set->folder, beside[i].name, NULL);
		g_autofree char *source = conf_set_source(set, path);
		add_file(files, set, source, beside[i].role, false);
	}
	return files;
}

char *slurm_files_flatten(const struct conf_set *set)
{
	GString *text = g_string_new(NULL);

	FOR_EACH_STRUCT (const struct conf_setting, setting, set->settings) {
		const struct conf_pair *pair = setting->pair;
		if (!pair->record)
			g_string_append_printf(text, "%s=\"%s\"\n", pair->key, pair->value);
	}
	return g_string_free(text, FALSE);
}

struct settings *slurm_files_settings(const struct conf_set *set)
{
	struct settings *settings = settings_create();

	FOR_EACH_STRUCT (const struct conf_setting, setting, set->settings)
		if (!setting->pair->record)
			settings_add(settings, setting->pair->key, setting->pair->value);
	return settings;
}

char *slurm_files_fingerprint(const GArray *files)
{
	g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);

	FOR_EACH_STRUCT (const struct slurm_file, file, files) {
		g_checksum_update(sum, (const guchar *)file->path, (gssize)strlen(file->path) + 1);
		g_checksum_update(sum, (const guchar *)file->checksum,
				  (gssize)strlen(file->checksum) + 1);
	}
	return g_strdup(g_checksum_get_string(sum));
}

char *slurm_files_node_text(const struct conf_set *set)
{
	GString *text = g_string_new(NULL);

	FOR_EACH_STRUCT (const struct conf_setting, setting, set->settings) {
		const struct conf_pair *pair = setting->pair;
		if (pair->record && g_ascii_strcasecmp(pair->record, "PartitionName") != 0 &&
		    !conf_pair_is(pair, "NodeName", "Weight"))
			g_string_append_printf(text, "%s=%s\n", pair->key, pair->value);
	}
	return g_string_free(text, FALSE);
}
