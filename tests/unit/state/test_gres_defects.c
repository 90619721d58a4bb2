/* The catalogue's defects in GRES: each foreseen, recognised, and not seen in a near miss. */
#include "state/defects/catalogue.h"
#include "tests/unit/script.h"

#define NO_GPUS "gpu:0(IDX:N/A)"
#define LOW_GPUS "gpu:2(IDX:0-1)"
#define HIGH_GPUS "gpu:2(IDX:2-3)"
#define RESTART REBUILD_BIT(REBUILD_RESTART)

static uint32_t triggers_on(const struct script *script, const char *node, const char *resource)
{
	return script_finding(script, FINDING_HAZARD, node, resource)->hazard.triggers;
}

/* Job 1 has GPUs 0-1 of n1 and 2-3 of n2. */
static struct script *spread_job(void **state, const char *version)
{
	struct script *script = script_begin(state, version, "gpu:4", NO_GPUS);

	script_start(script, 1, "n1 0 100 " LOW_GPUS "; n2 0 100 " HIGH_GPUS);
	script_use(&script->n1, LOW_GPUS);
	script_use(&script->n2, HIGH_GPUS);
	return script;
}

static void lose_first_node(struct script *script)
{
	script_resize(script, 1, "n2 0 100 " HIGH_GPUS);
	script_use(&script->n1, NO_GPUS);
}

static void lost_node_moves_shards_to_a_gpu_of_another_type(void **state)
{
	const char *const first = "shard:a:3(3/4,0/4),shard:b:0(0/4,0/4)";
	const char *const third = "shard:a:0(0/4,0/4),shard:b:3(3/4,0/4)";
	const char *const idle = "shard:a:0(0/4,0/4),shard:b:0(0/4,0/4)";
	struct script *script =
		script_begin(state, "26.05.5", "gpu:a:2,gpu:b:2,shard:a:8,shard:b:8", idle);

	script_start(script, 1,
		     "n1 0 100 shard:3(0/4,0/4,3/4,0/4); n2 0 100 shard:3(3/4,0/4,0/4,0/4)");
	script_use(&script->n1, third);
	script_use(&script->n2, first);
	script_audit(script);
	script_resize(script, 1, "n2 0 100 shard:3(0/4,0/4,3/4,0/4)");
	script_use(&script->n1, idle);
	script_audit(script);
	assert_null(script_finding(script, FINDING_WRONG_DEVICES, "n2", "gres/shard"));
	script_rebuild(script);
	script_use(&script->n2, third);
	assert_blame(script, FINDING_WRONG_DEVICES, "n2", "gres/shard",
		     "lost_on_rebuild 1 lost_node");
}

static void lost_node(void **state)
{
	const char *const versions[] = {"20.11.9", "22.05.8", "40.05.0"};

	for (size_t i = 0; i < G_N_ELEMENTS(versions); i++) {
		struct script *script = spread_job(state, versions[i]);
		assert_hazards(script, "");
		lose_first_node(script);
		assert_hazards(script, "lost_node job 1 n2 gres/gpu");
		assert_int_equal(triggers_on(script, "n2", "gres/gpu"), ANY_REBUILD);
		assert_findings(script, "");
		script_rebuild(script);
		script_use(&script->n2, LOW_GPUS);
		assert_blame(script, FINDING_WRONG_DEVICES, "n2", "gres/gpu",
			     "lost_on_rebuild 1 lost_node");
		script_end(script, 1);
		assert_hazards(script, "");
	}
}

static void a_job_that_loses_its_last_node_is_no_hazard(void **state)
{
	struct script *script = spread_job(state, "22.05.8");

	script_audit(script);
	script_resize(script, 1, "n1 0 100 " LOW_GPUS);
	script_use(&script->n2, NO_GPUS);
	assert_hazards(script, "");
	script_rebuild(script);
	script_use(&script->n1, NO_GPUS);
	assert_blame(script, FINDING_UNDERCOUNT, "n1", "gres/gpu", "lost_on_rebuild 1 -");
}

static void an_unseen_shrink_is_a_hazard_until_a_proved_rebuild_spares_it(void **state)
{
	struct script *script = spread_job(state, "22.05.8");

	lose_first_node(script);
	assert_hazards(script, "lost_node job 1 n2 gres/gpu?");
	script_hint_at_rebuild(script);
	assert_hazards(script, "lost_node job 1 n2 gres/gpu?");
	script->now += 100;
	script_audit(script);
	script_rebuild(script);
	assert_hazards(script, "");
}

