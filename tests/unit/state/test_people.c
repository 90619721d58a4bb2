/* Whom a finding hurts, why a job waits, and the overview behind `status`. */
#include "protocol/json/filter_json.h"
#include "protocol/json/job_request_json.h"
#include "protocol/json/repair_json.h"
#include "protocol/report/report.h"
#include "protocol/views/status_json.h"
#include "protocol/views/story_json.h"
#include "state/base/shared_text.h"
#include "state/observation/job_name.h"
#include "state/people/people.h"
#include "state/repair/drains.h"
#include "tests/unit/script.h"

#define RESOURCES(fields) "{\"waits_for\":\"resources\"," fields "}"
#define ONE_NODE(fields) RESOURCES("\"min_nodes\":1,\"max_nodes\":1,\"cpus\":1," fields)
#define MEMORY(megabytes) "\"memory_on_each_node_mb\":" #megabytes

static struct job_record *own(struct job_record *job, const char *user)
{
	job->profile.user = g_intern_string(user);
	job->profile.state = g_intern_static_string("RUNNING");
	job->partition = g_intern_static_string("main");
	return job;
}

static struct script *begin(void **state, const char *gres, const char *idle)
{
	struct script *script = script_begin(state, "22.05.8", gres, idle);

	script->n1.reading.partitions = g_intern_static_string("main,near");
	script->n1.reading.features = g_intern_static_string("fast,new");
	script->n2.reading.partitions = script->n3.reading.partitions =
		g_intern_static_string("main");
	script_audit(script);
	return script;
}

/* n1 has 14,000 MB free as counted and 44,000 in truth; n2 and n3 have 4,000. */
static struct script *leak_memory(void **state)
{
	struct script *script = begin(state, "gpu:a100:4", "gpu:a100:0(IDX:N/A)");

	own(script_start(script, 1, "n1 0 20000"), "alice");
	own(script_start(script, 2, "n2 0 60000; n3 0 60000"), "bob");
	script->n1.memory_error = 30000;
	assert_findings(script, "leak n1 mem");
	return script;
}

static struct job_record *submit(struct script *script, uint32_t id, const char *needs)
{
	job_record_clear(&script->jobs[id]);
	script->jobs[id] = (struct job_record){.id = id, .has_priority = true};
	script->jobs[id].profile.needs = shared_text(needs);
	return own(&script->jobs[id], "carol");
}

static char *told_of(const struct script *script, const struct job_record *job, const char *key)
{
	g_autoptr(json_t) view = job_story_view(script->audit, job, VIEWER_ADMIN);

	return g_strdup(json_get_text(json_object_get(view, "explanation"), key));
}

#define assert_obstacle(script, needs, wanted)                                                     \
	assert_made_text(told_of(script, submit(script, 9, needs), "obstacle"), wanted)

static void assert_verdict_has(const struct script *script, const struct job_record *job,
			       const char *part)
{
	g_autofree char *verdict = told_of(script, job, "verdict");

	if (!strstr(verdict, part))
		fail_msg("'%s' is not in '%s'", part, verdict);
}

