#include "auditor/rehearsal/sweep.h"

#include <errno.h>
#include <ftw.h>
#include <glib.h>
#include <stdio.h>
#include <string.h>

#include "auditor/rehearsal/layout.h"

enum {
	OPEN_FOLDERS = 32
};

static int remove_entry(const char *path, const struct stat *status G_GNUC_UNUSED,
			int type G_GNUC_UNUSED, struct FTW *place)
{
	return place->level == 0 || remove(path) == 0 || errno == ENOENT ? 0 : -1;
}

bool sweep_contents(const char *folder)
{
	errno = EINVAL;
	return strstr(folder, "/" WORKSPACE_PREFIX) &&
	       nftw(folder, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS | FTW_MOUNT) == 0;
}
