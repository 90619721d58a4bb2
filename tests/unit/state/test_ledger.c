/* The ledger and the comparison, in the cases that real Slurm does not produce on demand. */
#include "protocol/text/gres_text.h"
#include "state/hazards/hazard.h"
#include "tests/unit/testing.h"

enum {
	NOW = 5000,
	NODE_READ = 10,
};

static void ignore_posting(void *context UNUSED, const struct posting *posting UNUSED)
{
}

static void ignore_job(void *context UNUSED, const struct ledger_job *job UNUSED)
{
}

static int make_ledger(void **state)
{
	*state = ledger_create((struct ledger_listener){NULL, ignore_posting, ignore_job});
	return 0;
}

static int destroy_ledger(void **state)
{
	ledger_destroy(*state);
	return 0;
}

static struct job_record running(uint32_t id)
{
	return (struct job_record){.id = id, .phase = JOB_PHASE_RUNNING, .start_time = 100};
}

static void take(struct ledger *ledger, struct job_record record, uint64_t memory, const char *gres,
		 uint64_t read)
{
	struct share share = {g_intern_string("n1"), memory, 2, true, true};

	assert_true(gres_text_parse(gres, &share.gres));
	record.share_count = record.phase != JOB_PHASE_PENDING;
	record.shares = &share;
	ledger_take_job(ledger, &record, (struct read_stamp){read, NOW, NOW});
	share_clear(&share);
}

static struct comparison compare_with(struct ledger *ledger, uint64_t memory, const char *gres_used)
{
	struct node_reading reading = {
		g_intern_string("n1"), 64000, memory, 8, 2, 1, 8, .registered = true,
		.gres_readable = true};
	const struct controller_facts facts = {.counts_memory = true, .min_job_age = 300};

	assert_true(gres_text_parse(gres_used, &reading.gres_used));
	const struct comparison comparison =
		compare_node(&(struct comparison_input){ledger,
							ledger_node(ledger, reading.name),
							&reading,
							&facts,
							{NODE_READ, NOW, NOW},
							NOW});
	node_reading_clear(&reading);
	return comparison;
}

static struct balance balance_of(struct ledger *ledger, const char *resource, uint64_t memory,
				 const char *gres_used)
{
	struct comparison comparison = compare_with(ledger, memory, gres_used);
	const struct balance balance = *comparison_find(&comparison, g_intern_string(resource));

	comparison_clear(&comparison);
	return balance;
}

static void a_racing_job_widens_the_bounds(void **state)
{
	struct job_record newcomer = running(2);

	newcomer.start_time = NOW;
	take(*state, running(1), 1000, "", NODE_READ - 1);
	take(*state, newcomer, 400, "", NODE_READ + 1);
	assert_int_equal(balance_of(*state, "mem", 999, "").agreement, COUNTER_BELOW);
	assert_int_equal(balance_of(*state, "mem", 1000, "").agreement, COUNTER_AGREES);
	assert_int_equal(balance_of(*state, "mem", 1200, "").doubt, DOUBT_JOBS_MOVING);
	assert_int_equal(balance_of(*state, "mem", 1400, "").agreement, COUNTER_AGREES);
	assert_int_equal(balance_of(*state, "mem", 1401, "").agreement, COUNTER_ABOVE);
}

static void the_end_time_of_a_suspended_job_is_not_believed(void **state)
{
	const struct job_record cancelled = {.id = 1,
					     .phase = JOB_PHASE_ENDED,
					     .start_time = 100,
					     .suspend_time = 200,
					     .end_time = 200};

	take(*state, cancelled, 1000, "", NODE_READ + 1);
	assert_int_equal(balance_of(*state, "mem", 1000, "").agreement, COUNTER_AGREES);
}

static void an_unseen_requeued_run_rules_out_a_leak(void **state)
{
	for (uint32_t restarts = 0; restarts < 2; restarts++) {
		take(*state, (struct job_record){.id = 1, .restarts = restarts}, 0, "",
		     NODE_READ + 1);
		ledger_finish_listing(*state, false, (struct read_stamp){NODE_READ + 1, NOW, NOW});
		struct comparison comparison = compare_with(*state, 1000, "");
		assert_int_equal(comparison.all_jobs_known, !restarts);
		comparison_clear(&comparison);
	}
}

