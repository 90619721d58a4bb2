#include "protocol/json/incident_json.h"
#include "protocol/text/step_list.h"
#include "protocol/views/story_json.h"
#include "state/base/loops.h"
#include "state/base/shared_text.h"
#include "state/repair/plan.h"
#include "state/stuck/stuck_finding.h"
#include "state/stuck/stuck_wording.h"
#include "tests/unit/script.h"

enum {
	STUCK_SECONDS = 30,
	LONG_ENOUGH = 3 * STUCK_SECONDS,
};

#define TIMES_OUT "(times out)"
#define REFUSES "(refuses)"

/* What n1's slurmd answers, as it lists its steps. The other nodes run nothing. */
static const char *steps;
static uint32_t questions_to_n1;

static struct script *begin(void **state, const char *version)
{
	struct script *script = script_begin(state, version, "gpu:4", "gpu:0(IDX:N/A)");

	audit_set_stuck_rules(
		script->audit,
		(struct stuck_rules){STUCK_SECONDS, true, VIEW_OF_DAEMON, hostlist_names_any});
	script->facts.batch_start_timeout = 10;
	script->n1.reading.slurmd_start_time = script->facts.boot_time;
	steps = "NONE";
	questions_to_n1 = 0;
	return script;
}

static void answer(struct script *script, const struct node_question *question)
{
	struct testimony *testimony = testimony_create(question->node);
	const bool is_n1 = question->node == script->n1.reading.name;
	const char *list = is_n1 ? steps : "NONE";

	questions_to_n1 += is_n1;
	testimony->traced_job = question->traced_job;
	if (*list == '(') {
		testimony->outcome =
			g_str_equal(list, TIMES_OUT) ? TESTIMONY_TIMED_OUT : TESTIMONY_FAILED;
		testimony->error = g_strdup(list);
	} else {
		assert_true(step_list_parse(list, testimony));
		testimony->outcome = TESTIMONY_GIVEN;
		testimony->pids = testimony_has_job(testimony, question->traced_job)
					  ? g_strdup("4711")
					  : NULL;
	}
	audit_take_testimony(script->audit, testimony, script_moment(script));
}

static void live(struct script *script, int64_t seconds)
{
	for (const int64_t end = script->now + seconds; script->now < end;) {
		script_round(script);
		g_autoptr(GArray) questions =
			audit_next_questions(script->audit, script_moment(script));
		FOR_EACH_STRUCT (const struct node_question, question, questions)
			answer(script, question);
	}
}

static struct job_record *start_batch(struct script *script, uint32_t job, const char *shares)
{
	struct job_record *record = script_start(script, job, shares);

	record->profile.batch_host = script->n1.reading.name;
	return record;
}

static void set_completing(struct script *script, uint32_t job, bool completing)
{
	script->jobs[job].profile.completing = script->n1.reading.completing = completing;
	shared_text_release(script->jobs[job].profile.completing_on);
	script->jobs[job].profile.completing_on = shared_text(completing ? "n1" : NULL);
}

/* Job 1 runs on n1, and then stays completing while slurmd answers with `list`. */
static void stick(struct script *script, const char *list)
{
	start_batch(script, 1, "n1 0-1 1000");
	steps = "1";
	live(script, 10);
	script_end(script, 1);
	set_completing(script, 1, true);
	steps = list;
}

static void assert_has(const char *text, const char *part)
{
	if (!strstr(text, part))
		fail_msg("wanted '%s' in '%s'", part, text);
}

/* The one open finding. Its detail, risk and advice together contain `words`. */
static const struct finding *assert_only(struct script *script, enum finding_kind kind,
					 const char *blame, const char *words)
{
	const struct finding *finding = script_finding(script, kind, "n1", NULL);
	g_autofree char *wanted = g_strconcat(finding_kinds[kind].name, " n1 -", NULL);

	assert_made_text(script_findings(script), wanted);
	assert_made_text(script_blame(finding), blame);
	g_autofree char *risk = word_stuck_risk(finding);
	g_autofree char *advice = word_stuck_advice(finding);
	g_autofree char *all = g_strjoin(" ", finding->detail, risk, advice, NULL);
	assert_has(all, words);
	return finding;
}

