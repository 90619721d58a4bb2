/* From the lines of old logs to incidents. */
#include "protocol/json/incident_json.h"
#include "protocol/text/log_scanner.h"
#include "state/forensics/incident.h"
#include "tests/unit/testing.h"

#define START "sched: Allocate JobId=7 NodeList=n1 #CPUs=1"
#define EXIT "_job_complete: JobId=7 WEXITSTATUS 0"
#define RECONFIGURE "Processing RPC: REQUEST_RECONFIGURE from uid=0"
#define UNDERFLOW_OF(node, job)                                                                    \
	"error: node " node " memory is under-allocated (0-500) for JobId=" job
#define UNDERFLOW UNDERFLOW_OF("n1", "7")

enum {
	EPOCH = 1930000000,
	DAY = 86400,
};

struct line {
	int32_t second;
	const char *text; /* NULL ends a log */
};

struct scan {
	struct log_history *history;
	GPtrArray *incidents;
};

static void scan_clear(struct scan *scan)
{
	g_ptr_array_unref(scan->incidents);
	log_history_destroy(scan->history);
}

#define SCAN __attribute__((cleanup(scan_clear))) struct scan

static void feed(struct log_history *history, const char *text)
{
	g_autoptr(text_file) file = text_file_from_bytes(text, strlen(text), NULL);

	assert_int_equal(log_scan(file, EPOCH + 30 * DAY, history).unreadable, 0);
}

static struct scan conclude(struct log_history *history, const char *version)
{
	log_history_finish(history);
	return (struct scan){history, scan_incidents_find(history, version, hostlist_names_any)};
}

static struct scan scan_text(const char *text, const char *version)
{
	struct log_history *history = log_history_create(0, 0);

	feed(history, text);
	return conclude(history, version);
}

static struct scan scan_case(const char *name)
{
	g_autofree char *path = g_build_filename("cases", name, NULL);
	g_autofree char *text = NULL;

	assert_true(g_file_get_contents(path, &text, NULL, NULL));
	return scan_text(text, NULL);
}

static void append_line(GString *log, struct line line)
{
	g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc(EPOCH + line.second);
	g_autofree char *stamp = g_date_time_format(time, "%FT%T");

	g_string_append_printf(log, "[%s.000] %s\n", stamp, line.text);
}

static char *log_of(const struct line *lines)
{
	GString *log = g_string_new(NULL);

	for (; lines->text; lines++)
		append_line(log, *lines);
	return g_string_free(log, FALSE);
}

static struct scan scan_lines(const struct line *lines, const char *version)
{
	g_autofree char *log = log_of(lines);

	return scan_text(log, version);
}

static const struct scan_incident *only(const struct scan *scan)
{
	assert_int_equal(scan->incidents->len, 1);
	return scan->incidents->pdata[0];
}

static void a_verdict_is_no_stronger_than_the_evidence(void **state UNUSED)
{
	static const struct {
		enum scan_verdict verdict;
		struct line lines[5];
	} cases[] = {
		{SCAN_UNDETERMINED, {{0, START}, {10, UNDERFLOW}}},
		{SCAN_FINISHED_JOB_RELEASE, {{0, START}, {10, EXIT}, {10, UNDERFLOW}}},
		{SCAN_FINISHED_JOB_RELEASE, {{0, START}, {10, UNDERFLOW}, {12, EXIT}}},
		{SCAN_DRY_RUN_RELEASE, {{0, START}, {10, UNDERFLOW}, {13, EXIT}}},
		{SCAN_FINISHED_JOB_RELEASE, {{10, UNDERFLOW}, {60, EXIT}, {60, UNDERFLOW}}},
		{SCAN_UNDETERMINED, {{10, UNDERFLOW}, {40, "_job_complete: JobId=7 WTERMSIG 9"}}},
		{SCAN_DRY_RUN_RELEASE,
		 {{10, UNDERFLOW}, {400, "_job_complete: JobId=7 WTERMSIG 9"}}},
		{SCAN_UNDETERMINED,
		 {{0, START}, {5, "Requeuing JobId=7"}, {8, START}, {10, UNDERFLOW}}},
		{SCAN_UNDETERMINED, {{10, UNDERFLOW}, {70, UNDERFLOW}}},
		{SCAN_DRY_RUN_RELEASE, {{10, UNDERFLOW}, {70, UNDERFLOW}, {130, UNDERFLOW}}},
		{SCAN_STEP_COUNTER, {{10, "error: _step_dealloc_lps: mem underflow for 7.0"}}},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		SCAN scan = scan_lines(cases[i].lines, NULL);
		if (only(&scan)->verdict != cases[i].verdict)
			fail_msg("case %zu is %s", i, scan_verdict_names[only(&scan)->verdict]);
	}
}

