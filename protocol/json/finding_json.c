#include "protocol/json/finding_json.h"

#include "protocol/json/defect_json.h"
#include "state/base/names.h"
#include "state/findings/owners.h"

static json_t *users_to_json(const struct finding *finding, const GArray *jobs)
{
	g_autoptr(GPtrArray) users = finding_users_of(finding, jobs);

	return names_to_json(users);
}

json_t *finding_users_to_json(const struct finding *finding)
{
	g_autoptr(GArray) named = finding_named_jobs(finding);

	return users_to_json(finding, named);
}

void json_set_owner(json_t *object, const struct job_record *job)
{
	if (!job || !job->profile.state)
		return;
	const struct job_owner owner = job_owner_of(job);

	json_set_text(object, "slurm_id", owner.slurm_id);
	json_set_text(object, "user", owner.user);
	json_set_text(object, "account", owner.account);
	json_set_text(object, "partition", owner.partition);
	g_free(owner.slurm_id);
}

json_t *finding_to_json(const struct finding *finding)
{
	json_t *object = fields_to_json(finding, finding_fields);
	const GArray *at_risk = finding_puts_jobs_at_risk(finding) ? finding->jobs : NULL;

	/* These are the table's computed fields. */
	json_set_text(object, "kind", finding_traits(finding)->name);
	json_set_text(object, "severity", severity_names[finding_severity(finding)]);
	json_set_text(object, "state", finding->open ? "open" : "closed");
	json_set_flag(object, "acknowledged", finding->acknowledged_at != 0);
	json_object_set_new(object, "at_risk", job_ids_to_json(at_risk));
	json_object_set_new(object, "at_risk_users", users_to_json(finding, at_risk));
	if (!finding->usage)
		json_object_set_new(object, "waiting_users",
				    users_to_json(finding, finding->waiting));
	if (finding->kind == FINDING_HAZARD) {
		json_set_text(object, "certainty", finding->confirmed ? "exact" : "possible");
		json_object_set_new(object, "triggers",
				    rebuild_kinds_to_json(finding->hazard.triggers));
	}
	if (finding->kind == FINDING_LOG_FLOOD && finding->flood.seconds_until_disk_full >= 0)
		json_set_number(object, "seconds_until_disk_full",
				finding->flood.seconds_until_disk_full);
	return object;
}

json_t *findings_to_json(const GPtrArray *findings)
{
	json_t *array = json_array();

	FOR_EACH_POINTER (const struct finding, finding, findings)
		json_array_append_new(array, finding_to_json(finding));
	return array;
}

/* These come first, since which of the other fields are read depends on them. */
static void get_computed_fields(const json_t *object, struct finding *finding)
{
	finding->open = g_strcmp0(json_get_text(object, "state"), "open") == 0;
	if (finding_is_about_counter(finding))
		finding->counter.has_amounts =
			json_is_integer(json_object_get(object, "controller"));
	if (finding->kind == FINDING_LOG_FLOOD &&
	    json_is_integer(json_object_get(object, "seconds_until_disk_full")))
		finding->flood.seconds_until_disk_full =
			json_get_number(object, "seconds_until_disk_full");
	if (finding->kind != FINDING_HAZARD)
		return;
	FOR_EACH_JSON (trigger, json_object_get(object, "triggers")) {
		const int kind = NAME_INDEX(rebuild_kind_names, json_string_value(trigger));
		finding->hazard.triggers |= kind < 0 ? 0 : 1U << kind;
	}
}

/* A journal of 0.1.0 lacks `ledger_is_bound` and `by_rebuild`. */
static void fill_in_what_was_not_stored(const json_t *object, struct finding *finding)
{
	const json_t *first_fault = json_array_get(json_object_get(object, "faults"), 0);

	if (finding_is_about_counter(finding))
		finding->counter.ledger_is_bound |=
			finding->counter.ledger_min != finding->counter.ledger_max;
	if (json_object_get(first_fault, "by_rebuild"))
		return;
	FOR_EACH_STRUCT (struct fault, fault, finding->faults)
		fault->by_rebuild = cause_is_rebuild(fault->cause);
}

struct finding *finding_from_json(const json_t *object)
{
	const int kind = finding_kind_find(json_get_text(object, "kind"));

	if (kind < 0)
		return NULL;
	struct finding *finding = finding_create((enum finding_kind)kind, NULL, NULL, NULL);
	finding->confirmed = false;
	get_computed_fields(object, finding);
	if (!fields_from_json(object, finding, finding_fields) ||
	    (finding_is_about_counter(finding) && !finding_names_its_counter(finding))) {
		finding_destroy(finding);
		return NULL;
	}
	fill_in_what_was_not_stored(object, finding);
	return finding;
}
