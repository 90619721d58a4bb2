#pragma once

#include <stdbool.h>

/* Empties a workspace or a folder in one, following no link and entering no mount. Sets errno. */
bool sweep_contents(const char *folder);
