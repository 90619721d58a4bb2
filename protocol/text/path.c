#include "protocol/text/path.h"

#include <glib.h>
#include <string.h>

/* GLib has this as g_canonicalize_filename() from 2.58, and EL8 has 2.56. */
char *path_absolute(const char *path, const char *folder)
{
	g_autofree char *start = folder ? g_strdup(folder) : g_get_current_dir();
	g_autofree char *whole = g_strjoin("/", g_path_is_absolute(path) ? "" : start, path, NULL);
	g_auto(GStrv) names = g_strsplit(whole, "/", -1);
	GString *result = g_string_new(NULL);

	for (size_t i = 0; names[i]; i++) {
		if (strcmp(names[i], "..") == 0) {
			const char *slash = strrchr(result->str, '/');
			g_string_truncate(result, slash ? (gsize)(slash - result->str) : 0);
		} else if (names[i][0] && strcmp(names[i], ".") != 0) {
			g_string_append(g_string_append_c(result, '/'), names[i]);
		}
	}
	return g_string_free(result->len ? result : g_string_append_c(result, '/'), FALSE);
}