static void a_leak_is_blamed_only_where_it_makes_the_difference(void **state)
{
	static const char *const cases[][2] = {
		{ONE_NODE(MEMORY(30000)), "certain"},
		{ONE_NODE(MEMORY(44001)), "none"},
		{ONE_NODE(MEMORY(14000)), "none"},
		{ONE_NODE("\"all_memory\":true"), "none"},
		{ONE_NODE(MEMORY(30000) ",\"features\":\"old|fast&new\""), "certain"},
		{ONE_NODE(MEMORY(30000) ",\"features\":\"[fast*1]\""), "possible"},
		{ONE_NODE(MEMORY(30000) ",\"features\":\"fast&old\""), "unknown"},
		{ONE_NODE(MEMORY(30000) ",\"excluded\":\"n[1-2]\""), "none"},
		{ONE_NODE(MEMORY(30000) ",\"required\":\"n2\""), "none"},
		{ONE_NODE(MEMORY(30000) ",\"whole_nodes\":true"), "none"},
		{ONE_NODE(MEMORY(30000) ",\"has_other_needs\":true"), "possible"},
		{ONE_NODE(MEMORY(30000) ",\"gres_on_each_node\":\"gres:gpu:a100:4\""), "certain"},
		{ONE_NODE(MEMORY(30000) ",\"gres_on_each_node\":\"gres:gpu:v100:1\""), "none"},
		{ONE_NODE("\"memory_per_gpu_mb\":10000,\"gres_in_all\":\"gres/gpu=3\""), "certain"},
		{RESOURCES(MEMORY(30000) ",\"tasks\":5,\"gres_per_task\":\"gres/gpu=1\""), "none"},
		{RESOURCES("\"cpus\":7,\"memory_per_cpu_mb\":4000"), "certain"},
		{"{\"waits_for\":\"turn\"," MEMORY(30000) "}", "possible"},
	};
	struct script *script = leak_memory(state);

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		print_message("%s\n", cases[i][0]);
		assert_obstacle(script, cases[i][0], cases[i][1]);
	}
	assert_verdict_has(script, submit(script, 9, ONE_NODE(MEMORY(50000))),
			   "n1 has 64000 MB, and runs job 1 (alice) with 20000 MB");
	assert_verdict_has(script, submit(script, 9, NULL), "has not looked at it yet");
	script->n1.reading.reserved = true;
	script_audit(script);
	assert_obstacle(script, ONE_NODE(MEMORY(30000)), "none");
}

/* Whether some choice of `wanted` nodes has that much free on each. */
static bool some_nodes_have(const uint32_t *free_mb, const uint32_t *free_cpus, uint32_t wanted,
			    uint32_t memory_mb, uint32_t cpus)
{
	for (uint32_t choice = 1; choice < 1U << SCRIPT_NODES; choice++) {
		uint32_t count = 0;
		uint32_t sum = 0;
		for (uint32_t k = 0; k < SCRIPT_NODES; k++) {
			const bool fits =
				(choice >> k & 1) && free_mb[k] >= memory_mb && free_cpus[k];
			count += fits;
			sum += fits ? free_cpus[k] : 0;
		}
		if (count == wanted && sum >= cpus)
			return true;
	}
	return false;
}

static void the_fit_agrees_with_trying_every_choice_of_nodes(void **state)
{
	uint32_t blamed = 0;

	for (uint32_t seed = 1; seed <= 150; seed++) {
		g_autoptr(GRand) random = g_rand_new_with_seed(seed);
		struct script *script = begin(state, "", "");
		struct script_node *nodes[] = {&script->n1, &script->n2, &script->n3};
		uint32_t free_mb[2][SCRIPT_NODES];
		uint32_t free_cpus[2][SCRIPT_NODES];

		for (uint32_t k = 0; k < SCRIPT_NODES; k++) {
			const uint32_t held_mb = 8000 * (uint32_t)g_rand_int_range(random, 1, 5);
			const uint32_t cores = (uint32_t)g_rand_int_range(random, 1, 5);
			g_autofree char *share =
				g_strdup_printf("n%u 0-%u %u", k + 1, cores - 1, held_mb);
			script_start(script, k + 1, share);
			nodes[k]->memory_error = INT64_C(16000) * g_rand_int_range(random, 0, 3);
			nodes[k]->cpu_error = 2 * g_rand_int_range(random, 0, 3);
			free_mb[1][k] = 64000 - held_mb;
			free_cpus[1][k] = 8 - cores;
			free_mb[0][k] = free_mb[1][k] - (uint32_t)nodes[k]->memory_error;
			free_cpus[0][k] = free_cpus[1][k] - (uint32_t)nodes[k]->cpu_error;
		}
		script_audit(script);
		for (uint32_t turn = 0; turn < 10; turn++) {
			const uint32_t count = (uint32_t)g_rand_int_range(random, 1, 4);
			const uint32_t memory = 8000 * (uint32_t)g_rand_int_range(random, 1, 8);
			const uint32_t cpus = count * (uint32_t)g_rand_int_range(random, 1, 7);
			g_autofree char *needs = g_strdup_printf(
				RESOURCES("\"min_nodes\":%u,\"max_nodes\":%u,\"cpus\":%u,\"memory_"
					  "on_each_node_mb\":%u"),
				count, count, cpus, memory);
			g_autofree char *obstacle =
				told_of(script, submit(script, 9, needs), "obstacle");
			const bool held_back =
				!some_nodes_have(free_mb[0], free_cpus[0], count, memory, cpus) &&
				some_nodes_have(free_mb[1], free_cpus[1], count, memory, cpus);
			if (strcmp(obstacle, held_back ? "certain" : "none") != 0)
				fail_msg("seed %u: %s for %s", seed, obstacle, needs);
			blamed += held_back;
		}
	}
	assert_true(blamed > 100);
}

