#include "auditor/common/stored_summary.h"

#include "protocol/json/finding_json.h"
#include "protocol/views/summary_json.h"
#include "state/base/names.h"
#include "state/journal/journal.h"
#include "state/summary/runs.h"

struct reading {
	struct summary *summary;
	GArray *sightings; /* of int64_t: when findings were last seen */
	GArray *noted_runs;
	struct run_tracer tracer;
};

static void take_finding(void *context, const char *body)
{
	const struct reading *reading = context;
	g_autoptr(json_t) document = json_parse_object(body, NULL);
	struct finding *finding = finding_from_json(document);

	if (!finding)
		return;
	g_array_append_val(reading->sightings, finding->last_seen);
	summary_take_finding(reading->summary, finding);
}

static void take_impact(void *context, const char *body)
{
	g_autoptr(json_t) document = json_parse_object(body, NULL);

	summary_take_impact(((const struct reading *)context)->summary,
			    json_get_amount(document, "finding"), impact_from_json(document));
}

static void take_state(void *context, const char *body)
{
	g_autoptr(json_t) document = json_parse_object(body, NULL);

	if (g_strcmp0(json_get_text(document, "name"), "runs") == 0)
		runs_from_json(json_object_get(document, "value"),
			       ((const struct reading *)context)->noted_runs);
}

static bool is_entry(const json_t *entry, const char *type, const char *event)
{
	return g_strcmp0(json_get_text(entry, "type"), type) == 0 &&
	       (!event || g_strcmp0(json_get_text(entry, "event"), event) == 0);
}

static enum life_sign sign_of(const json_t *entry)
{
	if (is_entry(entry, "daemon", "started"))
		return SIGN_STARTED;
	if (is_entry(entry, "daemon", "stopped"))
		return SIGN_STOPPED;
	/* A summary needs no postings. */
	return is_entry(entry, "trimmed", NULL) && !is_entry(entry, "trimmed", "postings")
		       ? SIGN_TRIMMED
		       : SIGN_OTHER;
}

static void take_event(void *context, const char *body)
{
	struct reading *reading = context;
	g_autoptr(json_t) entry = json_parse_object(body, NULL);
	const int64_t time = json_get_number(entry, "time");
	const int action = NAME_INDEX(repair_action_names, json_get_text(entry, "action"));
	const int outcome = NAME_INDEX(repair_outcome_names, json_get_text(entry, "event"));

	run_tracer_take_row(&reading->tracer, sign_of(entry), time);
	if (sign_of(entry) == SIGN_TRIMMED)
		reading->summary->trimmed_before = time;
	changes_take_entry(reading->summary->changes, entry);
	if (is_entry(entry, "finding", "opened"))
		summary_take_opening(reading->summary, json_get_amount(entry, "id"), time);
	if (is_entry(entry, "repair", NULL) && action >= 0 && outcome >= 0)
		summary_take_repair(reading->summary, (enum repair_action)action,
				    (enum repair_outcome)outcome, time);
}

/* The history cannot tell of a process that stood still, so it serves only where no run is noted.
 */
static void settle_runs(struct reading *reading)
{
	const GArray *traced = reading->tracer.runs;
	const GArray *noted = reading->noted_runs;
	const int64_t noted_since = noted->len ? span_at(noted, 0).from : INT64_MAX;

	run_tracer_end_rows(&reading->tracer);
	for (guint i = 0; i < reading->sightings->len; i++)
		run_tracer_take_sighting(&reading->tracer,
					 g_array_index(reading->sightings, int64_t, i));
	for (guint i = 0; i < traced->len; i++)
		spans_add(reading->summary->runs,
			  (struct span){span_at(traced, i).from,
					MIN(span_at(traced, i).until, noted_since)});
	for (guint i = 0; i < noted->len; i++)
		spans_add(reading->summary->runs, span_at(noted, i));
}

json_t *stored_summary(const char *path, struct span window, int64_t now, GError **error)
{
	struct journal *journal = journal_open_to_read(path, error);

	if (!journal)
		return NULL;
	g_autoptr(GArray) traced_runs = spans_create();
	g_autoptr(GArray) noted_runs = spans_create();
	g_autoptr(GArray) sightings = g_array_new(FALSE, FALSE, sizeof(int64_t));
	struct reading reading = {summary_create(window, now), sightings, noted_runs, {0}};
	json_t *answer = NULL;

	run_tracer_init(&reading.tracer, traced_runs);
	if (journal_survey(journal, window.from,
			   (struct journal_surveyor){&reading, take_finding, take_impact,
						     take_event, take_state},
			   error) == JOURNAL_FINE) {
		settle_runs(&reading);
		summary_finish(reading.summary);
		answer = json_pack("{so}", "summary", summary_to_json(reading.summary));
	}
	run_tracer_clear(&reading.tracer);
	summary_destroy(reading.summary);
	journal_close(journal);
	return answer;
}
