/* Small conveniences over jansson. A missing or mistyped field reads as zero, false or NULL. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "state/base/loops.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

/* The items of a JSON array, as in loops.h. Anything but an array has none. */
#define FOR_EACH_JSON(name, array)                                                                 \
	FOR_EACH_INDEX(const json_t *, name, json_array_size(array),                               \
		       json_array_get(array, name##_index_))

/* JSON null for NULL; bytes that are not UTF-8 are replaced. */
json_t *json_text(const char *text);

void json_set_text(json_t *object, const char *key, const char *text);
void json_set_number(json_t *object, const char *key, int64_t number);
void json_set_amount(json_t *object, const char *key, uint64_t amount);
void json_set_flag(json_t *object, const char *key, bool flag);

/* For times and ids, where 0 means none: null then. */
void json_set_nonzero(json_t *object, const char *key, int64_t number);

const char *json_get_text(const json_t *object, const char *key);
int64_t json_get_number(const json_t *object, const char *key);
uint64_t json_get_amount(const json_t *object, const char *key);
uint32_t json_get_u32(const json_t *object, const char *key);
bool json_get_flag(const json_t *object, const char *key);

/* "a.b" reaches into an object. */
const json_t *json_get_path(const json_t *object, const char *path);

/* One line without its end, for g_free(). */
char *json_line(const json_t *value);

/* An object, or NULL with the reason. */
json_t *json_parse_object(const char *text, GError **error);

/* An array of those texts that are objects. */
json_t *json_parse_objects(const GPtrArray *texts);