static void an_unseen_shrink_stays_a_hazard_when_the_rebuild_does_harm(void **state)
{
	struct script *script = spread_job(state, "22.05.8");

	lose_first_node(script);
	script_audit(script);
	script_rebuild(script);
	script_use(&script->n2, LOW_GPUS);
	assert_blame(script, FINDING_WRONG_DEVICES, "n2", "gres/gpu",
		     "lost_on_rebuild 1 lost_node");
	assert_hazards(script, "lost_node job 1 n2 gres/gpu?");
}

static void a_device_given_out_twice_inherits_the_cause(void **state)
{
	struct script *script = spread_job(state, "22.05.8");

	script_audit(script);
	lose_first_node(script);
	script_rebuild(script);
	script_use(&script->n2, LOW_GPUS);
	script_audit(script);
	script_start(script, 2, "n2 1 100 " HIGH_GPUS);
	script_use(&script->n2, "gpu:4(IDX:0-3)");
	assert_blame(script, FINDING_DOUBLE_BOOKED, "n2", "gres/gpu",
		     "lost_on_rebuild 1 lost_node");
	assert_made_text(
		job_ids_format(
			script_finding(script, FINDING_DOUBLE_BOOKED, "n2", "gres/gpu")->jobs),
		"1, 2");
}

static void gres_count_raised(void **state)
{
	struct script *script = script_begin(state, "22.05.8", "nic:6", "nic:0");

	script_set_gres(&script->n1.reading.gres_configured, "nic:4");
	script_start(script, 1, "n1 0 100 nic:4");
	script_use(&script->n1, "nic:4");
	assert_hazards(script, "");
	script_start(script, 2, "n1 1 100 nic:1");
	script_use(&script->n1, "nic:5");
	assert_hazards(script, "gres_count_raised n1 gres/nic");
	assert_int_equal(triggers_on(script, "n1", "gres/nic"),
			 RESTART | REBUILD_BIT(REBUILD_RECONFIGURE));
	assert_findings(script, "");
}

static void gres_count_lowered(void **state)
{
	struct script *script = script_begin(state, "22.05.8", "nic:5", "nic:0");

	script_start(script, 1, "n1 0 100 nic:2");
	script_start(script, 2, "n1 1 100 nic:2");
	script_use(&script->n1, "nic:4");
	script_set_gres(&script->n1.reading.gres, "nic:4");
	assert_hazards(script, "");
	script_set_gres(&script->n1.reading.gres, "nic:3");
	assert_hazards(script, "gres_count_lowered n1 gres/nic");
	assert_int_equal(triggers_on(script, "n1", "gres/nic"), ANY_REBUILD);
	script_rebuild(script);
	script_use(&script->n1, "nic:2");
	assert_blame(script, FINDING_UNDERCOUNT, "n1", "gres/nic",
		     "lost_on_rebuild 2 gres_count_lowered");
	script_end(script, 2);
	assert_hazards(script, "");
}

static struct script *shards_in_use(void **state, const char *version, const char *gres)
{
	struct script *script = script_begin(state, version, gres, "shard:0");

	script_start(script, 1, "n1 0 100 shard:3");
	script_use(&script->n1, "shard:3");
	return script;
}

static void untyped_sharing(void **state)
{
	struct script *script = shards_in_use(state, "22.05.8", "shard:8");

	assert_hazards(script, "untyped_sharing n1 gres/shard");
	assert_int_equal(triggers_on(script, "n1", "gres/shard"), RESTART);
	script_restart(script);
	script_use(&script->n1, "shard:0");
	assert_blame(script, FINDING_UNDERCOUNT, "n1", "gres/shard",
		     "lost_on_rebuild 1 untyped_sharing");

	script = shards_in_use(state, "23.11.0", "shard:8");
	script_audit(script);
	assert_int_equal(triggers_on(script, "n1", "gres/shard"),
			 RESTART | REBUILD_BIT(REBUILD_RECONFIGURE));
	script_rebuild(script);
	script_use(&script->n1, "shard:0");
	assert_blame(script, FINDING_UNDERCOUNT, "n1", "gres/shard", "lost_on_rebuild 1 -");

	script = shards_in_use(state, "22.05.8", "shard:a100:8");
	assert_hazards(script, "");
	script = shards_in_use(state, "22.05.8", "gpu:t4:2,shard:8");
	assert_hazards(script, "");
	script = shards_in_use(state, "20.11.9", "shard:8");
	assert_hazards(script, "");
}

