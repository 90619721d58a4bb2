#include "protocol/export/incident_alert.h"

#include <inttypes.h>
#include <string.h>

#include "protocol/text/hostlist.h"
#include "protocol/text/time_text.h"
#include "state/base/words.h"
#include "state/repair/drains.h"

enum {
	FINDINGS_LISTED = 20,
	HOSTLIST_IN_TEXT = 100, /* bytes */
};

static char *sorted_hostlist(GPtrArray *names)
{
	g_ptr_array_sort(names, hostlist_compare_names);
	return names->len ? hostlist_compress(names) : NULL;
}

static void append_nodes(GString *text, GPtrArray *names)
{
	g_autofree char *hostlist = sorted_hostlist(names);

	if (names->len == 1)
		g_string_append(text, hostlist);
	else if (strlen(hostlist) > HOSTLIST_IN_TEXT)
		g_string_append_printf(text, "%u nodes", names->len);
	else
		g_string_append_printf(text, "%u nodes, %s", names->len, hostlist);
}

static const char *word_trouble(const struct finding *finding)
{
	return finding_is_usage(finding) && finding->counter.scope == scope_name_of_licenses()
		       ? finding_traits(finding)->license_headline
		       : finding_traits(finding)->headline;
}

char *incident_headline(const struct incident_view *view)
{
	GString *text = g_string_new(word_trouble(view->leading));

	if (view->nodes->len) {
		g_string_append(text, " on ");
		append_nodes(text, view->nodes);
	}
	if (view->rebuild) {
		g_autofree char *time = time_text_format(view->rebuild);
		g_string_append_printf(text, ", since Slurm rebuilt its counters at %s", time);
	} else if (view->culprit) {
		g_string_append_printf(
			text, ": job %u %s", view->culprit,
			cause_phrase(view->leading->cause, finding_is_usage(view->leading)));
	}
	return g_string_free(text, FALSE);
}

static json_t *brief_of(const struct finding *finding)
{
	static const char *const keys[] = {
		"id",        "kind",       "severity",  "state",
		"node",      "scope",      "subject",   "resource",
		"account",   "user",       "qos",       "limit",
		"capacity",  "controller", "ledger",    "ledger_is_bound",
		"partition", "detail",     "resolution"};
	g_autoptr(json_t) whole = finding_to_json(finding);
	json_t *brief = json_object();

	for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
		json_object_set(brief, keys[i], json_object_get(whole, keys[i]));
	return brief;
}

json_t *incident_summary(const struct incident_view *view)
{
	g_autofree char *headline = incident_headline(view);
	g_autofree char *nodes = sorted_hostlist(view->nodes);
	json_t *ids = json_array();
	json_t *briefs = json_array();

	FOR_EACH_POINTER (const struct finding, finding, view->findings) {
		json_array_append_new(ids, json_integer((json_int_t)finding->id));
		if (json_array_size(briefs) < FINDINGS_LISTED && (finding->open || !view->open))
			json_array_append_new(briefs, brief_of(finding));
	}
	return json_pack("{so sI sI so sI so so}", "headline", json_text(headline), "count",
			 (json_int_t)view->findings->len, "open", (json_int_t)view->open, "nodes",
			 json_text(nodes), "first_seen", (json_int_t)view->first_seen, "ids", ids,
			 "findings", briefs);
}

json_t *incident_overview(const struct incident_view *view)
{
	json_t *incident = incident_summary(view);

	json_set_amount(incident, "id", view->id);
	json_set_amount(incident, "leading", view->leading->id);
	json_set_text(incident, "severity", severity_names[view->severity]);
	json_object_set_new(incident, "worst", brief_of(view->worst));
	return incident;
}

json_t *alert_for_incident(const struct incident_view *view, enum alert_event event,
			   const char *cluster)
{
	json_t *alert = alert_create(view->leading, alert_event_names[event], cluster);

	json_set_text(alert, "severity", severity_names[view->severity]);
	json_object_set_new(alert, "incident_summary", incident_summary(view));
	return alert;
}

json_t *alert_for_drains(const GPtrArray *drains, const char *cluster, int64_t now)
{
	g_autoptr(GPtrArray) nodes = g_ptr_array_new();
	g_autoptr(GString) detail = g_string_new("sledger still keeps ");
	const struct drain *oldest = drains->pdata[0];
	json_t *list = json_array();

	FOR_EACH_POINTER (const struct drain, drain, drains) {
		if (drain->reason_time < oldest->reason_time)
			oldest = drain;
		g_ptr_array_add(nodes, drain->node);
		json_array_append_new(list, json_pack("{so sI sI}", "node", json_text(drain->node),
						      "finding", (json_int_t)drain->finding,
						      "since", (json_int_t)drain->reason_time));
	}
	g_autofree char *age = word_duration(now - oldest->reason_time);
	append_nodes(detail, nodes);
	g_string_append_printf(detail, "%s drained, for %s%s now", nodes->len > 1 ? "," : "",
			       nodes->len > 1 ? "up to " : "", age);

	json_t *alert = alert_without_finding("drains", alert_event_names[ALERT_REMINDER], cluster,
					      detail->str, now);
	json_set_amount(alert, "id", oldest->finding);
	json_set_number(alert, "first_seen", oldest->reason_time);
	json_object_set_new(alert, "drains", list);
	return alert;
}

json_t *alerts_firing(const struct findings *findings, bool per_incident, const char *cluster)
{
	g_autoptr(GPtrArray) open = findings_list(findings, false);
	g_autoptr(GPtrArray) grouped = g_ptr_array_new();
	json_t *alerts = json_array();

	FOR_EACH_POINTER (struct finding, finding, open) {
		if (finding_severity(finding) == SEVERITY_INFO)
			continue;
		if (finding_alerts_as_incident(finding, per_incident))
			g_ptr_array_add(grouped, finding);
		else if (finding_is_announced(finding, AUDIENCE_RECEIVERS))
			json_array_append_new(
				alerts,
				alert_create(finding, alert_event_names[ALERT_OPENED], cluster));
	}
	g_autoptr(GArray) incidents = incident_ids_of(grouped);
	FOR_EACH_FINDING_ID (id, incidents) {
		g_auto(incident_view) view =
			incident_view_for_alerts(findings, id, AUDIENCE_RECEIVERS);
		if (incident_is_announced(&view, AUDIENCE_RECEIVERS))
			json_array_append_new(alerts,
					      alert_for_incident(&view, ALERT_OPENED, cluster));
	}
	return alerts;
}