static void a_flood_takes_many_lines_in_little_time(void **state UNUSED)
{
	g_autoptr(GString) fast = g_string_new(NULL);
	g_autoptr(GString) slow = g_string_new(NULL);

	for (int32_t i = 0; i < 520; i++) {
		append_line(fast, (struct line){i / 100, UNDERFLOW});
		append_line(slow, (struct line){i * 60, UNDERFLOW});
	}
	SCAN flood = scan_text(fast->str, NULL);
	SCAN trickle = scan_text(slow->str, NULL);
	g_autoptr(GPtrArray) findings = scan_incident_findings(only(&flood), 1);
	const struct finding *finding = findings->pdata[0];

	assert_int_equal(only(&trickle)->verdict, SCAN_DRY_RUN_RELEASE);
	assert_int_equal(finding->kind, FINDING_LOG_FLOOD);
	assert_int_equal(finding->lines, 520);
	assert_int_equal(finding->flood.lines_per_second, 50);
}

static void lines_join_by_job_or_by_node_until_a_rebuild(void **state UNUSED)
{
	static const struct {
		guint incidents;
		struct line lines[4];
	} cases[] = {
		{1, {{0, UNDERFLOW}, {DAY, UNDERFLOW_OF("n1", "8")}}},
		{2, {{0, UNDERFLOW}, {DAY + 1, UNDERFLOW_OF("n1", "8")}}},
		{2, {{0, UNDERFLOW}, {5, RECONFIGURE}, {9, UNDERFLOW_OF("n1", "8")}}},
		{1, {{0, UNDERFLOW}, {5, RECONFIGURE}, {9, UNDERFLOW_OF("n2", "7")}}},
		{2, {{0, UNDERFLOW}, {0, UNDERFLOW_OF("n2", "8")}}},
		{1, {{0, UNDERFLOW}, {1, UNDERFLOW_OF("n2", "8")}, {2, UNDERFLOW_OF("n2", "7")}}},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		SCAN scan = scan_lines(cases[i].lines, NULL);
		if (scan.incidents->len != cases[i].incidents)
			fail_msg("case %zu has %u incidents", i, scan.incidents->len);
	}
}

static void ticket_2353_is_blamed_on_the_suspended_job(void **state UNUSED)
{
	SCAN scan = scan_case("ticket-2353/slurmctld.log");
	const struct scan_incident *incident = only(&scan);
	g_autoptr(GPtrArray) findings = scan_incident_findings(incident, 40);

	assert_string_equal(incident->version, "15.08.6");
	assert_string_equal(incident->defect->name, "suspended_job_lost");
	assert_text(job_ids_format(incident->jobs), "2, 3");
	assert_true(findings->len >= 2);
	for (guint i = 0; i < findings->len; i++) {
		const struct finding *finding = findings->pdata[i];
		assert_int_equal(finding->id, 40 + i);
		assert_int_equal(finding->cause, CAUSE_LOST_ON_REBUILD);
		assert_int_equal(finding->culprit, 2);
		assert_false(finding->confirmed);
	}
}

