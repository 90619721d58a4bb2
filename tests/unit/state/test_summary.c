/* The summary, from journals that are written as the daemon does and from released ones. */
#include "auditor/common/stored_summary.h"
#include "protocol/json/finding_json.h"
#include "protocol/json/repair_json.h"
#include "protocol/report/report.h"
#include "protocol/views/summary_json.h"
#include "state/findings/owners.h"
#include "state/journal/journal.h"
#include "state/ledger/usage/subjects.h"
#include "state/stuck/stuck_finding.h"
#include "state/summary/runs.h"
#include "tests/unit/testing.h"

enum {
	T = 1800000000,
	HOUR = 3600,
};

struct site {
	void *folder;
	char *path;
	struct findings *findings;
	GHashTable *impacts;
	GArray *rows;
	GArray *runs;
	int64_t now;
	bool released; /* it stores neither impacts nor runs */
};

/* Takes over the document. */
static void put(struct site *site, enum journal_table table, int64_t id, int64_t time,
		json_t *document)
{
	const struct journal_row row = {.table = table,
					.id = id,
					.time = time,
					.job = json_get_u32(document, "job"),
					.body = json_line(document)};

	g_array_append_val(site->rows, row);
	json_decref(document);
}

static void record(struct site *site, const char *type, const char *event, const char *key,
		   json_t *value)
{
	put(site, JOURNAL_HISTORY, 0, site->now,
	    json_pack("{ss ss sI so}", "type", type, "event", event, "time", (json_int_t)site->now,
		      key, value));
}

static void on_change(void *context, const struct finding *finding, enum finding_change change)
{
	struct site *site = context;
	const struct impact *impact = impacts_take(site->impacts, finding, site->now);

	put(site, JOURNAL_FINDINGS, (int64_t)finding->id, finding->closed_at,
	    finding_to_json(finding));
	if (impact && !site->released)
		put(site, JOURNAL_IMPACTS, site->rows->len, site->now,
		    impact_to_json(finding->id, impact));
	if (change == FINDING_OPENED)
		record(site, "finding", "opened", "id", json_integer((json_int_t)finding->id));
}

static int create_site(void **state)
{
	struct site *site = g_new(struct site, 1);

	*site = (struct site){.findings = findings_create(1, on_change, site),
			      .impacts = impacts_create(),
			      .rows = journal_rows_create(),
			      .runs = spans_create(),
			      .now = T};
	make_folder(&site->folder);
	site->path = g_build_filename(site->folder, "journal.db", NULL);
	*state = site;
	return 0;
}

static int destroy_site(void **state)
{
	g_autofree struct site *site = *state;

	findings_destroy(site->findings);
	g_hash_table_unref(site->impacts);
	g_array_unref(site->rows);
	g_array_unref(site->runs);
	g_free(site->path);
	return remove_folder(&site->folder);
}

#define site_test(test) cmocka_unit_test_setup_teardown(test, create_site, destroy_site)

static void run_for(struct site *site, int64_t seconds)
{
	g_autoptr(GPtrArray) open = findings_list(site->findings, false);

	for (const int64_t end = site->now + seconds; site->now < end; site->now++)
		runs_take_tick(site->runs, site->now, site->now + 1, 0);
	for (guint i = 0; i < open->len; i++) {
		((struct finding *)open->pdata[i])->last_seen = site->now;
		findings_updated(site->findings, open->pdata[i]);
	}
}

static void set_amounts(struct site *site, struct finding *finding, uint64_t controller,
			uint64_t ledger)
{
	finding->counter.has_amounts = true;
	finding->counter.controller = controller;
	finding->counter.ledger = ledger;
	finding->last_seen = site->now;
	finding_add_sample(finding, (struct sample){site->now, controller, ledger});
	if (finding->id)
		findings_updated(site->findings, finding);
}

static struct finding *open_with(struct site *site, struct finding *finding, uint64_t controller,
				 uint64_t ledger)
{
	set_amounts(site, finding, controller, ledger);
	findings_open(site->findings, finding, site->now);
	return finding;
}

