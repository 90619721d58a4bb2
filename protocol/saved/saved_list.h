/* The --json output of Slurm's commands: an object with one long list in it. The list is parsed an
 * item at a time, since the whole of it would take ten times the file's size. */
#pragma once

#include "protocol/text/json_fields.h"
#include "protocol/text/text_file.h"

enum {
	SAVED_ITEM_LIMIT = 16 << 20 /* without its white space */
};

typedef bool saved_item_handler(void *context, const json_t *item, GError **error);

/* Call it before the first line is read. A prompt can stand before the JSON. */
bool saved_list_begins(struct text_file *file);

/* Passes on each item under `key`, in any of the file's objects. `command` is what saves it.
 * `saved_at` may be NULL, and gets 0 if the file has no stamp. */
bool saved_list_read(struct text_file *file, const char *key, const char *command,
		     saved_item_handler *handler, void *context, int64_t *saved_at, GError **error);

/* A whole number, bare or as {"set": true, "number": N}; -1 if there is none. */
int64_t saved_number(const json_t *item, const char *path);

/* NULL if it is absent or empty. */
const char *saved_text(const json_t *item, const char *path);

/* Whether the array of flags there has this one. */
bool saved_has_flag(const json_t *item, const char *path, const char *flag);
