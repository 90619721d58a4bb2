/* A copy of a controller against the running one, both scripted. */
#include "protocol/json/job_request_json.h"
#include "state/base/shared_text.h"
#include "state/rehearsal/changes.h"
#include "state/rehearsal/dropouts.h"
#include "state/rehearsal/edits.h"
#include "state/rehearsal/headline.h"
#include "state/rehearsal/job_harms.h"
#include "state/rehearsal/judge.h"
#include "state/rehearsal/keys.h"
#include "state/rehearsal/stand_ins.h"
#include "state/rehearsal/trials.h"
#include "tests/unit/script.h"

#define GPUS "gpu:a100:4"
#define IDLE "gpu:a100:0(IDX:N/A)"

struct stage {
	struct script *live;
	struct script *copy;
	struct rehearsed rehearsed;
	struct inventory *live_inventory;
	struct inventory *copy_inventory;
	struct forecast *forecast;
	GPtrArray *stand_ins;
	struct gres_list gres; /* that the files give n1 */
};

static void add_node(struct inventory *inventory, const char *name)
{
	const struct node_setup node = {g_intern_string(name), g_intern_string("Weight=1"),
					.usable_memory_mb = 64000, .cores = 8};

	g_hash_table_insert(inventory->nodes, (void *)node.name, g_memdup(&node, sizeof node));
}

static struct inventory *usual_inventory(void)
{
	struct inventory *inventory = inventory_create(settings_create());
	const struct partition_setup main = {g_intern_string("main"),
					     g_intern_string("MaxTime=UNLIMITED")};

	for (const char *const *name = (const char *const[]){"n1", "n2", "n3", NULL}; *name; name++)
		add_node(inventory, *name);
	g_hash_table_insert(inventory->partitions, (void *)main.name, g_memdup(&main, sizeof main));
	return inventory;
}

static struct script *controller(const char *version, uint32_t release)
{
	void *state = NULL;

	script_create(&state);
	struct script *script = script_begin(&state, version, GPUS, IDLE);
	script->facts.release = release;
	script->n1.reading.partitions = script->n2.reading.partitions =
		script->n3.reading.partitions = g_intern_string("main");
	return script;
}

static int set_up(void **state)
{
	struct stage *stage = *state = g_new0(struct stage, 1);

	stage->live = controller("24.11.5", 2411);
	stage->copy = controller("24.11.5", 2411);
	stage->live_inventory = usual_inventory();
	stage->copy_inventory = usual_inventory();
	stage->rehearsed = (struct rehearsed){
		{stage->live->audit, stage->live_inventory},
		{stage->copy->audit, stage->copy_inventory, g_hash_table_new(NULL, NULL)},
		.read_request = job_request_from_text};
	script_set_gres(&stage->gres, GPUS);
	g_hash_table_insert(stage->rehearsed.after.new_gres, (void *)g_intern_string("n1"),
			    &stage->gres);
	return 0;
}

static int tear_down(void **state)
{
	struct stage *stage = *state;

	script_destroy((void **)&stage->live);
	script_destroy((void **)&stage->copy);
	inventory_destroy(stage->live_inventory);
	inventory_destroy(stage->copy_inventory);
	g_hash_table_unref(stage->rehearsed.after.new_gres);
	gres_list_clear(&stage->gres);
	forecast_destroy(stage->forecast);
	g_clear_pointer(&stage->stand_ins, g_ptr_array_unref);
	g_free(stage);
	return 0;
}

static struct node_setup *edit_node(const struct stage *stage, const char *name)
{
	return (struct node_setup *)inventory_node(stage->copy_inventory, name);
}

static void start_in_both(const struct stage *stage, uint32_t job, const char *shares)
{
	stage->copy->now = stage->live->now;
	script_start(stage->live, job, shares)->profile.submit_time = stage->live->now;
	script_start(stage->copy, job, shares);
}

