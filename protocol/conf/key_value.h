/* Files in the syntax of slurm.conf: Key=Value pairs, # comments, quotes, continued lines and
 * Include. A byte order mark, UTF-16, CRLF and spaces around = are read as the writer meant. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum {
	KEY_VALUE_FILE_LIMIT = 64 << 20,
	KEY_VALUE_INCLUDE_DEPTH = 8,
};

struct key_value {
	const char *path;
	uint32_t line;
	const char *key; /* NULL once for each file when it is opened */
	const char *value;
};

/* A reason that it gives is prefixed with the file, line and key. */
typedef bool key_value_handler(void *context, const struct key_value *pair, GError **error);

/* The file that an Include names, with the cluster's name for each %c. NULL if it has a %c and
 * `cluster` is NULL. */
char *key_value_included_name(const char *written, const char *cluster);

bool key_value_read(const char *path, key_value_handler *handler, void *context, GError **error);
