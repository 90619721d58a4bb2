/* Names of files. */
#pragma once

/* Without ".", ".." or needless slashes, and with no link followed. A relative `path` starts at
 * `folder`, which is absolute, or NULL for the current one. The caller frees it. */
char *path_absolute(const char *path, const char *folder);