static struct job_record *submit(struct script *script, uint32_t job)
{
	script->jobs[job] = (struct job_record){.id = job,
						.has_priority = true,
						.partition = g_intern_string("main"),
						.profile.submit_time = script->now};
	return &script->jobs[job];
}

static void submit_in_both(const struct stage *stage, uint32_t job)
{
	submit(stage->live, job);
	submit(stage->copy, job);
}

/* Saves the state, and starts the copy a little later. */
static void start_copy(struct stage *stage)
{
	stage->live->now += 2;
	stage->rehearsed.began_at = stage->rehearsed.saved_at = stage->copy->now = stage->live->now;
	script_restart(stage->copy);
	for (size_t i = 0; i < SCRIPT_NODES; i++)
		(struct script_node *[]){&stage->copy->n1, &stage->copy->n2, &stage->copy->n3}[i]
			->reading.registered = false;
}

static void begin_forecast(struct stage *stage)
{
	forecast_destroy(stage->forecast);
	stage->forecast = forecast_create(RECONFIGURE_OR_RESTART);
}

static void append_jobs(GString *text, const GArray *jobs)
{
	for (guint i = 0; i < jobs->len; i++)
		g_string_append_printf(text, " %u", g_array_index(jobs, uint32_t, i));
}

/* "SUBJECT [NODE] [RESOURCE] JOB..." of each hazard, then "?KIND NAME... JOB..." of each gap. */
static char *summary(struct forecast *forecast)
{
	GString *text = g_string_new(NULL);

	forecast_finish(forecast, 0);
	for (guint i = 0; i < forecast->hazards->len; i++) {
		const struct finding *hazard = forecast->hazards->pdata[i];
		g_autofree char *words =
			g_strjoin(" ", hazard->subject, hazard->node, hazard->resource, NULL);
		g_string_append_printf(text, "%s%s", text->len ? "; " : "", words);
		append_jobs(text, hazard->jobs);
	}
	for (guint i = 0; i < forecast->gaps->len; i++) {
		const struct gap *gap = forecast->gaps->pdata[i];
		g_string_append_printf(text, "%s?%s", text->len ? "; " : "",
				       gap_kind_names[gap->kind]);
		for (guint k = 0; k < gap->names->len; k++)
			g_string_append_printf(text, " %s", (const char *)gap->names->pdata[k]);
		append_jobs(text, gap->jobs);
	}
	return g_string_free(text, FALSE);
}

/* Reads the copy, and then the running controller. */
static char *judged(struct stage *stage)
{
	script_audit(stage->copy);
	stage->live->now = MAX(stage->live->now, stage->copy->now);
	script_audit(stage->live);
	begin_forecast(stage);
	forecast_add_change(stage->forecast, CHANGE_OF_SETTING, NULL, "SelectTypeParameters",
			    "CR_CORE", "CR_CPU");
	judge_change(&stage->rehearsed, stage->forecast);
	judge_harm(&stage->rehearsed, stage->stand_ins, stage->forecast);
	return summary(stage->forecast);
}

static const struct finding *first_hazard(const struct stage *stage)
{
	return stage->forecast->hazards->pdata[0];
}

static void each_harm_to_a_job_is_told_apart(void **state)
{
	struct stage *stage = *state;
	g_autoptr(GHashTable) complaints = g_hash_table_new(NULL, NULL);

	start_in_both(stage, 1, "n1 0 100");
	start_in_both(stage, 2, "n1 1 100");
	start_in_both(stage, 3, "n1 2 100; n2 2 100");
	start_in_both(stage, 4, "n3 0 100");
	submit_in_both(stage, 5);
	submit_in_both(stage, 6);
	submit(stage->live, 7);
	submit_in_both(stage, 8);
	start_copy(stage);
	assert_text(judged(stage), "jobs lost 7");

	script_end(stage->copy, 1);
	script_requeue(stage->copy, 2);
	script_resize(stage->copy, 3, "n1 2 100");
	script_end(stage->copy, 5);
	stage->copy->jobs[6].has_priority = false;
	stage->copy->jobs[6].profile.reason = g_intern_string("SystemFailure");
	g_hash_table_insert(complaints, GUINT_TO_POINTER(5), (void *)"Invalid partition");
	stage->rehearsed.complaints = complaints;
	assert_text(judged(stage), "jobs failed 5; jobs killed 1; jobs lost 7; jobs requeued 2; "
				   "jobs held 6; jobs shrunk 3");
	assert_string_equal(first_hazard(stage)->detail,
			    "1 pending job would fail; Slurm says \"Invalid partition\"");
	assert_true(finding_is_critical(first_hazard(stage)));
	assert_false(finding_is_critical(stage->forecast->hazards->pdata[4]));
}

