#include "protocol/json/repair_json.h"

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
	for (size_t i = 0; i < json_array_size(array); i++) {
		const uint64_t id = (uint64_t)json_integer_value(json_array_get(array, i));
		g_array_append_val(ids, id);
	}
}

static json_t *repair_step_to_json(const struct repair_step *step)
{
	return json_pack("{ss so so so}", "action", repair_action_names[step->action], "node",
			 json_text(step->node), "findings", ids_to_json(step->findings), "why",
			 json_text(step->why));
}

static json_t *repair_plan_to_json(const GPtrArray *plan)
{
	json_t *array = json_array();

	for (guint i = 0; i < plan->len; i++)
		json_array_append_new(array, repair_step_to_json(plan->pdata[i]));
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

json_t *repair_answer_to_json(const struct repair_answer *answer)
{
	g_autofree char *digest = repair_plan_digest(answer->plan);
	json_t *results = json_array();

	for (guint i = 0; i < answer->results->len; i++)
		json_array_append_new(results, repair_news_to_json(answer->results->pdata[i]));
	return json_pack("{so ss so sb}", "plan", repair_plan_to_json(answer->plan), "digest",
			 digest, "results", results, "succeeded", answer->succeeded);
}

json_t *repair_status_to_json(const struct repair_memory *memory, const char *mode,
			      const char *objection, int64_t now)
{
	const bool paused = memory->paused_until > now;
	json_t *status = json_object();
	json_t *drains = json_array();
	GHashTableIter each;
	void *value = NULL;

	for (g_hash_table_iter_init(&each, memory->drains);
	     g_hash_table_iter_next(&each, NULL, &value);) {
		const struct drain *drain = value;
		json_array_append_new(drains,
				      json_pack("{so sI so}", "node", json_text(drain->node),
						"finding", (json_int_t)drain->finding, "objection",
						json_text(drain->taint)));
	}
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
	return object;
}

json_t *repair_memory_to_json(const struct repair_memory *memory)
{
	json_t *object = json_object();
	json_t *drains = json_array();
	GHashTableIter each;
	void *drain = NULL;

	for (g_hash_table_iter_init(&each, memory->drains);
	     g_hash_table_iter_next(&each, NULL, &drain);)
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
	return object;
}

void repair_memory_from_json(const json_t *object, struct repair_memory *memory)
{
	const json_t *drains = json_object_get(object, "drains");

	for (size_t i = 0; i < json_array_size(drains); i++) {
		const json_t *item = json_array_get(drains, i);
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
}

json_t *explanation_to_json(const struct finding *finding, const struct node_audit *node,
			    const GPtrArray *plan)
{
	struct explanation explanation = explain(finding, node, plan);
	json_t *told = json_object();
	json_t *timeline = json_array();

	for (guint i = 0; i < finding->timeline->len; i++) {
		const struct timeline_entry *entry =
			&g_array_index(finding->timeline, struct timeline_entry, i);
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
