/* The report on an incident in an old log. */
#include <inttypes.h>
#include <string.h>

#include "protocol/json/incident_json.h"
#include "protocol/report/report.h"
#include "state/base/moment.h"
#include "state/defects/catalogue.h"
#include "state/findings/wording.h"

enum {
	PLOT_LIMIT = 4,
	ROW_LIMIT = 100,
	JOBS_WITH_EVENTS = 10,
};

static bool can_be_plotted(const struct symptom *symptom)
{
	return symptom->node && symptom->has_total_amounts && symptom->amounts_place.time_ms;
}

/* The line shows that the job held its share until then, and the log since when. */
static int64_t held_since(const struct symptom *symptom, const struct log_history *history)
{
	const struct milestone *last = job_milestone_before(history, symptom->job, symptom->first);

	if (last && happening_ends_job(last->happening))
		last = job_milestone_before(history, symptom->job, last->place);
	return (last && last->happening == HAPPENING_START && last->place.time_ms ? last->place
										  : symptom->first)
		       .time_ms /
	       SECOND_MS;
}

static int compare_times(const void *a, const void *b)
{
	return (*(const int64_t *)a > *(const int64_t *)b) -
	       (*(const int64_t *)a < *(const int64_t *)b);
}

static void add_known_shares(json_t *series, const GPtrArray *symptoms,
			     const struct log_history *history)
{
	g_autoptr(GArray) times = g_array_new(FALSE, FALSE, sizeof(int64_t));

	FOR_EACH_POINTER (const struct symptom, symptom, symptoms) {
		const int64_t span[] = {held_since(symptom, history),
					symptom->last.time_ms / SECOND_MS};
		g_array_append_vals(times, span, 2);
	}
	g_array_sort(times, compare_times);
	for (guint k = 0; k < times->len; k++) {
		const int64_t time = g_array_index(times, int64_t, k);
		uint64_t at = 0;
		uint64_t after = 0;
		FOR_EACH_POINTER (const struct symptom, symptom, symptoms) {
			const uint64_t share =
				held_since(symptom, history) <= time ? symptom->amount : 0;
			at += time <= symptom->last.time_ms / SECOND_MS ? share : 0;
			after += time < symptom->last.time_ms / SECOND_MS ? share : 0;
		}
		report_add_point(series, time, at);
		if (k + 1 < times->len)
			report_add_point(series, time, after);
	}
}

static json_t *plot_of(const struct scan_incident *incident, const struct symptom *model,
		       const struct log_history *history)
{
	g_autofree char *title =
		g_strdup_printf("%s on %s%s", model->resource, model->node,
				strcmp(model->resource, "mem") == 0 ? ", in MB" : "");
	g_autoptr(GPtrArray) symptoms = g_ptr_array_new();
	json_t *plot =
		json_pack("{so ss s[] s[] ss}", "title", json_text(title), "ledger_label",
			  "Held by the jobs in the error lines", "ledger", "controller", "note",
			  "The log gives the counter only at its error lines. Other jobs may have "
			  "held more than is shown.");

	for (guint i = 0; i < incident->symptoms->len && symptoms->len < ROW_LIMIT; i++) {
		struct symptom *symptom = incident->symptoms->pdata[i];
		if (!can_be_plotted(symptom) || symptom->node != model->node ||
		    symptom->resource != model->resource)
			continue;
		report_add_point(json_object_get(plot, "controller"),
				 symptom->amounts_place.time_ms / SECOND_MS, symptom->counter);
		if (!symptom->overallocated)
			g_ptr_array_add(symptoms, symptom);
		else if (symptom->amount)
			json_set_amount(plot, "capacity", MIN(symptom->amount, INT64_MAX));
	}
	add_known_shares(json_object_get(plot, "ledger"), symptoms, history);
	return plot;
}

static void add_plots(json_t *report, const struct scan_incident *incident,
		      const struct log_history *history)
{
	g_autoptr(GHashTable) done = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	for (guint i = 0; i < incident->symptoms->len && g_hash_table_size(done) < PLOT_LIMIT;
	     i++) {
		const struct symptom *symptom = incident->symptoms->pdata[i];
		if (can_be_plotted(symptom) &&
		    g_hash_table_add(done, g_strjoin(" ", symptom->node, symptom->resource, NULL)))
			json_array_append_new(json_object_get(report, "plots"),
					      plot_of(incident, symptom, history));
	}
}

