#include "protocol/text/path.h"

#include <errno.h>
#include <fts.h>
#include <glib.h>
#include <stdio.h>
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

/* Not nftw(), whose FTW_MOUNT also skips each file on another device than its folder. On overlayfs,
 * as in a container, that can be every file. */
bool path_remove_contents(const char *folder)
{
	char *const roots[] = {(char *)folder, NULL};
	FTS *walk = fts_open(roots, FTS_PHYSICAL | FTS_NOCHDIR | FTS_XDEV, NULL);
	int failure = walk ? 0 : errno;

	for (const FTSENT *entry = NULL; !failure && (entry = fts_read(walk));) {
		if (entry->fts_level == FTS_ROOTLEVEL)
			failure = entry->fts_errno;
		else if (entry->fts_info != FTS_D && remove(entry->fts_path) != 0 &&
			 errno != ENOENT)
			failure = errno;
	}
	/* At the end of the walk, fts_read() sets errno to 0. */
	failure = failure ? failure : errno;
	if (walk)
		fts_close(walk);
	errno = failure;
	return !failure;
}
