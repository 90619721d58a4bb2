/* What the core reads, and when: cores, listings for a leak, and the watch on coverage. */
#include "state/rounds/coverage.h"
#include "tests/simulation/model.h"
#include "tests/unit/testing.h"

enum {
	INTERVAL_MS = 5000,
	BUDGET_PERMILLE = 10,
	LONG_LIFE_MS = 100000000,
	/* A listing then takes a second, which the budget earns in 100. */
	LARGE = 40000,
};

struct world {
	struct model *model;
	struct audit *audit;
	uint32_t opened;
	uint32_t postings;
};

static void on_finding(void *context, const struct finding *finding UNUSED,
		       enum finding_change change)
{
	((struct world *)context)->opened += change == FINDING_OPENED;
}

static void on_posting(void *context, const struct posting *posting UNUSED)
{
	((struct world *)context)->postings++;
}

static struct world *begin(void **state, struct model_settings settings, uint32_t jobs_per_node)
{
	struct world *world = *state = g_new0(struct world, 1);

	world->model = model_create(settings, 1);
	world->audit = audit_create((struct planner_settings){INTERVAL_MS, BUDGET_PERMILLE}, 1,
				    (struct audit_listener){.context = world,
							    .posted = on_posting,
							    .finding_changed = on_finding});
	for (uint32_t i = 0; i < settings.nodes * jobs_per_node; i++)
		model_start_job(world->model, i % settings.nodes, 1, LONG_LIFE_MS)->pinned = true;
	model_advance(world->model, 5 * SECOND_MS);
	model_run(world->model, world->audit, 20 * SECOND_MS);
	return world;
}

static int end(void **state)
{
	struct world *world = *state;

	audit_destroy(world->audit);
	model_destroy(world->model);
	g_free(world);
	return 0;
}

static void run(const struct world *world, int64_t seconds)
{
	model_run(world->model, world->audit, seconds * SECOND_MS);
}

static uint32_t jobs_with_cores(const struct world *world)
{
	uint32_t count = 0;

	for (uint32_t i = 0; i < audit_node_count(world->audit); i++) {
		const GPtrArray *holders = audit_node_at(world->audit, i)->subject.books->holders;
		for (guint k = 0; k < holders->len; k++)
			count += ((const struct holding *)holders->pdata[k])->share.cores_known;
	}
	return count;
}

static struct model_job *job_at(const struct world *world, guint index)
{
	return world->model->active->pdata[index];
}

static const struct finding *open_finding(const struct world *world, enum finding_kind kind,
					  const char *node, const char *resource)
{
	return findings_find_open(audit_findings(world->audit), kind, node, resource, NULL);
}

static void a_small_cluster_has_all_cores_read_once(void **state)
{
	const struct world *world =
		begin(state, (struct model_settings){.nodes = 30, .hides_cores = true}, 3);
	const uint64_t reads = audit_stats(world->audit)->reads[READ_CORES];

	assert_int_equal(jobs_with_cores(world), 90);
	model_rebuild(world->model, REBUILD_RECONFIGURE, NULL);
	run(world, 60);
	assert_int_equal(jobs_with_cores(world), 90);
	assert_int_equal(audit_stats(world->audit)->reads[READ_CORES], reads);
	assert_int_equal(world->postings, 90);
	assert_int_equal(world->opened, 0);
}

static void without_json_the_bounds_stay_and_nothing_is_asked_again(void **state)
{
	const struct world *world = begin(
		state,
		(struct model_settings){.nodes = 4, .hides_cores = true, .without_json = true}, 3);

	run(world, 300);
	assert_int_equal(audit_stats(world->audit)->reads[READ_CORES], 1);
	assert_int_equal(audit_coverage(world->audit).audited, 4);
	assert_int_equal(world->opened, 0);
}

static void a_large_cluster_has_cores_read_where_they_are_needed(void **state)
{
	const struct world *world = begin(
		state,
		(struct model_settings){.nodes = 30, .padding_records = LARGE, .hides_cores = true},
		3);
	struct model_node *node = &world->model->nodes[1];

	assert_int_equal(jobs_with_cores(world), 0);
	model_suspend(world->model, job_at(world, 0));
	run(world, 10);
	assert_int_equal(jobs_with_cores(world), 3);

	node->counters.cores &= node->counters.cores - 1;
	node->changed = true;
	run(world, 15);
	assert_int_equal(jobs_with_cores(world), 6);
	const struct finding *finding = open_finding(world, FINDING_UNDERCOUNT, "n1", "cpu");
	assert_non_null(finding);
	assert_int_equal(finding->counter.ledger_min, __builtin_popcount(node->held.cores));
	assert_int_equal(finding->counter.ledger_max, finding->counter.ledger_min);
	assert_int_equal(world->opened, 1);
}