static void assert_job_is_told(const struct script *script, uint32_t job, const char *part)
{
	g_autoptr(json_t) view = job_story_view(script->audit, &script->jobs[job], VIEWER_ADMIN);

	assert_has(json_string_value(json_get_path(view, "explanation.verdict")), part);
}

#define assert_nothing(script) assert_made_text(script_findings(script), "")

static void assert_plan(const struct script *script, bool attended, const char *wanted)
{
	g_autoptr(GHashTable) excluded = g_hash_table_new(g_str_hash, g_str_equal);
	const struct repair_policy policy = {.attended = attended,
					     .log_is_current = true,
					     .drain_limit = 1,
					     .excluded = excluded};
	struct repair_memory memory;
	GString *text = g_string_new(NULL);

	repair_memory_init(&memory);
	g_autoptr(GPtrArray) plan = repair_plan(script->audit, &memory, &policy, script->now);
	FOR_EACH_POINTER (const struct repair_step, step, plan)
		g_string_append_printf(text, "%s %s;", repair_action_names[step->action],
				       step->node);
	repair_memory_clear(&memory);
	assert_made_text(g_string_free(text, FALSE), wanted);
}

static void a_completing_job_gets_the_cause_that_its_node_tells(void **state)
{
	static const struct {
		const char *steps, *blame, *words;
	} cases[] = {
		{"NONE", "epilog_hangs 1 -", "the Epilog or a health check"},
		{"1.0, 1", "unkillable_task 1 -", "(pid 4711)"},
		{"1.extern", "unkillable_task 1 -", "Do not set the node DOWN"},
		{TIMES_OUT, "stuck_stepd 1 -", "slurmstepd of job 1"},
		{REFUSES, "unknown 1 -", "the node has not said why"},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		struct script *script = begin(state, "22.05.8");

		script->facts.has_epilog = true;
		stick(script, cases[i].steps);
		live(script, STUCK_SECONDS - 4);
		assert_nothing(script);
		live(script, LONG_ENOUGH);
		const struct finding *finding =
			assert_only(script, FINDING_STUCK_JOB, cases[i].blame, cases[i].words);
		assert_job_is_told(script, 1, "It is stuck");
		assert_int_equal(finding->first_seen, script->jobs[1].end_time);
		assert_int_equal(stuck_finding_lost(finding, resource_memory()), 64000);
		assert_int_equal(stuck_finding_lost(finding, resource_of_gres("gpu")), 4);
		assert_plan(script, true, "leave n1;");

		set_completing(script, 1, false);
		steps = "NONE";
		script->n1.reading.drained = i == 0; /* as when the Epilog is killed */
		live(script, 4);
		assert_nothing(script);
		assert_parts(finding->resolution,
			     i == 0 ? "n1 is drained|State=RESUME" : "has finished|!RESUME");
	}
}

static void a_silent_node_is_not_asked(void **state)
{
	struct script *script = begin(state, "22.05.8");

	stick(script, "1");
	script->n1.reading.silent = true;
	script_round(script);
	questions_to_n1 = 0;
	live(script, LONG_ENOUGH);
	assert_only(script, FINDING_STUCK_JOB, "silent_node 1 -", "SlurmdTimeout");
	assert_int_equal(questions_to_n1, 0);
}

static void a_hung_script_of_the_controller_blocks_no_node(void **state)
{
	struct script *script = begin(state, "22.05.8");

	script->facts.has_controller_epilog = true;
	stick(script, "NONE");
	set_completing(script, 1, false);
	script->jobs[1].profile.completing = true;
	live(script, LONG_ENOUGH);
	assert_made_text(script_findings(script), "stuck_job - -");
	assert_has(script_finding(script, FINDING_STUCK_JOB, NULL, NULL)->detail,
		   "EpilogSlurmctld");
}