static struct finding *leak(struct site *site, const char *node, uint64_t amount)
{
	return open_with(site, finding_create(FINDING_LEAK, node, "cpu", NULL), amount, 0);
}

static void cure(struct site *site, struct finding *finding)
{
	findings_close(site->findings, finding, "cured", site->now);
}

static json_t *summarize(struct site *site, int64_t from, int64_t until)
{
	enum journal_trouble trouble = JOURNAL_FINE;
	struct journal *journal = journal_open(site->path, &trouble, NULL);

	if (!site->released)
		put(site, JOURNAL_STATE, STATE_ROW_RUNS, 0,
		    json_pack("{ss so}", "name", "runs", "value", runs_to_json(site->runs)));
	assert_int_equal(journal_write(journal, site->rows, NULL), JOURNAL_FINE);
	g_array_set_size(site->rows, 0);
	g_autoptr(json_t) answer =
		stored_summary(site->path, (struct span){from, until}, site->now, NULL);
	journal_close(journal);
	assert_non_null(answer);
	return json_incref(json_object_get(answer, "summary"));
}

/* Of the first resource. */
static int64_t seconds_of(const json_t *summary, const char *path)
{
	const json_t *row = json_array_get(json_object_get(summary, "hours"), 0);

	return (int64_t)(json_number_value(json_get_path(row, path)) * HOUR + 0.5);
}

static int64_t number_of(const json_t *summary, const char *path)
{
	return json_integer_value(json_get_path(summary, path));
}

static void every_amount_counts_for_as_long_as_it_held(void **state)
{
	struct site *site = *state;
	struct finding *finding = leak(site, "n1", 1);

	for (uint64_t amount = 2; amount <= 201; amount++) {
		run_for(site, 10);
		set_amounts(site, finding, amount + 5, 5);
	}
	cure(site, finding);
	run_for(site, 100);
	g_autoptr(json_t) whole = summarize(site, T, INT64_MAX);
	g_autoptr(json_t) middle = summarize(site, T + 995, T + 1010);
	g_autoptr(json_t) after = summarize(site, T + 2001, INT64_MAX);
	assert_int_equal(seconds_of(whole, "lost"), 10 * 200 * 201 / 2);
	assert_false(json_get_flag(whole, "approximate"));
	assert_int_equal(seconds_of(middle, "lost"), 5 * 100 + 10 * 101);
	assert_int_equal(number_of(middle, "open"), 1);
	assert_int_equal(number_of(after, "incidents"), 0);
	assert_int_equal(number_of(after, "seen_seconds"), 99);
}

static void a_gap_counts_only_as_far_as_both_sides_show(void **state)
{
	struct site *site = *state;
	struct finding *staying = leak(site, "n1", 1);
	struct finding *shrinking = leak(site, "n2", 300);
	struct finding *ending = leak(site, "n3", 100000);

	run_for(site, 100);
	site->now += 50;
	set_amounts(site, shrinking, 200, 0);
	cure(site, ending);
	run_for(site, 10);
	cure(site, shrinking);
	struct finding *blind = finding_create(FINDING_BLIND, NULL, NULL, "controller");
	findings_open(site->findings, blind, site->now);
	findings_open(site->findings, finding_create(FINDING_BLIND, NULL, NULL, "Webhook"),
		      site->now);
	run_for(site, 20);
	cure(site, blind);
	run_for(site, 20);
	assert_true(staying->open);
	site->now += 1000; /* and it is not running now */

	g_autoptr(json_t) summary = summarize(site, T - 7, INT64_MAX);
	assert_int_equal(seconds_of(summary, "lost"), 200 + 300 * 100 + 200 * 60 + 100000 * 100);
	assert_int_equal(seconds_of(summary, "while_not_seen.lost"), 70 + 200 * 50);
	assert_int_equal(number_of(summary, "not_running_seconds"), 7 + 50 + 1000);
	assert_int_equal(number_of(summary, "blind_seconds"), 20);
	assert_int_equal(number_of(summary, "seen_seconds"), 130);
	assert_int_equal(number_of(summary, "incidents"), 3);
}

