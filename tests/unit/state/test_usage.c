/* The audit of licences, associations and QOS, one fault at a time. */
#include "protocol/json/observation_json.h"
#include "protocol/json/stored_job.h"
#include "protocol/text/job_amounts.h"
#include "state/base/shared_text.h"
#include "tests/unit/usage_site.h"

#define assert_usage(site, resource, wanted)                                                       \
	assert_text((usage_site_run(site, 15), usage_site_findings(site, resource)), wanted)
#define assert_ids(ids, wanted) assert_text(job_ids_format(ids), wanted)
#define SUBMIT(site, ...) usage_site_submit(site, (struct site_job){__VA_ARGS__})
#define RUN(site, ...) usage_site_start(site, SUBMIT(site, __VA_ARGS__))

static int make_site(void **state)
{
	*state = usage_site_create(8, 1);
	return 0;
}

static int destroy_site(void **state)
{
	usage_site_destroy(*state);
	return 0;
}

static void finish(struct usage_site *site, struct site_job *job, enum miscount miscount)
{
	usage_site_end(site, job);
	usage_site_finish_epilog(site, job);
	job->miscount = miscount;
}

static struct usage_coverage coverage_of(const struct usage_site *site, const char *scope)
{
	return usage_view_coverage(audit_usage(site->audit), scope, site->now_ms / SECOND_MS);
}

static void every_kind_of_job_is_counted_as_slurm_counts_it(void **state)
{
	struct usage_site *site = *state;

	SUBMIT(site, .user = 0, .tasks = 5, .asks_gpu = true);
	SUBMIT(site, .user = 0, .held = true);
	RUN(site, .user = 0, .cpus = 2, .node = 1, .licenses = 1, .asks_gpu = true, .in_gpu = true);
	RUN(site, .user = 4, .cpus = 3, .node = 1, .asks_gpu = true)->phase = JOB_PHASE_SUSPENDED;
	usage_site_end(site, RUN(site, .user = 1, .licenses = 2));
	usage_site_requeue(site, RUN(site, .user = 1, .licenses = 4));
	site->cpu_limit = 20;
	assert_usage(site, NULL, "");
	assert_int_equal(coverage_of(site, "association").audited, 2 + SITE_ACCOUNTS + 8);
	assert_int_equal(coverage_of(site, "qos").unverified, 0);

	g_autoptr(GArray) lines =
		usage_view_lines(usage_view_find(audit_usage(site->audit), "association", "a0"));
	GString *text = g_string_new(NULL);
	for (guint i = 0; i < lines->len; i++) {
		const struct usage_line *line = &g_array_index(lines, struct usage_line, i);
		g_string_append_printf(text, "%s=%" G_GUINT64_FORMAT "%s ", line->resource,
				       line->ledger_max, line->limit ? line->limit : "");
	}
	assert_text(g_string_free(text, FALSE),
		    "accruing=5 cpu=5GrpTRES jobs=2 node=1 run_minutes/cpu=5 submitted=8 ");
}

static void a_leak_shows_at_every_level_names_its_job_and_ends_with_a_recount(void **state)
{
	struct usage_site *site = *state;
	struct site_job *job = RUN(site, .user = 1, .cpus = 4);

	RUN(site, .user = 2, .cpus = 3);
	assert_usage(site, NULL, "");
	finish(site, job, MISCOUNT_KEPT);
	assert_usage(site, "cpu",
		     "a1 4/0; a1/u1 4/0; normal 7/3; normal/account=a1 4/0; normal/user=u1 4/0; "
		     "root 7/3; science 7/3");
	const struct finding *root = usage_site_finding(site, "association", "root", "cpu");
	const struct finding *leaf = usage_site_finding(site, "association", "a1/u1", "submitted");

	assert_int_equal(root->kind, FINDING_USAGE_LEAK);
	assert_null(root->node);
	assert_int_equal(root->cause, CAUSE_MISSED_RELEASE);
	assert_int_equal(root->culprit, job->id);
	assert_int_equal(root->incident, leaf->incident);
	assert_ids(root->jobs, "2");
	assert_string_equal(leaf->usage->parent, "a1");
	assert_string_equal(leaf->detail, "slurmctld counts 1 submitted job for user u1 in account "
					  "a1, but its jobs add up to 0");
	usage_site_recount(site);
	assert_usage(site, NULL, "");
	assert_string_equal(root->resolution,
			    "the counter is right again after Slurm rebuilt its counters");
}

