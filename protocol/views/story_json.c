#include "protocol/views/story_json.h"

#include "protocol/json/finding_json.h"
#include "protocol/json/job_request_json.h"
#include "protocol/text/hostlist.h"
#include "state/people/job_story.h"
#include "state/people/node_story.h"

enum {
	FINDINGS_SHOWN = 20
};

static const char *const obstacle_names[OBSTACLES] = {"none", "possible", "certain", "unknown"};

json_t *job_record_story_view(const struct job_record *record)
{
	const struct job_profile *profile = &record->profile;
	const bool pending = record->phase == JOB_PHASE_PENDING;
	json_t *view = job_record_view(record);

	json_set_text(view, "state", profile->state);
	json_set_nonzero(view, "submit_time", profile->submit_time);
	json_set_text(view, "requested", profile->requested_tres);
	json_set_text(view, "reason", pending && !profile->reason ? "None" : profile->reason);
	json_set_text(view, "reason_text", profile->reason_text);
	json_set_text(view, "reason_meaning",
		      pending ? pending_reason_meaning(profile->reason) : NULL);
	return view;
}

static json_t *findings_by_id(const struct audit *audit, const GArray *ids, json_t *explanation)
{
	json_t *findings = json_array();
	json_t *all = json_array();

	for (guint i = 0; i < ids->len; i++) {
		const uint64_t id = g_array_index(ids, uint64_t, i);
		const struct finding *finding = findings_find_id(audit_findings(audit), id);
		json_array_append_new(all, json_integer((json_int_t)id));
		if (finding && i < FINDINGS_SHOWN)
			json_array_append_new(findings, finding_to_json(finding));
	}
	json_object_set_new(explanation, "findings", all);
	return findings;
}

json_t *job_story_view(const struct audit *audit, const struct job_record *record,
		       const struct viewer *viewer)
{
	const struct ledger_job *booked = ledger_find_job(audit_ledger(audit), record->id);
	struct job_request *request =
		record->profile.needs ? job_request_from_text(record->profile.needs) : NULL;
	struct job_story story = job_story_of(audit, record, request, viewer);
	json_t *job = job_record_story_view(record);
	json_t *explanation = json_object();

	if (booked && job_phase_holds(record->phase))
		json_object_set_new(job, "shares", job_shares_view(booked));
	g_ptr_array_sort(story.nodes, hostlist_compare_names);
	g_autofree char *nodes = story.nodes->len ? hostlist_compress(story.nodes) : NULL;
	json_set_text(explanation, "verdict", story.verdict);
	json_set_text(explanation, "obstacle",
		      record->phase == JOB_PHASE_PENDING ? obstacle_names[story.obstacle] : NULL);
	json_set_text(explanation, "nodes", nodes);

	json_t *findings = findings_by_id(audit, story.findings, explanation);
	job_story_clear(&story);
	job_request_destroy(request);
	return json_pack("{so so so}", "job", job, "explanation", explanation, "findings",
			 findings);
}

void job_outcome_to_json(const struct job_outcome *outcome, json_t *explanation)
{
	json_set_text(explanation, "ending", outcome->ending);
	json_set_text(explanation, "memory", outcome->memory);
	json_set_nonzero(explanation, "memory_bytes", MAX(outcome->memory_bytes, 0));
	json_set_flag(explanation, "memory_is_bound", outcome->memory_is_bound);
	json_set_text(explanation, "for_user", outcome->letter);
}

json_t *node_story_view(const struct audit *audit, const struct node_audit *node)
{
	struct node_story story = node_story_of(audit, node);
	json_t *explanation = json_object();
	json_t *waiting = json_array();

	json_set_text(explanation, "verdict", story.verdict);
	json_set_text(explanation, "service", story.service);
	FOR_EACH_JOB_ID (id, story.waiting) {
		json_t *job = json_pack("{sI}", "job", (json_int_t)id);
		json_set_owner(job, audit_find_job(audit, id));
		json_array_append_new(waiting, job);
	}
	json_object_set_new(explanation, "waiting", waiting);

	json_t *findings = findings_by_id(audit, story.findings, explanation);
	node_story_clear(&story);
	return json_pack("{so so}", "explanation", explanation, "findings", findings);
}
