/* The sentences of a summary, from its JSON. The terminal and the page show the same ones. Each
 * result is the caller's to free. */
#pragma once

#include "protocol/text/json_fields.h"

/* Its two largest units: "3 h 12 min". */
char *word_length_of_time(int64_t seconds);

/* "From ... to ...". */
char *word_summary_window(const json_t *summary);

/* How many incidents there were. It says "No incidents" only of the time that was seen. */
char *word_summary_verdict(const json_t *summary);

/* What a resource is counted in: "GPUs", "GB of memory", "matlab licences". */
char *word_summary_unit(const char *resource);

/* An amount of the JSON in that unit. */
double summary_in_unit(const char *resource, double amount);

/* One figure of a row of "hours". `loss` is its key. */
char *word_summary_hours(const json_t *row, const char *loss);

/* An array of the sentences that explain the hours. */
GPtrArray *word_summary_hour_notes(const json_t *summary);

/* [[label, text]]: the users, delays and repairs, and the time that was not seen. */
json_t *word_summary_facts(const json_t *summary, bool all_users);

/* "2 made, 1 refused", or NULL if there was none. It says so if only the last `shown` are listed.
 */
char *word_summary_changes(const json_t *summary, size_t shown);
