#include "protocol/views/summary_json.h"

#include <string.h>

#include "protocol/json/field_json.h"
#include "protocol/text/hostlist.h"
#include "state/base/names.h"

#define HOUR_SECONDS 3600.0

enum {
	CHANGES_LISTED = 200,
	CHANGE_TEXT_LIMIT = 1000, /* bytes */
};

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
	json_t *object = json_pack("{sI sI sI so so}", "finding", (json_int_t)finding, "time",
				   (json_int_t)impact->time, "amount", (json_int_t)impact->amount,
				   "at_risk", names_to_json(impact->at_risk), "waiting",
				   names_to_json(impact->waiting));

	if (impact->oversubscribed)
		json_set_amount(object, "oversubscribed", impact->oversubscribed);
	if (impact->lost)
		json_object_set_new(object, "lost", json_object());
	FOR_EACH_STRUCT (const struct lost_amount, loss, impact->lost)
		json_set_amount(json_object_get(object, "lost"), loss->resource, loss->amount);
	return object;
}

struct impact impact_from_json(const json_t *object)
{
	struct impact impact = {.time = json_get_number(object, "time"),
				.amount = json_get_amount(object, "amount"),
				.oversubscribed = json_get_amount(object, "oversubscribed"),
				.at_risk = names_from_json(json_object_get(object, "at_risk")),
				.waiting = names_from_json(json_object_get(object, "waiting"))};
	json_t *lost = json_object_get(object, "lost");

	for (void *each = json_object_iter(lost); each; each = json_object_iter_next(lost, each))
		impact_add_lost(&impact, json_object_iter_key(each),
				json_get_amount(lost, json_object_iter_key(each)));
	return impact;
}

static json_t *change_to_json(const struct guarded_change *change)
{
	return json_pack("{sI ss so so so}", "time", (json_int_t)change->time, "outcome",
			 change_outcome_names[change->outcome], "user", json_text(change->user),
			 "command", json_text(change->command), "message",
			 json_text(change->message));
}

json_t *change_entry(const json_t *request, const char *user, int64_t time)
{
	const char *command = json_get_text(request, "text");
	const char *message = json_get_text(request, "message");
	const int outcome = NAME_INDEX(change_outcome_names, json_get_text(request, "outcome"));

	if (!command || !message || outcome < 0)
		return NULL;

	g_autofree char *short_command = g_strndup(command, CHANGE_TEXT_LIMIT);
	g_autofree char *short_message = g_strndup(message, CHANGE_TEXT_LIMIT);
	g_autofree char *detail = g_strconcat(short_command, ": ", short_message, NULL);

	return json_pack("{ss sI ss so sI so so so}", "type", "change", "time", (json_int_t)time,
			 "event", change_outcome_names[outcome], "user", json_text(user), "guard",
			 (json_int_t)json_get_amount(request, "id"), "command",
			 json_text(short_command), "message", json_text(short_message), "detail",
			 json_text(detail));
}

void changes_take_entry(GArray *changes, const json_t *entry)
{
	const char *event = json_get_text(entry, "event");
	const bool is_last_word = g_strcmp0(json_get_text(entry, "type"), "change") == 0;
	int outcome = NAME_INDEX(change_outcome_names, event);

	if (!is_last_word && g_strcmp0(event, "guard_ended") != 0)
		return;
	if (!is_last_word || outcome < 0)
		outcome = json_is_false(json_object_get(entry, "ran")) ? CHANGE_REFUSED
								       : CHANGE_UNKNOWN;

	/* sledger 0.1.0 stored the command and its end only as one text. */
	const char *command =
		json_get_text(entry, json_get_text(entry, "command") ? "command" : "detail");

	guarded_changes_add(changes,
			    (struct guarded_change){
				    json_get_number(entry, "time"), json_get_amount(entry, "guard"),
				    (enum change_outcome)outcome,
				    g_strdup(json_get_text(entry, "user")), g_strdup(command),
				    g_strdup(json_get_text(entry, "message"))},
			    is_last_word);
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

static json_t *changes_to_json(const GArray *changes)
{
	uint32_t counts[CHANGE_OUTCOMES] = {0};
	json_t *object = json_object();
	json_t *latest = json_array();

	for (guint i = 0; i < changes->len; i++) {
		const struct guarded_change *change =
			&g_array_index(changes, struct guarded_change, i);

		counts[change->outcome]++;
		if (changes->len - i <= CHANGES_LISTED)
			json_array_append_new(latest, change_to_json(change));
	}
	for (enum change_outcome outcome = 0; outcome < CHANGE_OUTCOMES; outcome++)
		json_set_amount(object, change_outcome_names[outcome], counts[outcome]);
	json_object_set_new(object, "latest", latest);
	return object;
}

static json_t *periods_to_json(const struct summary *summary)
{
	json_t *array = json_array();

	for (uint32_t i = 0; i < summary->periods.count; i++) {
		const struct span span = summary->periods.spans[i];
		json_t *lost = json_object();

		FOR_EACH_STRUCT (const struct summary_resource, row, summary->resources)
			if (row->lost_by_period[i] > 0)
				json_object_set_new(
					lost, row->name,
					json_real(row->lost_by_period[i] / HOUR_SECONDS));
		json_array_append_new(array,
				      json_pack("{sI sI sI so}", "since", (json_int_t)span.from,
						"until", (json_int_t)span.until, "not_seen_seconds",
						(json_int_t)summary->periods.unseen_seconds[i],
						"lost", lost));
	}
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
	json_object_set_new(object, "changes", changes_to_json(summary->changes));
	json_object_set_new(object, "periods", periods_to_json(summary));
	return object;
}