static void cores_keep_to_the_budget_and_none_is_forgotten(void **state)
{
	const struct world *world =
		begin(state,
		      (struct model_settings){
			      .nodes = 200, .padding_records = LARGE, .hides_cores = true},
		      3);

	for (guint i = 0; i < 200; i++)
		model_suspend(world->model, job_at(world, i));
	run(world, 60);
	/* Half of 1% of 60 s and of 30 s saved before, at three reads of 0.7 ms for a job. */
	assert_in_range(jobs_with_cores(world), 100, 450000 / 2100);
	run(world, 600);
	assert_int_equal(jobs_with_cores(world), 600);
	assert_int_equal(world->opened, 0);
}

static void late_cores_raise_no_alarm_on_a_busy_cluster(void **state)
{
	for (uint32_t padding = 0; padding <= 2000; padding += 2000) {
		if (padding)
			end(state);
		const struct world *world =
			begin(state,
			      (struct model_settings){12, 3, 0.05, 0.3, 0.02, padding,
						      .hides_cores = true},
			      1);
		run(world, 1800);
		assert_true(audit_stats(world->audit)->reads[READ_CORES] > 10);
		assert_int_equal(world->opened, 0);
	}
}

static void a_missed_release_does_not_wait_for_the_budget(void **state)
{
	const struct world *world =
		begin(state, (struct model_settings){.nodes = 4, .padding_records = LARGE}, 2);

	for (guint i = 0; i < 3; i++) {
		model_end_job(world->model, job_at(world, i), 0, 20);
		run(world, 20);
		assert_non_null(
			open_finding(world, FINDING_LEAK, world->model->nodes[i].name, "mem"));
	}
}

static void unannounced_starts_keep_to_the_budget(void **state)
{
	const struct world *world = begin(state,
					  (struct model_settings){.nodes = 40,
								  .starts_per_second = 2,
								  .log_loss = 1,
								  .padding_records = LARGE},
					  1);

	run(world, 3600);
	assert_in_range(audit_stats(world->audit)->reads[READ_ALL_JOBS], 20, 2 + 36);
	assert_int_equal(world->opened, 0);
}

static void a_failed_read_of_cores_is_made_again(void **state)
{
	const struct world *world = begin(
		state,
		(struct model_settings){.nodes = 2, .padding_records = LARGE, .hides_cores = true},
		2);

	world->model->failing_reads = 1U << READ_CORES;
	model_suspend(world->model, job_at(world, 0));
	run(world, 6);
	assert_true(audit_stats(world->audit)->failed_reads > 0);
	assert_int_equal(jobs_with_cores(world), 0);
	world->model->failing_reads = 0;
	run(world, 10);
	assert_int_equal(jobs_with_cores(world), 2);
}

static void cores_are_read_once_scontrol_answers_again(void **state)
{
	const struct world *world =
		begin(state, (struct model_settings){.nodes = 2, .hides_cores = true}, 0);

	world->model->scontrol_hangs = true;
	model_start_job(world->model, 0, 1, LONG_LIFE_MS);
	run(world, 60);
	assert_int_equal(jobs_with_cores(world), 0);
	assert_int_equal(audit_coverage(world->audit).audited, 2);
	world->model->scontrol_hangs = false;
	run(world, 10);
	assert_int_equal(jobs_with_cores(world), 1);
}

static void a_failed_read_of_a_job_is_made_again(void **state)
{
	const struct world *world =
		begin(state, (struct model_settings){.nodes = 2, .padding_records = LARGE}, 1);

	world->model->failing_reads = 1U << READ_JOBS;
	for (int i = 0; i < 10; i++)
		model_start_job(world->model, 0, 1, LONG_LIFE_MS);
	run(world, 6);
	assert_int_equal(world->postings, 2);
	world->model->failing_reads = 0;
	run(world, 5);
	assert_int_equal(world->postings, 12);
	assert_int_equal(audit_stats(world->audit)->reads[READ_ALL_JOBS], 1);
}

