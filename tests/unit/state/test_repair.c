#include "protocol/json/repair_json.h"
#include "state/repair/machine.h"
#include "tests/simulation/model.h"
#include "tests/unit/testing.h"

/* Two nodes. On n0 one job stays, and another one has been released `releases` times. */
struct scene {
	struct model *model;
	struct audit *audit;
	struct model_job *staying;
	struct finding *finding; /* about its memory */
	struct repair_memory memory;
	struct repair_policy policy;
};

static struct model_job *start_job(const struct scene *scene, uint32_t node)
{
	struct model_job *job = model_start_job(scene->model, node, 1, MINUTE_MS);

	model_run(scene->model, scene->audit, 10 * SECOND_MS);
	return job;
}

static struct scene set_scene(int releases)
{
	struct scene scene = {
		.model = model_create((struct model_settings){.nodes = 2}, 1),
		.audit = audit_create((struct planner_settings){5000, 10}, 1,
				      (struct audit_listener){0}),
		.policy = {.attended = true,
			   .log_is_current = true,
			   .drain_limit = 1,
			   .excluded = g_hash_table_new(g_str_hash, g_str_equal)},
	};

	repair_memory_init(&scene.memory);
	scene.staying = start_job(&scene, 0);
	model_end_job(scene.model, start_job(&scene, 0), releases, 0);
	model_run(scene.model, scene.audit, 20 * SECOND_MS);
	scene.finding =
		findings_find_open(audit_findings(scene.audit),
				   releases ? FINDING_UNDERCOUNT : FINDING_LEAK, "n0", "mem", NULL);
	assert_non_null(scene.finding);
	return scene;
}

static void end_scene(struct scene *scene)
{
	repair_memory_clear(&scene->memory);
	g_hash_table_unref(scene->policy.excluded);
	audit_destroy(scene->audit);
	model_destroy(scene->model);
}

static void assert_has(const char *text, const char *part)
{
	if (!text || !strstr(text, part))
		fail_msg("wanted '%s' in '%s'", part, text ? text : "nothing");
}

/* Checks one part of the explanation, under the plan of the moment. */
static void assert_told(const struct scene *scene, const char *key, const char *part)
{
	g_autoptr(GPtrArray) plan = repair_plan(scene->audit, &scene->memory, &scene->policy,
						moment_seconds(model_moment(scene->model)));
	g_autoptr(json_t) answer =
		explanation_to_json(scene->finding, audit_find_node(scene->audit, "n0"), plan);

	assert_has(json_get_text(json_object_get(answer, "explanation"), key), part);
}

static void advice_follows_the_plan(void **state UNUSED)
{
	struct scene scene = set_scene(2);

	assert_told(&scene, "advice", "a partition update that changes no setting");
	scene.policy.rebuild_ban = "it is banned";
	assert_told(&scene, "advice",
		    "to drain n0. It cannot correct the counter now, because it is banned");
	scene.policy.drain_limit = 0;
	assert_told(&scene, "advice",
		    "would do nothing about this now, because it is banned; sledger may drain no "
		    "more nodes (MaxDrainedNodes)");
	g_hash_table_add(scene.policy.excluded, "n0");
	assert_told(&scene, "advice", "RepairExclude");
	end_scene(&scene);
}

static void no_rebuild_is_planned_for_a_job_whose_record_is_wrong(void **state UNUSED)
{
	struct scene scene = set_scene(2);

	findings_open(audit_findings(scene.audit),
		      finding_create(FINDING_JOB_INCONSISTENT, "n0", NULL, "job 1"), 1);
	assert_told(&scene, "advice",
		    "to drain n0. It cannot correct the counter now, because a job's own record");
	end_scene(&scene);
}

static struct finding *open_hazard(const struct scene *scene, const char *node,
				   const char *resource, uint32_t job, uint32_t triggers)
{
	g_autofree char *subject = g_strdup_printf("job %u", job);
	struct finding *hazard = finding_create(FINDING_HAZARD, node, resource, subject);

	hazard->detail = g_strdup("it is bad");
	hazard->hazard.triggers = triggers;
	job_ids_add(hazard->jobs, job);
	findings_open(audit_findings(scene->audit), hazard, 1);
	return hazard;
}

