#include "auditor/daemon/wiring/persistence.h"

#include "auditor/common/clock.h"
#include "auditor/daemon/wiring/summarizer.h"
#include "protocol/json/repair_json.h"
#include "protocol/json/stored_job.h"
#include "protocol/json/witness_json.h"
#include "state/base/names.h"

enum {
	REFRESH_EVERY_MS = 300000 /* of open findings, for their last_seen */
};

static const char *const state_names[] = {"facts",         "log_position", "repair",
					  "accounting",    "silences",     "runs",
					  "files_verdict", "restraints"};

void persist_history(struct daemon *daemon, json_t *entry)
{
	store_append_history(daemon->store, entry);
	if (daemon->server)
		server_broadcast(daemon->server, entry);
	json_decref(entry);
}

void persist_job(struct daemon *daemon, const struct ledger_job *job)
{
	g_autoptr(json_t) document =
		job->record.phase == JOB_PHASE_PENDING ? NULL : stored_job_to_json(job);

	store_put(daemon->store, JOURNAL_JOBS, job->record.id, job->last_seen, document);
}

void persist_finding(struct daemon *daemon, const struct finding *finding)
{
	g_autoptr(json_t) document = finding_to_json(finding);

	store_put(daemon->store, JOURNAL_FINDINGS, (int64_t)finding->id,
		  finding->open ? 0 : MAX(finding->closed_at, 1), document);
	summarizer_take_finding(daemon->summarizer, finding);
}

static void persist_findings(struct daemon *daemon, bool also_closed)
{
	g_autoptr(GPtrArray) findings = findings_list(audit_findings(daemon->audit), also_closed);

	FOR_EACH_POINTER (const struct finding, finding, findings)
		persist_finding(daemon, finding);
	daemon->refreshed_ms = clock_now().steady_ms;
}

void persist_open_findings(struct daemon *daemon)
{
	persist_findings(daemon, false);
}

/* Takes over the value, which may be NULL. */
static void persist_state(struct daemon *daemon, enum state_row row, json_t *value)
{
	if (value && !json_equal(value, json_object_get(daemon->stored_state, state_names[row]))) {
		g_autoptr(json_t) document =
			json_pack("{ss sO}", "name", state_names[row], "value", value);
		store_put(daemon->store, JOURNAL_STATE, row, moment_seconds(clock_now()), document);
		json_object_set(daemon->stored_state, state_names[row], value);
	}
	json_decref(value);
}

void persist_repair(struct daemon *daemon, const struct repair_memory *memory)
{
	persist_state(daemon, STATE_ROW_REPAIR, repair_memory_to_json(memory));
}

void persist_silences(struct daemon *daemon)
{
	persist_state(daemon, STATE_ROW_SILENCES, alerter_silences(daemon->alerter));
}

void persist_files_verdict(struct daemon *daemon)
{
	persist_state(daemon, STATE_ROW_FILES_VERDICT,
		      json_incref(file_watch_verdict(daemon->files)));
}

void persist_restraints(struct daemon *daemon, json_t *restraints)
{
	persist_state(daemon, STATE_ROW_RESTRAINTS, restraints);
}

void persist_runs(struct daemon *daemon)
{
	persist_state(daemon, STATE_ROW_RUNS, summarizer_runs(daemon->summarizer));
}

void persist_progress(struct daemon *daemon)
{
	const struct audit *audit = daemon->audit;

	if (audit_has_facts(audit))
		persist_state(daemon, STATE_ROW_FACTS,
			      controller_facts_to_json(audit_facts(audit)));
	persist_state(daemon, STATE_ROW_ACCOUNTING, accountant_position(daemon->accountant));
	/* Lines that are in no finding yet must be read again after a crash. */
	if (!audit_has_waiting_lines(audit))
		persist_state(daemon, STATE_ROW_LOG_POSITION, log_follower_position(daemon->log));
	if (clock_now().steady_ms - daemon->refreshed_ms >= REFRESH_EVERY_MS)
		persist_open_findings(daemon);
}