static void a_process_that_stood_still_saw_nothing(void **state)
{
	struct site *site = *state;

	record(site, "daemon", "started", "node", json_null());
	run_for(site, 10);
	runs_take_tick(site->runs, site->now, site->now + 600, 0);
	site->now += 600;
	run_for(site, 10);
	record(site, "daemon", "stopped", "node", json_null());
	g_autoptr(json_t) summary = summarize(site, T, INT64_MAX);
	assert_int_equal(number_of(summary, "not_seen_seconds"), 600);
}

static void one_device_given_out_twice_counts_once(void **state)
{
	struct site *site = *state;
	struct finding *booked = finding_create(FINDING_DOUBLE_BOOKED, "n1", "gres/gpu", NULL);
	struct finding *over = finding_create(FINDING_OVERCOMMIT, "n1", "gres/gpu", NULL);

	booked->counter.contested = 2;
	over->counter.capacity = 4;
	open_with(site, booked, 4, 6);
	open_with(site, over, 4, 6);
	open_with(site, finding_create(FINDING_UNDERCOUNT, "n1", "gres/gpu", NULL), 3, 6);
	run_for(site, 100);
	g_autoptr(json_t) summary = summarize(site, T, INT64_MAX);
	assert_int_equal(seconds_of(summary, "oversubscribed"), 200);
	assert_int_equal(seconds_of(summary, "undercounted"), 300);
	assert_int_equal(seconds_of(summary, "lost"), 0);
}

static struct finding *leak_of_job(struct site *site, const char *node, uint32_t job, int64_t ago)
{
	struct finding *finding = finding_create(FINDING_LEAK, node, "cpu", NULL);
	const struct fault fault = {site->now, CAUSE_MISSED_RELEASE, job,
				    NULL,      site->now - ago,      false};

	finding->cause = fault.cause;
	g_array_append_val(finding->faults, fault);
	return open_with(site, finding, 1, 0);
}

static void keep_waiting(struct site *site, struct finding *finding, const char *user)
{
	job_ids_add(finding->waiting, 99);
	finding_set_owner(finding, (struct job_owner){.job = 99,
						      .slurm_id = g_strdup("99"),
						      .user = g_intern_string(user)});
	findings_updated(site->findings, finding);
}

static void delays_users_and_repairs_are_those_of_the_window(void **state)
{
	struct site *site = *state;

	run_for(site, 100);
	struct finding *first = leak_of_job(site, "n1", 7, 4);
	struct finding *second = leak_of_job(site, "n2", 7, 4);
	struct finding *other = leak_of_job(site, "n3", 8, 20);
	keep_waiting(site, first, "alice");
	run_for(site, 100);
	keep_waiting(site, first, "bob");
	cure(site, second);
	run_for(site, 100);
	record(site, "repair", "cured", "action", json_string("rebuild"));
	cure(site, first);
	run_for(site, 100);
	assert_true(other->open);

	g_autoptr(json_t) whole = summarize(site, T, INT64_MAX);
	g_autoptr(json_t) early = summarize(site, T, T + 150);
	assert_int_equal(seconds_of(whole, "lost"), 204 + 104 + 320);
	assert_text(
		json_line(json_object_get(whole, "causes")),
		"[{\"cause\":\"missed_release\",\"defect\":null,\"incidents\":2,\"critical\":0,"
		"\"open\":1,\"findings\":3,\"node_count\":3,\"nodes\":\"n[1-3]\",\"latest\":3}]");
	assert_int_equal(number_of(whole, "time_to_detect.median_seconds"), 12);
	assert_int_equal(number_of(whole, "time_to_detect.longest_seconds"), 20);
	assert_int_equal(number_of(whole, "time_to_cure.longest_seconds"), 200);
	assert_text(json_line(json_get_path(whole, "users.waiting")), "[\"alice\",\"bob\"]");
	assert_true(json_is_true(json_get_path(whole, "users.complete")));
	assert_text(json_line(json_get_path(early, "users.waiting")), "[\"alice\"]");
	assert_int_equal(json_array_size(json_object_get(whole, "repairs")), 1);
	assert_int_equal(json_array_size(json_object_get(early, "repairs")), 0);
	assert_int_equal(number_of(early, "time_to_cure.incidents"), 0);
}