static void a_job_in_its_prolog_is_stuck_and_no_ghost(void **state)
{
	struct script *script = begin(state, "22.05.8");

	start_batch(script, 1, "n1 0-1 1000")->profile.reason = g_intern_string("Prolog");
	live(script, LONG_ENOUGH);
	const struct finding *finding =
		assert_only(script, FINDING_STUCK_JOB, "prolog_hangs 1 -", "time limit");
	assert_int_equal(stuck_finding_lost(finding, resource_memory()), 1000);

	script->jobs[1].profile.reason = NULL;
	steps = "1";
	live(script, LONG_ENOUGH);
	assert_nothing(script);
	assert_null(script_finding(script, FINDING_GHOST_JOB, "n1", NULL));
}

static void a_job_that_is_requeued_in_its_prolog_still_waits_for_that(void **state)
{
	struct script *script = begin(state, "22.05.8");

	script->facts.has_prolog = script->facts.has_epilog = true;
	start_batch(script, 1, "n1 0-1 1000")->profile.reason = g_intern_string("Prolog");
	live(script, 4);
	script_requeue(script, 1);
	script->jobs[1].profile.reason = g_intern_string("BeginTime");
	set_completing(script, 1, true);
	live(script, LONG_ENOUGH);
	assert_only(script, FINDING_STUCK_JOB, "prolog_hangs 1 -", "ended during its Prolog");
}

static void a_job_whose_node_boots_is_not_stuck(void **state)
{
	struct script *script = begin(state, "22.05.8");

	script->facts.has_controller_prolog = script->n1.reading.booting = true;
	start_batch(script, 1, "n1 0-1 1000")->profile.configuring = true;
	live(script, LONG_ENOUGH);
	assert_nothing(script);
	script->n1.reading.booting = false;
	script->n1.reading.slurmd_start_time = script->now;
	live(script, STUCK_SECONDS - 4);
	assert_nothing(script);
	live(script, STUCK_SECONDS);
	assert_only(script, FINDING_STUCK_JOB, "controller_script_hangs 1 -", "PrologSlurmctld");
}

static void a_ghost_is_left_to_a_person_and_keeps_a_drain(void **state)
{
	struct script *script = begin(state, "22.05.8");

	start_batch(script, 1, "n1 0-1 1000; n2 0-1 1000");
	script_start(script, 2, "n1 2 1000"); /* an allocation, which has no script */
	steps = "1";
	live(script, LONG_ENOUGH);
	assert_nothing(script);
	assert_null(drain_node_objection(script->audit, audit_find_node(script->audit, "n1")));

	steps = "1.extern";
	live(script, LONG_ENOUGH);
	const struct finding *finding = assert_only(script, FINDING_GHOST_JOB, "script_missing 1 -",
						    "First make sure that it is dead");
	assert_job_is_told(script, 1, "its script no longer runs on n1");
	assert_int_equal(stuck_finding_lost(finding, resource_memory()), 2000);
	assert_plan(script, false, "");
	assert_plan(script, true, "leave n1;");
	assert_has(drain_node_objection(script->audit, audit_find_node(script->audit, "n1")),
		   "script is missing");

	script_requeue(script, 1);
	steps = "NONE";
	live(script, 4);
	assert_nothing(script);
}

static void one_answer_proves_nothing(void **state)
{
	struct script *script = begin(state, "22.05.8");

	start_batch(script, 1, "n1 0-1 1000");
	for (int turn = 0; turn < 20; turn++) {
		steps = turn % 2 ? "1, 4294901761.0" : "9"; /* the long id is of "srun -Z" */
		for (const uint32_t before = questions_to_n1; questions_to_n1 == before;)
			live(script, 1);
	}
	assert_null(script_finding(script, FINDING_GHOST_JOB, "n1", NULL));
	assert_null(script_finding(script, FINDING_ORPHAN_STEP, "n1", NULL));
}