static void a_suspended_job_that_the_copy_kills_has_an_old_end_time(void **state)
{
	struct stage *stage = *state;

	start_in_both(stage, 1, "n1 0 100");
	script_suspend(stage->live, 1);
	script_suspend(stage->copy, 1);
	start_copy(stage);
	script_end(stage->copy, 1);
	stage->copy->jobs[1].end_time = stage->copy->jobs[1].suspend_time;
	assert_text(judged(stage), "jobs killed 1");
}

static void what_happens_after_the_save_is_no_harm(void **state)
{
	struct stage *stage = *state;

	start_in_both(stage, 1, "n1 0 100");
	start_in_both(stage, 2, "n1 1 100");
	start_in_both(stage, 3, "n1 2 100; n2 2 100");
	start_in_both(stage, 4, "n3 0 100");
	submit_in_both(stage, 5);
	submit_in_both(stage, 6);
	submit_in_both(stage, 7);
	submit(stage->live, 10); /* while the state was being written */
	start_in_both(stage, 12, "n3 7 100");
	stage->copy->jobs[6].has_priority = false;
	stage->copy->jobs[6].profile.reason = g_intern_string("JobHeldUser");
	start_copy(stage);
	script_end(stage->live, 1);
	script_requeue(stage->live, 2);
	script_resize(stage->live, 3, "n1 2 100");
	script_suspend(stage->live, 4);
	script_start(stage->live, 5, "n2 4-7 60000");
	script_start(stage->live, 8, "n3 4 100")->profile.array_job = 7;
	submit(stage->live, 9);
	script_end(stage->copy, 12);
	stage->copy->jobs[12].profile.reason = g_intern_string("TimeLimit");
	stage->live->jobs[12].end_time = stage->copy->jobs[12].end_time;
	assert_text(judged(stage), "?jobs 3 4 5 8");
}

static void a_job_that_left_its_partition_after_the_save_does_not_end_with_it(void **state)
{
	struct stage *stage = *state;

	submit_in_both(stage, 1);
	stage->copy->jobs[1].partition = g_intern_string("old");
	start_copy(stage);
	script_end(stage->copy, 1);
	assert_text(judged(stage), "");
}

static void what_happens_between_our_read_and_the_save_calls_for_another_read(void **state)
{
	struct stage *stage = *state;

	start_in_both(stage, 1, "n1 0 100");
	start_in_both(stage, 2, "n1 1 100");
	script_audit(stage->live);
	stage->copy->now = stage->live->now;
	script_end(stage->live, 1);
	script_end(stage->copy, 1);
	start_copy(stage);
	script_audit(stage->copy);
	begin_forecast(stage);
	assert_false(job_harms_need_later_read(&stage->rehearsed, stage->forecast));

	script_requeue(stage->live, 2);
	script_requeue(stage->copy, 2);
	script_audit(stage->copy);
	assert_true(job_harms_need_later_read(&stage->rehearsed, stage->forecast));
	assert_text(judged(stage), "");

	submit_in_both(stage, 3);
	script_end(stage->copy, 3);
	script_audit(stage->copy);
	assert_true(job_harms_need_later_read(&stage->rehearsed, stage->forecast));
	assert_text(judged(stage), "jobs failed 3");
}

