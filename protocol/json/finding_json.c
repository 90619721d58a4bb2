#include "protocol/json/finding_json.h"

#include "protocol/json/defect_json.h"
#include "protocol/json/owner_json.h"
#include "state/base/names.h"

json_t *job_ids_to_json(const GArray *ids)
{
	json_t *array = json_array();

	FOR_EACH_JOB_ID (job, ids)
		json_array_append_new(array, json_integer(job));
	return array;
}

static void set_optional_text(json_t *object, const char *key, const char *text)
{
	if (text)
		json_set_text(object, key, text);
}

static void set_amounts(json_t *object, const struct finding *finding)
{
	if (!finding_has_amounts(finding)) {
		json_object_set_new(object, "controller", json_null());
		json_object_set_new(object, "ledger", json_null());
		return;
	}
	json_set_amount(object, "controller", finding->counter.controller);
	json_set_amount(object, "ledger", finding->counter.ledger);
	json_set_amount(object, "ledger_min", finding->counter.ledger_min);
	json_set_amount(object, "ledger_max", finding->counter.ledger_max);
	json_set_flag(object, "ledger_is_bound", finding->counter.ledger_is_bound);
	json_set_flag(object, "counts_devices", finding->counter.counts_devices);
	json_set_amount(object, "capacity", finding->counter.capacity);
	if (finding->counter.contested)
		json_set_amount(object, "contested", finding->counter.contested);
	set_optional_text(object, "controller_devices", finding->counter.controller_devices);
	set_optional_text(object, "ledger_devices", finding->counter.ledger_devices);
}

static json_t *faults_to_json(const GArray *faults)
{
	json_t *array = json_array();

	FOR_EACH_STRUCT (const struct fault, fault, faults) {
		json_t *object = json_object();
		json_set_number(object, "time", fault->time);
		json_set_text(object, "cause", cause_names[fault->cause]);
		json_set_nonzero(object, "culprit", fault->culprit);
		json_set_text(object, "defect", fault->defect);
		json_set_nonzero(object, "struck", fault->struck);
		json_set_flag(object, "by_rebuild", fault->by_rebuild);
		json_array_append_new(array, object);
	}
	return array;
}

static json_t *samples_to_json(const GArray *samples)
{
	json_t *array = json_array();

	FOR_EACH_STRUCT (const struct sample, sample, samples)
		json_array_append_new(array,
				      json_pack("{sI sI sI}", "time", (json_int_t)sample->time,
						"controller", (json_int_t)sample->controller,
						"ledger", (json_int_t)sample->ledger));
	return array;
}

static json_t *timeline_to_json(const GArray *timeline)
{
	json_t *array = json_array();

	FOR_EACH_STRUCT (const struct timeline_entry, entry, timeline) {
		json_t *object = json_object();
		json_set_number(object, "time", entry->time);
		json_set_text(object, "text", entry->text);
		if (entry->lines) {
			json_set_amount(object, "lines", entry->lines);
			json_set_nonzero(object, "job", entry->job);
			json_set_text(object, "blame", blame_names[entry->blame]);
		}
		json_array_append_new(array, object);
	}
	return array;
}

static void set_hazard(json_t *object, const struct finding *finding)
{
	json_set_text(object, "effect", hazard_effect_names[finding->hazard.effect]);
	json_set_text(object, "certainty", finding->confirmed ? "exact" : "possible");
	json_set_text(object, "releases", finding->hazard.releases);
	json_object_set_new(object, "triggers", rebuild_kinds_to_json(finding->hazard.triggers));
	json_set_nonzero(object, "until", finding->hazard.until);
}

static void get_hazard(const json_t *object, struct finding *finding)
{
	const json_t *triggers = json_object_get(object, "triggers");
	const int effect = NAME_INDEX(hazard_effect_names, json_get_text(object, "effect"));

	finding->hazard.effect = effect < 0 ? EFFECT_MISCOUNTS : (enum hazard_effect)effect;
	FOR_EACH_JSON (trigger, triggers) {
		const int kind = NAME_INDEX(rebuild_kind_names, json_string_value(trigger));
		finding->hazard.triggers |= kind < 0 ? 0 : 1U << kind;
	}
	finding->hazard.releases = g_strdup(json_get_text(object, "releases"));
	finding->hazard.until = json_get_number(object, "until");
}

static void set_usage(json_t *object, const struct usage_part *usage)
{
	json_t *users = json_array();

	json_set_text(object, "parent", usage->parent);
	json_set_text(object, "account", usage->account);
	json_set_text(object, "user", usage->user);
	json_set_text(object, "partition", usage->partition);
	json_set_text(object, "qos", usage->qos);
	json_set_text(object, "limit", usage->limit);
	json_object_set_new(object, "waiting", job_ids_to_json(usage->waiting));
	FOR_EACH_POINTER (const char, waiting_user, usage->waiting_users)
		json_array_append_new(users, json_text(waiting_user));
	json_object_set_new(object, "waiting_users", users);
}

