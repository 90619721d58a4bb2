/* The cluster on one screen: the answer to `status`, but for what only the daemon knows. */
#pragma once

#include "protocol/views/view_json.h"
#include "state/people/hopeless.h"

/* {"verdict", "incidents", "hazards", "blind", "drains", "lost_capacity"}. Of the
 * incidents, the gravest come first; no more than `limit` are listed, and "incident_count" has all.
 */
json_t *status_view(const struct audit *audit, GHashTable *drains, uint32_t limit);

/* Takes over `files`. An edit on disk that preflight has called critical is not OK, since any
 * restart would load it. */
void status_set_files(json_t *status, json_t *files);

/* Adds "jobs_at_risk", "at_risk_users", "jobs_waiting" and "waiting_users". */
void status_set_hurt(json_t *object, const GPtrArray *findings);

/* {"count", "complete", "jobs"}, or null if that is not known. */
json_t *hopeless_jobs_view(const struct hopeless_jobs *jobs);
