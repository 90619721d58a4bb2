#include "protocol/export/alert.h"

#include <inttypes.h>
#include <string.h>

#include "protocol/text/hostlist.h"
#include "protocol/text/safe_text.h"

json_t *alert_create(const struct finding *finding, const char *event, const char *cluster)
{
	json_t *alert = finding_to_json(finding);

	json_set_text(alert, "event", event);
	json_set_text(alert, "cluster", cluster);
	return alert;
}

json_t *alert_without_finding(const char *kind, const char *event, const char *cluster,
			      const char *detail, int64_t now)
{
	return json_pack("{si ss ss ss ss so sn sn sn sn s[] ss sn sI sI so}", "id", 0, "kind",
			 kind, "severity", "warning", "state", "open", "event", event, "cluster",
			 json_text(cluster), "node", "resource", "controller", "ledger", "jobs",
			 "cause", "unknown", "culprit", "first_seen", (json_int_t)now, "last_seen",
			 (json_int_t)now, "detail", json_text(detail));
}

json_t *alert_for_test(const char *cluster, const char *user, int64_t now)
{
	g_autofree char *detail =
		g_strconcat("this is a test of sledger's alerts, asked by ", user, NULL);

	return alert_without_finding("test", "test", cluster, detail, now);
}

bool alert_test_has_passed(const json_t *result)
{
	const json_t *receivers = json_object_get(result, "receivers");

	FOR_EACH_JSON (receiver, receivers) {
		const bool decides = json_array_size(receivers) == 1 ||
				     g_strcmp0(json_get_text(receiver, "name"), "syslog") != 0;
		if (decides && !json_get_flag(receiver, "delivered"))
			return false;
	}
	return true;
}

void alert_add_runbook(json_t *alert, const char *runbook)
{
	g_autofree char *entry = g_strjoin("#", runbook, json_get_text(alert, "kind"), NULL);

	json_set_text(alert, "runbook", entry);
}

static char *crowd_key(const json_t *alert)
{
	const char *resource = json_get_text(alert, "resource");
	const json_t *action = json_object_get(alert, "action");

	return g_strjoin(" ", json_get_text(alert, "event"), json_get_text(alert, "kind"),
			 json_get_text(alert, "severity"), resource ? resource : "",
			 json_get_text(action, "action"), json_get_text(action, "event"), NULL);
}

static json_t *fold(const json_t *crowd)
{
	g_autoptr(GPtrArray) nodes = g_ptr_array_new();
	json_t *alert = json_copy(json_array_get(crowd, 0));
	json_t *ids = json_array();

	FOR_EACH_JSON (member, crowd) {
		json_array_append(ids, json_object_get(member, "id"));
		if (json_get_text(member, "node"))
			g_ptr_array_add(nodes, (void *)json_get_text(member, "node"));
	}
	g_ptr_array_sort(nodes, hostlist_compare_names);
	g_autofree char *hostlist = hostlist_compress(nodes);
	json_object_set_new(alert, "folded",
			    json_pack("{sI ss so}", "count", (json_int_t)json_array_size(crowd),
				      "nodes", hostlist, "ids", ids));
	return alert;
}

json_t *alerts_fold(const json_t *alerts)
{
	g_autoptr(json_t) crowds = json_object();
	json_t *folded = json_array();

	for (size_t i = 0; i < json_array_size(alerts); i++) {
		g_autofree char *key = crowd_key(json_array_get(alerts, i));
		if (!json_object_get(crowds, key))
			json_object_set_new(crowds, key, json_array());
		json_array_append(json_object_get(crowds, key), json_array_get(alerts, i));
	}
	for (size_t i = 0; i < json_array_size(alerts); i++) {
		json_t *alert = json_array_get(alerts, i);
		g_autofree char *key = crowd_key(alert);
		const json_t *crowd = json_object_get(crowds, key);
		if (json_array_size(crowd) <= ALERT_FOLD_ABOVE)
			json_array_append(folded, alert);
		else if (json_array_get(crowd, 0) == alert)
			json_array_append_new(folded, fold(crowd));
	}
	return folded;
}