static void real_logs_give_their_causes(void **state UNUSED)
{
	SCAN twice = scan_case("logs/real-release-twice.26.05.5.log");
	SCAN shrunk = scan_case("logs/real-shrink-then-rebuild.22.05.8.log");
	SCAN timeout = scan_case("logs/plain-1508-timeout.log");
	SCAN running = scan_case("logs/plain-2108-running-job.log");

	assert_int_equal(only(&twice)->verdict, SCAN_FINISHED_JOB_RELEASE);
	assert_null(only(&twice)->defect);
	assert_non_null(only(&shrunk)->defect);
	assert_text(job_ids_format(only(&shrunk)->suspects), "2");
	assert_int_equal(only(&timeout)->time_limit->job, 88412);
	assert_int_equal(only(&running)->verdict, SCAN_DRY_RUN_RELEASE);
	assert_int_equal(only(&running)->rebuild_after->happening, HAPPENING_RECONFIGURE);
}

static void a_message_counts_once_however_it_was_logged(void **state UNUSED)
{
	SCAN doubled = scan_case("logs/journal-doubled.log");
	SCAN folded = scan_case("logs/syslog-repeated.log");

	assert_int_equal(only(&doubled)->lines, 4);
	assert_int_equal(only(&doubled)->events, 2);
	assert_int_equal(only(&folded)->events, 58);
}

static void a_refused_job_is_a_victim(void **state UNUSED)
{
	SCAN scan = scan_case("logs/over-allocated.log");
	const struct scan_incident *incident = scan.incidents->pdata[1];
	g_autoptr(GPtrArray) findings = scan_incident_findings(incident, 1);
	const struct finding *finding = findings->pdata[0];

	assert_int_equal(incident->verdict, SCAN_OVERCOMMIT);
	assert_text(job_ids_format(incident->victims), "6003");
	assert_int_equal(finding->kind, FINDING_OVERCOMMIT);
	assert_text(job_ids_format(finding->jobs), "6002");
}

static void a_defect_is_named_only_for_its_releases(void **state UNUSED)
{
	static const struct {
		const char *defect;
		const char *last_with;
		const char *first_without;
		struct line lines[5];
	} cases[] = {
		{"release_after_health_check",
		 "16.05.0",
		 "16.05.1",
		 {{0, "Time limit exhausted for JobId=7"},
		  {5, RECONFIGURE},
		  {60, "error: gres/craynetwork: job 7 node nid1 gres count underflow (0 1)"}}},
		{"device_counters_after_restart",
		 "18.08.5",
		 "18.08.6",
		 {{0, START},
		  {99, "slurmctld version VERSION started"},
		  {200, "error: gres/gpu: job 7 dealloc node n1 topo gres count underflow (0 1)"}}},
		{"step_gres_after_rebuild",
		 "23.11.9",
		 "24.05.0",
		 {{0, START},
		  {99, RECONFIGURE},
		  {200, "error: gres/gpu: _step_dealloc StepId=7.0 dealloc count underflow"}}},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *log = log_of(cases[i].lines);
		g_auto(GStrv) halves = g_strsplit(log, "VERSION", 2);
		g_autofree char *old_log = g_strjoinv(cases[i].last_with, halves);
		g_autofree char *new_log = g_strjoinv(cases[i].first_without, halves);
		SCAN with = scan_text(old_log, cases[i].last_with);
		SCAN without = scan_text(new_log, cases[i].first_without);
		assert_non_null(only(&with)->defect);
		assert_string_equal(only(&with)->defect->name, cases[i].defect);
		assert_null(only(&without)->defect);
	}
}

static void an_unfixed_defect_is_named_on_a_far_later_release(void **state UNUSED)
{
	g_autofree char *log = NULL;

	assert_true(g_file_get_contents("cases/logs/real-shrink-then-rebuild.22.05.8.log", &log,
					NULL, NULL));
	g_auto(GStrv) parts = g_strsplit(log, "22.05.8", -1);
	g_autofree char *later_log = g_strjoinv("40.05.0", parts);
	SCAN scan = scan_text(later_log, "40.05.0");
	g_autoptr(json_t) incident = scan_incident_to_json(only(&scan), scan.history);

	assert_non_null(only(&scan)->defect);
	assert_string_equal(only(&scan)->defect->name, "lost_node");
	assert_string_equal(json_get_text(json_object_get(incident, "defect"), "name"),
			    "shrunk_job_devices");
}

