#include "protocol/views/status_json.h"

#include "protocol/export/incident_alert.h"
#include "protocol/text/hostlist.h"
#include "state/people/overview.h"

static void set_nodes(json_t *object, GPtrArray *names)
{
	g_ptr_array_sort(names, hostlist_compare_names);
	g_autofree char *hostlist = names->len ? hostlist_compress(names) : NULL;

	json_set_text(object, "nodes", hostlist);
	json_set_number(object, "node_count", names->len);
}

void status_set_hurt(json_t *object, const GPtrArray *findings)
{
	struct hurt hurt = hurt_by(findings);

	json_set_number(object, "jobs_at_risk", hurt.jobs_at_risk);
	json_object_set_new(object, "at_risk_users", names_to_json(hurt.users_at_risk));
	json_set_number(object, "jobs_waiting", hurt.jobs_waiting);
	json_object_set_new(object, "waiting_users", names_to_json(hurt.users_waiting));
	hurt_clear(&hurt);
}

static json_t *incident_row(const struct incident_view *view)
{
	g_autofree char *headline = incident_headline(view);
	const struct finding *leading = view->leading;
	json_t *row = json_object();

	json_set_amount(row, "id", view->id);
	json_set_text(row, "severity", severity_names[view->severity]);
	json_set_number(row, "first_seen", view->first_seen);
	json_set_text(row, "headline", headline);
	json_set_text(row, "detail", leading->detail);
	json_set_text(row, "kind", finding_traits(leading)->name);
	json_set_text(row, "subject", leading->usage ? leading->subject : NULL);
	json_set_text(row, "cause", cause_names[leading->cause]);
	json_set_text(row, "defect", leading->defect);
	json_set_nonzero(row, "culprit", view->culprit);
	json_set_number(row, "open_findings", view->open);
	json_set_flag(row, "acknowledged", leading->acknowledged_at != 0);
	set_nodes(row, view->nodes);
	status_set_hurt(row, view->findings);
	return row;
}

static json_t *hazard_row(const struct hazard_group *group)
{
	const struct finding *first = group->findings->pdata[0];
	json_t *row = json_object();

	json_set_amount(row, "id", first->id);
	json_set_text(row, "defect", hazard_name(first));
	json_set_text(row, "detail", first->detail);
	json_set_text(row, "certainty", group->certain ? "exact" : "possible");
	json_set_nonzero(row, "until", group->until);
	json_set_number(row, "open_findings", group->findings->len);
	set_nodes(row, group->nodes);
	status_set_hurt(row, group->findings);
	return row;
}

static json_t *loss_row(const struct lost_amount *loss)
{
	json_t *row = json_object();

	json_set_text(row, "resource", loss->resource);
	json_set_amount(row, "amount", loss->amount);
	return row;
}

static uint32_t count_info_incidents(const struct overview *overview)
{
	uint32_t count = 0;

	FOR_EACH_STRUCT (const struct incident_view, view, overview->incidents)
		count += view->severity == SEVERITY_INFO;
	return count;
}

json_t *status_view(const struct audit *audit, GHashTable *drains, uint32_t limit)
{
	static const char *const verdicts[] = {"ok", "warning", "critical", "unknown"};
	struct overview overview = overview_of(audit, drains);
	json_t *view =
		json_pack("{ss s[] s[] s[] s{} s[] sI}", "verdict", verdicts[overview.verdict],
			  "incidents", "hazards", "blind", "drains", "lost_capacity",
			  "incident_count", (json_int_t)overview.incidents->len);

	for (guint i = 0; i < MIN(overview.incidents->len, limit); i++)
		json_array_append_new(
			json_object_get(view, "incidents"),
			incident_row(&g_array_index(overview.incidents, struct incident_view, i)));
	json_set_number(view, "info_incident_count", count_info_incidents(&overview));
	FOR_EACH_STRUCT (const struct hazard_group, group, overview.hazards)
		json_array_append_new(json_object_get(view, "hazards"), hazard_row(group));
	FOR_EACH_POINTER (const struct finding, finding, overview.blind)
		json_array_append_new(json_object_get(view, "blind"), finding_to_json(finding));
	FOR_EACH_STRUCT (const struct lost_amount, loss, overview.losses)
		json_array_append_new(json_object_get(view, "lost_capacity"), loss_row(loss));
	set_nodes(json_object_get(view, "drains"), overview.drained);
	json_object_set_new(view, "out_of_service",
			    json_pack("{sI sI sI sI}", "down", (json_int_t)overview.down, "drained",
				      (json_int_t)overview.drained_by_others, "invalid",
				      (json_int_t)overview.invalid, "not_responding",
				      (json_int_t)overview.silent));
	overview_clear(&overview);
	return view;
}

void status_set_files(json_t *status, json_t *files)
{
	if (json_get_flag(files, "critical") &&
	    g_strcmp0(json_get_text(status, "verdict"), "ok") == 0)
		json_set_text(status, "verdict", "warning");
	json_object_set_new(status, "files", files);
}

json_t *hopeless_jobs_view(const struct hopeless_jobs *jobs)
{
	if (!jobs->is_known)
		return json_null();

	json_t *ids = json_array();

	for (uint32_t i = 0; i < jobs->named; i++)
		json_array_append_new(ids, json_integer(jobs->ids[i]));
	return json_pack("{sI sb so}", "count", (json_int_t)jobs->count, "complete",
			 jobs->is_complete, "jobs", ids);
}