/* The actions of the plan, with their nodes and risks. */
static void assert_plan(const struct scene *scene, const char *wanted)
{
	g_autoptr(GPtrArray) plan = repair_plan(scene->audit, &scene->memory, &scene->policy,
						moment_seconds(model_moment(scene->model)));
	g_autoptr(GString) text = g_string_new(NULL);

	for (guint i = 0; i < plan->len; i++) {
		const struct repair_step *step = plan->pdata[i];
		g_string_append_printf(text, "%s %s %s;", repair_action_names[step->action],
				       step->node ? step->node : "-", risk_names[step->risk]);
	}
	assert_string_equal(text->str, wanted);
}

static void a_shield_is_planned_only_where_it_holds(void **state UNUSED)
{
	struct scene scene = set_scene(0);
	struct finding *hazard = open_hazard(&scene, "n1", "gres/gpu", 7, ANY_REBUILD);

	assert_told(&scene, "advice", "until job 7 ends (no time limit is running");
	hazard->hazard.until = 1800000000;
	assert_told(&scene, "advice", "until job 7 ends (its time limit is at 2027-01-1");
	assert_told(&scene, "advice", "--shield' drains the nodes at risk first");
	scene.policy.purpose = PURPOSE_SHIELDED_CURE;
	assert_plan(&scene, "drain n1 shielded;rebuild - none;");
	scene.policy.drain_limit = 0;
	assert_told(&scene, "advice",
		    "'sledger repair --shield' cannot be used, because n1 cannot be drained");
	finding_set_text(&hazard->resource, g_strdup("cpu"));
	assert_plan(&scene, "leave n1 accepted;rebuild - none;");
	for (uint32_t job = 8; job < 14; job++)
		job_ids_add(hazard->jobs, job);
	scene.finding = hazard;
	assert_told(&scene, "advice",
		    "jobs 7, 8, 9, 10, 11 and 2 more end (the last time limit is at ");
	end_scene(&scene);
}

static void only_a_reconfigure_is_advised_for_usage(void **state UNUSED)
{
	struct scene scene = set_scene(2);
	const uint32_t recount = REBUILD_BIT(REBUILD_RECONFIGURE) | REBUILD_BIT(REBUILD_RESTART);

	model_rebuild(scene.model, REBUILD_PARTITION_UPDATE, NULL);
	model_run(scene.model, scene.audit, 20 * SECOND_MS);
	scene.finding = finding_create(FINDING_USAGE_UNDERCOUNT, NULL, "license", "foo");
	scene.finding->counter.scope = g_intern_static_string("license");
	scene.finding->defect = g_strdup("a_defect");
	scene.finding->culprit = 7;
	findings_open(audit_findings(scene.audit), scene.finding, 1);
	assert_plan(&scene, "leave - none;");
	open_hazard(&scene, NULL, "license", 8, recount)->defect = g_strdup("a_defect");
	assert_told(&scene, "advice", "itself: run 'sledger guard -- scontrol reconfigure'");
	open_hazard(&scene, NULL, "license", 7, recount)->defect = g_strdup("a_defect");
	assert_told(&scene, "advice", "A reconfigure would not help");
	assert_told(&scene, "advice", "until job 7 ends");
	scene.policy.purpose = PURPOSE_GUARD;
	scene.policy.threat.triggers = REBUILD_BIT(REBUILD_RECONFIGURE);
	assert_plan(&scene, "leave - accepted;");
	scene.policy = (struct repair_policy){.drain_limit = 1, .excluded = scene.policy.excluded};
	assert_plan(&scene, "");
	end_scene(&scene);
}