static void files_can_come_in_any_order(void **state UNUSED)
{
	g_autofree char *newer = log_of((const struct line[]){{50, EXIT}, {50, UNDERFLOW}, {0}});
	g_autofree char *older =
		log_of((const struct line[]){{0, START}, {9, RECONFIGURE}, {9, UNDERFLOW}, {0}});
	struct log_history *history = log_history_create(0, 0);
	uint64_t line = 0;

	feed(history, newer);
	feed(history, older);
	SCAN scan = conclude(history, NULL);
	const struct scan_incident *incident = only(&scan);

	assert_int_equal(incident->verdict, SCAN_FINISHED_JOB_RELEASE);
	assert_int_equal(incident->rebuild_before->happening, HAPPENING_RECONFIGURE);
	log_history_locate(history, incident->first, &line);
	assert_int_equal(line, 3);
	log_history_locate(history, incident->last, &line);
	assert_int_equal(line, 2);
}

static void a_window_leaves_out_symptoms_but_not_their_context(void **state UNUSED)
{
	g_autofree char *log = log_of((const struct line[]){{0, UNDERFLOW_OF("n2", "5")},
							    {1, EXIT},
							    {20, UNDERFLOW},
							    {31, UNDERFLOW_OF("n3", "9")},
							    {0}});
	struct log_history *history =
		log_history_create((EPOCH + INT64_C(10)) * 1000, (EPOCH + INT64_C(30)) * 1000);

	feed(history, log);
	SCAN scan = conclude(history, NULL);
	assert_text(job_ids_format(only(&scan)->jobs), "7");
	assert_int_equal(only(&scan)->verdict, SCAN_FINISHED_JOB_RELEASE);
}

static void memory_is_bounded(void **state UNUSED)
{
	struct log_history *history = log_history_create(0, 0);
	struct log_origin origin = {0};

	log_history_begin_file(history, "many");
	for (uint32_t job = 1; job <= SYMPTOM_LIMIT + 3; job++) {
		origin = (struct log_origin){.time_ms = job * INT64_C(100000),
					     .line = origin.line + 2};
		log_history_take(history,
				 &(struct log_event){.kind = LOG_EVENT_REBUILD,
						     .happening = HAPPENING_REBUILD},
				 &origin);
		log_history_take(history,
				 &(struct log_event){.kind = LOG_EVENT_UNDERFLOW,
						     .job = job,
						     .line = "",
						     .node = "n1",
						     .resource = "mem"},
				 &origin);
	}
	assert_int_equal(history->symptoms->len, SYMPTOM_LIMIT);
	assert_int_equal(history->dropped_lines, 3);
	assert_in_range(history->rebuilds->len, MILESTONE_LIMIT / 2, MILESTONE_LIMIT);
	log_history_destroy(history);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_verdict_is_no_stronger_than_the_evidence),
		cmocka_unit_test(a_flood_takes_many_lines_in_little_time),
		cmocka_unit_test(lines_join_by_job_or_by_node_until_a_rebuild),
		cmocka_unit_test(ticket_2353_is_blamed_on_the_suspended_job),
		cmocka_unit_test(real_logs_give_their_causes),
		cmocka_unit_test(a_message_counts_once_however_it_was_logged),
		cmocka_unit_test(a_refused_job_is_a_victim),
		cmocka_unit_test(a_defect_is_named_only_for_its_releases),
		cmocka_unit_test(an_unfixed_defect_is_named_on_a_far_later_release),
		cmocka_unit_test(files_can_come_in_any_order),
		cmocka_unit_test(a_window_leaves_out_symptoms_but_not_their_context),
		cmocka_unit_test(memory_is_bounded),
	};

	g_setenv("TZ", "UTC", TRUE);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
