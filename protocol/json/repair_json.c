#include "protocol/json/repair_json.h"

#include "state/base/names.h"

static json_t *ids_to_json(const GArray *ids)
{
	json_t *array = json_array();

	for (guint i = 0; i < ids->len; i++)
		json_array_append_new(array,
				      json_integer((json_int_t)g_array_index(ids, uint64_t, i)));
	return array;
}

static void ids_from_json(const json_t *array, GArray *ids)
{
	FOR_EACH_JSON (item, array) {
		const uint64_t id = (uint64_t)json_integer_value(item);
		g_array_append_val(ids, id);
	}
}

static json_t *repair_step_to_json(const struct repair_step *step)
{
	json_t *object = json_pack("{ss so so so}", "action", repair_action_names[step->action],
				   "node", json_text(step->node), "findings",
				   ids_to_json(step->findings), "why", json_text(step->why));

	if (step->risk != RISK_NONE)
		json_set_text(object, "risk", risk_names[step->risk]);
	if (step->for_now)
		json_set_flag(object, "for_now", true);
	return object;
}

static json_t *repair_plan_to_json(const GPtrArray *plan)
{
	json_t *array = json_array();

	FOR_EACH_POINTER (const struct repair_step, step, plan)
		json_array_append_new(array, repair_step_to_json(step));
	return array;
}

json_t *repair_news_to_json(const struct repair_news *news)
{
	json_t *entry = json_pack("{ss so so}", "action", repair_action_names[news->action], "node",
				  json_text(news->node), "findings", ids_to_json(news->findings));

	json_set_text(entry, "type", "repair");
	json_set_number(entry, "time", news->time);
	json_set_text(entry, "event", repair_outcome_names[news->outcome]);
	json_set_text(entry, "user", news->asked_by);
	json_set_text(entry, "detail", news->detail);
	return entry;
}

static json_t *plan_with_digest(const GPtrArray *plan)
{
	g_autofree char *digest = repair_plan_digest(plan);

	return json_pack("{so ss}", "plan", repair_plan_to_json(plan), "digest", digest);
}

json_t *repair_answer_to_json(const struct repair_answer *answer)
{
	json_t *object = plan_with_digest(answer->plan);
	json_t *results = json_array();

	FOR_EACH_POINTER (const struct repair_news, news, answer->results)
		json_array_append_new(results, repair_news_to_json(news));
	json_object_set_new(object, "results", results);
	json_set_flag(object, "succeeded", answer->succeeded);
	if (answer->offer)
		json_object_set_new(object, "shielded", plan_with_digest(answer->offer));
	if (answer->guard)
		json_set_amount(object, "id", answer->guard);
	return object;
}

json_t *guard_summary_to_json(const struct guard *guard)
{
	json_t *object = json_object();

	json_set_amount(object, "id", guard->id);
	json_set_text(object, "phase", guard_phase_names[guard->phase]);
	json_set_text(object, "user", guard->user);
	json_set_text(object, "text", guard->command);
	json_set_text(object, "objection", guard->objection);
	json_set_flag(object, "abandoned", guard->abandoned);
	json_set_flag(object, "controller_lost", guard->controller_lost);
	return object;
}

static const char *word_ending(const struct guard *guard)
{
	if (guard->controller_lost)
		return "the controller could not be read in time";
	if (guard->abandoned && guard->ran)
		return "the guard fell silent, and the command may have been run";
	if (guard->ran)
		return guard->rebuilt ? "run and audited" : "run, but no rebuild was seen";
	return guard->abandoned ? "not run, since the guard fell silent" : "not run";
}

json_t *guard_entry(const struct guard *guard, int64_t time)
{
	static const char *const events[GUARD_PHASES] = {[GUARD_DRAINING] = "guard_began",
							 [GUARD_RUNNING] = "guard_running",
							 [GUARD_OVER] = "guard_ended"};
	g_autofree char *detail = g_strjoin(
		": ", guard->command, guard->phase == GUARD_OVER ? word_ending(guard) : NULL, NULL);

	return events[guard->phase]
		       ? json_pack("{ss sI ss so so}", "type", "repair", "time", (json_int_t)time,
				   "event", events[guard->phase], "user", json_text(guard->user),
				   "detail", json_text(detail))
		       : NULL;
}