static void the_next_id_dates_the_save_and_an_array_task_does_not(void **state)
{
	struct stage *stage = *state;

	start_copy(stage);
	submit(stage->live, 3);
	submit(stage->copy, 4)->profile.array_job = 1;
	assert_text(judged(stage), "");

	stage->live->jobs[3].profile.submit_time = stage->rehearsed.saved_at - 1;
	settings_add(stage->copy_inventory->settings, "NEXT_JOB_ID", "4");
	assert_text(judged(stage), "jobs lost 3");
}

static void an_unsaved_job_ends_on_a_node_that_was_down_for_a_moment(void **state)
{
	struct stage *stage = *state;
	g_autoptr(GHashTable) down = g_hash_table_new(NULL, NULL);

	submit_in_both(stage, 1);
	start_copy(stage);
	script_start(stage->live, 1, "n1 0 100");
	g_hash_table_add(down, (void *)g_intern_string("n1"));
	stage->rehearsed.started_down = down;
	assert_text(judged(stage), "jobs unsaved 1");
}

static void an_unsaved_job_ends_by_the_checks_of_a_start(void **state)
{
	struct stage *stage = *state;

	submit_in_both(stage, 1);
	start_copy(stage);
	script_start(stage->live, 1, "n1 0 100 gpu:a100:1(IDX:0)");
	script_use(&stage->live->n1, "gpu:a100:1(IDX:0)");
	assert_text(judged(stage), "?jobs 1");
	for (const char *const *gres =
		     (const char *const[]){"gpu:a100:3", "gpu:a100:8", "gpu:h100:4", "", NULL};
	     *gres; gres++) {
		script_set_gres(&stage->gres, *gres);
		assert_text(judged(stage), "jobs unsaved 1");
	}
	stage->rehearsed.gres_types_edited = true;
	assert_text(judged(stage), "overcommit n1 gres/gpu 1; ?jobs 1");
	script_set_gres(&stage->gres, GPUS);

	edit_node(stage, "n1")->cores = 16;
	assert_text(judged(stage), "jobs unsaved 1");
	edit_node(stage, "n1")->cores = 8;
	stage->copy->n1.reading.down = true;
	assert_text(judged(stage), "jobs unsaved 1; node_drained n1");
	stage->copy->n1.reading.down = false;
	stage->live->jobs[1].partition = g_intern_string("gone");
	assert_text(judged(stage), "jobs unsaved 1");
	stage->live->jobs[1].partition = g_intern_string("main");
	g_hash_table_remove(stage->copy_inventory->nodes, g_intern_string("n1"));
	assert_text(judged(stage), "jobs unsaved 1");
}

static void overcommit_counts_the_jobs_that_would_go_on(void **state)
{
	struct stage *stage = *state;

	start_in_both(stage, 1, "n1 0 20000");
	start_in_both(stage, 2, "n1 1 20000");
	start_copy(stage);
	edit_node(stage, "n1")->usable_memory_mb = 40000;
	assert_text(judged(stage), "");
	script_start(stage->live, 3, "n1 2 1")->profile.submit_time = stage->live->now;
	assert_text(judged(stage), "overcommit n1 mem 1 2 3; ?jobs 3");
	script_end(stage->copy, 2);
	assert_text(judged(stage), "jobs killed 2; ?jobs 3");
}

static void stage_garbled_job(struct stage *stage)
{
	script_start(stage->live, 1, "n1 0 100 gpu:a100:2(IDX:2-3)");
	script_use(&stage->live->n1, "gpu:a100:2(IDX:2-3)");
	script_start(stage->copy, 1, "n1 0 100 gpu:a100:2(IDX:0-1)");
	script_use(&stage->copy->n1, "gpu:a100:2(IDX:0-1)");
	start_copy(stage);
}

