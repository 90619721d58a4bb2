#include "protocol/views/usage_coverage_json.h"

enum {
	SUBJECTS_NAMED = 20
};

static json_t *reason_to_json(const struct usage_audit *usage, const GPtrArray *subjects,
			      enum doubt doubt, uint32_t count, int64_t now)
{
	json_t *names = json_array();

	for (guint i = 0; i < subjects->len && json_array_size(names) < SUBJECTS_NAMED; i++) {
		const struct usage_subject *subject = subjects->pdata[i];
		if (usage_view_lack(usage, subject, now) == doubt)
			json_array_append_new(names, json_text(subject->name));
	}
	return json_pack("{ss ss sI so}", "reason", doubt_names[doubt], "explanation",
			 doubt_explanations[doubt], "count", (json_int_t)count, "subjects", names);
}

static json_t *scope_to_json(const struct usage_audit *usage, const char *scope, int64_t now)
{
	const struct usage_coverage coverage = usage_view_coverage(usage, scope, now);
	g_autoptr(GPtrArray) subjects =
		coverage.unverified ? usage_view_subjects(usage, scope) : g_ptr_array_new();
	json_t *reasons = json_array();

	for (enum doubt doubt = DOUBT_NOT_READ; doubt < DOUBT_COUNT; doubt++)
		if (coverage.by_doubt[doubt] || coverage.doubt == doubt)
			json_array_append_new(reasons,
					      reason_to_json(usage, subjects, doubt,
							     coverage.by_doubt[doubt], now));
	return json_pack("{sI sI sI so}", "audited", (json_int_t)coverage.audited, "unverified",
			 (json_int_t)coverage.unverified, "oldest_verification_seconds",
			 (json_int_t)(coverage.oldest_verified_at
					      ? MAX(now - coverage.oldest_verified_at, 0)
					      : 0),
			 "reasons", reasons);
}

json_t *usage_coverage_to_json(const struct usage_audit *usage, int64_t now)
{
	json_t *object = json_object();

	for (size_t i = 0; i < USAGE_SCOPES; i++)
		if (usage_audit_has_scope(usage, usage_scope_names[i]))
			json_object_set_new(object, usage_scope_names[i],
					    scope_to_json(usage, usage_scope_names[i], now));
	return object;
}
