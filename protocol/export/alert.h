/* An alert is a finding as JSON, with "event" and "cluster" added. */
#pragma once

#include "protocol/json/finding_json.h"

enum {
	ALERT_FOLD_ABOVE = 10 /* alerts of one event, kind and resource at one time */
};

json_t *alert_create(const struct finding *finding, const char *event, const char *cluster);

/* One that has the fields of a finding, though there is none. */
json_t *alert_without_finding(const char *kind, const char *event, const char *cluster,
			      const char *detail, int64_t now);

json_t *alert_for_test(const char *cluster, const char *user, int64_t now);

/* Whether the result of `alert test` is a success. syslog is tried unasked, so it decides only
 * where it is the one receiver. */
bool alert_test_has_passed(const json_t *result);

/* Names its kind's entry in the runbook at that URL or path. */
void alert_add_runbook(json_t *alert, const char *runbook);

/* The same alerts, with each crowd replaced by its first and a "folded" summary of all. */
json_t *alerts_fold(const json_t *alerts);

/* One line of plain text, for syslog. */
char *alert_line(const json_t *alert);

/* {"text"} as Slack and Mattermost take it, with the alert beside it for other receivers. */
json_t *alert_for_webhook(const json_t *alert);