static void a_copy_that_agrees_with_its_own_garbled_record_is_wrong(void **state)
{
	struct stage *stage = *state;

	stage_garbled_job(stage);
	assert_text(judged(stage), "miscount n1 gres/gpu 1");

	begin_forecast(stage);
	struct finding *known =
		forecast_add_hazard(stage->forecast, EFFECT_MISCOUNTS, "n1", "gres/gpu", "known");

	known->confirmed = false;
	known->defect = g_strdup("of_the_catalogue");
	judge_change(&stage->rehearsed, stage->forecast);
	assert_int_equal(stage->forecast->hazards->len, 1);
	assert_true(first_hazard(stage)->confirmed);
}

static void gpus_of_an_old_release_wait_for_registration(void **state)
{
	struct stage *stage = *state;

	stage_garbled_job(stage);
	stage->copy->facts.release = 2205;
	assert_text(judged(stage), "");
	edit_node(stage, "n1")->description = g_intern_string("Weight=1\tTmpDisk=5");
	assert_text(judged(stage), "?counters n1");
	stage->copy->n1.reading.registered = true;
	assert_text(judged(stage), "miscount n1 gres/gpu 1");
}

static void a_drift_is_cured_stays_or_grows(void **state)
{
	struct stage *stage = *state;

	start_in_both(stage, 1, "n1 0 20000");
	stage->live->n1.memory_error = -5000;
	start_copy(stage);
	assert_text(judged(stage), "");
	assert_int_equal(stage->forecast->cured->len, 1);
	assert_int_equal(((struct finding *)stage->forecast->cured->pdata[0])->counter.controller,
			 15000);

	stage->copy->n1.memory_error = -5000;
	assert_text(judged(stage), "");
	assert_int_equal(stage->forecast->cured->len, 0);
	assert_string_equal(stage->forecast->notes->pdata[0],
			    "the undercount of mem on node n1 would not be corrected");

	stage->copy->n1.memory_error = -6000;
	assert_text(judged(stage), "miscount n1 mem 1");
	assert_string_equal(first_hazard(stage)->detail,
			    "on n1, Slurm would count 14000 MB in use while its jobs hold 20000");
}

static void a_cured_drift_is_told_as_it_was(void **state)
{
	struct stage *stage = *state;
	struct finding *drift = finding_create(FINDING_LEAK, "n1", "gres/shard", NULL);

	drift->counter.ledger_is_bound = drift->counter.counts_devices = true;
	start_copy(stage);
	assert_text(judged(stage), "");
	forecast_take_drift(stage->forecast, drift, true);
	const struct finding *cured = stage->forecast->cured->pdata[0];
	assert_true(cured->counter.ledger_is_bound && cured->counter.counts_devices);
	finding_destroy(drift);
}

static struct partition_setup *edit_main(const struct stage *stage)
{
	return (struct partition_setup *)inventory_partition(stage->copy_inventory, "main");
}

static void submit_needing(struct stage *stage, uint32_t job, uint32_t minutes, const char *needs)
{
	for (size_t side = 0; side < 2; side++) {
		struct job_record *record = submit(side ? stage->copy : stage->live, job);
		record->profile.time_limit = minutes;
		record->profile.needs = shared_text(needs);
	}
}

