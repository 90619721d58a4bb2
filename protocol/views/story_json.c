#include "protocol/views/story_json.h"

#include "protocol/json/field_json.h"
#include "protocol/json/finding_json.h"
#include "protocol/json/job_request_json.h"
#include "protocol/text/hostlist.h"
#include "state/people/job_story.h"
#include "state/people/node_story.h"
#include "state/people/pending_reason.h"

enum {
	FINDINGS_SHOWN = 20
};

static const char *const obstacle_names[OBSTACLES] = {"none", "possible", "certain", "unknown"};

json_t *job_record_story_view(const struct job_record *record)
{
	const struct job_profile *profile = &record->profile;
	const bool pending = record->phase == JOB_PHASE_PENDING;
	g_autofree char *meaning = pending ? pending_reason_meaning(profile->reason) : NULL;
	json_t *view = job_record_view(record);

	json_set_text(view, "state", profile->state);
	json_set_nonzero(view, "submit_time", profile->submit_time);
	json_set_text(view, "requested", profile->requested_tres);
	json_set_text(view, "reason", pending && !profile->reason ? "None" : profile->reason);
	json_set_text(view, "reason_text", profile->reason_text);
	json_set_text(view, "reason_meaning", meaning);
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

static json_t *remarks_to_json(const GArray *remarks)
{
	json_t *array = json_array();

	FOR_EACH_STRUCT (const struct remark, remark, remarks)
		json_array_append_new(array, fields_to_json(remark, remark_fields));
	return array;
}

GArray *remarks_from_json(const json_t *array)
{
	GArray *remarks = remark_list_create();

	FOR_EACH_JSON (object, array) {
		struct remark remark = {0};

		fields_from_json(object, &remark, remark_fields);
		g_array_append_val(remarks, remark);
	}
	return remarks;
}

json_t *forgotten_job_remarks_view(const struct audit *audit, uint32_t id)
{
	g_autoptr(GArray) remarks =
		remarks_on_job(audit_remarks(audit), &(struct job_record){.id = id});

	return remarks_to_json(remarks);
}

static json_t *explanation_of(struct job_story *story, bool pending)
{
	json_t *explanation = json_object();

	g_ptr_array_sort(story->nodes, hostlist_compare_names);
	g_autofree char *nodes = story->nodes->len ? hostlist_compress(story->nodes) : NULL;

	json_set_text(explanation, "verdict", story->verdict);
	json_set_text(explanation, "advice", story->advice);
	json_set_text(explanation, "earlier", story->earlier);
	json_set_text(explanation, "obstacle", pending ? obstacle_names[story->obstacle] : NULL);
	json_set_text(explanation, "nodes", nodes);
	if (pending) {
		json_set_flag(explanation, "never", story->never);
		json_set_text(explanation, "request", story->request);
		json_set_nonzero(explanation, "expected_start", story->expected_start);
	}
	return explanation;
}

json_t *job_story_view(const struct audit *audit, const struct job_record *record,
		       const struct viewer *viewer)
{
	const struct ledger_job *booked = ledger_find_job(audit_ledger(audit), record->id);
	struct job_details details = job_details_from_text(record->profile.details);
	struct job_story story = job_story_of(
		audit, (struct job_question){record, &details, job_request_from_text, viewer});
	json_t *job = job_record_story_view(record);
	json_t *explanation = explanation_of(&story, record->phase == JOB_PHASE_PENDING);
	json_t *findings = findings_by_id(audit, story.findings, explanation);
	json_t *view = json_pack("{so so so}", "job", job, "explanation", explanation, "findings",
				 findings);

	g_autofree char *tasks = job_details_word_tasks(&details);

	json_set_text(explanation, "array", tasks);
	if (!viewer_sees_findings(viewer))
		json_array_clear(findings);
	if (booked && job_phase_holds(record->phase))
		json_object_set_new(job, "shares", job_shares_view(booked));
	if (job_phase_is_over(record->phase))
		json_object_set_new(view, "remarks", remarks_to_json(story.remarks));
	job_story_clear(&story);
	job_details_clear(&details);
	return view;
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