json_t *repair_status_to_json(const struct repair_memory *memory, const char *mode,
			      const char *objection, int64_t now)
{
	const bool paused = memory->paused_until > now;
	json_t *status = json_object();
	json_t *drains = json_array();

	FOR_EACH_VALUE (const struct drain, drain, memory->drains)
		json_array_append_new(drains,
				      json_pack("{so sI so}", "node", json_text(drain->node),
						"finding", (json_int_t)drain->finding, "objection",
						json_text(drain->taint)));
	json_set_text(status, "mode", mode);
	json_set_flag(status, "paused", paused);
	json_set_nonzero(status, "paused_until",
			 paused && memory->paused_until != INT64_MAX ? memory->paused_until : 0);
	json_set_text(status, "paused_by", paused ? memory->paused_by : NULL);
	json_set_text(status, "standby", objection);
	json_set_text(status, "stopped", memory->stopped);
	json_set_flag(status, "still_contains", memory->still_contains);
	json_set_nonzero(status, "last_rebuild", memory->rebuilt_at);
	json_object_set_new(status, "drains", drains);
	json_object_set_new(status, "guard",
			    guard_is_active(memory->guard) ? guard_summary_to_json(memory->guard)
							   : json_null());
	return json_pack("{so}", "repair", status);
}

static json_t *drain_to_json(const struct drain *drain)
{
	json_t *object = json_object();

	json_set_text(object, "node", drain->node);
	json_set_text(object, "reason", drain->reason);
	json_set_number(object, "reason_time", drain->reason_time);
	json_set_amount(object, "finding", drain->finding);
	json_set_flag(object, "logged", drain->logged);
	json_set_flag(object, "foreign", drain->foreign);
	json_set_flag(object, "lifting", drain->lifting);
	json_set_text(object, "taint", drain->taint);
	json_set_text(object, "told", drain->told);
	json_set_amount(object, "device_finding", drain->device_finding);
	json_set_number(object, "recount_from", drain->recount_from);
	return object;
}

static json_t *risks_to_json(GHashTable *risks)
{
	json_t *object = json_object();
	GHashTableIter each;
	void *node = NULL;

	for (g_hash_table_iter_init(&each, risks); g_hash_table_iter_next(&each, &node, NULL);)
		json_set_text(object, node, risk_names[risks_get(risks, node)]);
	return object;
}

static void risks_from_json(json_t *object, GHashTable *risks)
{
	for (void *each = json_object_iter(object); each;
	     each = json_object_iter_next(object, each)) {
		const int risk =
			NAME_INDEX(risk_names, json_string_value(json_object_iter_value(each)));
		if (risk >= 0)
			risks_set(risks, json_object_iter_key(each), (enum risk)risk);
	}
}

static json_t *guard_to_json(const struct guard *guard)
{
	json_t *object = guard_summary_to_json(guard);
	json_t *absent = json_array();
	GHashTableIter each;
	void *node = NULL;

	for (g_hash_table_iter_init(&each, guard->absent);
	     g_hash_table_iter_next(&each, &node, NULL);)
		json_array_append_new(absent, json_text(node));
	json_set_number(object, "triggers", guard->triggers);
	json_set_number(object, "timeout", guard->timeout_seconds);
	json_object_set_new(object, "risks", risks_to_json(guard->risks));
	json_set_flag(object, "ran", guard->ran);
	json_set_flag(object, "rebuilt", guard->rebuilt);
	json_set_number(object, "began_at", guard->began_at);
	json_set_number(object, "rebuilt_before", guard->rebuilt_before);
	json_set_amount(object, "first_new_id", guard->first_new_id);
	json_object_set_new(object, "drifts", ids_to_json(guard->drifts));
	json_object_set_new(object, "absent", absent);
	return object;
}

/* NULL unless the object is a guard. */
static struct guard *guard_from_json(const json_t *object)
{
	const int phase = NAME_INDEX(guard_phase_names, json_get_text(object, "phase"));
	const json_t *absent = json_object_get(object, "absent");

	if (phase < 0 || !json_get_text(object, "user") || !json_get_text(object, "text"))
		return NULL;
	struct guard *guard = guard_create();
	guard->id = json_get_amount(object, "id");
	guard->phase = (enum guard_phase)phase;
	guard->user = g_strdup(json_get_text(object, "user"));
	guard->command = g_strdup(json_get_text(object, "text"));
	guard->objection = g_strdup(json_get_text(object, "objection"));
	guard->abandoned = json_get_flag(object, "abandoned");
	guard->controller_lost = json_get_flag(object, "controller_lost");
	guard->triggers = json_get_u32(object, "triggers");
	guard->timeout_seconds = json_get_u32(object, "timeout");
	risks_from_json(json_object_get(object, "risks"), guard->risks);
	guard->ran = json_get_flag(object, "ran");
	guard->rebuilt = json_get_flag(object, "rebuilt");
	guard->began_at = json_get_number(object, "began_at");
	guard->rebuilt_before = json_get_number(object, "rebuilt_before");
	guard->first_new_id = json_get_amount(object, "first_new_id");
	ids_from_json(json_object_get(object, "drifts"), guard->drifts);
	FOR_EACH_JSON (item, absent)
		if (json_is_string(item))
			g_hash_table_add(guard->absent, g_strdup(json_string_value(item)));
	return guard;
}