static int64_t seconds_of_resource(const json_t *summary, const char *resource, const char *loss)
{
	FOR_EACH_JSON (row, json_object_get(summary, "hours"))
		if (g_str_equal(json_get_text(row, "resource"), resource))
			return (int64_t)(json_number_value(json_object_get(row, loss)) * HOUR +
					 0.5);
	return 0;
}

static void licenses_beyond_the_total_are_oversubscribed(void **state)
{
	struct site *site = *state;
	struct finding *finding = finding_create_for_counter(
		FINDING_USAGE_UNDERCOUNT, (struct counter_key){scope_name_of_licenses(), "matlab",
							       g_intern_string("license")});

	finding->usage->limit = g_intern_string("Total");
	finding->counter.capacity = 4;
	open_with(site, finding, 0, 3);
	run_for(site, 100);
	set_amounts(site, finding, 3, 6); /* the difference is the same */
	run_for(site, 10);
	set_amounts(site, finding, 1, 4);
	run_for(site, 100);
	g_autoptr(json_t) summary = summarize(site, T, INT64_MAX);
	assert_int_equal(seconds_of_resource(summary, "license/matlab", "undercounted"), 3 * 210);
	assert_int_equal(seconds_of_resource(summary, "license/matlab", "oversubscribed"), 2 * 10);
}

/* It has been stuck for `ago` seconds when it opens. */
static struct finding *stuck(struct site *site, enum finding_kind kind, const char *node,
			     uint32_t job, enum blockage blocks, int64_t ago)
{
	g_autofree char *subject = job ? g_strdup_printf("job %u", job) : NULL;
	struct finding *finding = finding_create(kind, node, NULL, subject);

	finding->culprit = job;
	finding->stuck.blocks = blocks;
	finding->first_seen = site->now - ago;
	return finding;
}

static struct finding *open_losing(struct site *site, struct finding *finding, uint64_t gpus,
				   uint64_t licenses)
{
	losses_add(finding->stuck.lost, "gres/gpu", gpus);
	losses_add(finding->stuck.lost, "license/matlab", licenses);
	findings_open(site->findings, finding, site->now);
	return finding;
}

static void a_blocked_node_counts_once_and_each_jobs_licenses_count(void **state)
{
	struct site *site = *state;

	run_for(site, 1000);
	struct finding *first =
		open_losing(site, stuck(site, FINDING_STUCK_JOB, "n1", 7, BLOCKS_NODE, 300), 4, 1);
	struct finding *second =
		open_losing(site, stuck(site, FINDING_STUCK_JOB, "n1", 8, BLOCKS_NODE, 300), 4, 2);
	keep_waiting(site, first, "alice");
	run_for(site, 100);
	g_array_set_size(first->waiting, 0);
	cure(site, first);
	run_for(site, 100);
	cure(site, second);
	run_for(site, 100);

	g_autoptr(json_t) summary = summarize(site, T, INT64_MAX);
	assert_int_equal(seconds_of_resource(summary, "gres/gpu", "lost"), 4 * 500);
	assert_int_equal(seconds_of_resource(summary, "license/matlab", "lost"), 400 + 2 * 500);
	assert_text(json_line(json_get_path(summary, "users.waiting")), "[\"alice\"]");
	assert_true(json_is_true(json_get_path(summary, "users.complete")));
	assert_int_equal(number_of(summary, "time_to_cure.longest_seconds"), 200);
	assert_string_equal(
		json_get_text(json_array_get(json_object_get(summary, "causes"), 0), "cause"),
		"stuck_job");
}

