/* The lives of hazards, inconsistent jobs, log lines and blindness, and audits of saved output. */
#include <sqlite3.h>

#include "protocol/json/finding_json.h"
#include "protocol/json/stored_job.h"
#include "state/proof/log_audit.h"
#include "state/rounds/coverage.h"
#include "state/rounds/snapshot.h"
#include "tests/unit/script.h"

/* Hands the open findings to a new audit, as the journal does. */
static void restart_auditor(struct script *script)
{
	g_autoptr(GPtrArray) open = findings_list(audit_findings(script->audit), false);
	struct audit *next =
		audit_create((struct planner_settings){0}, 100, (struct audit_listener){0});

	for (guint i = 0; i < open->len; i++) {
		g_autoptr(json_t) stored = finding_to_json(open->pdata[i]);
		audit_restore_finding(next, finding_from_json(stored));
	}
	audit_destroy(script->audit);
	script->audit = next;
}

static void a_hazard_follows_its_jobs_until_the_last_has_ended(void **state)
{
	struct script *script = script_begin(state, "22.05.8", "shard:8", "shard:0");
	const int64_t limit = script->now + 3600;

	script_start(script, 1, "n1 0 100 shard:1")->end_time = limit;
	script_start(script, 2, "n1 1 100 shard:1")->end_time = limit - 60;
	script_start(script, 3, "n1 2 100");
	script_use(&script->n1, "shard:2");
	assert_hazards(script, "untyped_sharing n1 gres/shard");
	const struct finding *hazard = script_finding(script, FINDING_HAZARD, "n1", "gres/shard");
	assert_made_text(job_ids_format(hazard->jobs), "1, 2");
	assert_int_equal(hazard->hazard.until, limit);
	assert_string_equal(hazard->hazard.releases, "21.08 and later");

	script->jobs[1].end_time = 0;
	script_audit(script);
	assert_int_equal(hazard->hazard.until, 0);
	script_end(script, 1);
	script_use(&script->n1, "shard:1");
	script_audit(script);
	assert_made_text(job_ids_format(hazard->jobs), "2");
	assert_int_equal(hazard->hazard.until, limit - 60);

	/* Not seeing the job is no proof that it has gone. */
	script->facts.jobs_hidden = true;
	assert_findings(script, "blind - -");
	assert_true(hazard->open);
	script->facts.jobs_hidden = false;
	script_end(script, 2);
	script_use(&script->n1, "shard:0");
	assert_findings(script, "");
	assert_false(hazard->open);
}

static void a_released_journal_still_tells_what_a_shrunk_job_began_with(void **state)
{
	const struct script *script = script_begin(state, "22.05.8", NULL, NULL);
	sqlite3 *journal = NULL;
	sqlite3_stmt *row = NULL;

	assert_int_equal(sqlite3_open_v2("file:cases/journals/format-1-every-kind.db?immutable=1",
					 &journal, SQLITE_OPEN_READONLY | SQLITE_OPEN_URI, NULL),
			 SQLITE_OK);
	sqlite3_prepare_v2(journal, "SELECT body FROM jobs WHERE id = 102", -1, &row, NULL);
	assert_int_equal(sqlite3_step(row), SQLITE_ROW);
	g_autoptr(json_t) stored = json_loads((const char *)sqlite3_column_text(row, 0), 0, NULL);

	sqlite3_finalize(row);
	sqlite3_close(journal);
	assert_true(stored_job_restore(stored, audit_ledger(script->audit)));
	hazards_follow(script->audit);
	/* Without those shares the hazard would only be possible. */
	assert_made_text(script_hazards(script), "lost_node job 102 n2 gres/gpu");
}

static void a_long_epilog_is_no_hazard(void **state)
{
	struct script *script = script_begin(state, "22.05.8", NULL, NULL);

	script_start(script, 1, "n1 0 100");
	script_end(script, 1);
	script->jobs[1].phase = JOB_PHASE_COMPLETING;
	assert_hazards(script, "");
}

static void a_record_that_contradicts_its_past_is_reported_once_confirmed(void **state)
{
	struct script *script = script_begin(state, "22.05.8", NULL, NULL);
	struct share *share = script_start(script, 1, "n1 0 1000")->shares;

	script_audit(script);
	share->memory_mb = 400;
	script->n1.memory_error = 600;
	script_round(script);
	assert_made_text(script_findings(script), "");
	assert_findings(script, "job_inconsistent n1 -");
	share->memory_mb = 1000;
	script->n1.memory_error = 0;
	assert_findings(script, "");
	assert_string_equal(
		script_finding(script, FINDING_JOB_INCONSISTENT, "n1", NULL)->resolution,
		"the record is consistent again");
}

