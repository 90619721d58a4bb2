#include "auditor/common/probe_builds.h"

#include <string.h>

#include "protocol/text/hostlist.h"
#include "protocol/text/path.h"
#include "state/base/error.h"

#define PROBE_PREFIX "sledger-probe-"

char *installed_path(const char *from_bin)
{
	g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
	g_autofree char *own_folder = g_path_get_dirname(self ? self : "/");

	return path_absolute(from_bin, own_folder);
}

char *probe_build_choose(uint32_t choice, GError **error)
{
	g_autofree char *folder = installed_path(PROBE_DIR_FROM_BIN);
	g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
	g_autoptr(GPtrArray) builds = g_ptr_array_new_with_free_func(g_free);

	for (const char *name = NULL; listing && (name = g_dir_read_name(listing));)
		if (g_str_has_prefix(name, PROBE_PREFIX))
			g_ptr_array_add(builds, g_build_filename(folder, name, NULL));
	if (!builds->len) {
		fail(error, "no " PROBE_PREFIX "* is installed in %s", folder);
		return NULL;
	}
	g_ptr_array_sort(builds, hostlist_compare_names);
	return g_strdup(builds->pdata[builds->len - 1 - choice % builds->len]);
}

char *probe_build_for(const char *version)
{
	g_autofree char *folder = installed_path(PROBE_DIR_FROM_BIN);
	g_autofree char *path = g_strdup_printf("%s/" PROBE_PREFIX "%.5s", folder, version);

	return g_file_test(path, G_FILE_TEST_EXISTS) ? g_steal_pointer(&path) : NULL;
}

char *probe_build_missing(const char *slurm_version)
{
	const char *number = strpbrk(slurm_version, "0123456789");

	if (!number || !g_regex_match_simple("^[0-9][0-9]\\.[0-9][0-9]", number, 0, 0))
		return NULL;
	g_autofree char *folder = installed_path(PROBE_DIR_FROM_BIN);
	g_autofree char *path = g_strdup_printf("%s/" PROBE_PREFIX "%.5s", folder, number);
	if (g_file_test(path, G_FILE_TEST_EXISTS))
		return NULL;
	return g_strdup_printf(
		"Slurm %.5s is installed and needs %s: build sledger against it and install that",
		number, path);
}
