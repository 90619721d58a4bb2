#include "protocol/views/usage_subject_json.h"

#include <string.h>

#include "protocol/views/view_json.h"
#include "state/rounds/usage_view.h"

static json_t *bound_to_json(uint64_t amount)
{
	return amount > INT64_MAX ? json_null() : json_integer((json_int_t)amount);
}

static json_t *line_view(const struct usage_line *line)
{
	json_t *view = json_object();

	json_set_text(view, "resource", line->resource);
	json_set_text(view, "verdict", agreement_names[line->agreement]);
	json_set_amount(view, "controller", line->controller);
	json_set_amount(view, "ledger",
			CLAMP(line->controller, line->ledger_min, line->ledger_max));
	json_set_amount(view, "ledger_min", line->ledger_min);
	json_object_set_new(view, "ledger_max", bound_to_json(line->ledger_max));
	json_set_text(view, "limit", line->limit);
	json_object_set_new(view, "capacity",
			    line->limit ? bound_to_json(line->limit_value) : json_null());
	return view;
}

static json_t *subject_view(const struct usage_audit *usage, const struct usage_subject *subject)
{
	g_autoptr(GArray) lines = usage_view_lines(subject);
	const enum doubt doubt = usage_view_doubt(usage, subject);
	const char *state = doubt ? "unverified" : "verified";
	json_t *view = json_object();
	json_t *resources = json_array();
	json_t *findings = json_array();

	FOR_EACH_STRUCT (const struct usage_line, line, lines) {
		json_array_append_new(resources, line_view(line));
		if (line->finding)
			json_array_append_new(findings,
					      json_integer((json_int_t)line->finding->id));
	}
	json_set_text(view, "scope", subject->scope);
	json_set_text(view, "subject", subject->name);
	json_set_text(view, "parent", subject->parent ? subject->parent->name : NULL);
	json_set_text(view, "account", subject->reading.account);
	json_set_text(view, "user", subject->reading.user);
	json_set_text(view, "partition", subject->reading.partition);
	json_set_text(view, "state", json_array_size(findings) ? "wrong" : state);
	json_set_text(view, "reason", doubt ? doubt_names[doubt] : NULL);
	json_set_text(view, "explanation", doubt ? doubt_explanations[doubt] : NULL);
	json_set_nonzero(view, "verified_at", subject->verified_at);
	json_object_set_new(view, "findings", findings);
	json_object_set_new(view, "resources", resources);
	return view;
}

static bool selects(const char *name, const struct usage_subject *subject)
{
	return !name || g_strcmp0(subject->reading.user, name) == 0 ||
	       (g_str_has_prefix(subject->name, name) && strchr("/", subject->name[strlen(name)]));
}

json_t *usage_subjects_view(const struct audit *audit, const char *scope, const char *name)
{
	g_autoptr(GPtrArray) subjects = usage_view_subjects(audit_usage(audit), scope);
	json_t *views = json_array();

	FOR_EACH_POINTER (const struct usage_subject, subject, subjects)
		if (selects(name, subject))
			json_array_append_new(views, subject_view(audit_usage(audit), subject));
	return views;
}
