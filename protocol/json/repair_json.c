#include "protocol/json/repair_json.h"

#include "state/base/names.h"

static json_t *repair_step_to_json(const struct repair_step *step)
{
	json_t *object =
		json_pack("{ss so so so}", "action", repair_action_names[step->action], "node",
			  json_text(step->node), "findings", finding_ids_to_json(step->findings),
			  "why", json_text(step->why));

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
	json_t *entry =
		json_pack("{ss so so}", "action", repair_action_names[news->action], "node",
			  json_text(news->node), "findings", finding_ids_to_json(news->findings));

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
	return fields_to_json(guard, guard_summary_fields);
}

static const char *word_ending(const struct guard *guard)
{
	if (guard->controller_lost)
		return "the controller could not be read in time";
	if (guard->abandoned && guard->ran)
		return "the guard stopped responding, and the command may have been run";
	if (guard->ran)
		return guard->rebuilt ? "run and audited"
				      : "run, but Slurm was not seen to rebuild its counters";
	return guard->abandoned ? "not run, since the guard stopped responding" : "not run";
}

json_t *guard_entry(const struct guard *guard, int64_t time)
{
	static const char *const events[GUARD_PHASES] = {[GUARD_DRAINING] = "guard_began",
							 [GUARD_RUNNING] = "guard_running",
							 [GUARD_OVER] = "guard_ended"};
	g_autofree char *detail = g_strjoin(
		": ", guard->command, guard->phase == GUARD_OVER ? word_ending(guard) : NULL, NULL);

	if (!events[guard->phase])
		return NULL;

	json_t *entry = json_pack("{ss sI ss so sI so so}", "type", "repair", "time",
				  (json_int_t)time, "event", events[guard->phase], "user",
				  json_text(guard->user), "guard", (json_int_t)guard->id, "command",
				  json_text(guard->command), "detail", json_text(detail));

	if (guard->phase == GUARD_OVER) {
		json_set_flag(entry, "ran", guard->ran);
		json_set_text(entry, "message", word_ending(guard));
	}
	return entry;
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
	json_t *object = fields_to_json(guard, guard_fields);
	json_t *absent = json_array();
	GHashTableIter each;
	void *node = NULL;

	for (g_hash_table_iter_init(&each, guard->absent);
	     g_hash_table_iter_next(&each, &node, NULL);)
		json_array_append_new(absent, json_text(node));
	json_object_set_new(object, "risks", risks_to_json(guard->risks));
	json_object_set_new(object, "absent", absent);
	return object;
}

/* NULL unless the object is a guard. */
static struct guard *guard_from_json(const json_t *object)
{
	struct guard *guard = guard_create();

	if (!fields_from_json(object, guard, guard_fields)) {
		guard_destroy(guard);
		return NULL;
	}
	risks_from_json(json_object_get(object, "risks"), guard->risks);
	FOR_EACH_JSON (node, json_object_get(object, "absent"))
		if (json_is_string(node))
			g_hash_table_add(guard->absent, g_strdup(json_string_value(node)));
	return guard;
}

json_t *repair_memory_to_json(const struct repair_memory *memory)
{
	json_t *object = fields_to_json(memory, repair_memory_fields);
	json_t *drains = json_array();

	FOR_EACH_VALUE (const struct drain, drain, memory->drains)
		json_array_append_new(drains, fields_to_json(drain, drain_fields));
	json_object_set_new(object, "drains", drains);
	json_object_set_new(object, "risks", risks_to_json(memory->risks));
	json_object_set_new(object, "guard",
			    memory->guard ? guard_to_json(memory->guard) : json_null());
	return object;
}

void repair_memory_from_json(const json_t *object, struct repair_memory *memory)
{
	FOR_EACH_JSON (stored, json_object_get(object, "drains")) {
		struct drain *drain = g_new0(struct drain, 1);
		if (fields_from_json(stored, drain, drain_fields))
			g_hash_table_replace(memory->drains, drain->node, drain);
		else
			drain_free(drain);
	}
	fields_from_json(object, memory, repair_memory_fields);
	memory->still_contains &= memory->stopped != NULL;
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