json_t *finding_to_json(const struct finding *finding)
{
	json_t *object = json_object();

	json_set_amount(object, "id", finding->id);
	json_set_nonzero(object, "incident", (int64_t)finding->incident);
	json_set_text(object, "kind", finding_kind_names[finding->kind]);
	json_set_text(object, "severity", severity_names[finding_severity(finding)]);
	json_set_text(object, "state", finding->open ? "open" : "closed");
	json_set_flag(object, "confirmed", finding->confirmed);
	json_set_text(object, "node", finding->node);
	json_set_text(object, "resource", finding->resource);
	set_optional_text(object, "subject", finding->subject);
	if (finding_is_about_counter(finding))
		json_set_text(object, "scope", finding->counter.scope);
	set_amounts(object, finding);
	json_object_set_new(object, "jobs", job_ids_to_json(finding->jobs));
	json_set_text(object, "cause", cause_names[finding->cause]);
	json_set_text(object, "defect", finding->defect);
	json_set_nonzero(object, "culprit", finding->culprit);
	json_object_set_new(object, "candidates", job_ids_to_json(finding->candidates));
	finding_people_to_json(finding, object);
	json_set_number(object, "first_seen", finding->first_seen);
	json_set_number(object, "last_seen", finding->last_seen);
	json_set_text(object, "detail", finding->detail);
	set_optional_text(object, "repair", finding->repair);
	if (finding->usage)
		set_usage(object, finding->usage);
	if (finding->kind == FINDING_HAZARD)
		set_hazard(object, finding);
	if (finding->kind == FINDING_FALSE_RECORD && finding->false_record.records)
		json_set_amount(object, "records", finding->false_record.records);
	if (finding->lines)
		json_set_amount(object, "lines", finding->lines);
	if (finding->kind == FINDING_LOG_FLOOD) {
		json_set_amount(object, "lines_per_second", finding->flood.lines_per_second);
		json_set_amount(object, "bytes_per_second", finding->flood.bytes_per_second);
		json_object_set_new(object, "seconds_until_disk_full",
				    finding->flood.seconds_until_disk_full < 0
					    ? json_null()
					    : json_integer(finding->flood.seconds_until_disk_full));
	}
	if (!finding->open) {
		json_set_number(object, "closed_at", finding->closed_at);
		json_set_text(object, "resolution", finding->resolution);
	}
	if (finding->alert_owed)
		json_set_text(object, "alert_held", alert_owed_names[finding->alert_owed]);
	json_set_flag(object, "acknowledged", finding->acknowledged_at != 0);
	if (finding->acknowledged_at) {
		json_set_number(object, "acknowledged_at", finding->acknowledged_at);
		json_set_text(object, "acknowledged_by", finding->acknowledged_by);
		json_set_text(object, "note", finding->note);
	}
	if (finding_is_about_counter(finding) && finding->counter.samples->len)
		json_object_set_new(object, "samples", samples_to_json(finding->counter.samples));
	if (finding->faults->len)
		json_object_set_new(object, "faults", faults_to_json(finding->faults));
	if (finding->timeline->len)
		json_object_set_new(object, "timeline", timeline_to_json(finding->timeline));
	return object;
}

json_t *findings_to_json(const GPtrArray *findings)
{
	json_t *array = json_array();

	FOR_EACH_POINTER (const struct finding, finding, findings)
		json_array_append_new(array, finding_to_json(finding));
	return array;
}

static void get_job_ids(const json_t *object, const char *key, GArray *ids)
{
	const json_t *array = json_object_get(object, key);

	FOR_EACH_JSON (item, array)
		job_ids_add(ids, (uint32_t)json_integer_value(item));
}

static enum cause get_cause(const json_t *object)
{
	const int cause = NAME_INDEX(cause_names, json_get_text(object, "cause"));

	return cause < 0 ? CAUSE_UNKNOWN : (enum cause)cause;
}

static void get_history(const json_t *object, struct finding *finding)
{
	const json_t *faults = json_object_get(object, "faults");
	const json_t *timeline = json_object_get(object, "timeline");

	FOR_EACH_JSON (item, faults) {
		const struct fault fault = {json_get_number(item, "time"),
					    get_cause(item),
					    json_get_u32(item, "culprit"),
					    g_intern_string(json_get_text(item, "defect")),
					    json_get_number(item, "struck"),
					    json_object_get(item, "by_rebuild")
						    ? json_get_flag(item, "by_rebuild")
						    : cause_is_rebuild(get_cause(item))};
		g_array_append_val(finding->faults, fault);
	}
	FOR_EACH_JSON (item, timeline) {
		const int blame = NAME_INDEX(blame_names, json_get_text(item, "blame"));
		if (json_get_text(item, "text"))
			finding_add_to_timeline(
				finding,
				(struct timeline_entry){json_get_number(item, "time"),
							g_strdup(json_get_text(item, "text")),
							json_get_u32(item, "job"),
							blame < 0 ? BLAME_NONE : (enum blame)blame,
							json_get_amount(item, "lines")});
	}
}

