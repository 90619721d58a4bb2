/* Failures carry their reason in a GError, so that the caller with the context can log it. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Sets *error and returns false, for `return fail(error, ...)`. */
bool fail(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
