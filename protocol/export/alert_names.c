#include "protocol/export/alert_names.h"

#include <inttypes.h>

static const char *const naming_keys[] = {"user", "account", "parent", "at_risk_users",
					  "waiting_users"};

static bool subject_is_named(const json_t *finding)
{
	const char *scope = json_get_text(finding, "scope");

	return g_strcmp0(scope, "association") == 0 ||
	       (g_strcmp0(scope, "qos") == 0 &&
		(json_get_text(finding, "user") || json_get_text(finding, "account")));
}

static char *word_without_names(const json_t *finding)
{
	const char *qos = json_get_text(finding, "qos");
	const char *limit = json_get_text(finding, "limit");
	GString *text = g_string_new(NULL);

	g_string_printf(text, "slurmctld's count of %s for %s", json_get_text(finding, "resource"),
			json_get_text(finding, "user") ? "a user" : "an account");
	if (qos)
		g_string_append_printf(text, " in QOS %s", qos);
	g_string_append_printf(text, " is %" PRIu64 ", but the jobs come to %" PRIu64,
			       json_get_amount(finding, "controller"),
			       json_get_amount(finding, "ledger"));
	if (limit)
		g_string_append_printf(text, "; the limit %s is %" PRIu64, limit,
				       json_get_amount(finding, "capacity"));
	return g_string_free(text, FALSE);
}

/* The id stands in for the subject, by which Alertmanager tells one alert from another. */
static void hide_subject(json_t *finding)
{
	g_autofree char *subject =
		g_strdup_printf("%s of finding %" PRIu64, json_get_text(finding, "scope"),
				json_get_amount(finding, "id"));
	g_autofree char *detail = word_without_names(finding);

	json_set_text(finding, "subject", subject);
	json_set_text(finding, "detail", detail);
	json_object_del(finding, "timeline");
}

static void remove_naming_keys(json_t *object)
{
	for (size_t i = 0; i < G_N_ELEMENTS(naming_keys); i++)
		json_object_del(object, naming_keys[i]);
}

static void hide_in_finding(json_t *finding)
{
	const json_t *jobs = json_object_get(finding, "job_details");

	if (subject_is_named(finding))
		hide_subject(finding);
	remove_naming_keys(finding);
	for (size_t i = 0; i < json_array_size(jobs); i++)
		remove_naming_keys(json_array_get(jobs, i));
}

void alert_hide_names(json_t *alert)
{
	const json_t *members = json_get_path(alert, "incident_summary.findings");

	hide_in_finding(alert);
	for (size_t i = 0; i < json_array_size(members); i++)
		hide_in_finding(json_array_get(members, i));
}