static void only_a_licence_undercount_is_critical(void **state)
{
	struct usage_site *site = *state;
	struct site_job *job = RUN(site, .licenses = 3);

	RUN(site, .user = 1, .licenses = 2);
	assert_usage(site, NULL, "");
	usage_site_recount(site);
	job->miscount = MISCOUNT_LOST;
	assert_usage(site, "license", "foo 2/5");
	const struct finding *finding = usage_site_finding(site, "license", "foo", "license");

	assert_true(finding_is_critical(finding));
	assert_false(finding_is_critical(usage_site_finding(site, "association", "a0", "jobs")));
	assert_int_equal(finding->cause, CAUSE_LOST_ON_REBUILD);
	assert_int_equal(finding->culprit, job->id);
	finish(site, job, MISCOUNT_LOST);
	assert_usage(site, NULL, "");
}

static void a_parent_can_be_wrong_alone(void **state)
{
	struct usage_site *site = *state;

	RUN(site, .user = 0, .node = 3);
	RUN(site, .user = 1, .node = 3);
	site->extra_nodes = 1;
	assert_usage(site, NULL, "science 2/1");
}

static void a_leak_holds_back_only_jobs_that_would_otherwise_fit(void **state)
{
	struct usage_site *site = *state;

	site->cpu_limit = 8;
	site->user_job_limit = 1;
	finish(site, RUN(site, .user = 0, .cpus = 4, .asks_high = true, .in_high = true),
	       MISCOUNT_KEPT);
	RUN(site, .user = 4, .cpus = 2);
	struct site_job *fits = SUBMIT(site, .user = 0, .cpus = 6, .reason = "AssocGrpCpuLimit");
	SUBMIT(site, .user = 0, .cpus = 7, .reason = "AssocGrpCpuLimit");
	SUBMIT(site, .user = 0, .cpus = 6, .reason = "Dependency");
	SUBMIT(site, .user = 4, .cpus = 6, .reason = "AssocGrpCpuLimit"); /* also has its one job */
	usage_site_run(site, 15);
	const struct finding *finding = usage_site_finding(site, "association", "a0", "cpu");
	g_autoptr(GPtrArray) blockers = usage_view_blockers(audit_usage(site->audit),
							    audit_find_job(site->audit, fits->id));

	assert_string_equal(finding->usage->limit, "GrpTRES");
	assert_int_equal(finding->counter.capacity, 8);
	assert_ids(finding->usage->waiting, "3");
	assert_string_equal(finding->usage->waiting_users->pdata[0], "u0");
	assert_int_equal(blockers->len, 1);
	assert_ptr_equal(blockers->pdata[0], finding);
	assert_int_equal(
		usage_site_finding(site, "association", "root", "cpu")->usage->waiting->len, 0);
	usage_site_end(site, fits);
	usage_site_run(site, 15);
	assert_int_equal(finding->usage->waiting->len + finding->usage->waiting_users->len, 0);
}