static void restored_findings_keep_their_ids_and_causes_and_still_close(void **state)
{
	struct script *script = script_begin(state, "22.05.8", NULL, NULL);

	job_record_note_inconsistency(script_start(script, 1, "n1 0 1000"), script->n1.reading.name,
				      "it has no device");
	script_start(script, 2, "n1 1 300");
	script_audit(script);
	script_end(script, 2);
	script->n1.memory_error = -300;
	script_audit(script);
	restart_auditor(script);
	assert_findings(script, "job_inconsistent n1 -; undercount n1 mem");
	assert_blame(script, FINDING_UNDERCOUNT, "n1", "mem", "double_release 2 -");
	assert_int_equal(audit_findings(script->audit)->next_id, 100);
	script_end(script, 1);
	assert_findings(script, "");
}

static void a_finding_that_is_restored_late_gives_way_to_its_twin(void **state)
{
	struct script *script = script_begin(state, "22.05.8", NULL, NULL);
	struct finding *stored = finding_create(FINDING_LEAK, "n1", "mem", NULL);

	script->n1.memory_error = 300;
	script_audit(script);
	const struct finding *live = script_finding(script, FINDING_LEAK, "n1", "mem");

	stored->id = 50;
	stored->open = true;
	stored->first_seen = stored->acknowledged_at = 7;
	stored->note = g_strdup("seen");
	audit_restore_finding(script->audit, stored);
	assert_findings(script, "leak n1 mem");
	assert_true(live->open && live->first_seen == 7 && !stored->open);
	assert_string_equal(live->note, "seen");
}

static void stale_text_closes_a_leak_only_after_a_proved_rebuild(void **state)
{
	struct script *script = script_begin(state, "22.05.8", "nic:4", "nic:0");

	script_start(script, 1, "n1 0 100 nic:1");
	script_use(&script->n1, "nic:1");
	script_audit(script);
	script_end(script, 1);
	assert_findings(script, "leak n1 gres/nic");
	script_hint_at_rebuild(script);
	assert_findings(script, "leak n1 gres/nic");
	script_rebuild(script);
	assert_findings(script, "");
	assert_int_equal(audit_node_doubt(script->audit, audit_find_node(script->audit, "n1")),
			 DOUBT_STALE_TEXT);
}

static void a_node_that_is_no_longer_listed_loses_its_findings(void **state)
{
	struct script *script = script_begin(state, "22.05.8", NULL, NULL);

	script->n3.memory_error = 300;
	assert_findings(script, "leak n3 mem");
	script->n3.unlisted = true;
	assert_findings(script, "");
	assert_int_equal(audit_coverage(script->audit).audited, 2);
	assert_int_equal(rebuilds_last(audit_rebuilds(script->audit))->kind, REBUILD_NODE_CHANGE);
}

static void log_underflow(const struct script *script, const char *node, uint32_t job)
{
	g_autofree char *line = g_strdup_printf("underflow for job %u", job);
	struct log_event event = {
		.kind = LOG_EVENT_UNDERFLOW, .job = job, .line = line, .resource = "mem"};

	g_strlcpy(event.node, node, sizeof event.node);
	audit_take_log_event(script->audit, &event, script_moment(script));
}

static enum blame blame_of(const struct finding *finding, uint32_t job)
{
	for (guint i = 0; i < finding->timeline->len; i++)
		if (g_array_index(finding->timeline, struct timeline_entry, i).job == job)
			return g_array_index(finding->timeline, struct timeline_entry, i).blame;
	return BLAME_COUNT;
}

static void lines_join_the_undercount_that_explains_them(void **state)
{
	struct script *script = script_begin(state, "22.05.8", NULL, NULL);

	script_start(script, 1, "n1 0 1000");
	script_start(script, 2, "n1 1 300");
	script_start(script, 3, "n1 2 200");
	script_audit(script);
	script_end(script, 2);
	script->n1.memory_error = -300;
	log_underflow(script, "n1", 2);
	log_underflow(script, "n1", 1);
	assert_findings(script, "undercount n1 mem");
	const struct finding *finding = script_finding(script, FINDING_UNDERCOUNT, "n1", "mem");

	script_end(script, 1);
	script_end(script, 3);
	script_round(script);
	assert_false(finding->open);
	log_underflow(script, "n1", 3);
	assert_findings(script, "");
	assert_int_equal(finding->lines, 3);
	assert_int_equal(blame_of(finding, 1), BLAME_DRY_RUN);
	assert_int_equal(blame_of(finding, 2), BLAME_CULPRIT);
	assert_int_equal(blame_of(finding, 3), BLAME_BYSTANDER);
}

static void unexplained_lines_last_until_a_proved_rebuild_or_a_long_quiet(void **state)
{
	struct script *script = script_begin(state, "22.05.8", NULL, NULL);

	log_underflow(script, "n1", 9);
	assert_findings(script, "logged_underflow n1 mem");
	script_hint_at_rebuild(script);
	assert_findings(script, "logged_underflow n1 mem");
	script_rebuild(script);
	assert_findings(script, "");

	log_underflow(script, "n2", 9);
	assert_true(audit_has_waiting_lines(script->audit));
	audit_flush_log(script->audit, script_moment(script));
	assert_made_text(script_findings(script), "logged_underflow n2 mem");
	script->now += LOG_QUIET_SECONDS;
	assert_findings(script, "");
}