static void set_nodes(const struct world *world, uint32_t count, bool unregistered, bool down)
{
	for (uint32_t i = 0; i < count; i++) {
		world->model->nodes[i].unregistered = unregistered;
		world->model->nodes[i].down = down;
		world->model->nodes[i].changed = true;
	}
}

static const struct finding *lost_sight(const struct world *world)
{
	return findings_find_open(audit_findings(world->audit), FINDING_BLIND, NULL, NULL,
				  "coverage");
}

static void sight_is_lost_after_ten_minutes_below_half(void **state)
{
	const struct world *world = begin(state, (struct model_settings){.nodes = 10}, 0);

	set_nodes(world, 5, true, false);
	run(world, 1200);
	assert_null(lost_sight(world));
	set_nodes(world, 6, true, false);
	run(world, 590);
	assert_null(lost_sight(world));
	run(world, 30);
	assert_non_null(lost_sight(world));
	assert_non_null(strstr(lost_sight(world)->detail, "has not registered"));
	set_nodes(world, 1, false, false);
	run(world, 10);
	assert_null(lost_sight(world));
	assert_int_equal(world->opened, 1);
}

static void idle_nodes_that_are_down_are_not_missed(void **state)
{
	const struct world *world = begin(state, (struct model_settings){.nodes = 10}, 0);

	set_nodes(world, 9, true, true);
	run(world, 1200);
	assert_null(lost_sight(world));
	for (uint32_t node = 0; node < 2; node++)
		model_start_job(world->model, node, 1, LONG_LIFE_MS);
	run(world, 620);
	assert_non_null(lost_sight(world));
}

static void a_restart_does_not_clear_lost_sight(void **state)
{
	const struct world *world = begin(state, (struct model_settings){.nodes = 3}, 0);

	set_nodes(world, 2, true, false);
	run(world, 10);
	audit_set_blind(world->audit, "coverage", "as the journal had it",
			model_moment(world->model));
	run(world, 10);
	assert_non_null(lost_sight(world));
}

static void no_needs(void *context UNUSED, struct read_needs *needs UNUSED)
{
}

/* Returns how many listings of the round were fresh. A demand comes during the first. */
static uint32_t play_round(struct planner *planner, int64_t now_ms, bool demands)
{
	struct read_request request;
	uint32_t fresh = 0;

	planner_wake(planner, URGENCY_ALARM, now_ms - INTERVAL_MS);
	while (planner_next(planner, now_ms, no_needs, NULL, &request)) {
		fresh += request.kind == READ_ALL_JOBS && request.fresh;
		if (request.kind == READ_ALL_JOBS && demands)
			planner_demand_listing(planner);
		planner_take_result(planner, &request, &(struct read_result){.cost_us = 1}, now_ms);
	}
	planner_end_round(planner, false, now_ms);
	return fresh;
}

static void a_demand_during_a_listing_is_not_met_by_it(void **state UNUSED)
{
	struct planner planner;

	planner_init(&planner, (struct planner_settings){INTERVAL_MS, BUDGET_PERMILLE});
	assert_int_not_equal(play_round(&planner, 1 * MINUTE_MS, true), 0);
	assert_true(planner.must_list);
	assert_int_not_equal(play_round(&planner, 2 * MINUTE_MS, false), 0);
	assert_false(planner.must_list);
	planner_clear(&planner);
}

#define test_in_world(test) cmocka_unit_test_teardown(test, end)

int main(void)
{
	const struct CMUnitTest tests[] = {
		test_in_world(a_small_cluster_has_all_cores_read_once),
		test_in_world(without_json_the_bounds_stay_and_nothing_is_asked_again),
		test_in_world(a_large_cluster_has_cores_read_where_they_are_needed),
		test_in_world(cores_keep_to_the_budget_and_none_is_forgotten),
		test_in_world(late_cores_raise_no_alarm_on_a_busy_cluster),
		test_in_world(a_missed_release_does_not_wait_for_the_budget),
		test_in_world(unannounced_starts_keep_to_the_budget),
		test_in_world(a_failed_read_of_cores_is_made_again),
		test_in_world(cores_are_read_once_scontrol_answers_again),
		test_in_world(a_failed_read_of_a_job_is_made_again),
		test_in_world(sight_is_lost_after_ten_minutes_below_half),
		test_in_world(idle_nodes_that_are_down_are_not_missed),
		test_in_world(a_restart_does_not_clear_lost_sight),
		cmocka_unit_test(a_demand_during_a_listing_is_not_met_by_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
