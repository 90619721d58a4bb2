#pragma once

#include "protocol/text/json_fields.h"
#include "state/alerts/silences.h"

json_t *silences_to_json(const GPtrArray *silences);

/* Adds those that can be read. */
void silences_from_json(const json_t *array, GPtrArray *silences);

/* For the history. `user` is who set or lifted it, or NULL. */
json_t *silence_entry(const struct silence *silence, const char *event, const char *user,
		      int64_t now);
