/* What `sledger scan` found, as JSON. */
#pragma once

#include "protocol/text/json_fields.h"
#include "state/forensics/incident.h"

/* For scan_incidents_find(). */
hostlist_query hostlist_names_any;

json_t *underflow_to_json(const struct symptom *symptom);
json_t *scan_incident_to_json(const struct scan_incident *incident,
			      const struct log_history *history);

/* "job 7 is suspended", for g_free(). */
char *milestone_text(const struct milestone *milestone);