static void a_waiting_job_is_stranded_only_if_it_could_start_before(void **state)
{
	struct stage *stage = *state;

	submit_needing(stage, 1, 600, "{\"waits_for\":\"other\",\"min_nodes\":1,\"cpus\":1}");
	submit_needing(stage, 2, 10, "{\"waits_for\":\"turn\",\"min_nodes\":3,\"cpus\":3}");
	submit_needing(stage, 3, 600, "{\"waits_for\":\"turn\",\"min_nodes\":4,\"cpus\":4}");
	start_copy(stage);
	assert_text(judged(stage), "");
	stage->rehearsed.topology_complaint = "switches lack access to 1 nodes: n3";
	assert_text(judged(stage), "jobs stranded 2 3");
	stage->rehearsed.topology_complaint = NULL;
	edit_main(stage)->max_minutes = 60;
	assert_text(judged(stage), "jobs stranded 1");
	assert_string_equal(first_hazard(stage)->detail,
			    "1 waiting job could never start: it asks for 10:00:00, and partition "
			    "main allows 01:00:00 (MaxTime)");
	edit_main(stage)->max_minutes = 0;
	edit_main(stage)->max_nodes = 2;
	assert_text(judged(stage), "jobs stranded 2");
	assert_int_equal(forecast_outcome(stage->forecast), OUTCOME_WARNING);

	edit_main(stage)->max_nodes = 0;
	stage->copy->jobs[1].profile.reason = g_intern_string("PartitionNodeLimit");
	assert_text(judged(stage), "jobs stranded 1");
	stage->copy->jobs[1].partition = stage->live->jobs[1].partition =
		g_intern_string("main,other");
	assert_text(judged(stage), "");

	submit_needing(stage, 4, 10,
		       "{\"waits_for\":\"turn\",\"gres_on_each_node\":\"gres:gpu:1\"}");
	script_set_gres(&stage->gres, "");
	g_hash_table_insert(stage->rehearsed.after.new_gres, (void *)g_intern_string("n2"),
			    &stage->gres);
	g_hash_table_insert(stage->rehearsed.after.new_gres, (void *)g_intern_string("n3"),
			    &stage->gres);
	assert_text(judged(stage), "jobs stranded 4");
	settings_add(stage->copy_inventory->settings, "GresTypes", "nic");
	assert_text(judged(stage), "");
}

/* n1 and n2 are of one kind, and n3 of another. */
static void choose_stand_ins(struct stage *stage, bool gres_conf_edited)
{
	g_autoptr(GHashTable) lines = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	g_autoptr(GPtrArray) left_out = g_ptr_array_new();

	FOR_EACH_VALUE (const struct node_setup, node, stage->live_inventory->nodes) {
		const struct node_line line = {node->name,
					       strcmp(node->name, "n3") ? "CPUs=8" : "CPUs=4", "",
					       stage->gres};
		g_hash_table_insert(lines, (void *)line.name, g_memdup(&line, sizeof line));
	}
	g_clear_pointer(&stage->stand_ins, g_ptr_array_unref);
	stage->stand_ins = stand_ins_choose(
		&(struct stand_in_question){stage->live->audit, stage->live_inventory, lines, true,
					    gres_conf_edited},
		left_out);
	assert_int_equal(left_out->len, 0);
}

static void a_stand_in_speaks_for_its_kind(void **state)
{
	struct stage *stage = *state;

	start_copy(stage);
	choose_stand_ins(stage, true);
	assert_int_equal(stage->stand_ins->len, 2);
	assert_text(judged(stage), "?stand_ins n1 n3");
	assert_int_equal(forecast_outcome(stage->forecast), OUTCOME_UNKNOWN);
	FOR_EACH_POINTER (struct stand_in, stand_in, stage->stand_ins)
		stand_in->registered = true;
	assert_text(judged(stage), "");
	stage->copy->facts.release = 2011;
	assert_text(judged(stage), "?stand_ins n1 n3");
	stage->copy->facts.release = 2411;
	stage->copy->n1.reading.invalid = true;
	assert_text(judged(stage), "node_drained n1; node_drained n2");
	assert_false(first_hazard(stage)->confirmed); /* a node may have a gres.conf of its own */

	script_start(stage->live, 1, "n2 0 100");
	script_audit(stage->live);
	choose_stand_ins(stage, false);
	assert_string_equal(((struct stand_in *)stage->stand_ins->pdata[0])->node, "n2");
}