static void an_orphan_names_the_job_that_has_its_gpus_and_is_contained(void **state)
{
	struct script *script = begin(state, "22.05.8");

	start_batch(script, 1, "n1 0 1000 gpu:2(IDX:0-1)");
	start_batch(script, 2, "n1 1 1000 gpu:1(IDX:2)");
	script_use(&script->n1, "gpu:3(IDX:0-2)");
	steps = "1, 2";
	live(script, 10);
	script_end(script, 1);
	start_batch(script, 3, "n1 0 1000 gpu:2(IDX:0-1)");
	steps = "1, 2, 3";
	live(script, LONG_ENOUGH);
	assert_only(script, FINDING_ORPHAN_STEP, "unkillable_task 1 -",
		    "job 3 has been given its GPUs (index 0-1)");
	assert_job_is_told(script, 1, "A step of it still runs on n1");
	assert_job_is_told(script, 3, "On n1 a step that job 1 left behind is still running");
	assert_job_is_told(script, 2, "left behind");
	assert_plan(script, false, "drain n1;");
	assert_non_null(drain_node_objection(script->audit, audit_find_node(script->audit, "n1")));

	steps = "2, 3";
	live(script, STUCK_SECONDS);
	assert_nothing(script);
	assert_null(drain_node_objection(script->audit, audit_find_node(script->audit, "n1")));
}

/* Each question would cost its slurmd a thread. */
static void a_node_that_timed_out_is_left_alone(void **state)
{
	struct script *script = begin(state, "22.05.8");

	stick(script, TIMES_OUT);
	questions_to_n1 = 0;
	live(script, 600);
	assert_int_equal(questions_to_n1, 1);

	/* DOWN and RESUME ends the job and leaves its step. Later jobs do not lift the restraint.
	 */
	set_completing(script, 1, false);
	for (uint32_t job = 2; job < 6; job++) {
		script_start(script, job, "n1 0 1000");
		live(script, LONG_ENOUGH);
		script_end(script, job);
		live(script, LONG_ENOUGH);
	}
	assert_int_equal(questions_to_n1, 2);

	steps = "NONE";
	script->n1.reading.slurmd_start_time = script->now;
	live(script, 600);
	assert_in_range(questions_to_n1 - 2, 600 / (2 * STUCK_SECONDS), 600 / STUCK_SECONDS);
}

static void a_restraint_outlives_the_daemon(void **state)
{
	struct script *script = begin(state, "22.05.8");

	stick(script, TIMES_OUT);
	live(script, LONG_ENOUGH);
	g_autoptr(GPtrArray) stored = witnesses_restraints(
		stuck_audit_witnesses(audit_stuck(script->audit)), script_moment(script));
	assert_int_equal(stored->len, 1);

	script = begin(state, "22.05.8");
	witnesses_restore(stuck_audit_witnesses(audit_stuck(script->audit)),
			  g_steal_pointer(&stored->pdata[0]));
	stick(script, TIMES_OUT);
	live(script, 600);
	assert_int_equal(questions_to_n1, 0);
	assert_only(script, FINDING_STUCK_JOB, "stuck_stepd 1 -", "slurmstepd");
}

static void no_node_is_asked_if_that_is_turned_off(void **state)
{
	struct script *script = begin(state, "22.05.8");

	audit_set_stuck_rules(
		script->audit,
		(struct stuck_rules){STUCK_SECONDS, false, VIEW_OF_DAEMON, hostlist_names_any});
	stick(script, "1");
	live(script, LONG_ENOUGH);
	assert_only(script, FINDING_STUCK_JOB, "unknown 1 -", "the node was not asked");
	assert_int_equal(questions_to_n1, 0);
}

/* Preflight would tell of it. It is no finding, since every such job would raise an alert. */
static void assert_only_preflight_warns(const struct script *script, const char *defect)
{
	g_autoptr(GPtrArray) hazards =
		g_ptr_array_new_with_free_func((GDestroyNotify)finding_destroy);
	g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);

	assert_made_text(script_hazards(script), "");
	hazards_add_passing(script->audit, hazards, notes);
	assert_int_equal(hazards->len, 1);
	assert_string_equal(((const struct finding *)hazards->pdata[0])->defect, defect);
}

static void reconfigure(struct script *script)
{
	script_hint_at_rebuild(script);
	script->facts.config_time = script->now;
	live(script, 6);
}

