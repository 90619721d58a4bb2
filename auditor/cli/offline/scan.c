/* sledger scan: the incidents in old logs. */
#include <inttypes.h>

#include "auditor/cli/frame/commands.h"
#include "auditor/cli/frame/json_stream.h"
#include "auditor/cli/frame/output.h"
#include "auditor/cli/offline/old_logs.h"
#include "protocol/json/finding_json.h"
#include "protocol/json/incident_json.h"
#include "state/forensics/slow_endings.h"

enum {
	EVIDENCE_SHOWN = 6
};

static void print_scan_json(const struct old_logs *logs, const GPtrArray *stuck)
{
	const GPtrArray *symptoms = logs->history->symptoms_as_read;
	struct json_stream stream = {0};
	uint64_t next_id = 1;

	json_stream_array(&stream, "findings");
	for (guint i = 0; i < logs->incidents->len; i++) {
		g_autoptr(GPtrArray) findings =
			scan_incident_findings(logs->incidents->pdata[i], next_id);
		next_id += findings->len;
		FOR_EACH_POINTER (const struct finding, other, findings) {
			json_t *finding = finding_to_json(other);
			json_set_number(finding, "incident", i + 1);
			json_stream_item(&stream, finding);
		}
	}
	FOR_EACH_POINTER (struct finding, finding, stuck) {
		finding->id = next_id++;
		json_stream_item(&stream, finding_to_json(finding));
	}
	json_stream_array(&stream, "underflows");
	FOR_EACH_POINTER (const struct symptom, symptom, symptoms)
		if (!symptom->overallocated)
			json_stream_item(&stream, underflow_to_json(symptom));
	json_stream_array(&stream, "incidents");
	FOR_EACH_POINTER (const struct scan_incident, incident, logs->incidents)
		json_stream_item(&stream, scan_incident_to_json(incident, logs->history));
	json_stream_array(&stream, "problems");
	FOR_EACH_POINTER (const char, problem, logs->problems)
		json_stream_item(&stream, json_text(problem));
	json_stream_field(&stream, "lines", json_integer((json_int_t)logs->lines));
	json_stream_end(&stream);
}

static void print_evidence(const struct invocation *invocation, struct record *record,
			   const json_t *incident)
{
	const json_t *evidence = json_object_get(incident, "evidence");
	const size_t shown = invocation->options.details
				     ? json_array_size(evidence)
				     : MIN(json_array_size(evidence), EVIDENCE_SHOWN);
	const uint64_t rest =
		json_array_size(evidence) - shown + json_get_amount(incident, "evidence_left_out");

	for (size_t i = 0; i < shown; i++) {
		record_line(record, json_array_get(evidence, i),
			    "Time=?@time NodeName=?node Resource=resource JobId=?job "
			    "Counter=?counter Released=?released Capacity=?capacity Lines=lines");
		if (invocation->options.details)
			record_line(record, json_array_get(evidence, i),
				    "File=file Line=line Verdict=verdict Text=?text");
	}
	g_autofree char *more =
		g_strdup_printf("(and %" PRIu64 " more%s)", rest,
				invocation->options.details ? "" : "; -d shows more");
	if (rest)
		record_text(record, more);
}

static void print_incident(const struct invocation *invocation, const json_t *incident)
{
	const json_t *before = json_object_get(incident, "before");
	const json_t *defect = json_object_get(incident, "defect");
	struct record record = record_begin(invocation);

	record_line(&record, incident, "Incident=id Verdict=verdict Lines=lines Events=events");
	record_line(&record, incident,
		    "Nodes=?nodes Resources=resources Jobs=?jobs Refused=?victims "
		    "SlurmVersion=?slurm_version");
	record_line(&record, incident, "FirstSeen=?@first_seen LastSeen=?@last_seen");
	FOR_EACH_JSON (item, before)
		record_line(&record, item, "Time=?@time Before=text");
	print_evidence(invocation, &record, incident);
	record_line(&record, json_object_get(incident, "rebuild_after"), "Time=?@time After=?text");
	record_line(&record, incident, "Meaning=meaning");
	if (json_is_object(defect)) {
		record_line(&record, incident,
			    json_get_text(defect, "fixed_in")
				    ? "KnownDefect=defect.name FixedIn=defect.fixed_in "
				      "Suspects=?suspects"
				    : "KnownDefect=defect.name Suspects=?suspects");
		record_line(&record, defect, "Defect=description");
	}
	record_end(&record);
}