static void a_record_does_not_overwrite_its_past(void **state)
{
	take(*state, running(1), 1000, "gpu:2(IDX:2-3)", 1);
	take(*state, running(1), 1000, "", 2);
	assert_non_null(
		strstr(ledger_find_job(*state, 1)->contradiction, "GRES that it was given on n1"));
	assert_int_equal(balance_of(*state, "gres/gpu", 1000, "gpu:0(IDX:N/A)").low, 2);
	take(*state, running(1), 1000, "gpu:a100:2(IDX:2-3)", 3);
	assert_null(ledger_find_job(*state, 1)->contradiction);
}

static void a_gpu_held_whole_and_shared_is_contested(void **state)
{
	take(*state, running(1), 0, "gpu:2(IDX:0-1)", 1);
	take(*state, running(2), 0, "shard:2(IDX:1)", 1);
	take(*state, running(3), 0, "shard:1(IDX:2),nic:1(IDX:0)", 1);
	take(*state, running(4), 0, "shard:1(IDX:2)", 1);
	const struct balance gpus = balance_of(*state, "gres/gpu", 0, "gpu:2(IDX:0-1)");
	assert_text(index_set_format(&gpus.contested), "1");
	assert_int_equal(balance_of(*state, "gres/shard", 0, "shard:2(IDX:1-2)").agreement,
			 COUNTER_AGREES);
	assert_int_equal(balance_of(*state, "gres/shard", 0, "shard:4(0/4,2/4,2/4)").agreement,
			 COUNTER_AGREES);
}

static void shared_gpus_are_numbered_within_their_type(void **state)
{
	take(*state, running(1), 0, "shard:1(0/4,0/4,1/4,0/4)", 1);
	take(*state, running(2), 0, "shard:1(0/4,0/4,0/4,1/4)", 1);
	assert_int_equal(
		balance_of(*state, "gres/shard", 0, "shard:a:0(0/4,0/4),shard:b:2(1/4,1/4)")
			.agreement,
		COUNTER_AGREES);
	assert_int_equal(
		balance_of(*state, "gres/shard", 0, "shard:a:1(1/4,0/4),shard:b:1(1/4,0/4)")
			.agreement,
		COUNTER_AGREES);
	assert_int_equal(
		balance_of(*state, "gres/shard", 0, "shard:a:0(0/4,0/4),shard:b:2(2/4,0/4)")
			.agreement,
		COUNTER_ON_OTHER_DEVICES);
	assert_int_equal(
		balance_of(*state, "gres/shard", 0, "shard:a:2(1/4,1/4,0/4,0/4)").agreement,
		COUNTER_ON_OTHER_DEVICES);
}

static void a_counter_says_when_it_counts_devices(void **state)
{
	take(*state, running(1), 0, "mps:30(IDX:0)", 1);
	const struct balance devices = balance_of(*state, "gres/mps", 0, "mps:1(IDX:0)");

	assert_true(devices.counts_devices);
	assert_int_equal(devices.low, 1);
	assert_int_equal(devices.held, 30);
	assert_false(balance_of(*state, "gres/mps", 0, "mps:30(30/100)").counts_devices);
}

static void types_of_a_counted_gres_are_compared(void **state)
{
	take(*state, running(1), 0, "lic:x(CNT:2)", 1);
	assert_int_equal(balance_of(*state, "gres/lic", 0, "lic:x:2,lic:y:0").agreement,
			 COUNTER_AGREES);
	assert_int_equal(balance_of(*state, "gres/lic", 0, "lic:x:0,lic:y:2").agreement,
			 COUNTER_ON_OTHER_DEVICES);
	take(*state, running(2), 0, "lic(CNT:1)", 1);
	assert_int_equal(balance_of(*state, "gres/lic", 0, "lic:x:2,lic:y:0").doubt,
			 DOUBT_UNTYPED_USE);
}

#define test_with_ledger(test) cmocka_unit_test_setup_teardown(test, make_ledger, destroy_ledger)

int main(void)
{
	const struct CMUnitTest tests[] = {
		test_with_ledger(a_racing_job_widens_the_bounds),
		test_with_ledger(the_end_time_of_a_suspended_job_is_not_believed),
		test_with_ledger(an_unseen_requeued_run_rules_out_a_leak),
		test_with_ledger(a_record_does_not_overwrite_its_past),
		test_with_ledger(a_gpu_held_whole_and_shared_is_contested),
		test_with_ledger(shared_gpus_are_numbered_within_their_type),
		test_with_ledger(a_counter_says_when_it_counts_devices),
		test_with_ledger(types_of_a_counted_gres_are_compared),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