static void run_minutes_have_an_upper_bound_and_some_slack(void **state)
{
	struct usage_site *site = *state;

	finish(site, RUN(site, .user = 2, .minutes = 9), MISCOUNT_KEPT);
	finish(site, RUN(site, .user = 3, .minutes = 1), MISCOUNT_KEPT);
	assert_usage(site, "run_minutes/cpu", "");
	finish(site, RUN(site, .user = 1, .minutes = 90), MISCOUNT_KEPT);
	usage_site_run(site, 15);
	const struct finding *finding =
		usage_site_finding(site, "association", "a1", "run_minutes/cpu");
	const struct finding *total =
		usage_site_finding(site, "association", "science", "run_minutes/cpu");

	assert_int_equal(finding->counter.controller, 90);
	/* The ten minutes that were let pass are no job's. */
	assert_int_equal(total->counter.ledger_min, 0);
	assert_true(total->counter.ledger_is_bound);
	RUN(site, .user = 1, .minutes = 500);
	usage_site_run(site, 15);
	assert_true(finding->open);
	usage_site_recount(site);
	assert_usage(site, NULL, "");
}

static void a_job_with_several_qos_excuses_only_its_own_submission(void **state)
{
	struct usage_site *site = *state;

	site->facts.release = 2411;
	RUN(site, .user = 1, .asks_high = true);
	SUBMIT(site, .user = 1, .asks_high = true);
	assert_usage(site, NULL, "");
	finish(site, RUN(site, .user = 1, .asks_high = true, .in_high = true), MISCOUNT_KEPT);
	assert_usage(site, "submitted",
		     "a1 3/2; a1/u1 3/2; high 3/2; high/account=a1 3/2; high/user=u1 3/2; root "
		     "3/2; science 3/2");
}

static void a_run_that_was_seen_counted_in_its_own_qos_excuses_nothing(void **state)
{
	struct usage_site *site = *state;

	site->facts.release = 2411;
	struct site_job *lost = RUN(site, .user = 1);
	struct site_job *kept = RUN(site, .user = 1, .asks_high = true, .in_high = true);
	assert_usage(site, NULL, "");
	/* Together they look like a job that has asked for both. */
	lost->miscount = MISCOUNT_LOST;
	finish(site, kept, MISCOUNT_KEPT);
	assert_usage(site, "submitted",
		     "high 1/0; high/account=a1 1/0; high/user=u1 1/0; normal 0/1; "
		     "normal/account=a1 0/1; normal/user=u1 0/1");
}

static void a_count_that_several_qos_may_explain_is_given_as_bounds(void **state)
{
	struct usage_site *site = *state;

	site->facts.release = 2411;
	RUN(site, .user = 1, .asks_high = true);
	struct site_job *lost = SUBMIT(site, .user = 2);
	assert_usage(site, NULL, "");
	g_autoptr(GArray) lines =
		usage_view_lines(usage_view_find(audit_usage(site->audit), "qos", "high/user=u1"));
	const struct usage_line *line = &g_array_index(lines, struct usage_line, lines->len - 1);
	assert_string_equal(line->resource, "submitted");
	assert_int_equal(line->ledger_min, 0);
	assert_int_equal(line->ledger_max, 1);

	lost->miscount = MISCOUNT_LOST;
	usage_site_run(site, 15);
	const struct finding *total = usage_site_finding(site, "qos", "normal", "submitted");
	assert_int_equal(total->counter.ledger_min, 1);
	assert_int_equal(total->counter.ledger_max, 2);

	/* The same where the doubt and the drift are in one row. */
	SUBMIT(site, .user = 1)->miscount = MISCOUNT_LOST;
	usage_site_run(site, 15);
	assert_int_equal(total->counter.ledger_min, 2);
	assert_int_equal(total->counter.ledger_max, 3);
}

static void a_row_in_which_such_a_job_can_hide_a_drift_is_unverified(void **state)
{
	struct usage_site *site = *state;

	site->facts.release = 2411;
	struct site_job *lost = SUBMIT(site, .user = 1, .asks_high = true);
	assert_usage(site, NULL, "");
	/* In `high` the one makes up for the other, so only `normal`, which is right, differs. */
	lost->miscount = MISCOUNT_LOST;
	RUN(site, .user = 1, .asks_high = true);
	assert_usage(site, "submitted", "a1 1/2; a1/u1 1/2; root 1/2; science 1/2");
	assert_int_equal(usage_view_find(audit_usage(site->audit), "qos", "high/user=u1")->doubt,
			 DOUBT_SEVERAL_QOS);
	assert_int_equal(usage_view_find(audit_usage(site->audit), "qos", "normal/user=u1")->doubt,
			 DOUBT_SEVERAL_QOS);
}