static void the_real_cluster_is_judged_by_how_jobs_end_and_nodes_answer(void **state)
{
	struct stage *stage = *state;
	g_autoptr(owned_forecast) foretold = forecast_create(RECONFIGURE_OR_RESTART);
	g_autoptr(GHashTable) refusing = g_hash_table_new(NULL, NULL);
	static const char *const ends[] = {"COMPLETED", "CANCELLED", "FAILED", "NODE_FAIL"};

	for (uint32_t job = 1; job <= G_N_ELEMENTS(ends); job++)
		start_in_both(stage, job, "n1");
	stage->rehearsed.began_at = stage->live->now;
	stage->rehearsed.real = &(struct real_command){stage->live->now, true, foretold, refusing};
	assert_text(judged(stage), "");
	assert_null(judge_aftermath(stage->forecast, foretold));
	gap_add_name(forecast_gap(foretold, GAP_KEYS, "untried"), "TaskPlugin");
	assert_non_null(judge_aftermath(stage->forecast, foretold));
	for (uint32_t job = 1; job <= G_N_ELEMENTS(ends); job++) {
		script_end(stage->copy, job);
		stage->copy->jobs[job].profile.state = g_intern_string(ends[job - 1]);
		stage->copy->jobs[job].profile.allocated_tres = shared_text("cpu=1");
	}
	stage->copy->n2.reading.drained = true;
	g_hash_table_add(refusing, (void *)g_intern_string("n3"));
	assert_text(judged(stage), "jobs killed 4; node_drained n2; node silent n3");
	assert_string_equal(judge_aftermath(stage->forecast, foretold), "it has ended jobs");
	stage->copy->jobs[3].resize_time = stage->rehearsed.began_at;
	assert_text(judged(stage), "jobs killed 3 4; node_drained n2; node silent n3");
}

static char *plan_of(struct trial_question question)
{
	const struct trial_plan plan = trials_plan(question);
	static const char letters[] = {[TRIAL_RESTART] = 'S',

				       [TRIAL_RECONFIGURE] = 'R',
				       [TRIAL_COMMAND] = 'C'};
	GString *text = g_string_new(NULL);

	for (uint32_t i = 0; i < plan.count; i++)
		g_string_append_c(text, letters[plan.trials[i].kind]);
	return g_string_free(g_string_append(text, plan.left_to_catalogue ? "?" : ""), FALSE);
}

static void a_reconfigure_is_tried_wherever_it_differs_from_a_restart(void **state UNUSED)
{
	const uint32_t reconfigure = REBUILD_BIT(REBUILD_RECONFIGURE);

	assert_text(plan_of((struct trial_question){ANY_REBUILD, 220508, true}), "SR");
	assert_text(plan_of((struct trial_question){ANY_REBUILD, 220508, false}), "S?");
	assert_text(plan_of((struct trial_question){ANY_REBUILD, 241105, true}), "S");
	assert_text(plan_of((struct trial_question){ANY_REBUILD, 241105, true, true}), "SR");
	assert_text(plan_of((struct trial_question){reconfigure, 220508, true, .has_edits = true}),
		    "SR");
	assert_text(plan_of((struct trial_question){reconfigure, 241105, true, .has_edits = true}),
		    "R");
	assert_text(plan_of((struct trial_question){0, 241105, true}), "C");
	assert_text(plan_of((struct trial_question){0, 241105, false}), "");
	assert_int_equal(trial_ends_ms(1000, 29000, 2000), 34000);
	assert_int_equal(trial_ends_ms(1000, 32000, 2000), 64000);
}

static void the_other_way_is_safe_only_if_it_was_tried(void **state UNUSED)
{
	g_autoptr(owned_forecast) forecast = forecast_create(ANY_REBUILD);

	forecast->basis = BASIS_REHEARSAL;
	forecast->triggers = REBUILD_BIT(REBUILD_RECONFIGURE);
	forecast_add_hazard(forecast, EFFECT_DRAINS_NODE, "n1", NULL, "drained");
	assert_text(forecast_headline(forecast),
		    "WARNING: 1 hazard; do not reconfigure or restart now");
	forecast->rehearsed = RECONFIGURE_OR_RESTART;
	assert_text(forecast_headline(forecast),
		    "WARNING: 1 hazard; do not reconfigure; a restart is safe");
	forecast_gap(forecast, GAP_KEYS, "untried");
	assert_text(forecast_headline(forecast),
		    "UNKNOWN: a part of the change could not be tried");
}

