#include "protocol/views/summary_json.h"

#include <string.h>

#include "protocol/json/field_json.h"
#include "protocol/text/hostlist.h"

#define HOUR_SECONDS 3600.0

static GPtrArray *names_from_json(const json_t *array)
{
	GPtrArray *names = json_array_size(array) ? g_ptr_array_new() : NULL;

	FOR_EACH_JSON (item, array)
		if (json_is_string(item))
			g_ptr_array_add(names, (void *)g_intern_string(json_string_value(item)));
	return names;
}

json_t *impact_to_json(uint64_t finding, const struct impact *impact)
{
	return json_pack("{sI sI sI so so}", "finding", (json_int_t)finding, "time",
			 (json_int_t)impact->time, "amount", (json_int_t)impact->amount, "at_risk",
			 names_to_json(impact->at_risk), "waiting", names_to_json(impact->waiting));
}

struct impact impact_from_json(const json_t *object)
{
	return (struct impact){json_get_number(object, "time"), json_get_amount(object, "amount"),
			       names_from_json(json_object_get(object, "at_risk")),
			       names_from_json(json_object_get(object, "waiting"))};
}

json_t *runs_to_json(const GArray *runs)
{
	json_t *array = json_array();

	for (guint i = 0; i < runs->len; i++)
		json_array_append_new(array, json_pack("[II]", (json_int_t)span_at(runs, i).from,
						       (json_int_t)span_at(runs, i).until));
	return array;
}

void runs_from_json(const json_t *array, GArray *runs)
{
	FOR_EACH_JSON (pair, array) {
		spans_add(runs, (struct span){MAX(json_integer_value(json_array_get(pair, 0)), 0),
					      json_integer_value(json_array_get(pair, 1))});
	}
}

/* The caller frees the array only. */
static GPtrArray *sorted_names(GHashTable *set)
{
	GPtrArray *names = g_ptr_array_new();
	GHashTableIter each;
	void *name = NULL;

	for (g_hash_table_iter_init(&each, set); g_hash_table_iter_next(&each, &name, NULL);)
		g_ptr_array_add(names, name);
	g_ptr_array_sort(names, hostlist_compare_names);
	return names;
}

static json_t *causes_to_json(const GArray *causes)
{
	json_t *array = json_array();

	FOR_EACH_STRUCT (const struct summary_cause, row, causes) {
		g_autoptr(GPtrArray) nodes = sorted_names(row->nodes);
		g_autofree char *hostlist = nodes->len ? hostlist_compress(nodes) : NULL;
		json_t *object = json_object();
		json_set_text(object, "cause", row->cause);
		json_set_text(object, "defect", row->defect);
		json_set_amount(object, "incidents", row->incidents);
		json_set_amount(object, "critical", row->critical);
		json_set_amount(object, "open", row->open);
		json_set_amount(object, "findings", row->findings);
		json_set_amount(object, "node_count", nodes->len);
		json_set_text(object, "nodes", hostlist);
		json_set_amount(object, "latest", row->latest);
		json_array_append_new(array, object);
	}
	return array;
}

static json_t *resources_to_json(const GArray *resources)
{
	json_t *array = json_array();

	FOR_EACH_STRUCT (const struct summary_resource, row, resources) {
		json_t *object = json_pack("{so}", "resource", json_text(row->name));
		json_t *unseen = json_object();
		for (enum loss loss = LOSS_LOST; loss < LOSSES; loss++) {
			json_object_set_new(object, loss_names[loss],
					    json_real(row->costs[loss].total / HOUR_SECONDS));
			json_object_set_new(unseen, loss_names[loss],
					    json_real(row->costs[loss].unseen / HOUR_SECONDS));
		}
		json_object_set_new(object, "while_not_seen", unseen);
		json_array_append_new(array, object);
	}
	return array;
}

static json_t *users_to_json(const struct summary *summary)
{
	g_autoptr(GPtrArray) at_risk = sorted_names(summary->at_risk);
	g_autoptr(GPtrArray) waiting = sorted_names(summary->waiting);
	guint count = at_risk->len;

	for (guint i = 0; i < waiting->len; i++)
		count += !g_hash_table_contains(summary->at_risk, waiting->pdata[i]);
	return json_pack("{sI sb so so}", "count", (json_int_t)count, "complete",
			 !summary->users_missing, "at_risk", names_to_json(at_risk), "waiting",
			 names_to_json(waiting));
}

static json_t *delay_to_json(struct summary_delay delay)
{
	return json_pack("{sI so so}", "incidents", (json_int_t)delay.incidents, "median_seconds",
			 delay.incidents ? json_integer(delay.median) : json_null(),
			 "longest_seconds",
			 delay.incidents ? json_integer(delay.longest) : json_null());
}

static json_t *repairs_to_json(const struct summary *summary)
{
	json_t *array = json_array();

	for (enum repair_action action = 0; action < ACTION_COUNT; action++)
		for (enum repair_outcome outcome = 0; outcome < REPAIR_OUTCOMES; outcome++)
			if (summary->repairs[action][outcome] && outcome != REPAIR_INTENDED)
				json_array_append_new(
					array,
					json_pack("{ss ss sI}", "action",
						  repair_action_names[action], "event",
						  repair_outcome_names[outcome], "count",
						  (json_int_t)summary->repairs[action][outcome]));
	return array;
}

json_t *summary_to_json(const struct summary *summary)
{
	const int64_t not_seen = summary->not_running_seconds + summary->blind_seconds;
	json_t *object = json_object();

	json_set_number(object, "since", summary->window.from);
	json_set_number(object, "until", summary->window.until);
	json_set_nonzero(object, "records_since",
			 summary->runs->len ? span_at(summary->runs, 0).from : 0);
	json_set_nonzero(object, "trimmed_before",
			 summary->trimmed_before > summary->window.from ? summary->trimmed_before
									: 0);
	json_set_number(object, "seen_seconds",
			summary->window.until - summary->window.from - not_seen);
	json_set_number(object, "not_seen_seconds", not_seen);
	json_set_number(object, "not_running_seconds", summary->not_running_seconds);
	json_set_number(object, "blind_seconds", summary->blind_seconds);
	json_set_amount(object, "incidents", summary->incidents);
	json_set_amount(object, "open", summary->open);
	json_object_set_new(object, "causes", causes_to_json(summary->causes));
	json_object_set_new(object, "hours", resources_to_json(summary->resources));
	json_set_flag(object, "approximate", summary->approximate);
	json_object_set_new(object, "users", users_to_json(summary));
	json_object_set_new(object, "time_to_detect", delay_to_json(summary->detection));
	json_object_set_new(object, "time_to_cure", delay_to_json(summary->cure));
	json_object_set_new(object, "repairs", repairs_to_json(summary));
	return object;
}