static void a_cured_row_closes_beside_a_run_that_may_have_several_qos(void **state)
{
	struct usage_site *site = *state;

	site->facts.release = 2411;
	struct site_job *lost = SUBMIT(site, .user = 1);
	lost->miscount = MISCOUNT_LOST;
	usage_site_run(site, 30);
	assert_non_null(usage_site_finding(site, "qos", "normal/user=u1", "submitted"));
	lost->miscount = MISCOUNT_NONE;
	RUN(site, .user = 1);
	assert_usage(site, NULL, "");
}

static void a_drift_that_shrinks_beside_such_a_job_does_not_keep_its_old_amounts(void **state)
{
	struct usage_site *site = *state;
	struct site_job *lost[3];

	site->facts.release = 2411;
	for (size_t i = 0; i < G_N_ELEMENTS(lost); i++)
		(lost[i] = SUBMIT(site, .user = 2))->miscount = MISCOUNT_LOST;
	usage_site_run(site, 30);
	RUN(site, .user = 1, .asks_high = true);
	lost[0]->miscount = MISCOUNT_NONE;
	usage_site_run(site, 30);
	const struct finding *total = usage_site_finding(site, "qos", "normal", "submitted");
	assert_int_equal(total->counter.controller, 1);
	assert_int_equal(total->counter.ledger_min, 3);
}

static void a_total_closes_when_a_leak_beside_such_a_job_cancels_its_undercount(void **state)
{
	struct usage_site *site = *state;

	site->facts.release = 2411;
	SUBMIT(site, .user = 2)->miscount = MISCOUNT_LOST;
	struct site_job *kept = RUN(site, .user = 1);
	usage_site_run(site, 30);
	assert_non_null(usage_site_finding(site, "qos", "normal", "submitted"));
	finish(site, kept, MISCOUNT_KEPT);
	RUN(site, .user = 1, .asks_high = true, .in_high = true);
	usage_site_run(site, 30);
	assert_null(usage_site_finding(site, "qos", "normal", "submitted"));
	assert_non_null(usage_site_finding(site, "qos", "normal/user=u2", "submitted"));
}

static void a_total_stays_open_when_a_misplaced_job_hides_its_leak(void **state)
{
	struct usage_site *site = *state;

	site->facts.release = 2411;
	finish(site, RUN(site, .user = 2), MISCOUNT_KEPT);
	usage_site_run(site, 30);
	RUN(site, .user = 1, .asks_high = true);
	usage_site_run(site, 30);
	assert_non_null(usage_site_finding(site, "qos", "normal", "submitted"));
}

static void a_start_is_read_sooner_where_a_reconfigure_can_change_its_qos(void **state)
{
	struct usage_site *site = *state;
	int64_t waits[2];

	site->listing_ms = 60;
	for (size_t i = 0; i < G_N_ELEMENTS(waits); i++) {
		site->facts.release = i ? 2411 : 2205;
		usage_site_run(site, 30);
		site->now_ms = audit_next_round_ms(site->audit) - 4900;
		audit_take_log_event(site->audit,
				     &(struct log_event){.kind = LOG_EVENT_JOB_CHANGED,
							 .happening = HAPPENING_START,
							 .job = 1},
				     (struct moment){site->now_ms, site->now_ms});
		waits[i] = audit_next_round_ms(site->audit) - site->now_ms;
	}
	assert_true(waits[1] < waits[0]);
}

