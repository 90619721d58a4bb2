/* The hazards that one look at the controller shows, with what the daemon and the log know of the
 * past. The daemon's open hazards always stand. */
#include "auditor/cli/frame/client.h"
#include "auditor/cli/preflight/preflight_view.h"
#include "auditor/rehearsal/state_copy.h"
#include "protocol/json/finding_json.h"
#include "protocol/json/stored_job.h"
#include "protocol/text/log_scanner.h"
#include "state/hazards/hazard.h"

enum {
	SAVE_DELAY_SECONDS = 6 /* slurmctld saves at most every five */
};

/* Only the daemon can know which node a job has lost. Without it such hazards stay "possible". */
static void borrow_history(const struct config *config, struct ledger *ledger)
{
	FOR_EACH_VALUE (struct ledger_job, job, ledger->jobs) {
		if (!job->holdings->len || !job_record_resized(&job->record))
			continue;
		g_autoptr(json_t) request = json_pack("{ss sI}", "command", "first_shares", "job",
						      (json_int_t)job->record.id);
		g_autoptr(json_t) answer = client_ask(config, request, NULL);
		if (!answer)
			return;
		if (json_get_u32(json_object_get(answer, "booked"), "id") == job->record.id)
			stored_job_restore(json_object_get(answer, "booked"), ledger);
	}
}

static json_t *ask_daemon(const struct config *config, const char *command)
{
	g_autoptr(json_t) request = json_pack("{ss}", "command", command);

	return client_ask(config, request, NULL);
}

static bool has_possible(const GPtrArray *hazards)
{
	FOR_EACH_POINTER (const struct finding, finding, hazards)
		if (!finding->confirmed)
			return true;
	return false;
}

/* The log can be large, so it is read only when it can settle something. */
static bool borrow_log(const struct config *config, struct audit *audit)
{
	const struct controller_facts *facts = audit_facts(audit);
	const char *path = config->log_file ? config->log_file : facts->log_file;

	if (!path || facts->partition_time <= audit_rebuilds(audit)->proved_since + 1 ||
	    !g_file_test(path, G_FILE_TEST_IS_REGULAR))
		return false;
	g_autoptr(text_file) file = text_file_open(path, (struct text_progress){0}, NULL);
	struct log_history *history = log_history_create(0, 0);

	if (file)
		log_scan(file, moment_seconds(audit_now(audit)), history);
	log_history_finish(history);
	const int64_t proved = log_history_rebuild_at(history, facts->partition_time);
	log_history_destroy(history);
	audit_restore_proved_rebuild(audit, proved);
	return proved != 0;
}

static int64_t last_cleared(const struct config *config, int64_t since)
{
	g_autoptr(json_t) request = json_pack("{ss ss sI}", "command", "findings", "kind", "hazard",
					      "since", (json_int_t)since);
	g_autoptr(json_t) answer = client_ask(config, request, NULL);
	const json_t *findings = json_object_get(answer, "findings");
	int64_t last = 0;

	FOR_EACH_JSON (finding, findings)
		last = MAX(last, json_get_number(finding, "closed_at"));
	return last;
}

/* Findings in an array that owns them. What is learnt is added to the audit. `cleared` is when the
 * daemon last closed one, or 0 if it has not in the last `recent_seconds`. */
static GPtrArray *known_hazards(const struct config *config, struct audit *audit,
				int64_t recent_seconds, int64_t *cleared)
{
	g_autoptr(json_t) stats = ask_daemon(config, "stats");
	const bool same_cluster =
		g_strcmp0(json_string_value(json_get_path(stats, "stats.cluster")),
			  audit_facts(audit)->cluster) == 0;

	if (same_cluster) {
		audit_restore_proved_rebuild(
			audit, json_integer_value(json_get_path(stats, "stats.rebuilt_since")));
		borrow_history(config, audit_ledger(audit));
	}
	g_autoptr(json_t) answer = stats ? ask_daemon(config, "findings") : NULL;
	const json_t *open = json_object_get(answer, "findings");
	GPtrArray *hazards = hazards_collect(audit);

	if (has_possible(hazards) && borrow_log(config, audit)) {
		g_ptr_array_unref(hazards);
		hazards = hazards_collect(audit);
	}
	FOR_EACH_JSON (item, open) {
		struct finding *finding = finding_from_json(item);
		if (finding && finding->kind == FINDING_HAZARD &&
		    (finding->node || finding->defect) && finding->subject)
			g_ptr_array_add(hazards, finding);
		else
			finding_destroy(finding);
	}
	hazards_tidy(hazards);
	*cleared = same_cluster ? last_cleared(config, audit_node_read(audit).time - recent_seconds)
				: 0;
	return hazards;
}

void preflight_take_catalogue(const struct preflight_view *view, struct forecast *forecast)
{
	const char *state_dir = audit_facts(view->live)->state_dir;
	int64_t cleared = 0;

	g_ptr_array_unref(forecast->hazards);
	forecast->hazards =
		known_hazards(view->request->config, view->live, SAVE_DELAY_SECONDS, &cleared);
	/* Until then a kill or a takeover would bring the job back, and its hazard with it. */
	if (cleared && !forecast->hazards->len && state_dir)
		state_await_save(state_dir);
	hazards_add_passing(view->live, forecast->hazards, forecast->notes);
}
