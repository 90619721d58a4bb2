/* Names of files, and the removal of a folder's contents. */
#pragma once

#include <stdbool.h>

/* Without ".", ".." or needless slashes, and with no link followed. A relative `path` starts at
 * `folder`, which is absolute, or NULL for the current one. The caller frees it. */
char *path_absolute(const char *path, const char *folder);

/* Removes all that is in the folder, following no link and entering no mount. Sets errno. */
bool path_remove_contents(const char *folder);