static void get_counter(const json_t *object, struct finding *finding)
{
	const json_t *samples = json_object_get(object, "samples");
	struct counter_part *counter = &finding->counter;

	if (json_get_text(object, "scope"))
		counter->scope = g_intern_string(json_get_text(object, "scope"));
	counter->has_amounts = json_is_integer(json_object_get(object, "controller"));
	counter->controller = json_get_amount(object, "controller");
	counter->ledger = json_get_amount(object, "ledger");
	counter->ledger_min = json_get_amount(object, "ledger_min");
	counter->ledger_max = json_get_amount(object, "ledger_max");
	counter->ledger_is_bound = json_get_flag(object, "ledger_is_bound") ||
				   counter->ledger_min != counter->ledger_max;
	counter->counts_devices = json_get_flag(object, "counts_devices");
	counter->capacity = json_get_amount(object, "capacity");
	counter->contested = json_get_amount(object, "contested");
	counter->controller_devices = g_strdup(json_get_text(object, "controller_devices"));
	counter->ledger_devices = g_strdup(json_get_text(object, "ledger_devices"));
	FOR_EACH_JSON (item, samples) {
		finding_add_sample(finding, (struct sample){json_get_number(item, "time"),
							    json_get_amount(item, "controller"),
							    json_get_amount(item, "ledger")});
	}
}

static void get_flood(const json_t *object, struct flood_part *flood)
{
	flood->lines_per_second = json_get_amount(object, "lines_per_second");
	flood->bytes_per_second = json_get_amount(object, "bytes_per_second");
	if (json_is_integer(json_object_get(object, "seconds_until_disk_full")))
		flood->seconds_until_disk_full = json_get_number(object, "seconds_until_disk_full");
}

static void get_usage(const json_t *object, struct usage_part *usage)
{
	const json_t *users = json_object_get(object, "waiting_users");

	usage->parent = g_intern_string(json_get_text(object, "parent"));
	usage->account = g_intern_string(json_get_text(object, "account"));
	usage->user = g_intern_string(json_get_text(object, "user"));
	usage->partition = g_intern_string(json_get_text(object, "partition"));
	usage->qos = g_intern_string(json_get_text(object, "qos"));
	usage->limit = g_intern_string(json_get_text(object, "limit"));
	get_job_ids(object, "waiting", usage->waiting);
	FOR_EACH_JSON (user, users)
		if (json_is_string(user))
			g_ptr_array_add(usage->waiting_users,
					(void *)g_intern_string(json_string_value(user)));
}

static void get_part(const json_t *object, struct finding *finding)
{
	if (finding->usage)
		get_usage(object, finding->usage);
	if (finding_is_about_counter(finding))
		get_counter(object, finding);
	else if (finding->kind == FINDING_HAZARD)
		get_hazard(object, finding);
	else if (finding->kind == FINDING_LOG_FLOOD)
		get_flood(object, &finding->flood);
	else if (finding->kind == FINDING_FALSE_RECORD)
		finding->false_record.records = json_get_amount(object, "records");
}

struct finding *finding_from_json(const json_t *object)
{
	const int kind = NAME_INDEX(finding_kind_names, json_get_text(object, "kind"));

	if (kind < 0 || !json_get_amount(object, "id"))
		return NULL;
	struct finding *finding =
		finding_create((enum finding_kind)kind, json_get_text(object, "node"),
			       json_get_text(object, "resource"), json_get_text(object, "subject"));
	get_part(object, finding);
	if (finding_is_about_counter(finding) && !finding_names_its_counter(finding)) {
		finding_destroy(finding);
		return NULL;
	}
	const int owed = NAME_INDEX(alert_owed_names, json_get_text(object, "alert_held"));
	finding->alert_owed = owed < 0 ? OWES_NO_ALERT : (enum alert_owed)owed;
	finding->id = json_get_amount(object, "id");
	finding->incident = json_get_amount(object, "incident");
	finding->open = g_strcmp0(json_get_text(object, "state"), "open") == 0;
	finding->confirmed = json_get_flag(object, "confirmed");
	finding->detail = g_strdup(json_get_text(object, "detail"));
	finding->cause = get_cause(object);
	finding->defect = g_strdup(json_get_text(object, "defect"));
	finding->culprit = json_get_u32(object, "culprit");
	finding->lines = json_get_amount(object, "lines");
	finding->first_seen = json_get_number(object, "first_seen");
	finding->last_seen = json_get_number(object, "last_seen");
	finding->closed_at = json_get_number(object, "closed_at");
	finding->resolution = g_strdup(json_get_text(object, "resolution"));
	finding->acknowledged_at = json_get_number(object, "acknowledged_at");
	finding->acknowledged_by = g_strdup(json_get_text(object, "acknowledged_by"));
	finding->note = g_strdup(json_get_text(object, "note"));
	get_job_ids(object, "jobs", finding->jobs);
	get_job_ids(object, "candidates", finding->candidates);
	finding->repair = g_strdup(json_get_text(object, "repair"));
	get_history(object, finding);
	finding_people_from_json(object, finding);
	return finding;
}
