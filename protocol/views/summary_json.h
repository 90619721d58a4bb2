/* A summary, and what the journal stores for it. */
#pragma once

#include "protocol/text/json_fields.h"
#include "state/summary/summary.h"

json_t *impact_to_json(uint64_t finding, const struct impact *impact);
struct impact impact_from_json(const json_t *object);

/* The history's entry for the last word of a `sledger guard`, from its request "guard_outcome".
 * NULL if that is incomplete. */
json_t *change_entry(const json_t *request, const char *user, int64_t time);

/* Adds to an array of struct guarded_change, if this entry of the history tells of one. */
void changes_take_entry(GArray *changes, const json_t *entry);

json_t *runs_to_json(const GArray *runs);

/* Adds to those that are there. */
void runs_from_json(const json_t *array, GArray *runs);

json_t *summary_to_json(const struct summary *summary);