static void only_our_own_drain_is_an_obstacle(void **state)
{
	struct script *script = begin(state, "", "");
	const char *const needs = ONE_NODE("\"required\":\"n2\"");

	script->n2.reading.drained = true;
	script->n2.reading.reason = g_strdup("fan");
	script_audit(script);
	assert_obstacle(script, needs, "none");
	g_free(script->n2.reading.reason);
	script->n2.reading.reason = g_strdup(DRAIN_REASON_PREFIX "77 undercount of mem");
	script_audit(script);
	assert_verdict_has(script, submit(script, 9, needs), "sledger's drain of n2 (finding 77)");

	g_autoptr(json_t) status = status_view(script->audit, NULL, 9);
	assert_string_equal(json_get_text(status, "verdict"), "warning");
	assert_made_text(
		json_line(json_object_get(status, "lost_capacity")),
		"[{\"resource\":\"mem\",\"amount\":64000},{\"resource\":\"cpu\",\"amount\":8}]");
}

static void what_is_not_verified_is_not_called_sound(void **state)
{
	struct script *script = begin(state, "", "");
	const struct job_record *unread = own(script_start(script, 1, "n1; n2; n3"), "alice");

	script->n1.memory_error = script->n2.memory_error = script->n3.memory_error = 60000;
	script->n1.cpu_error = script->n2.cpu_error = script->n3.cpu_error = 1;
	script_audit(script);
	assert_obstacle(script, ONE_NODE(MEMORY(30000)), "unknown");
	assert_verdict_has(script, unread, "cannot be told");

	g_autoptr(json_t) status = status_view(script->audit, NULL, 9);
	g_autoptr(json_t) node =
		node_story_view(script->audit, audit_find_node(script->audit, "n1"));
	assert_string_equal(json_get_text(status, "verdict"), "unknown");
	assert_true(g_str_has_prefix(json_string_value(json_get_path(node, "explanation.verdict")),
				     "Not verified"));
}

static void a_leak_is_told_of_its_culprit_and_drawn_as_never_freed(void **state)
{
	struct script *script = begin(state, "", "");
	const struct job_record *job = own(script_start(script, 1, "n1 0 30000"), "alice");

	script_audit(script);
	script_end(script, 1);
	script->now += 3;
	script->n1.memory_error = 30000;
	assert_blame(script, FINDING_LEAK, "n1", "mem", "missed_release 1 -");
	assert_verdict_has(script, job, "Slurm never freed its resources (finding");

	g_autoptr(json_t) history =
		json_pack("[{ss ss sI si} {ss ss sI si}]", "type", "posting", "event", "allocate",
			  "time", (json_int_t)job->start_time, "mem", 30000, "type", "posting",
			  "event", "release", "time", (json_int_t)job->end_time, "mem", 30000);
	g_autoptr(json_t) explained =
		explanation_to_json(script_finding(script, FINDING_LEAK, "n1", "mem"), NULL, NULL);
	g_autoptr(json_t) report = report_of_finding(explained, history, NULL, NULL);
	const json_t *points =
		json_object_get(json_array_get(json_object_get(report, "plots"), 0), "controller");

	assert_true(json_array_size(points) > 1);
	FOR_EACH_JSON (point, points)
		assert_int_equal(json_integer_value(json_array_get(point, 1)), 30000);
}

