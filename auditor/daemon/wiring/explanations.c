#include "auditor/daemon/wiring/explanations.h"

#include "auditor/daemon/wiring/listings.h"
#include "auditor/daemon/wiring/repairer.h"
#include "protocol/export/incident_alert.h"
#include "protocol/json/observation_json.h"
#include "protocol/json/repair_json.h"
#include "protocol/views/status_json.h"
#include "protocol/views/story_json.h"

static void on_old_finding(void *context, const GPtrArray *bodies, const char *error)
{
	g_autoptr(json_t) documents = bodies ? json_parse_objects(bodies) : NULL;
	struct finding *finding = finding_from_json(json_array_get(documents, 0));

	if (finding)
		caller_reply(context, explanation_to_json(finding, NULL, NULL));
	else
		caller_reply(context, bodies ? listings_no_such_finding() : journal_refusal(error));
	finding_destroy(finding);
}

static json_t *incident_of(const struct audit *audit, const struct finding *finding)
{
	g_auto(incident_view) view = incident_view_of(audit_findings(audit), finding->incident);
	json_t *incident = incident_summary(&view);

	json_set_amount(incident, "id", view.id);
	json_set_amount(incident, "leading", view.leading->id);
	json_set_text(incident, "severity", severity_names[view.severity]);
	status_set_hurt(incident, view.findings);
	return incident;
}

json_t *explain_finding(const struct call *call)
{
	const struct audit *audit = call->daemon->audit;
	const uint64_t id = json_get_amount(call->request, "id");
	const struct finding *finding = findings_find_id(audit_findings(audit), id);

	if (!finding) {
		store_find(call->daemon->store, JOURNAL_FINDINGS, (int64_t)id, on_old_finding,
			   call->caller);
		return NULL;
	}
	g_autoptr(GPtrArray) plan = repairer_preview(call->daemon->repairer);
	json_t *reply = explanation_to_json(
		finding, finding->node ? audit_find_node(audit, finding->node) : NULL, plan);

	json_object_set_new(reply, "incident", incident_of(audit, finding));
	return reply;
}

json_t *explain_job(const struct call *call)
{
	const struct audit *audit = call->daemon->audit;
	struct job_record fresh = {0};
	const bool given = job_record_from_json(json_object_get(call->request, "record"), &fresh);
	const struct ledger_job *booked =
		given ? ledger_find_job(audit_ledger(audit), fresh.id) : listings_find_job(call);
	const struct job_record *record =
		booked && booked->record.profile.state ? &booked->record : NULL;

	/* These are its partition's, which a read of the job alone does not tell. */
	fresh.core_rows = booked ? booked->record.core_rows : 0;
	fresh.forced_to_share = booked && booked->record.forced_to_share;
	json_t *reply = given || record
				? job_story_view(audit, given ? &fresh : record)
				: json_pack("{sn s{} s[]}", "job", "explanation", "findings");
	job_record_clear(&fresh);
	return reply;
}

json_t *explain_node(const struct call *call)
{
	const struct audit *audit = call->daemon->audit;

	if (!call->nodes || call->nodes->len != 1)
		return control_error("bad_request", "name one node; 'show node' takes a list");
	const struct node_audit *node = audit_find_node(audit, call->nodes->pdata[0]);
	if (!node || !audit_node_exists(node))
		return listings_no_such_node(audit, call->nodes->pdata[0]);

	json_t *reply = node_story_view(audit, node);
	json_object_set_new(reply, "node", listings_node_view(call->daemon, node));
	return reply;
}