static void shards_on_the_wrong_one_of_two_busy_gpus(void **state)
{
	struct script *script =
		script_begin(state, "26.05.0", "shard:a100:8", "shard:a100:0(0/4,0/4)");

	script_start(script, 1, "n1 0 100 shard:3(3/4,0/4)");
	script_start(script, 2, "n1 1 100 shard:2(1/4,1/4)");
	script_use(&script->n1, "shard:a100:5(4/4,1/4)");
	assert_findings(script, "");
	script_use(&script->n1, "shard:a100:5(2/4,3/4)");
	assert_findings(script, "wrong_devices n1 gres/shard");
	assert_string_equal(
		script_finding(script, FINDING_WRONG_DEVICES, "n1", "gres/shard")->detail,
		"slurmctld has the right total of 5 shards in use on n1, but on the wrong GPUs");
}

static struct script *typed_shards_in_use(void **state, const char *version, uint32_t asking_job)
{
	struct script *script = script_begin(state, version, "shard:a100:8", "shard:a100:0");

	script_start(script, 1, "n1 0 100 shard:a100:1");
	script_start(script, 2, "n1 1 100 shard:a100:2");
	script->jobs[asking_job].shares->gres.items->type_asked = true;
	script_use(&script->n1, "shard:a100:3");
	return script;
}

static void typed_sharing_capacity(void **state)
{
	struct script *script = typed_shards_in_use(state, "22.05.8", 1);

	assert_hazards(script, "typed_sharing_capacity job 1 n1 gres/shard");
	assert_int_equal(triggers_on(script, "n1", "gres/shard"), RESTART);
	script_restart(script);
	script_set_gres(&script->n1.reading.gres, "shard:a100:0");
	assert_findings(script, "lost_capacity n1 gres/shard");
	assert_blame(script, FINDING_LOST_CAPACITY, "n1", "gres/shard",
		     "lost_on_rebuild 1 typed_sharing_capacity");

	script = typed_shards_in_use(state, "22.05.8", 2);
	assert_hazards(script, "");
	script = typed_shards_in_use(state, "23.02.0", 1);
	assert_hazards(script, "");
}

static void lost_capacity_is_measured_against_the_files_or_else_the_jobs(void **state)
{
	struct script *script = script_begin(state, "22.05.8", "nic:4", "nic:0");

	script_set_gres(&script->n1.reading.gres, "nic:0");
	assert_findings(script, "");
	script_start(script, 1, "n1 0 100 nic:1");
	script_use(&script->n1, "nic:1");
	assert_findings(script, "lost_capacity n1 gres/nic");
	const struct finding *finding =
		script_finding(script, FINDING_LOST_CAPACITY, "n1", "gres/nic");
	assert_true(finding->counter.ledger == 1 && finding->counter.ledger_is_bound);

	script_set_gres(&script->n1.reading.gres_configured, "nic:4");
	assert_blame(script, FINDING_LOST_CAPACITY, "n1", "gres/nic", "unknown - -");
	assert_true(finding->counter.ledger == 4 && !finding->counter.ledger_is_bound);
	assert_int_equal(finding->counter.controller, 0);
	script_set_gres(&script->n1.reading.gres, "nic:4");
	assert_findings(script, "");
}

static void type_not_requested(void **state)
{
	struct script *script =
		script_begin(state, "22.05.8", "nic:a:2,nic:b:2", "nic:a:0,nic:b:0");

	script_start(script, 1, "n1 0 100 nic:a:2");
	script_start(script, 2, "n1 1 100 nic:b:1")->shares->gres.items->type_unasked = true;
	script_use(&script->n1, "nic:a:2,nic:b:1");
	assert_hazards(script, "");
	script_end(script, 1);
	script_use(&script->n1, "nic:a:0,nic:b:1");
	assert_hazards(script, "type_not_requested job 2 n1 gres/nic");
	assert_int_equal(triggers_on(script, "n1", "gres/nic"), ANY_REBUILD);
	script_rebuild(script);
	script_use(&script->n1, "nic:a:1,nic:b:1");
	assert_blame(script, FINDING_LEAK, "n1", "gres/nic",
		     "charged_on_rebuild 2 type_not_requested");
}

