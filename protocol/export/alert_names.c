#include "protocol/export/alert_names.h"

#include <inttypes.h>

#include "protocol/json/finding_json.h"
#include "state/findings/usage_wording.h"

#define HIDDEN "(hidden)"

static bool subject_is_named(const json_t *finding)
{
	const char *scope = json_get_text(finding, "scope");

	return g_strcmp0(scope, "association") == 0 ||
	       (g_strcmp0(scope, "qos") == 0 &&
		(json_get_text(finding, "user") || json_get_text(finding, "account")));
}

static char *word_without_names(const json_t *object)
{
	struct finding *finding = finding_from_json(object);

	g_assert(finding && finding->usage);
	finding_set_text(&finding->subject, g_strdup(HIDDEN));
	finding->usage->user = finding->usage->user ? HIDDEN : NULL;
	finding->usage->account = finding->usage->account ? HIDDEN : NULL;
	char *detail = word_usage_finding(finding, NULL);
	finding_destroy(finding);
	return detail;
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

static void hide_in_finding(json_t *finding)
{
	if (subject_is_named(finding))
		hide_subject(finding);
	fields_hide_names(finding, finding_fields);
}

void alert_hide_names(json_t *alert)
{
	const json_t *members = json_get_path(alert, "incident_summary.findings");

	hide_in_finding(alert);
	for (size_t i = 0; i < json_array_size(members); i++)
		hide_in_finding(json_array_get(members, i));
}