void persist_everything(void *context)
{
	struct daemon *daemon = context;

	FOR_EACH_VALUE (const struct ledger_job, job, audit_ledger(daemon->audit)->jobs)
		persist_job(daemon, job);
	summarizer_forget(daemon->summarizer);
	persist_findings(daemon, true);
	outbox_rewrite(daemon->outbox);
	json_object_clear(daemon->stored_state);
	g_assert(repair_is_loaded(daemon->repair));
	persist_repair(daemon, repair_memory_of(daemon->repair));
	persist_silences(daemon);
	persist_files_verdict(daemon);
	persist_restraints(daemon, restraints_to_json(daemon->audit, clock_now()));
	persist_runs(daemon);
	persist_progress(daemon);
}

/* The journal may come late. What the daemon has read for itself since is newer, and stays. */
static void restore_state(struct daemon *daemon, const json_t *document)
{
	json_t *value = json_object_get(document, "value");
	g_autoptr(json_t) position = log_follower_position(daemon->log);
	struct controller_facts facts = {0};

	switch (NAME_INDEX(state_names, json_get_text(document, "name"))) {
	case STATE_ROW_FACTS:
		if (audit_has_facts(daemon->audit))
			break;
		recorder_add(daemon->recorder, RECORDED_FACTS, json_incref(value), daemon->started);
		controller_facts_from_json(value, &facts);
		audit_restore_facts(daemon->audit, &facts);
		controller_facts_clear(&facts);
		break;
	case STATE_ROW_REPAIR:
		json_decref(daemon->restored_repair);
		daemon->restored_repair = json_incref(value);
		break;
	case STATE_ROW_ACCOUNTING:
		accountant_restore(daemon->accountant, value);
		break;
	case STATE_ROW_SILENCES:
		alerter_restore_silences(daemon->alerter, value);
		break;
	case STATE_ROW_RUNS:
		summarizer_restore_runs(daemon->summarizer, value);
		break;
	case STATE_ROW_FILES_VERDICT:
		if (!file_watch_verdict(daemon->files))
			file_watch_set_verdict(daemon->files, value);
		break;
	case STATE_ROW_RESTRAINTS:
		witness_link_restore(daemon->witnesses, value);
		break;
	case STATE_ROW_LOG_POSITION:
		if (!position)
			log_follower_restore(daemon->log, value);
		break;
	default:
		break;
	}
}

static void restore_finding(struct daemon *daemon, struct finding *finding)
{
	if (finding->open && daemon->recorder)
		recorder_add(daemon->recorder,
			     finding->kind == FINDING_FALSE_RECORD ? RECORDED_FALSE_RECORD
								   : RECORDED_FINDING,
			     finding_to_json(finding), daemon->started);
	audit_restore_finding(daemon->audit, finding);
}

static void restore_job(struct daemon *daemon, const json_t *document)
{
	struct ledger *ledger = audit_ledger(daemon->audit);
	const uint32_t id = json_get_u32(document, "id");

	/* The first round has read all jobs, so this one is gone. */
	if (audit_stats(daemon->audit)->rounds && !ledger_find_job(ledger, id))
		store_put(daemon->store, JOURNAL_JOBS, id, 0, NULL);
	else if (stored_job_restore(document, ledger) && daemon->recorder)
		recorder_add(daemon->recorder, RECORDED_JOB, json_deep_copy(document),
			     daemon->started);
}

void persistence_restore(void *context, enum journal_table table, const json_t *document)
{
	struct daemon *daemon = context;
	struct finding *finding = NULL;

	switch (table) {
	case JOURNAL_FINDINGS:
		finding = finding_from_json(document);
		if (finding && findings_find_id(audit_findings(daemon->audit), finding->id))
			g_ptr_array_add(daemon->displaced, finding);
		else if (finding)
			restore_finding(daemon, finding);
		break;
	case JOURNAL_JOBS:
		restore_job(daemon, document);
		break;
	case JOURNAL_ALERTS:
		outbox_restore(daemon->outbox, document);
		break;
	default:
		restore_state(daemon, document);
		break;
	}
}

json_t *persistence_finish_restoring(struct daemon *daemon)
{
	FOR_EACH_POINTER (struct finding, finding, daemon->displaced) {
		finding->id = audit_findings(daemon->audit)->next_id;
		finding->incident = 0;
		restore_finding(daemon, finding);
	}
	g_ptr_array_set_size(daemon->displaced, 0);
	return g_steal_pointer(&daemon->restored_repair);
}