static void a_finding_keeps_its_people_and_can_be_selected_by_them(void **state)
{
	struct script *script = leak_memory(state);
	struct finding *leak = script_finding(script, FINDING_LEAK, "n1", "mem");
	struct people_watch watch = {.read_request = job_request_from_text};

	submit(script, 5, ONE_NODE(MEMORY(30000)))->profile.array_job = 4;
	submit(script, 6, ONE_NODE(MEMORY(50000)));
	script_audit(script);
	people_follow(&watch, script->audit);

	g_autoptr(json_t) stored = finding_to_json(leak);
	struct finding *restored = finding_from_json(stored);
	g_autoptr(json_t) again = finding_to_json(restored);
	finding_destroy(restored);
	assert_true(json_equal(stored, again));
	assert_made_text(json_line(json_object_get(stored, "waiting_users")), "[\"carol\"]");
	assert_string_equal(json_get_text(json_array_get(json_object_get(stored, "job_details"), 1),
					  "slurm_id"),
			    "4_0");

	static const char *const filters[] = {"+{\"user\":\"x,carol\"}",
					      "-{\"user\":\"bob\"}",
					      "+{\"kind\":\"Leak\"}",
					      "-{\"severity\":\"critical\"}",
					      "+{\"severity\":\"critical,warning\"}",
					      "-{\"until\":5}",
					      "+{\"since\":5}"};
	g_autoptr(json_t) entry = finding_entry(leak, FINDING_OPENED, 5);
	g_autofree char *line = json_line(entry);
	for (size_t i = 0; i < G_N_ELEMENTS(filters); i++) {
		g_autoptr(json_t) request = json_parse_object(filters[i] + 1, NULL);
		struct entry_filter filter = {0};
		assert_true(finding_filter_from_json(request, &filter.findings, NULL));
		assert_int_equal(finding_filter_takes(&filter.findings, leak), *filters[i] == '+');
		assert_int_equal(entry_filter_takes(&filter, line),
				 *filters[i] == '+' || filter.findings.until);
		finding_filter_clear(&filter.findings);
	}

	g_autoptr(json_t) status = status_view(script->audit, NULL, 9);
	g_autoptr(json_t) node =
		node_story_view(script->audit, audit_find_node(script->audit, "n1"));
	assert_int_equal(json_get_number(json_array_get(json_object_get(status, "incidents"), 0),
					 "jobs_waiting"),
			 1);
	assert_int_equal(json_array_size(json_get_path(node, "explanation.waiting")), 1);
}

static void a_running_job_is_told_whom_it_shares_with(void **state)
{
	struct script *script = begin(state, "gpu:a100:4", "gpu:a100:0(IDX:N/A)");
	const struct job_record *first =
		own(script_start(script, 1, "n1 0 100 gpu:a100:1(IDX:0)"), "alice");

	script_use(&script->n1, "gpu:a100:1(IDX:0)");
	script_audit(script);
	assert_verdict_has(script, first, "shares no device or memory");
	script_use(&script->n1, "gpu:a100:0(IDX:N/A)");
	script_audit(script);
	assert_verdict_has(script, first, "can give away what it holds");
	own(script_start(script, 2, "n1 1 100 gpu:a100:1(IDX:0)"), "bob");
	script_use(&script->n1, "gpu:a100:1(IDX:0)");
	script_audit(script);
	people_follow(&(struct people_watch){.read_request = job_request_from_text}, script->audit);
	assert_verdict_has(script, first, "shares a device on n1 with job 2 (bob)");
	script_end(script, 1);
	script_audit(script);
	assert_verdict_has(script, first,
			   "While it ran, gres/gpu index 0 on n1 is held more than once");
}

static void hazards_of_one_defect_are_one_line(void **state)
{
	struct script *script = begin(state, "shard:8", "shard:0");

	own(script_start(script, 1, "n1 0 100 shard:1"), "alice");
	own(script_start(script, 2, "n2 0 100 shard:1"), "bob");
	script_use(&script->n1, "shard:1");
	script_use(&script->n2, "shard:1");
	script_audit(script);

	g_autoptr(json_t) status = status_view(script->audit, NULL, 9);
	const json_t *hazards = json_object_get(status, "hazards");
	assert_int_equal(json_array_size(hazards), 1);
	assert_string_equal(json_get_text(json_array_get(hazards, 0), "nodes"), "n[1-2]");
	assert_string_equal(json_get_text(json_array_get(hazards, 0), "defect"), "untyped_sharing");
}