static struct settings *settings_of(uint32_t hash, const char *text)
{
	g_auto(GStrv) words = g_strsplit(text, " ", -1);
	struct settings *settings = settings_create();

	settings->hash = hash;
	for (size_t i = 0; words[i]; i += 2)
		settings_add(settings, words[i], words[i + 1]);
	return settings;
}

static void only_what_was_edited_is_left_unchecked(void **state)
{
	struct stage *stage = *state;
	g_autoptr(owned_settings) running = settings_of(
		1, "BOOT_TIME 1 AuthType munge Prolog /a SuspendTime 1 SlurmdTimeout 300 Host c1");
	g_autoptr(owned_settings) file =
		settings_of(2, "BOOT_TIME 0 AuthType munge Prolog /b SuspendTime 9 SlurmdTimeout "
			       "200 Host c1 Host c2");
	const struct override_evidence evidence = {running, file, false};

	begin_forecast(stage);
	changes_of_settings(running, file, stage->forecast);
	edits_name_keys(stage->forecast, true);
	assert_int_equal(stage->forecast->edited_keys->len, 4);
	edits_take_unseen_keys(stage->forecast);
	edits_take_override(&evidence, "AuthType", true, stage->forecast);
	edits_take_override(&evidence, "Password", true, stage->forecast);
	edits_take_override(&(struct override_evidence){running, file, true}, "Known", true,
			    stage->forecast);
	edits_take_override(&evidence, "Unset", false, stage->forecast);
	assert_text(summary(stage->forecast),
		    "?secrets Password; ?slurmd Prolog; ?delayed SlurmdTimeout SuspendTime");
	assert_int_equal(forecast_outcome(stage->forecast), OUTCOME_OK);

	edits_take_override(&evidence, "host", true, stage->forecast);
	assert_int_equal(forecast_outcome(stage->forecast), OUTCOME_UNKNOWN);
	assert_int_equal(key_reach("SlurmdOfTomorrow"), KEY_OF_SLURMD);
	settings_add(file, "CertmgrType", "(null)");
	changes_of_written_settings(running, running, file, stage->forecast);
	assert_true(changes_have(stage->forecast, CHANGE_OF_SETTING, "CertmgrType"));
	stage->forecast->catalogue_was_chosen = true;
	assert_int_equal(forecast_outcome(stage->forecast), OUTCOME_OK);
}

#define staged_test(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		staged_test(each_harm_to_a_job_is_told_apart),
		staged_test(a_suspended_job_that_the_copy_kills_has_an_old_end_time),
		staged_test(what_happens_after_the_save_is_no_harm),
		staged_test(a_job_that_left_its_partition_after_the_save_does_not_end_with_it),
		staged_test(what_happens_between_our_read_and_the_save_calls_for_another_read),
		staged_test(the_next_id_dates_the_save_and_an_array_task_does_not),
		staged_test(an_unsaved_job_ends_on_a_node_that_was_down_for_a_moment),
		staged_test(an_unsaved_job_ends_by_the_checks_of_a_start),
		staged_test(overcommit_counts_the_jobs_that_would_go_on),
		staged_test(a_copy_that_agrees_with_its_own_garbled_record_is_wrong),
		staged_test(gpus_of_an_old_release_wait_for_registration),
		staged_test(a_drift_is_cured_stays_or_grows),
		staged_test(a_cured_drift_is_told_as_it_was),
		staged_test(a_waiting_job_is_stranded_only_if_it_could_start_before),
		staged_test(a_stand_in_speaks_for_its_kind),
		staged_test(the_real_cluster_is_judged_by_how_jobs_end_and_nodes_answer),
		cmocka_unit_test(a_reconfigure_is_tried_wherever_it_differs_from_a_restart),
		cmocka_unit_test(the_other_way_is_safe_only_if_it_was_tried),
		staged_test(only_what_was_edited_is_left_unchecked),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