/* For the first line; empty if there are none. */
static char *word_stuck_jobs(const GPtrArray *stuck)
{
	GString *text = g_string_new(NULL);
	guint confirmed = 0;

	FOR_EACH_POINTER (const struct finding, finding, stuck)
		confirmed += finding->confirmed;

	const guint possible = stuck->len - confirmed;

	if (confirmed)
		g_string_append_printf(text, "%s %u stuck job%s", possible ? "," : " and",
				       confirmed, confirmed == 1 ? "" : "s");
	if (possible)
		g_string_append_printf(text, " and %u possibly stuck job%s", possible,
				       possible == 1 ? "" : "s");
	return g_string_free(text, FALSE);
}

static void print_scan(const struct invocation *invocation, const struct old_logs *logs,
		       const GPtrArray *stuck, enum outcome outcome)
{
	g_autofree char *also = word_stuck_jobs(stuck);
	bool version_missing = false;

	print_line("%s: %u incident%s%s in %" PRIu64 " lines of %u file%s", outcome_word(outcome),
		   logs->incidents->len, logs->incidents->len == 1 ? "" : "s", also, logs->lines,
		   logs->files, logs->files == 1 ? "" : "s");
	FOR_EACH_POINTER (const struct scan_incident, scan_incident, logs->incidents) {
		g_autoptr(json_t) incident = scan_incident_to_json(scan_incident, logs->history);
		version_missing |= !json_get_text(incident, "slurm_version");
		print_incident(invocation, incident);
	}
	FOR_EACH_POINTER (const struct finding, finding, stuck) {
		g_autoptr(json_t) object = finding_to_json(finding);
		struct record record = record_begin(invocation);

		record_line(&record, object,
			    "StuckJob=culprit NodeName=?node Since=?@first_seen "
			    "Confirmed=confirmed Lines=lines");
		record_line(&record, object, "Detail=detail");
		record_end(&record);
	}
	if (logs->incidents->len)
		print_line("For a page with a plot, run 'sledger report INCIDENT LOG... --output "
			   "FILE.html'.");
	if (version_missing)
		print_line("The log does not show Slurm's version. Give it with --slurm-version to "
			   "see which known defects fit.");
}

enum outcome command_scan(const struct invocation *invocation)
{
	g_autoptr(GError) error = NULL;
	struct old_logs logs;

	if (!old_logs_read(&logs, invocation->words, &invocation->options, &error))
		return complain(invocation, OUTCOME_UNKNOWN, "%s", error->message);
	enum outcome outcome = logs.problems->len ? OUTCOME_UNKNOWN : OUTCOME_OK;
	g_autoptr(GPtrArray) stuck =
		scan_stuck_jobs(logs.history, invocation->config->stuck_seconds);

	if (logs.incidents->len || stuck->len)
		outcome = OUTCOME_WARNING;
	FOR_EACH_POINTER (const struct scan_incident, incident, logs.incidents)
		if (incident->verdict == SCAN_OVERCOMMIT)
			outcome = OUTCOME_CRITICAL;
	if (invocation->options.json)
		print_scan_json(&logs, stuck);
	else if (!invocation->options.quiet)
		print_scan(invocation, &logs, stuck, outcome);
	FOR_EACH_POINTER (const char, problem, logs.problems)
		print_warning("%s", problem);
	old_logs_clear(&logs);
	return outcome;
}