static void a_flood_makes_few_findings_and_loses_no_line(void **state)
{
	enum {
		LINES = 10000
	};
	struct script *script = script_begin(state, "22.05.8", NULL, NULL);
	uint64_t counted = 0;

	for (uint32_t i = 0; i < LINES; i++) {
		g_autofree char *node = g_strdup_printf("x%u", i);
		log_underflow(script, node, 100 + i);
	}
	audit_take_log_growth(script->audit, 2000, 60000);
	script_round(script);
	g_autoptr(GPtrArray) open = findings_list(audit_findings(script->audit), false);
	const struct finding *flood = script_finding(script, FINDING_LOG_FLOOD, NULL, NULL);

	for (guint i = 0; i < open->len; i++)
		counted += open->pdata[i] == flood
				   ? 0
				   : ((const struct finding *)open->pdata[i])->lines;
	assert_int_equal(counted, LINES);
	assert_int_equal(open->len, LOGGED_FINDING_LIMIT + 2);
	assert_int_equal(flood->flood.lines_per_second, LINES / 2);
	assert_int_equal(flood->flood.seconds_until_disk_full, 60);
	script->now += FLOOD_QUIET_SECONDS;
	script_round(script);
	assert_false(flood->open);
}

static void reads_that_fail_or_get_no_answer_for_long_are_blindness(void **state)
{
	struct script *script = script_begin(state, "22.05.8", NULL, NULL);
	const struct read_request request = {.kind = READ_CONTROLLER};
	const struct read_result failure = {.error = "refused"};

	for (int attempt = 0; attempt < 3; attempt++, script->now += 4) {
		assert_made_text(script_findings(script), "");
		audit_begin_read(script->audit, &request, script_moment(script));
		audit_finish_read(script->audit, &failure, script_moment(script));
	}
	assert_made_text(script_findings(script), "blind - -");
	assert_false(audit_sees_controller(script->audit));
	assert_int_equal(audit_coverage(script->audit).unverified, SCRIPT_NODES);
	assert_findings(script, "");

	audit_begin_read(script->audit, &request, script_moment(script));
	script->now += 19;
	audit_pass_time(script->audit, script_moment(script));
	assert_made_text(script_findings(script), "");
	script->now++;
	audit_pass_time(script->audit, script_moment(script));
	assert_made_text(script_findings(script), "blind - -");
}

static void saved_output_gives_unconfirmed_findings_without_a_cause(void **state UNUSED)
{
	struct share *share = g_new(struct share, 1);
	const struct node_reading node = {.name = g_intern_string("n1"),
					  .memory_mb = 64000,
					  .cpus = 8,
					  .cpus_per_core = 1,
					  .usable_cores = 8,
					  .registered = true,
					  .gres_readable = true};
	const struct job_record job = {
		.id = 7, .phase = JOB_PHASE_SUSPENDED, .share_count = 1, .shares = share};
	struct snapshot snapshot;

	*share = (struct share){.node = node.name,
				.memory_mb = 32000,
				.cpus = 1,
				.memory_known = true,
				.gres_known = true};
	snapshot_init(&snapshot);
	g_array_append_val(snapshot.nodes, node);
	g_array_append_val(snapshot.jobs, job);
	const struct script script = {.audit = snapshot_audit(&snapshot, 1000)};
	const struct finding *finding = script_finding(&script, FINDING_UNDERCOUNT, "n1", "mem");

	assert_made_text(script_findings(&script), "undercount n1 mem?");
	assert_made_text(script_blame(finding), "unknown - -");
	assert_int_equal(finding->counter.ledger, 32000);
	assert_int_equal(finding->timeline->len + finding->candidates->len, 0);
	audit_destroy(script.audit);
	snapshot_clear(&snapshot);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scripted_test(a_hazard_follows_its_jobs_until_the_last_has_ended),
		scripted_test(a_released_journal_still_tells_what_a_shrunk_job_began_with),
		scripted_test(a_long_epilog_is_no_hazard),
		scripted_test(a_record_that_contradicts_its_past_is_reported_once_confirmed),
		scripted_test(restored_findings_keep_their_ids_and_causes_and_still_close),
		scripted_test(a_finding_that_is_restored_late_gives_way_to_its_twin),
		scripted_test(stale_text_closes_a_leak_only_after_a_proved_rebuild),
		scripted_test(a_node_that_is_no_longer_listed_loses_its_findings),
		scripted_test(lines_join_the_undercount_that_explains_them),
		scripted_test(unexplained_lines_last_until_a_proved_rebuild_or_a_long_quiet),
		scripted_test(a_flood_makes_few_findings_and_loses_no_line),
		scripted_test(reads_that_fail_or_get_no_answer_for_long_are_blindness),
		cmocka_unit_test(saved_output_gives_unconfirmed_findings_without_a_cause),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