static void jobs_are_named_as_squeue_does(void **state G_GNUC_UNUSED)
{
	static const char *const names[][2] = {
		{"12", "12"},   {"5_0", "5_0"}, {"7+1", "7+1"}, {"5_[6-9%2]", "5_6"},
		{"0"},          {"5_"},         {"5_4x"},       {"7+[1]"},
		{"4294967296"}, {"-1"},         {"5.batch"},    {""}};

	for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
		struct job_name name;
		assert_int_equal(job_name_parse(names[i][0], &name, NULL), names[i][1] != NULL);
		if (names[i][1])
			assert_made_text(job_name_format(name), names[i][1]);
	}
	const struct job_record task = {.id = 8, .profile = {.array_job = 5, .array_task = 4}};
	assert_true(job_name_matches((struct job_name){JOB_NAME_TASK, 5, 4}, &task));
	assert_false(job_name_matches((struct job_name){JOB_NAME_COMPONENT, 5, 4}, &task));
	assert_false(job_name_matches((struct job_name){JOB_NAME_ID, 5, 0}, &task));
}

static char *letter_about(const char *state, int64_t exit_status, enum acct_reason reason)
{
	g_autoptr(GArray) verdicts = g_array_new(FALSE, FALSE, sizeof(struct acct_verdict));
	struct acct_row job = acct_row_blank();
	struct acct_row step = acct_row_blank();
	const struct acct_verdict verdict = {.row = &step, .reason = reason, .bound = 100 << 20};

	job.label = "5_4";
	job.state_name = state;
	job.state = g_str_equal(state, "OUT_OF_MEMORY") ? ROW_OUT_OF_MEMORY : ROW_ENDED;
	job.exit_status = exit_status;
	step.max_rss_bytes = 500 << 20;
	g_array_append_vals(verdicts, &verdict, reason != ACCT_REASONS);

	struct job_details details = job_details_blank();
	struct end_cause cause =
		end_cause_of(&(struct end_evidence){.row = &job, .details = &details});
	struct job_outcome outcome =
		job_outcome_of(&(struct acct_run){&job, &step, 1, true}, verdicts, &cause);
	char *letter = g_steal_pointer(&outcome.letter);
	job_outcome_clear(&outcome);
	end_cause_clear(&cause);
	job_details_clear(&details);
	return letter;
}

static void the_owner_is_told_what_is_true_of_the_record(void **state G_GNUC_UNUSED)
{
	static const struct {
		const char *state;
		int64_t exit_status;
		enum acct_reason reason;
		const char *part;
	} cases[] = {
		{"FAILED", 7 << 8, ACCT_REASONS,
		 "Your job 5_4 failed with exit code 7. It used 500 MiB"},
		{"FAILED", 11, ACCT_REASONS, "was ended by signal 11"},
		{"TIMEOUT", 0, REASON_UNWAITED_CHILDREN,
		 "disregard the CPU efficiency reported for it. Please ask for more time."},
		{"COMPLETED", 0, REASON_SUMMED_PROCESSES,
		 "at most 100 MiB of memory, not the 500 MiB"},
		{"COMPLETED", 0, REASON_KILL_NOT_RECORDED, "Please ask for more memory"},
		{"OUT_OF_MEMORY", 0, REASON_NO_KERNEL_LOG, "Please ask for more memory"},
		{"OUT_OF_MEMORY", 0, REASON_NO_KILL, "no need to ask for more memory"},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *letter =
			letter_about(cases[i].state, cases[i].exit_status, cases[i].reason);
		if (!strstr(letter, cases[i].part))
			fail_msg("'%s' is not in '%s'", cases[i].part, letter);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scripted_test(a_leak_is_blamed_only_where_it_makes_the_difference),
		scripted_test(the_fit_agrees_with_trying_every_choice_of_nodes),
		scripted_test(only_our_own_drain_is_an_obstacle),
		scripted_test(what_is_not_verified_is_not_called_sound),
		scripted_test(a_leak_is_told_of_its_culprit_and_drawn_as_never_freed),
		scripted_test(a_finding_keeps_its_people_and_can_be_selected_by_them),
		scripted_test(a_running_job_is_told_whom_it_shares_with),
		scripted_test(hazards_of_one_defect_are_one_line),
		cmocka_unit_test(jobs_are_named_as_squeue_does),
		cmocka_unit_test(the_owner_is_told_what_is_true_of_the_record),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