static void each_kind_of_stuck_finding_loses_what_it_blocked_at_the_time(void **state)
{
	struct site *site = *state;
	struct finding *node =
		open_losing(site, stuck(site, FINDING_STUCK_NODE, "n1", 0, BLOCKS_NODE, 0), 1, 0);

	open_losing(site, stuck(site, FINDING_GHOST_JOB, "n2", 7, BLOCKS_SHARE, 0), 10, 0);
	open_losing(site, stuck(site, FINDING_GHOST_JOB, "n2", 8, BLOCKS_SHARE, 0), 100, 0);
	open_losing(site, stuck(site, FINDING_ORPHAN_STEP, "n3", 9, BLOCKS_NOTHING, 0), 0, 0);
	run_for(site, 900);
	g_array_index(node->stuck.lost, struct lost_amount, 0).amount = 4;
	findings_updated(site->findings, node);
	run_for(site, 100);

	g_autoptr(json_t) whole = summarize(site, T, INT64_MAX);
	g_autoptr(json_t) late = summarize(site, T + 900, INT64_MAX);
	assert_int_equal(seconds_of(whole, "lost"), 110 * 1000 + 900 + 4 * 100);
	assert_int_equal(seconds_of(late, "lost"), 114 * 100);
	assert_int_equal(json_array_size(json_object_get(whole, "causes")), 3);
}

static void the_periods_cover_what_is_known_and_add_up(void **state)
{
	struct site *site = *state;

	run_for(site, 1000);
	struct finding *finding = leak(site, "n1", 6);
	run_for(site, 2000);
	cure(site, finding);
	site->now += 600;
	run_for(site, 1);

	g_autoptr(json_t) summary = summarize(site, 0, INT64_MAX);
	const json_t *periods = json_object_get(summary, "periods");
	int64_t end = T;
	int64_t unseen = 0;
	double hours = 0;

	FOR_EACH_JSON (period, periods) {
		const double lost = json_number_value(json_get_path(period, "lost.cpu"));

		assert_int_equal(json_get_number(period, "since"), end);
		assert_true((lost > 0) == (end + 60 > T + 1000 && end < T + 3000));
		end = json_get_number(period, "until");
		unseen += json_get_number(period, "not_seen_seconds");
		hours += lost;
	}
	assert_int_equal(end, site->now);
	assert_int_equal(unseen, 600);
	assert_int_equal((int64_t)(hours * HOUR + 0.5), 6 * 2000);

	g_autoptr(json_t) report = report_of_summary(summary);
	g_autofree char *page = report_html(report);
	g_auto(GStrv) around_bars = g_strsplit(page, "class=\"lost\"", -1);
	g_auto(GStrv) around_gaps = g_strsplit(page, "class=\"unwatched\"", -1);
	assert_int_equal(g_strv_length(around_bars) - 1, 34);
	assert_int_equal(g_strv_length(around_gaps) - 1, 10);
	assert_non_null(strstr(page, "<h2>CPUs lost</h2>"));
	assert_non_null(strstr(page, ">6</text>"));
}

static void end_guard(struct site *site, uint64_t id, const char *command, bool ran)
{
	const struct guard guard = {.id = id,
				    .phase = GUARD_OVER,
				    .user = "ada",
				    .command = (char *)command,
				    .ran = ran};

	put(site, JOURNAL_HISTORY, 0, site->now, guard_entry(&guard, site->now));
}

static void report_change(struct site *site, int64_t id, const char *command, const char *outcome)
{
	g_autoptr(json_t) request = json_pack("{sI ss ss ss}", "id", (json_int_t)id, "text",
					      command, "outcome", outcome, "message", "why");

	put(site, JOURNAL_HISTORY, 0, site->now, change_entry(request, "ada", site->now));
}

