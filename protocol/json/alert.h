/* An alert is a finding as JSON, with "event" and "cluster" added. */
#pragma once

#include "protocol/json/finding_json.h"

enum {
	ALERT_FOLD_ABOVE = 10 /* alerts of one event, kind and resource at one time */
};

json_t *alert_create(const struct finding *finding, enum finding_change change,
		     const char *cluster);

/* The same alerts, with each crowd replaced by its first and a "folded" summary of all. */
json_t *alerts_fold(const json_t *alerts);

/* One line of plain text, for syslog. */
char *alert_line(const json_t *alert);
