#pragma once

#include <stdbool.h>

/* http or https, with a host, and nothing that needs escaping. */
bool url_is_usable(const char *url);

/* "https://host:port", without the user, password, path and query that may be secret. For g_free().
 */
char *url_origin(const char *url);