static void each_guarded_change_is_listed_once(void **state)
{
	struct site *site = *state;
	g_autoptr(GString) listed = g_string_new(NULL);

	report_change(site, 0, "too early", "refused");
	run_for(site, 10);
	end_guard(site, 1, "a", true);
	report_change(site, 1, "a", "made");
	report_change(site, 0, "<b>", "refused");
	report_change(site, 0, "<b>", "refused");
	report_change(site, 2, "c", "failed");
	end_guard(site, 2, "c", true);
	end_guard(site, 3, "d", true);
	end_guard(site, 4, "e", false);
	record(site, "repair", "guard_ended", "detail", json_string("as 0.1.0 stored it"));

	g_autoptr(json_t) summary = summarize(site, T + 5, INT64_MAX);
	FOR_EACH_JSON (change, json_get_path(summary, "changes.latest"))
		g_string_append_printf(listed, "%s %s; ", json_get_text(change, "command"),
				       json_get_text(change, "outcome"));
	assert_string_equal(listed->str, "a made; <b> refused; <b> refused; c failed; d unknown; e "
					 "refused; as 0.1.0 stored it unknown; ");

	g_autoptr(json_t) report = report_of_summary(summary);
	g_autofree char *page = report_html(report);
	assert_non_null(strstr(page, "1 made, 1 failed, 3 refused, 2 with an unknown result"));
	assert_non_null(strstr(page, "<code>&lt;b&gt;</code>"));
	assert_null(change_entry(summary, "ada", T));
}

static void without_noted_runs_the_history_tells_what_it_can(void **state)
{
	struct site *site = *state;

	site->released = true;
	record(site, "daemon", "started", "node", json_null());
	run_for(site, 100);
	record(site, "posting", "allocate", "job", json_integer(5));
	site->now += 40; /* it has crashed */
	record(site, "daemon", "started", "node", json_null());
	struct finding *finding = leak(site, "n1", 1);
	run_for(site, 300); /* only the finding shows this */
	site->now += 60;
	record(site, "daemon", "started", "node", json_null());
	for (uint64_t amount = 2; amount < 100; amount++) {
		run_for(site, 1);
		set_amounts(site, finding, amount, 0);
	}
	record(site, "daemon", "stopped", "node", json_null());
	g_autoptr(json_t) summary = summarize(site, T, INT64_MAX);
	g_autoptr(json_t) early = summarize(site, T, T + 130);
	assert_int_equal(number_of(early, "not_seen_seconds"), 30);
	assert_in_range(number_of(summary, "not_seen_seconds"), 100, 400);
	assert_true(json_get_flag(summary, "approximate"));
}

static void the_journals_of_the_release_give_a_summary(void **state)
{
	const struct site *site = *state;
	g_autofree char *content = NULL;
	gsize size = 0;

	assert_true(g_file_get_contents("cases/journals/format-1-every-kind.db", &content, &size,
					NULL));
	assert_true(g_file_set_contents(site->path, content, (gssize)size, NULL));
	g_autoptr(json_t) answer = stored_summary(site->path, (struct span){0, INT64_MAX}, T, NULL);
	const json_t *summary = json_object_get(answer, "summary");
	const json_t *memory = json_array_get(json_object_get(summary, "hours"), 3);
	/* In its one run of 43 s, 30000 MB were leaked for the last 17. */
	assert_int_equal(number_of(summary, "seen_seconds"), 43);
	assert_int_equal((int64_t)(json_number_value(json_object_get(memory, "lost")) * HOUR + 0.5),
			 30000 * 17);
	g_autofree char *causes = json_line(json_object_get(summary, "causes"));
	assert_non_null(strstr(causes, "\"missed_release\",\"defect\":null,\"incidents\":1,"
				       "\"critical\":0,\"open\":1,\"findings\":4"));
	assert_int_equal(json_array_size(json_object_get(summary, "repairs")), 2);
	assert_true(json_is_false(json_get_path(summary, "users.complete")));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		site_test(every_amount_counts_for_as_long_as_it_held),
		site_test(a_gap_counts_only_as_far_as_both_sides_show),
		site_test(a_process_that_stood_still_saw_nothing),
		site_test(one_device_given_out_twice_counts_once),
		site_test(delays_users_and_repairs_are_those_of_the_window),
		site_test(licenses_beyond_the_total_are_oversubscribed),
		site_test(a_blocked_node_counts_once_and_each_jobs_licenses_count),
		site_test(each_kind_of_stuck_finding_loses_what_it_blocked_at_the_time),
		site_test(the_periods_cover_what_is_known_and_add_up),
		site_test(each_guarded_change_is_listed_once),
		site_test(without_noted_runs_the_history_tells_what_it_can),
		site_test(the_journals_of_the_release_give_a_summary),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