static const char *text_or_empty(const json_t *object, const char *key)
{
	const char *text = json_get_text(object, key);

	return text ? text : "";
}

static char *incident_line(const json_t *alert)
{
	const json_t *whole = json_object_get(alert, "incident_summary");
	const json_t *folded = json_object_get(alert, "folded");
	const int64_t count = json_get_number(whole, "count");
	g_autoptr(GString) line = g_string_new(NULL);

	g_string_printf(line, "incident %" PRId64 " %s: %s: %s; %s%s",
			json_get_number(alert, "incident"), text_or_empty(alert, "event"),
			text_or_empty(alert, "severity"), text_or_empty(whole, "headline"),
			count > 1 ? "for example, " : "", text_or_empty(alert, "detail"));
	if (count > 1)
		g_string_append_printf(line, " (%" PRId64 " findings)", count);
	if (folded)
		g_string_append_printf(line, "; one of %" PRId64 " like it, on %.500s",
				       json_get_number(folded, "count"),
				       text_or_empty(folded, "nodes"));
	if (json_get_text(alert, "resolution"))
		g_string_append_printf(line, " (now: %s)", json_get_text(alert, "resolution"));
	else if (json_get_text(alert, "runbook"))
		g_string_append_printf(line, "; see %s", json_get_text(alert, "runbook"));
	return safe_text(line->str);
}

char *alert_line(const json_t *alert)
{
	const json_t *folded = json_object_get(alert, "folded");
	const json_t *action = json_object_get(alert, "action");
	const char *resolution = json_get_text(alert, "resolution");
	g_autoptr(GString) line = g_string_new(NULL);

	if (json_object_get(alert, "incident_summary"))
		return incident_line(alert);
	g_string_printf(line, "finding %" PRId64 " %s: ", json_get_number(alert, "id"),
			text_or_empty(alert, "event"));
	if (!action)
		g_string_append_printf(line, "%s %s: %s", text_or_empty(alert, "severity"),
				       text_or_empty(alert, "kind"),
				       text_or_empty(alert, "detail"));
	if (action)
		g_string_append_printf(line, "%s (asked by %s)", text_or_empty(alert, "repair"),
				       text_or_empty(action, "user"));
	else if (resolution)
		g_string_append_printf(line, " (now: %s)", resolution);
	else if (json_get_u32(alert, "culprit"))
		g_string_append_printf(line, " (job %u, %s)", json_get_u32(alert, "culprit"),
				       text_or_empty(alert, "cause"));
	if (folded)
		g_string_append_printf(line, "; one of %" PRId64 " like it, on %.500s",
				       json_get_number(folded, "count"),
				       text_or_empty(folded, "nodes"));
	if (!action && !resolution && json_get_text(alert, "runbook"))
		g_string_append_printf(line, "; see %s", json_get_text(alert, "runbook"));
	return safe_text(line->str);
}

/* In a code block neither service formats anything or notifies a name. Slack reads its <!channel>
 * even there, unless the brackets are entities. */
json_t *alert_for_webhook(const json_t *alert)
{
	g_autofree char *line = alert_line(alert);
	g_autofree char *cluster = safe_text(text_or_empty(alert, "cluster"));
	g_autofree char *plain =
		g_strdelimit(g_strconcat("sledger on ", cluster, ": ", line, NULL), "`", '\'');
	g_autoptr(GString) text = g_string_new("```\n");

	for (const char *at = plain; *at; at++) {
		if (*at == '&' || *at == '<' || *at == '>')
			g_string_append(text, *at == '&' ? "&amp;" : *at == '<' ? "&lt;" : "&gt;");
		else
			g_string_append_c(text, *at);
	}
	g_string_append(text, "\n```");
	return json_pack("{so sO}", "text", json_text(text->str), "alert", alert);
}