static void a_total_that_may_be_right_has_no_finding_beside_its_part(void **state)
{
	struct usage_site *site = *state;

	site->facts.release = 2411;
	RUN(site, .user = 1, .asks_high = true);
	assert_usage(site, NULL, "");
	finish(site, RUN(site, .user = 2), MISCOUNT_KEPT);
	usage_site_run(site, 15);
	assert_non_null(usage_site_finding(site, "qos", "normal/user=u2", "submitted"));
	assert_null(usage_site_finding(site, "qos", "normal", "submitted"));
}

static void a_run_stays_in_the_qos_in_which_it_started(void **state)
{
	struct usage_site *site = *state;
	struct site_job *job = NULL;

	site->facts.release = 2411;
	job = RUN(site, .asks_high = true);
	assert_usage(site, NULL, "");
	job->in_high = job->unsent = true;
	assert_usage(site, "jobs",
		     "high 1/0; high/account=a0 1/0; high/user=u0 1/0; normal 0/1; "
		     "normal/account=a0 0/1; normal/user=u0 0/1");
	g_autoptr(json_t) stored =
		stored_job_to_json(ledger_find_job(audit_ledger(site->audit), job->id));

	usage_site_restart_audit(site);
	assert_true(stored_job_restore(stored, audit_ledger(site->audit)));
	usage_site_run(site, 15);
	assert_non_null(usage_site_finding(site, "qos", "high", "jobs"));
	finish(site, job, MISCOUNT_NONE);
	assert_usage(site, NULL, "");
}

static void restored_findings_go_on_or_close(void **state)
{
	struct usage_site *site = *state;
	struct site_job *cured = RUN(site, .user = 1, .cpus = 2);
	struct site_job *lasting = RUN(site, .user = 2, .cpus = 3, .licenses = 1);

	usage_site_run(site, 15);
	finish(site, cured, MISCOUNT_KEPT);
	finish(site, lasting, MISCOUNT_KEPT);
	usage_site_run(site, 15);
	const uint32_t opened = site->usage_findings_opened;
	const uint64_t cured_id = usage_site_finding(site, "qos", "normal/user=u1", "cpu")->id;

	usage_site_restart_audit(site);
	cured->miscount = MISCOUNT_NONE;
	assert_usage(site, "cpu",
		     "a2 3/0; a2/u2 3/0; normal 3/0; normal/account=a2 3/0; normal/user=u2 3/0; "
		     "root 3/0; science 3/0");
	assert_int_equal(site->usage_findings_opened, opened);
	assert_int_equal(usage_site_finding(site, "license", "foo", "license")->culprit,
			 lasting->id);
	assert_int_equal(usage_site_finding(site, "qos", "normal/user=u2", "cpu")->faults->len, 1);
	assert_string_equal(findings_find_id(audit_findings(site->audit), cured_id)->resolution,
			    "the counter agrees again");
}

static void a_deleted_association_ends_its_findings(void **state)
{
	struct usage_site *site = *state;
	struct site_job *job = RUN(site, .user = 7);

	finish(site, job, MISCOUNT_KEPT);
	usage_site_run(site, 15);
	const struct finding *finding = usage_site_finding(site, "association", "a3/u7", "jobs");

	job->miscount = MISCOUNT_LOST;
	site->users--;
	assert_usage(site, NULL, "");
	assert_string_equal(finding->resolution, "the controller no longer lists the association");
}

static void what_cannot_be_seen_is_unverified_and_stays_open(void **state)
{
	struct usage_site *site = *state;

	finish(site, RUN(site, .user = 0), MISCOUNT_KEPT);
	RUN(site, .licenses = 2);
	usage_site_run(site, 15);
	const struct finding *finding = usage_site_finding(site, "association", "a0", "jobs");

	site->facts.usage_hidden = site->layered = true;
	assert_usage(site, "license", "");
	assert_true(finding->open);
	assert_int_equal(coverage_of(site, "qos").doubt, DOUBT_USAGE_HIDDEN);
	assert_int_equal(coverage_of(site, "license").by_doubt[DOUBT_LAYERED], 1);
	site->facts.usage_hidden = site->facts.limits_enforced = false;
	assert_usage(site, NULL, "");
	assert_false(usage_audit_has_scope(audit_usage(site->audit), "association"));
	assert_true(usage_audit_has_scope(audit_usage(site->audit), "license"));
}