static void shrunk_shares_leak(void **state)
{
	static const struct {
		const char *version;
		bool shrinks;
		const char *blame;
	} cases[] = {{"23.11.0", true, "missed_release 1 shrunk_shares_leak"},
		     {"23.11.0", false, "unknown - -"},
		     {"23.02.7", true, "unknown - -"}};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		struct script *script = script_begin(state, cases[i].version, "shard:a100:8",
						     "shard:a100:0(0/4,0/4)");
		script_start(script, 1,
			     "n1 0 100 shard:a100:2(2/4,0/4); n2 0 100 shard:a100:2(0/4,2/4)");
		script_use(&script->n1, "shard:a100:2(2/4,0/4)");
		script_use(&script->n2, "shard:a100:2(0/4,2/4)");
		script_audit(script);
		if (cases[i].shrinks)
			script_resize(script, 1, "n2 0 100 shard:a100:2(0/4,2/4)");
		script_end(script, 1);
		script_use(&script->n1, "shard:a100:0(0/4,0/4)");
		assert_blame(script, FINDING_LEAK, "n2", "gres/shard", cases[i].blame);
	}
}

static void empty_gres_record(void **state)
{
	const char *const versions[] = {"22.05.8", "23.02.0"};

	for (size_t i = 0; i < G_N_ELEMENTS(versions); i++) {
		struct script *script = script_begin(state, versions[i], "gpu:4", NO_GPUS);
		script_restart(script);
		job_record_note_inconsistency(script_start(script, 1, "n1 0 100 gpu:2"),
					      script->n1.reading.name, "it has no device");
		script_use(&script->n1, LOW_GPUS);
		assert_findings(script, "job_inconsistent n1 -");
		script_end(script, 1);
		assert_blame(script, FINDING_LEAK, "n1", "gres/gpu",
			     i ? "unknown - -" : "miscounted_at_start 1 empty_gres_record");
	}
}

static void shared_gpu_freed_early(void **state)
{
	static const struct {
		const char *version;
		const char *leaving;
		const char *in_use;
		bool blamed;
	} cases[] = {{"23.11.4", "n1 1 100 mps:20(IDX:0)", "mps:a100:1(IDX:0)", true},
		     {"23.11.5", "n1 1 100 mps:20(IDX:0)", "mps:a100:1(IDX:0)", false},
		     {"23.11.4", "n1 1 100 mps:20(IDX:1)", "mps:a100:2(IDX:0-1)", false}};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		struct script *script = script_begin(
			state, cases[i].version, "gpu:a100:2,mps:a100:200", "mps:a100:0(IDX:N/A)");
		script_start(script, 1, "n1 0 100 mps:10(IDX:0)");
		script_start(script, 2, cases[i].leaving);
		script_use(&script->n1, cases[i].in_use);
		assert_findings(script, "");
		script_end(script, 2);
		script_use(&script->n1, "mps:a100:0(IDX:N/A)");
		assert_findings(script, "undercount n1 gres/mps");
		if (cases[i].blamed)
			assert_blame(script, FINDING_UNDERCOUNT, "n1", "gres/mps",
				     "early_release 2 shared_gpu_freed_early");
		else
			assert_null(script_finding(script, FINDING_UNDERCOUNT, "n1", "gres/mps")
					    ->defect);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scripted_test(shards_on_the_wrong_one_of_two_busy_gpus),
		scripted_test(lost_node),
		scripted_test(lost_node_moves_shards_to_a_gpu_of_another_type),
		scripted_test(a_job_that_loses_its_last_node_is_no_hazard),
		scripted_test(an_unseen_shrink_is_a_hazard_until_a_proved_rebuild_spares_it),
		scripted_test(an_unseen_shrink_stays_a_hazard_when_the_rebuild_does_harm),
		scripted_test(a_device_given_out_twice_inherits_the_cause),
		scripted_test(gres_count_lowered),
		scripted_test(gres_count_raised),
		scripted_test(untyped_sharing),
		scripted_test(typed_sharing_capacity),
		scripted_test(lost_capacity_is_measured_against_the_files_or_else_the_jobs),
		scripted_test(type_not_requested),
		scripted_test(shrunk_shares_leak),
		scripted_test(empty_gres_record),
		scripted_test(shared_gpu_freed_early),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