static void a_dynamic_node_stays_allocated(void **state)
{
	struct script *script = begin(state, "22.05.8");

	script->n1.reading.dynamic = script->n1.reading.allocated = true;
	script_start(script, 1, "n1 0-7 1000");
	live(script, LONG_ENOUGH);
	assert_only_preflight_warns(script, "dynamic_node_jobs_doubled");
	reconfigure(script);
	script_end(script, 1);
	live(script, STUCK_SECONDS - 4);
	assert_nothing(script);
	live(script, STUCK_SECONDS);
	assert_only(script, FINDING_STUCK_NODE, "job_count_wrong 1 dynamic_node_jobs_doubled",
		    "n1 is ALLOCATED, but no job runs there");
	script->n1.reading.allocated = false;
	live(script, 2);
	assert_nothing(script);
}

static void a_reboot_never_comes(void **state)
{
	struct script *script = begin(state, "22.05.8");

	script->facts.reboots_nodes = script->n1.reading.reboot_requested = true;
	script_start(script, 1, "n1 0-7 1000");
	script_suspend(script, 1);
	live(script, LONG_ENOUGH);
	assert_nothing(script);
	assert_only_preflight_warns(script, "suspended_jobs_doubled");
	reconfigure(script);
	script_end(script, 1);
	live(script, LONG_ENOUGH);
	assert_only(script, FINDING_STUCK_NODE, "job_count_wrong 1 suspended_jobs_doubled",
		    "reboot");
}

static void a_sleeping_node_is_lost_only_by_a_reconfigure(void **state)
{
	struct script *script = begin(state, "22.05.8");
	struct node_reading *node = &script->n1.reading;

	node->asleep = node->power_saving = node->silent = node->cloud = true;
	live(script, LONG_ENOUGH);
	assert_nothing(script);
	assert_made_text(script_hazards(script), "sleeping_node_lost n1 -");
	reconfigure(script);
	assert_only(script, FINDING_STUCK_NODE, "asleep_as_silent - sleeping_node_lost",
		    "State=POWER_DOWN");
	assert_plan(script, false, "");
	assert_plan(script, true, "power_down n1;");

	/* An UNDRAIN leaves the record as it is, and helps until the next reconfigure. */
	live(script, 4);
	audit_take_log_event(
		script->audit,
		&(struct log_event){.kind = LOG_EVENT_NODE_IDLE, .node = "n1", .line = ""},
		script_moment(script));
	live(script, 4);
	assert_nothing(script);
	reconfigure(script);
	assert_made_text(script_findings(script), "stuck_node n1 -");
	assert_int_equal(questions_to_n1, 0);
}

static void a_restart_loses_a_deferred_launch(void **state)
{
	struct script *script = begin(state, "24.11.5");

	script->facts.defers_batch = script->facts.has_prolog = true;
	start_batch(script, 1, "n1 0-1 1000")->profile.reason = g_intern_string("Prolog");
	live(script, 10);
	assert_only_preflight_warns(script, "deferred_launch_lost");
	script_restart(script);
	script->jobs[1].profile.reason = NULL;
	live(script, LONG_ENOUGH);
	assert_only(script, FINDING_GHOST_JOB, "script_missing 1 deferred_launch_lost",
		    "scontrol requeue 1");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scripted_test(a_completing_job_gets_the_cause_that_its_node_tells),
		scripted_test(a_silent_node_is_not_asked),
		scripted_test(a_hung_script_of_the_controller_blocks_no_node),
		scripted_test(a_job_in_its_prolog_is_stuck_and_no_ghost),
		scripted_test(a_job_that_is_requeued_in_its_prolog_still_waits_for_that),
		scripted_test(a_job_whose_node_boots_is_not_stuck),
		scripted_test(a_ghost_is_left_to_a_person_and_keeps_a_drain),
		scripted_test(one_answer_proves_nothing),
		scripted_test(an_orphan_names_the_job_that_has_its_gpus_and_is_contained),
		scripted_test(a_node_that_timed_out_is_left_alone),
		scripted_test(a_restraint_outlives_the_daemon),
		scripted_test(no_node_is_asked_if_that_is_turned_off),
		scripted_test(a_dynamic_node_stays_allocated),
		scripted_test(a_reboot_never_comes),
		scripted_test(a_sleeping_node_is_lost_only_by_a_reconfigure),
		scripted_test(a_restart_loses_a_deferred_launch),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