static void add_events(json_t *report, const struct scan_incident *incident, const json_t *view,
		       const struct log_history *history)
{
	const json_t *before = json_object_get(view, "before");
	const json_t *after = json_object_get(view, "rebuild_after");

	FOR_EACH_JSON (item, before)
		if (!incident->time_limit ||
		    !job_ids_have(incident->jobs, incident->time_limit->job) ||
		    g_strcmp0(json_get_text(item, "event"), "time_limit") != 0)
			report_add_event(report, json_get_number(item, "time"),
					 json_get_text(item, "text"));
	for (guint i = 0; i < MIN(incident->jobs->len, JOBS_WITH_EVENTS); i++) {
		const struct logged_job *job = g_hash_table_lookup(
			history->jobs,
			GUINT_TO_POINTER(g_array_index(incident->jobs, uint32_t, i)));
		FOR_EACH_STRUCT (const struct milestone, milestone, job->milestones) {
			g_autofree char *text = milestone_text(milestone);
			report_add_event(report, milestone->place.time_ms / SECOND_MS, text);
		}
	}
	report_add_event(report, json_get_number(view, "first_seen"), "the first error line");
	if (json_is_object(after))
		report_add_event(report, json_get_number(after, "time"),
				 json_get_text(after, "text"));
}

static void add_summary(json_t *report, const struct scan_incident *incident, const json_t *view)
{
	const struct defect *defect = incident->defect;
	g_autofree char *jobs = job_ids_format(incident->jobs);
	g_autofree char *suspects = job_ids_format(incident->suspects);
	g_autofree char *victims = job_ids_format(incident->victims);
	g_autofree char *lines = g_strdup_printf("%" PRIu64, incident->lines);
	json_t *rows = report_add_section(report, "Summary", NULL);

	report_add_fact(rows, "What happened", json_get_text(view, "meaning"));
	report_add_fact(rows, "Nodes", json_get_text(view, "nodes"));
	report_add_fact(rows, "Jobs in the error lines", incident->jobs->len ? jobs : NULL);
	report_add_fact(rows, "Jobs that Slurm refused there",
			incident->victims->len ? victims : NULL);
	report_add_fact(rows, "Error lines", lines);
	report_add_fact(rows, "Slurm's version",
			incident->version ? incident->version : "not in the log");
	if (defect) {
		g_autofree char *fixed_in = defect_fixed_in(defect);
		report_add_fact(rows, "Matches a known defect", defect->description);
		report_add_fact(rows, "Fixed in", fixed_in ? fixed_in : "no release yet");
		report_add_fact(rows, "Jobs that may have set it off",
				incident->suspects->len ? suspects : NULL);
	}
}

static void add_evidence(json_t *report, const struct scan_incident *incident,
			 const struct log_history *history)
{
	json_t *amounts =
		report_add_section(report, "Jobs and devices",
				   (const char *const[]){"Job", "Node", "Counter", "Slurm counted",
							 "The job held", "Verdict", NULL});
	json_t *quotes =
		report_add_section(report, "Evidence in slurmctld's log",
				   (const char *const[]){"Time", "Lines", "First line", NULL});

	for (guint i = 0; i < incident->symptoms->len; i++) {
		const struct symptom *symptom = incident->symptoms->pdata[i];
		report_add_name(report, "host", symptom->node);
		if (i >= ROW_LIMIT)
			continue;
		g_autofree char *job = symptom->job ? g_strdup_printf("%u", symptom->job) : NULL;
		g_autofree char *lines = g_strdup_printf("%" PRIu64, symptom->lines);
		g_autofree char *counter = g_strconcat(
			symptom->resource,
			symptom->has_amounts && !symptom->has_total_amounts ? ", one device or type"
									    : "",
			NULL);
		g_autofree char *read = symptom->has_amounts
						? word_amount(symptom->resource, symptom->counter)
						: NULL;
		g_autofree char *share = symptom->has_amounts && !symptom->overallocated
						 ? word_amount(symptom->resource, symptom->amount)
						 : NULL;
		json_array_append_new(
			amounts, json_pack("[ooooos]", json_text(job), json_text(symptom->node),
					   json_text(counter), json_text(read), json_text(share),
					   scan_verdict_names[symptom_verdict(history, symptom)]));
		json_array_append_new(
			quotes,
			json_pack("[os{so}]", report_time_cell(symptom->first.time_ms / SECOND_MS),
				  lines, "code", json_text(symptom->quote)));
	}
}

json_t *report_of_incident(const struct scan_incident *incident, const struct log_history *history)
{
	g_autoptr(json_t) view = scan_incident_to_json(incident, history);
	const bool over = incident->verdict == SCAN_OVERCOMMIT;
	const char *nodes = json_get_text(view, "nodes");
	const char *trouble = over ? "slurmctld counted more in use than there is"
			      : incident->verdict == SCAN_STEP_COUNTER
				      ? "A job step's counter went below zero"
				      : "slurmctld counted less in use than jobs held";
	g_autofree char *title = g_strconcat(trouble, nodes ? " on " : NULL, nodes, NULL);
	json_t *report = report_create(title, over ? "critical" : "warning");

	add_summary(report, incident, view);
	add_plots(report, incident, history);
	add_events(report, incident, view, history);
	add_evidence(report, incident, history);
	report_add_reproduction(report, incident->defect ? incident->defect->name : NULL);
	return report;
}
