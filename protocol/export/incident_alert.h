/* Alerts about more than one finding. Each is still a finding, with the rest added. */
#pragma once

#include "protocol/export/alert.h"
#include "state/alerts/alert_policy.h"

/* One sentence, without its full stop, and with no user's or account's name. */
char *incident_headline(const struct incident_view *view);

/* The headline, the counts, all ids, and the first findings in brief. */
json_t *incident_summary(const struct incident_view *view);

/* That with its "id", "severity", the id of its "leading" finding, and its "worst" in brief. */
json_t *incident_overview(const struct incident_view *view);

/* Its leading finding, with the state and severity of the whole, and "incident_summary". */
json_t *alert_for_incident(const struct incident_view *view, enum alert_event event,
			   const char *cluster);

/* `drains` is an array of struct drain. */
json_t *alert_for_drains(const GPtrArray *drains, const char *cluster, int64_t now);

/* What receivers have been told is open, for one that wants to hear it again and again. */
json_t *alerts_firing(const struct findings *findings, bool per_incident, const char *cluster);