static void an_undercount_is_explained(void **state UNUSED)
{
	struct scene scene = set_scene(2);
	struct counter_part *counter = &scene.finding->counter;

	assert_told(&scene, "cause", "Job 2 had its resources freed twice.");
	assert_told(&scene, "risk", "on n0 as free that jobs are using");
	assert_told(&scene, "forecast",
		    "When job 1 ends, Slurm will log an underflow error that names it");
	counter->capacity = counter->ledger - 5;
	assert_told(&scene, "risk", "Jobs already hold 5 MB more than n0 has");

	struct model_job *third = start_job(&scene, 0);
	const uint64_t smaller = (uint64_t)MIN(third->shares[0].amounts.memory,
					       scene.staying->shares[0].amounts.memory);
	const uint64_t larger = (uint64_t)MAX(third->shares[0].amounts.memory,
					      scene.staying->shares[0].amounts.memory);
	counter->controller = 0;
	assert_told(&scene, "forecast", "When any of jobs 1, 3 ends, Slurm will log an underflow");
	counter->controller = smaller;
	assert_told(&scene, "forecast", "ended now, Slurm would log an underflow");
	counter->controller = larger;
	assert_told(&scene, "forecast",
		    "Slurm will log an underflow error at the latest when the last of jobs 1, 3");
	ledger_find_job(audit_ledger(scene.audit), 1)->record.end_time = 20;
	ledger_find_job(audit_ledger(scene.audit), 3)->record.end_time = 10;
	assert_told(&scene, "forecast",
		    "time limits, Slurm will log an underflow error at the end of job 1");
	end_scene(&scene);
}

static void a_leak_is_explained_until_it_is_cured(void **state UNUSED)
{
	struct scene scene = set_scene(0);

	assert_told(&scene, "cause",
		    "Job 2 ended or left the node, but Slurm never freed its resources.");
	assert_told(&scene, "risk", "on n0 cannot be scheduled");
	model_rebuild(scene.model, REBUILD_PARTITION_UPDATE, NULL);
	model_run(scene.model, scene.audit, 20 * SECOND_MS);
	assert_told(&scene, "risk", "This finding is closed");
	end_scene(&scene);
}

static void no_job_is_blamed_beyond_the_evidence(void **state UNUSED)
{
	struct scene scene = set_scene(2);
	struct finding *finding = scene.finding;
	const struct timeline_entry line = {.job = 7, .blame = BLAME_BYSTANDER, .lines = 3};

	g_array_set_size(finding->faults, 0);
	g_array_set_size(finding->candidates, 0);
	finding->culprit = 0;
	assert_told(&scene, "cause", "A job had its resources freed twice.");
	finding->cause = CAUSE_UNKNOWN;
	assert_told(&scene, "cause", "Unknown");
	job_ids_add(finding->candidates, 2);
	assert_told(&scene, "cause", "probably job 2, but that is not proved");
	job_ids_add(finding->candidates, 5);
	assert_told(&scene, "cause", "any of jobs 2, 5; sledger cannot tell which");
	finding_add_to_timeline(finding, line);
	assert_told(&scene, "cleared", "names job 7, but that job is not the cause");
	assert_text(explain_timeline_entry(&line),
		    "Slurm logs 3 underflow lines for job 7, which is not the cause");
	end_scene(&scene);
}

static void a_failed_script_taints_the_drains_that_it_may_concern(void **state UNUSED)
{
	struct scene scene = set_scene(2);
	GHashTable *drains = scene.memory.drains;
	const struct ledger *ledger = audit_ledger(scene.audit);
	const struct drain *first = drains_add(drains, "n0", "reason", 1);
	const struct drain *second = drains_add(drains, "n1", "reason", 1);
	struct log_event event = {.kind = LOG_EVENT_SCRIPT_FAILED, .job = 1};

	assert_true(drains_take_log_event(drains, ledger, &event));
	assert_non_null(first->taint);
	assert_null(second->taint);
	assert_false(drains_take_log_event(drains, ledger, &event));
	event.job = 99;
	assert_true(drains_take_log_event(drains, ledger, &event));
	assert_has(second->taint, "a node that the log does not name");
	end_scene(&scene);
}