static void a_read_that_keeps_failing_is_blindness_and_stops_no_round(void **state)
{
	struct usage_site *site = *state;
	const struct findings *findings = audit_findings(site->audit);

	site->usage_fails = true;
	usage_site_run(site, 50);
	assert_int_equal(g_hash_table_size(findings->open), 0);
	assert_int_equal(coverage_of(site, "license").doubt, DOUBT_NOT_READ);
	assert_true(audit_stats(site->audit)->rounds >= 9);
	usage_site_run(site, 20);
	assert_non_null(findings_find_open(findings, FINDING_BLIND, NULL, NULL, "usage"));
	site->usage_fails = false;
	usage_site_run(site, 10);
	assert_int_equal(g_hash_table_size(findings->open), 0);
}

static void turned_off_it_reads_nothing_and_turned_on_it_knows_the_jobs(void **state)
{
	struct usage_site *site = *state;

	finish(site, RUN(site, .licenses = 1), MISCOUNT_KEPT);
	RUN(site, .licenses = 2);
	assert_usage(site, "license", "foo 3/2");
	const uint64_t reads = audit_stats(site->audit)->reads[READ_USAGE];

	audit_set_usage(site->audit, false);
	RUN(site, .licenses = 4);
	assert_usage(site, NULL, "");
	assert_int_equal(audit_stats(site->audit)->reads[READ_USAGE], reads);
	audit_set_usage(site->audit, true);
	assert_usage(site, "license", "foo 7/6");
}

static char *amounts_text(const struct amounts *amounts)
{
	GString *text = g_string_new(NULL);

	for (uint32_t i = 0; i < amounts_length(amounts); i++)
		g_string_append_printf(text, "%s=%" G_GUINT64_FORMAT "-%" G_GUINT64_FORMAT " ",
				       amounts->items[i].resource, amounts->items[i].least,
				       amounts->items[i].most);
	return g_string_free(text, FALSE);
}

static void a_record_crosses_the_wire_with_its_amounts(void **state UNUSED)
{
	struct job_record sent = {
		.id = 9,
		.profile = {
			.state = "PENDING",
			.array_job = 5,
			.array_tasks = shared_text("6-9%2"),
			.waiting_tasks = 4,
			.allocated_tres = shared_text(
				"cpu=2,mem=1.00T,energy=7,gres/nic=0,gres/gpu:a100=1,bb/lua=2G"),
			.licenses = shared_text("foo|bar:2"),
			.licenses_held = shared_text("foo;rem@srv:2,foo=3")}};
	g_autoptr(json_t) object = job_record_to_json(&sent);
	struct job_record got = {0};
	struct job_profile either = {.licenses = shared_text("foo|bar:2")};

	assert_true(job_record_from_json(object, &got));
	assert_text(job_record_slurm_id(&got), "5_[6-9%2]");
	assert_ptr_equal(got.profile.licenses, sent.profile.licenses);
	assert_text(amounts_text(got.profile.allocated),
		    "cpu=2-2 mem=1048576-1049088 gres/gpu:a100=1-1 bb/lua=2048-2048 ");
	assert_text(amounts_text(got.profile.license_amounts), "foo=4-4 rem@srv=2-2 ");
	job_profile_parse_amounts(&either);
	assert_text(amounts_text(either.license_amounts), "foo=0-1 bar=0-2 ");
	job_profile_clear(&either);
	job_record_clear(&sent);
	job_record_clear(&got);
}

