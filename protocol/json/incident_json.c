#include "protocol/json/incident_json.h"

#include "protocol/json/finding_json.h"
#include "protocol/text/hostlist.h"
#include "state/base/moment.h"
#include "state/defects/catalogue.h"

enum {
	SYMPTOMS_DETAILED = 200
};

bool hostlist_names_any(const char *nodes, GHashTable *names)
{
	g_autoptr(GPtrArray) listed = hostlist_expand_at_most(nodes, HOSTLIST_OF_JOB_LIMIT, NULL);

	FOR_EACH_POINTER (const char, name, listed)
		if (g_hash_table_contains(names, name))
			return true;
	return false;
}

json_t *underflow_to_json(const struct symptom *symptom)
{
	json_t *object = json_object();

	json_set_text(object, "node", symptom->node);
	json_set_text(object, "resource", symptom->resource);
	json_set_nonzero(object, "job", symptom->job);
	json_set_amount(object, "lines", symptom->lines);
	return object;
}

char *milestone_text(const struct milestone *milestone)
{
	static const char *const phrases[HAPPENINGS] = {
		[HAPPENING_START] = "starts",
		[HAPPENING_SUSPEND] = "is suspended",
		[HAPPENING_RESUME] = "is resumed",
		[HAPPENING_SHRINK] = "loses a node",
		[HAPPENING_HEALTH_CHECK_HUNG] = "hangs in its health check",
		[HAPPENING_EXIT] = "exits",
		[HAPPENING_CANCEL] = "is cancelled",
		[HAPPENING_TIME_LIMIT] = "reaches its time limit",
		[HAPPENING_EVICTION] = "is preempted, requeued or killed",
		[HAPPENING_CLEANUP] = "is reported complete",
		[HAPPENING_RECONFIGURE] = "slurmctld is reconfigured",
		[HAPPENING_RESTART] = "slurmctld starts",
		[HAPPENING_REBUILD] = "Slurm rebuilds its counters",
	};
	const char *phrase = phrases[milestone->happening];

	return milestone->job ? g_strdup_printf("job %u %s", milestone->job, phrase)
			      : g_strdup(phrase);
}

static void set_place(json_t *object, const struct log_history *history, struct log_place place)
{
	uint64_t line = 0;

	json_set_nonzero(object, "time", place.time_ms / SECOND_MS);
	json_set_text(object, "file", log_history_locate(history, place, &line));
	json_set_amount(object, "line", line);
}

static json_t *milestone_to_json(const struct milestone *milestone,
				 const struct log_history *history)
{
	if (!milestone)
		return json_null();
	g_autofree char *text = milestone_text(milestone);
	json_t *object = json_object();

	json_set_text(object, "event", happening_names[milestone->happening]);
	json_set_nonzero(object, "job", milestone->job);
	json_set_text(object, "text", text);
	set_place(object, history, milestone->place);
	return object;
}

static int compare_by_place(const void *a, const void *b)
{
	const struct log_place left = (*(const struct milestone *const *)a)->place;
	const struct log_place right = (*(const struct milestone *const *)b)->place;

	return (int)log_place_before(right, left) - (int)log_place_before(left, right);
}

static json_t *before_to_json(const struct scan_incident *incident,
			      const struct log_history *history)
{
	g_autoptr(GPtrArray) milestones = g_ptr_array_new();
	json_t *array = json_array();

	FOR_EACH_POINTER (void, disturbance, incident->disturbances)
		g_ptr_array_add(milestones, disturbance);
	if (incident->rebuild_before)
		g_ptr_array_add(milestones, (void *)incident->rebuild_before);
	if (incident->time_limit)
		g_ptr_array_add(milestones, (void *)incident->time_limit);
	g_ptr_array_sort(milestones, compare_by_place);
	FOR_EACH_POINTER (const struct milestone, milestone, milestones)
		json_array_append_new(array, milestone_to_json(milestone, history));
	return array;
}

static json_t *symptom_to_json(const struct symptom *symptom, const struct log_history *history)
{
	json_t *object = underflow_to_json(symptom);

	json_set_amount(object, "events", symptom_events(symptom));
	json_set_text(object, "verdict", scan_verdict_names[symptom_verdict(history, symptom)]);
	if (symptom->has_amounts) {
		json_set_amount(object, "counter", MIN(symptom->counter, INT64_MAX));
		json_set_nonzero(object, symptom->overallocated ? "capacity" : "released",
				 (int64_t)MIN(symptom->amount, INT64_MAX));
		json_set_flag(object, "of_one_device", !symptom->has_total_amounts);
	}
	set_place(object, history, symptom->first);
	json_set_nonzero(object, "last_time", symptom->last.time_ms / SECOND_MS);
	json_set_text(object, "text", symptom->quote);
	return object;
}

static void set_symptoms(json_t *object, const struct scan_incident *incident,
			 const struct log_history *history)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	g_autoptr(GPtrArray) nodes = g_ptr_array_new();
	json_t *resources = json_array();
	json_t *evidence = json_array();

	for (guint i = 0; i < incident->symptoms->len; i++) {
		const struct symptom *symptom = incident->symptoms->pdata[i];
		if (symptom->node && g_hash_table_add(seen, (void *)symptom->node))
			g_ptr_array_add(nodes, (void *)symptom->node);
		if (g_hash_table_add(seen, (void *)symptom->resource))
			json_array_append_new(resources, json_text(symptom->resource));
		if (i < SYMPTOMS_DETAILED)
			json_array_append_new(evidence, symptom_to_json(symptom, history));
	}
	g_ptr_array_sort(nodes, hostlist_compare_names);
	g_autofree char *hostlist = nodes->len ? hostlist_compress(nodes) : NULL;
	json_set_text(object, "nodes", hostlist);
	json_object_set_new(object, "resources", resources);
	json_object_set_new(object, "evidence", evidence);
	json_set_number(object, "evidence_left_out",
			(int64_t)(incident->symptoms->len - json_array_size(evidence)));
}

static json_t *defect_to_json(const struct defect *defect)
{
	g_autofree char *fixed_in = defect_fixed_in(defect);

	return json_pack("{ss ss so}", "name", defect->scan_name ? defect->scan_name : defect->name,
			 "description", defect->description, "fixed_in", json_text(fixed_in));
}

json_t *scan_incident_to_json(const struct scan_incident *incident,
			      const struct log_history *history)
{
	const struct defect *defect = incident->defect;
	json_t *object = json_object();

	json_set_number(object, "id", incident->id);
	json_set_text(object, "verdict", scan_verdict_names[incident->verdict]);
	json_set_text(object, "meaning", scan_verdict_meanings[incident->verdict]);
	json_object_set_new(object, "jobs", job_ids_to_json(incident->jobs));
	json_object_set_new(object, "victims", job_ids_to_json(incident->victims));
	json_object_set_new(object, "suspects", job_ids_to_json(incident->suspects));
	json_set_nonzero(object, "first_seen", incident->first.time_ms / SECOND_MS);
	json_set_nonzero(object, "last_seen", incident->last.time_ms / SECOND_MS);
	json_set_amount(object, "lines", incident->lines);
	json_set_amount(object, "events", incident->events);
	json_set_text(object, "slurm_version", incident->version);
	json_object_set_new(object, "defect", defect ? defect_to_json(defect) : json_null());
	json_object_set_new(object, "before", before_to_json(incident, history));
	json_object_set_new(object, "rebuild_after",
			    milestone_to_json(incident->rebuild_after, history));
	set_symptoms(object, incident, history);
	return object;
}
