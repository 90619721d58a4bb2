/* A struct as JSON and back, by its table of fields. */
#pragma once

#include "protocol/text/json_fields.h"
#include "state/observation/fields.h"

json_t *fields_to_json(const void *owner, const struct field *table);

/* Into a struct that has been through fields_init(). Returns whether the object has all that is
 * required; either way the struct must be cleared. An unreadable item of a list is passed over. */
bool fields_from_json(const json_t *object, void *owner, const struct field *table);

/* Removes the keys that name users or accounts, also within lists. */
void fields_hide_names(json_t *object, const struct field *table);

json_t *job_ids_to_json(const GArray *ids);
json_t *finding_ids_to_json(const GArray *ids);

/* Of a GPtrArray of strings. */
json_t *names_to_json(const GPtrArray *names);