static void a_reading_without_its_names_is_refused(void **state UNUSED)
{
	const char *const texts[] = {
		"{\"kind\":\"qos_account\",\"qos\":\"normal\",\"account\":\"a\",\"used\":{\"cpu\":"
		"2}}",
		"{\"kind\":\"qos_account\",\"qos\":\"normal\",\"used\":{\"cpu\":2}}",
		"{\"kind\":\"association\"}", "{\"kind\":\"wckey\",\"license\":\"foo\"}"};

	for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
		g_autoptr(json_t) object = json_parse_object(texts[i], NULL);
		struct usage_reading reading = {0};
		assert_int_equal(usage_reading_from_json(object, &reading), i == 0);
		g_autoptr(json_t) again = usage_reading_to_json(&reading);
		assert_true(i || json_equal(object, again));
		usage_reading_clear(&reading);
	}
}

static void a_drift_that_grows_within_lasting_bounds_is_told_anew(void **state)
{
	struct usage_site *site = *state;
	struct site_job *const jobs[] = {RUN(site, .user = 1), RUN(site, .user = 1)};

	RUN(site, .user = 1, .has_no_association = true);
	assert_usage(site, NULL, "");
	for (uint64_t leaked = 1; leaked <= G_N_ELEMENTS(jobs); leaked++) {
		finish(site, jobs[leaked - 1], MISCOUNT_KEPT);
		usage_site_run(site, 15);
		const struct counter_part *total =
			&usage_site_finding(site, "qos", "normal", "jobs")->counter;
		assert_int_equal(total->controller - total->ledger, leaked);
		assert_true(total->ledger_is_bound);
	}
	const struct counter_part *total =
		&usage_site_finding(site, "qos", "normal", "jobs")->counter;
	const uint64_t before = total->controller;

	RUN(site, .user = 1);
	usage_site_run(site, 15);
	assert_int_equal(total->controller, before + 1);
	assert_int_equal(total->controller - total->ledger, G_N_ELEMENTS(jobs));
}

#define site_test(test) cmocka_unit_test_setup_teardown(test, make_site, destroy_site)

int main(void)
{
	const struct CMUnitTest tests[] = {
		site_test(every_kind_of_job_is_counted_as_slurm_counts_it),
		site_test(a_leak_shows_at_every_level_names_its_job_and_ends_with_a_recount),
		site_test(only_a_licence_undercount_is_critical),
		site_test(a_parent_can_be_wrong_alone),
		site_test(a_leak_holds_back_only_jobs_that_would_otherwise_fit),
		site_test(run_minutes_have_an_upper_bound_and_some_slack),
		site_test(a_job_with_several_qos_excuses_only_its_own_submission),
		site_test(a_start_is_read_sooner_where_a_reconfigure_can_change_its_qos),
		site_test(a_row_in_which_such_a_job_can_hide_a_drift_is_unverified),
		site_test(a_cured_row_closes_beside_a_run_that_may_have_several_qos),
		site_test(a_drift_that_shrinks_beside_such_a_job_does_not_keep_its_old_amounts),
		site_test(a_total_closes_when_a_leak_beside_such_a_job_cancels_its_undercount),
		site_test(a_total_stays_open_when_a_misplaced_job_hides_its_leak),
		site_test(a_count_that_several_qos_may_explain_is_given_as_bounds),
		site_test(a_run_that_was_seen_counted_in_its_own_qos_excuses_nothing),
		site_test(a_total_that_may_be_right_has_no_finding_beside_its_part),
		site_test(a_run_stays_in_the_qos_in_which_it_started),
		site_test(restored_findings_go_on_or_close),
		site_test(a_deleted_association_ends_its_findings),
		site_test(what_cannot_be_seen_is_unverified_and_stays_open),
		site_test(a_read_that_keeps_failing_is_blindness_and_stops_no_round),
		site_test(turned_off_it_reads_nothing_and_turned_on_it_knows_the_jobs),
		site_test(a_drift_that_grows_within_lasting_bounds_is_told_anew),
		cmocka_unit_test(a_record_crosses_the_wire_with_its_amounts),
		cmocka_unit_test(a_reading_without_its_names_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