static void the_other_sidecars_drain_is_known_from_the_log(void **state UNUSED)
{
	g_autoptr(GHashTable) drains = drains_create();
	const struct log_event event = {
		.kind = LOG_EVENT_NODE_REASON,
		.node = "n1",
		.line = "reason set to: sledger: finding 42 undercount of mem"};

	assert_true(drains_take_log_event(drains, NULL, &event));
	const struct drain *drain = g_hash_table_lookup(drains, "n1");
	assert_true(drain->foreign && drain->logged && !drain->taint);
	assert_int_equal(drain->finding, 42);
}

static void keep_document(void *context, const struct repair_memory *memory)
{
	json_decref(*(json_t **)context);
	*(json_t **)context = repair_memory_to_json(memory);
}

/* What is stored after a late load of a paused and stopped memory, as the first release wrote it.
 * `until` is what an admin has said before that, if not negative. */
static json_t *load_late(int64_t until)
{
	g_autoptr(json_t) released =
		json_parse_object("{\"paused_until\": 500, \"paused_by\": \"before\", \"stopped\": "
				  "\"why\", \"drains\": []}",
				  NULL);
	g_autoptr(GHashTable) excluded = g_hash_table_new(NULL, NULL);
	const struct repair_situation situation = {.now = {SECOND_MS, SECOND_MS}};
	struct audit *audit =
		audit_create((struct planner_settings){5000, 10}, 1, (struct audit_listener){0});
	json_t *document = NULL;
	struct repair_machine *machine = repair_machine_create(
		audit, (struct repair_settings){.mode = REPAIR_AUTO, .excluded = excluded},
		(struct repair_effects){.context = &document, .store = keep_document});
	struct repair_memory stored;

	if (until >= 0)
		repair_take_pause(machine, until, "since", &situation);
	assert_null(document);
	assert_has(repair_objection(machine, &situation), "has not yet read its journal");
	repair_memory_init(&stored);
	repair_memory_from_json(released, &stored);
	repair_take_memory(machine, &stored, &situation);
	assert_null(repair_objection(machine, &situation));
	assert_int_equal(findings_find_open(audit_findings(audit), FINDING_BLIND, NULL, NULL,
					    "repair") != NULL,
			 until != 0);
	repair_take_shutdown(machine);
	repair_machine_destroy(machine);
	audit_destroy(audit);
	return document;
}

static void the_admins_last_word_outlives_a_late_load(void **state UNUSED)
{
	g_autoptr(json_t) untouched = load_late(-1);
	g_autoptr(json_t) paused = load_late(900);
	g_autoptr(json_t) resumed = load_late(0);

	assert_int_equal(json_get_number(untouched, "paused_until"), 500);
	assert_string_equal(json_get_text(untouched, "stopped"), "why");
	assert_false(json_get_flag(untouched, "still_contains"));
	assert_int_equal(json_get_number(paused, "paused_until"), 900);
	assert_string_equal(json_get_text(paused, "paused_by"), "since");
	assert_string_equal(json_get_text(paused, "stopped"), "why");
	assert_int_equal(json_get_number(resumed, "paused_until"), 0);
	assert_null(json_get_text(resumed, "stopped"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(advice_follows_the_plan),
		cmocka_unit_test(no_rebuild_is_planned_for_a_job_whose_record_is_wrong),
		cmocka_unit_test(a_shield_is_planned_only_where_it_holds),
		cmocka_unit_test(only_a_reconfigure_is_advised_for_usage),
		cmocka_unit_test(an_undercount_is_explained),
		cmocka_unit_test(a_leak_is_explained_until_it_is_cured),
		cmocka_unit_test(no_job_is_blamed_beyond_the_evidence),
		cmocka_unit_test(a_failed_script_taints_the_drains_that_it_may_concern),
		cmocka_unit_test(the_other_sidecars_drain_is_known_from_the_log),
		cmocka_unit_test(the_admins_last_word_outlives_a_late_load),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
