/* A copy of a controller against the running one, both scripted. */
#include "state/rehearsal/edits.h"
#include "state/rehearsal/judge.h"
#include "state/rehearsal/registration.h"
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
	struct gres_list gres; /* that the files give n1 */
};

static struct inventory *usual_inventory(void)
{
	struct inventory *inventory = inventory_create();

	for (const char *const *name = (const char *const[]){"n1", "n2", "n3", NULL}; *name; name++)
		inventory_add_node(inventory, *name,
				   (struct node_setup){.usable_memory_mb = 64000, .cores = 8});
	g_hash_table_insert(inventory->partitions, (void *)g_intern_string("main"),
			    (void *)g_intern_string(""));
	return inventory;
}

static struct script *controller(const char *version, uint32_t release)
{
	void *state = NULL;

	script_create(&state);
	struct script *script = script_begin(&state, version, GPUS, IDLE);
	script->facts.release = release;
	return script;
}

static int set_up(void **state)
{
	struct stage *stage = *state = g_new0(struct stage, 1);

	stage->live = controller("24.11.5", 2411);
	stage->copy = controller("24.11.5", 2411);
	stage->live_inventory = usual_inventory();
	stage->copy_inventory = usual_inventory();
	stage->rehearsed = (struct rehearsed){stage->live->audit, stage->copy->audit,
					      stage->live_inventory, stage->copy_inventory,
					      .node_gres = g_hash_table_new(NULL, NULL)};
	script_set_gres(&stage->gres, GPUS);
	g_hash_table_insert(stage->rehearsed.node_gres, (void *)g_intern_string("n1"),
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
	g_hash_table_unref(stage->rehearsed.node_gres);
	gres_list_clear(&stage->gres);
	forecast_destroy(stage->forecast);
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
	stage->rehearsed.saved_at = stage->copy->now = stage->live->now;
	script_restart(stage->copy);
	for (size_t i = 0; i < SCRIPT_NODES; i++)
		(struct script_node *[]){&stage->copy->n1, &stage->copy->n2, &stage->copy->n3}[i]
			->reading.registered = false;
}

static void begin_forecast(struct stage *stage)
{
	forecast_destroy(stage->forecast);
	stage->forecast = forecast_create();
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
	judge_rehearsal(&stage->rehearsed, stage->forecast);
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
	stage->copy->jobs[6].profile.reason = g_intern_string("InvalidAccount");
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
	assert_text(judged(stage), "?jobs 2 3 4 5 8 9 10 12");
}

static void a_job_that_left_its_partition_after_the_save_does_not_end_with_it(void **state)
{
	struct stage *stage = *state;

	submit_in_both(stage, 1);
	stage->copy->jobs[1].partition = g_intern_string("old");
	start_copy(stage);
	script_end(stage->copy, 1);
	assert_text(judged(stage), "?jobs 1");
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
	assert_false(judge_needs_later_read(&stage->rehearsed));

	script_requeue(stage->live, 2);
	script_requeue(stage->copy, 2);
	script_audit(stage->copy);
	assert_true(judge_needs_later_read(&stage->rehearsed));
	assert_text(judged(stage), "");

	submit_in_both(stage, 3);
	script_end(stage->copy, 3);
	script_audit(stage->copy);
	assert_true(judge_needs_later_read(&stage->rehearsed));
	assert_text(judged(stage), "jobs failed 3");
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
	assert_text(judged(stage), "jobs unsaved 1");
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
	forecast_add_hazard(stage->forecast, EFFECT_MISCOUNTS, "n1", "gres/gpu", "known")
		->confirmed = false;
	judge_rehearsal(&stage->rehearsed, stage->forecast);
	assert_int_equal(stage->forecast->hazards->len, 1);
	assert_true(first_hazard(stage)->confirmed);
}

static void gpus_of_an_old_release_wait_for_registration(void **state)
{
	struct stage *stage = *state;

	stage_garbled_job(stage);
	stage->copy->facts.release = 2205;
	assert_text(judged(stage), "?counters n1");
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
			    "the undercount of mem on node n1 would not be cured");

	stage->copy->n1.memory_error = -6000;
	assert_text(judged(stage), "miscount n1 mem 1");
	assert_string_equal(first_hazard(stage)->detail,
			    "n1 would count 14000 MB while its jobs hold 20000");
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

static void waiting_jobs_are_unchecked_only_if_something_is_taken_away(void **state)
{
	struct stage *stage = *state;

	submit_in_both(stage, 1);
	start_copy(stage);
	inventory_add_node(stage->copy_inventory, "n4", (struct node_setup){0});
	assert_text(judged(stage), "");
	edit_node(stage, "n2")->features = g_intern_string("new");
	assert_text(judged(stage), "?pending 1");
}

static void declare_gpus(void *count, const char *node UNUSED, struct declared_gres *declared)
{
	const struct gres_line line = {g_intern_string("gpu"), g_intern_string("a100"),
				       GPOINTER_TO_UINT(count), true};

	declared->known = true;
	g_array_append_vals(declared->lines, &line, line.count != 0);
}

static char *registered(struct stage *stage, enum gres_conf_state gres_conf, guint gpus)
{
	begin_forecast(stage);
	registration_judge(&stage->rehearsed,
			   &(struct registration_input){gres_conf, .declare = declare_gpus,
							.context = GUINT_TO_POINTER(gpus)},
			   stage->forecast);
	return summary(stage->forecast);
}

static void gres_conf_counts_only_for_nodes_that_read_it(void **state)
{
	struct stage *stage = *state;

	assert_text(registered(stage, GRES_CONF_ABSENT, 0), "");
	assert_text(registered(stage, GRES_CONF_UNCHANGED, 2), "");
	assert_text(registered(stage, GRES_CONF_MAYBE_DELETED, 0), "?nodes n1 n2 n3");
	assert_text(registered(stage, GRES_CONF_EDITED, 4), "?nodes n1 n2 n3");
	assert_text(registered(stage, GRES_CONF_EDITED, 3),
		    "node_drained n1; node_drained n2; node_drained n3");
	assert_false(first_hazard(stage)->confirmed);

	edit_node(stage, "n2")->local = true;
	assert_text(registered(stage, GRES_CONF_MAYBE_DELETED, 0), "node_drained n2; ?nodes n1 n3");
	assert_true(first_hazard(stage)->confirmed);
	((struct node_setup *)inventory_node(stage->live_inventory, "n2"))->invalid = true;
	assert_text(registered(stage, GRES_CONF_MAYBE_DELETED, 0), "?nodes n1 n2 n3");
}

static void edited_nodes_are_drained_or_unchecked(void **state)
{
	struct stage *stage = *state;

	edit_node(stage, "n2")->sizes = g_intern_string("larger");
	script_set_gres(&stage->gres, "gpu:a100:8");
	assert_text(registered(stage, GRES_CONF_UNCHANGED, 4), "node_drained n1; ?nodes n2");
	assert_text(registered(stage, GRES_CONF_UNCHANGED, 8), "?nodes n1 n2");
	script_set_gres(&stage->gres,
			"gpu:4"); /* the running controller has the type from slurmd */
	assert_text(registered(stage, GRES_CONF_UNCHANGED, 4), "?nodes n2");
	stage->copy->n3.reading.drained = true;
	script_audit(stage->copy);
	edit_node(stage, "n2")->sizes = NULL;
	assert_text(registered(stage, GRES_CONF_UNCHANGED, 4), "?nodes n3");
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

static void only_an_edited_override_is_unrehearsed(void **state)
{
	struct stage *stage = *state;
	struct settings *running =
		settings_of(1, "BOOT_TIME 1 AuthType munge Params a=1,b=1 TaskPlugin none Host c1");
	struct settings *file = settings_of(2, "BOOT_TIME 0 AuthType munge Params b=2,a=1 "
					       "TaskPlugin cgroup Host c1 Host c2 OverTimeLimit 5");

	begin_forecast(stage);
	edits_find_keys(running, file, stage->forecast);
	assert_int_equal(stage->forecast->edited_keys->len, 4);
	edits_take_unseen_keys(stage->forecast);
	edits_take_override(running, file, "AuthType", true, false, stage->forecast);
	edits_take_override(running, file, "Params:a", true, false, stage->forecast);
	edits_take_override(running, file, "Params:b", true, true, stage->forecast);
	edits_take_override(running, file, "Password", true, false, stage->forecast);
	edits_take_override(running, file, "Unset", false, false, stage->forecast);
	assert_text(
		summary(stage->forecast),
		"?secrets Password; ?slurmd TaskPlugin; ?delayed OverTimeLimit; ?delayed Params:b");
	assert_false(forecast_has_unrehearsed_edit(stage->forecast));

	begin_forecast(stage);
	edits_find_keys(running, file, stage->forecast);
	edits_take_override(running, file, "host", true, false, stage->forecast);
	edits_take_override(running, NULL, "AuthType", true, false, stage->forecast);
	assert_text(summary(stage->forecast), "?keys host; ?keys AuthType");
	assert_true(forecast_has_unrehearsed_edit(stage->forecast));
	settings_destroy(running);
	settings_destroy(file);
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
		staged_test(an_unsaved_job_ends_by_the_checks_of_a_start),
		staged_test(overcommit_counts_the_jobs_that_would_go_on),
		staged_test(a_copy_that_agrees_with_its_own_garbled_record_is_wrong),
		staged_test(gpus_of_an_old_release_wait_for_registration),
		staged_test(a_drift_is_cured_stays_or_grows),
		staged_test(a_cured_drift_is_told_as_it_was),
		staged_test(waiting_jobs_are_unchecked_only_if_something_is_taken_away),
		staged_test(gres_conf_counts_only_for_nodes_that_read_it),
		staged_test(edited_nodes_are_drained_or_unchecked),
		staged_test(only_an_edited_override_is_unrehearsed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