json_t *repair_memory_to_json(const struct repair_memory *memory)
{
	json_t *object = json_object();
	json_t *drains = json_array();

	FOR_EACH_VALUE (const struct drain, drain, memory->drains)
		json_array_append_new(drains, drain_to_json(drain));
	json_object_set_new(object, "drains", drains);
	json_object_set_new(object, "tried", ids_to_json(memory->tried));
	json_object_set_new(object, "overridden", ids_to_json(memory->overridden));
	json_object_set_new(object, "targets", ids_to_json(memory->targets));
	json_set_amount(object, "first_new_id", memory->first_new_id);
	json_set_number(object, "rebuilt_at", memory->rebuilt_at);
	json_set_number(object, "rebuilt_before", memory->rebuilt_before);
	json_set_number(object, "paused_until", memory->paused_until);
	json_set_text(object, "paused_by", memory->paused_by);
	json_set_text(object, "stopped", memory->stopped);
	json_set_flag(object, "still_contains", memory->still_contains);
	json_set_text(object, "asked_by", memory->asked_by);
	json_object_set_new(object, "risks", risks_to_json(memory->risks));
	json_object_set_new(object, "guard",
			    memory->guard ? guard_to_json(memory->guard) : json_null());
	return object;
}

void repair_memory_from_json(const json_t *object, struct repair_memory *memory)
{
	const json_t *drains = json_object_get(object, "drains");

	FOR_EACH_JSON (item, drains) {
		if (!json_get_text(item, "node") || !json_get_text(item, "reason"))
			continue;
		struct drain *drain =
			drains_add(memory->drains, json_get_text(item, "node"),
				   json_get_text(item, "reason"), json_get_amount(item, "finding"));
		drain->reason_time = json_get_number(item, "reason_time");
		drain->logged = json_get_flag(item, "logged");
		drain->foreign = json_get_flag(item, "foreign");
		drain->lifting = json_get_flag(item, "lifting");
		drain->taint = g_strdup(json_get_text(item, "taint"));
		drain->told = g_strdup(json_get_text(item, "told"));
		drain->device_finding = json_get_amount(item, "device_finding");
		drain->recount_from = json_get_number(item, "recount_from");
	}
	ids_from_json(json_object_get(object, "tried"), memory->tried);
	ids_from_json(json_object_get(object, "overridden"), memory->overridden);
	ids_from_json(json_object_get(object, "targets"), memory->targets);
	memory->first_new_id = json_get_amount(object, "first_new_id");
	memory->rebuilt_at = json_get_number(object, "rebuilt_at");
	memory->rebuilt_before = json_get_number(object, "rebuilt_before");
	memory->paused_until = json_get_number(object, "paused_until");
	memory->paused_by = g_strdup(json_get_text(object, "paused_by"));
	memory->stopped = g_strdup(json_get_text(object, "stopped"));
	memory->still_contains = memory->stopped && json_get_flag(object, "still_contains");
	memory->asked_by = g_strdup(json_get_text(object, "asked_by"));
	risks_from_json(json_object_get(object, "risks"), memory->risks);
	memory->guard = guard_from_json(json_object_get(object, "guard"));
}

json_t *explanation_to_json(const struct finding *finding, const struct node_audit *node,
			    const GPtrArray *plan)
{
	struct explanation explanation = explain(finding, node, plan);
	json_t *told = json_object();
	json_t *timeline = json_array();

	FOR_EACH_STRUCT (const struct timeline_entry, entry, finding->timeline) {
		g_autofree char *text = explain_timeline_entry(entry);
		json_array_append_new(timeline,
				      json_pack("{sI so}", "time", (json_int_t)entry->time, "text",
						json_text(text)));
	}
	json_set_text(told, "cause", explanation.cause);
	json_set_text(told, "defect", explanation.defect);
	json_set_text(told, "cleared", explanation.cleared);
	json_object_set_new(told, "timeline", timeline);
	json_set_text(told, "risk", explanation.risk);
	json_set_text(told, "forecast", explanation.forecast);
	json_set_text(told, "advice", explanation.advice);
	explanation_clear(&explanation);
	return json_pack("{s[o] so}", "findings", finding_to_json(finding), "explanation", told);
}
