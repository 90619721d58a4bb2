/* CPUAlloc against the jobs' cores, and where those come from. */
#include "protocol/json/stored_job.h"
#include "protocol/saved/job_layout.h"
#include "state/ledger/nodes/compare.h"
#include "tests/unit/testing.h"

enum {
	NOW = 5000,
	NODE_READ = 1000,
};

struct node {
	struct ledger *ledger;
	struct node_reading reading;
	struct controller_facts facts;
	bool was_contested;
	uint64_t reads;
	uint32_t postings;
	bool needs_cores; /* as the last comparison found */
};

static void count_posting(void *context, const struct posting *posting UNUSED)
{
	((struct node *)context)->postings++;
}

static void ignore_job(void *context UNUSED, const struct ledger_job *job UNUSED)
{
}

static int make_node(void **state)
{
	struct node *node = *state = g_new0(struct node, 1);

	node->ledger = ledger_create((struct ledger_listener){node, count_posting, ignore_job});
	node->reading = (struct node_reading){.name = g_intern_string("n1"),
					      .cpus = 8,
					      .cpus_per_core = 1,
					      .usable_cores = 8,
					      .gres_readable = true};
	return 0;
}

static int destroy_node(void **state)
{
	ledger_destroy(((struct node *)*state)->ledger);
	g_free(*state);
	return 0;
}

static struct job_record started(uint32_t id, int64_t time)
{
	return (struct job_record){.id = id,
				   .phase = JOB_PHASE_RUNNING,
				   .has_priority = true,
				   .core_rows = 1,
				   .start_time = time};
}

static struct job_record suspended(uint32_t id, bool has_priority)
{
	struct job_record record = started(id, 100);

	record.phase = JOB_PHASE_SUSPENDED;
	record.has_priority = has_priority;
	record.suspend_time = 150;
	return record;
}

static void take_share(struct node *node, struct job_record record, struct share share)
{
	share.node = node->reading.name;
	record.share_count = 1;
	record.shares = &share;
	ledger_take_job(node->ledger, &record, (struct read_stamp){++node->reads, NOW, NOW});
}

/* `cores` is NULL if they are unknown. */
static void take(struct node *node, struct job_record record, uint32_t cpus, const char *cores)
{
	struct share share = {.cpus = cpus, .memory_known = true, .gres_known = true};

	share.cores_known = cores && index_set_parse(cores, &share.cores);
	take_share(node, record, share);
}

static struct balance cpus_with(struct node *node, uint32_t counter)
{
	node->reading.cpus_used = counter;
	struct comparison comparison = compare_node(
		&(struct comparison_input){.ledger = node->ledger,
					   .books = ledger_node(node->ledger, node->reading.name),
					   .reading = &node->reading,
					   .facts = &node->facts,
					   .node_read = {NODE_READ, NOW, NOW},
					   .cores_were_contested = node->was_contested});
	const struct balance balance = *comparison_find(&comparison, resource_cpu());

	node->needs_cores = comparison.needs_cores;
	comparison_clear(&comparison);
	return balance;
}

#define assert_cpus(node, counter, wanted_verdict, wanted_low, wanted_high)                        \
	do {                                                                                       \
		const struct balance balance = cpus_with(node, counter);                           \
		assert_int_equal(balance.agreement, wanted_verdict);                               \
		assert_int_equal(balance.low, wanted_low);                                         \
		assert_int_equal(balance.high, wanted_high);                                       \
	} while (0)

static char *contested(struct node *node)
{
	const struct balance balance = cpus_with(node, 8);

	return index_set_format(&balance.contested);
}

static void shared_cores_count_once(void **state)
{
	take(*state, started(1, 100), 2, "0-1");
	take(*state, started(2, 100), 5, "1-5");
	take(*state, suspended(3, true), 2, "6-7");
	assert_cpus(*state, 2, COUNTER_BELOW, 6, 6);
	assert_cpus(*state, 6, COUNTER_AGREES, 6, 6);
	assert_cpus(*state, 8, COUNTER_ABOVE, 6, 6);
}

static void under_gang_a_suspended_job_is_counted_whole_or_not_at_all(void **state)
{
	struct node *node = *state;

	node->facts.gang = true;
	take(node, started(1, 100), 2, "0-1");
	take(node, suspended(2, true), 4, "0-3");
	take(node, suspended(3, false), 3, "5-7");
	for (uint32_t counter = 0; counter <= 8; counter++) {
		const bool possible = counter == 2 || counter == 4 || counter == 5 || counter == 7;
		const struct balance balance = cpus_with(node, counter);
		const bool undecided = possible && counter != 4;
		assert_int_equal(balance.agreement == COUNTER_AGREES, counter == 4);
		assert_int_equal(balance.doubt, undecided ? DOUBT_CORES_UNKNOWN : DOUBT_NONE);
		assert_int_equal(balance.low, undecided ? 2 : 4);
		assert_int_equal(balance.high, undecided ? 7 : 4);
	}
	for (uint32_t id = 4; id < 20; id++)
		take(node, suspended(id, true), 1, "0");
	assert_cpus(node, 3, COUNTER_UNVERIFIED, 2, 7);
}

static void a_job_that_only_the_scheduler_suspended_keeps_its_cores(void **state)
{
	struct node *node = *state;

	node->facts.gang = true;
	take(node, started(1, 100), 2, "0-1");
	take(node, suspended(2, true), 4, "0-3");
	take(node, suspended(3, false), 1, "7");
	take(node, suspended(3, true), 1, "7");
	node->ledger->log.whole_since = 151;
	assert_cpus(node, 2, COUNTER_UNVERIFIED, 2, 5);
	node->ledger->log.whole_since = 150;
	assert_cpus(node, 2, COUNTER_BELOW, 5, 5);
	assert_cpus(node, 4, COUNTER_UNVERIFIED, 4, 5);
	ledger_take_log_event(node->ledger,
			      &(struct log_event){.happening = HAPPENING_SUSPEND, .job = 2}, 150);
	assert_cpus(node, 2, COUNTER_UNVERIFIED, 2, 5);

	struct job_record task = suspended(4, true);
	task.has_siblings = true;
	take(node, task, 1, "6");
	assert_cpus(node, 2, COUNTER_UNVERIFIED, 2, 6);
}

static void an_exclusive_job_can_be_charged_specialised_cores(void **state)
{
	struct node *node = *state;
	struct job_record exclusive = started(1, 100);

	exclusive.whole_node = true;
	node->reading.cpus = 16;
	node->reading.cpus_per_core = 2;
	node->reading.usable_cores = 7;
	take(node, exclusive, 10, "0-4");
	assert_cpus(node, 10, COUNTER_AGREES, 10, 10);
	assert_cpus(node, 12, COUNTER_ABOVE, 10, 10);
	assert_cpus(node, 14, COUNTER_AGREES, 14, 14);
	assert_cpus(node, 16, COUNTER_AGREES, 16, 16);
}

static void cores_are_needed_unless_the_counter_is_the_sum(void **state)
{
	struct node *node = *state;

	node->reading.cpus_per_core = 2;
	node->reading.cpus = 16;
	take(node, started(1, 100), 1, NULL);
	take(node, started(2, 100), 4, NULL);
	assert_cpus(node, 6, COUNTER_AGREES, 4, 10);
	assert_false(node->needs_cores);
	/* Until they are read, to be within the bounds is no agreement. */
	assert_cpus(node, 4, COUNTER_UNVERIFIED, 4, 10);
	assert_true(node->needs_cores);
	/* More likely a job not yet seen, until all jobs have been read. */
	assert_cpus(node, 8, COUNTER_AGREES, 4, 10);
	assert_false(node->needs_cores);
	node->ledger->complete_read = NODE_READ + 1;
	cpus_with(node, 8);
	assert_true(node->needs_cores);
}

static void only_a_start_on_a_running_job_is_double_booking(void **state)
{
	struct node *node = *state;
	struct job_record resumed = started(1, 100);
	struct job_record sharing = started(2, 200);

	take(node, started(1, 100), 8, "0-7");
	take(node, started(2, 200), 2, "2-3");
	assert_text(contested(node), "2-3");

	node->facts.partition_time = 300;
	assert_text(contested(node), "");
	node->was_contested = true;
	assert_text(contested(node), "2-3");

	node->facts.gang = true;
	assert_text(contested(node), "");
	node->facts.gang = false;

	resumed.suspend_time = 200;
	take(node, resumed, 8, "0-7");
	assert_text(contested(node), "");
	resumed.suspend_time = 199;
	take(node, resumed, 8, "0-7");
	assert_text(contested(node), "2-3");

	sharing.core_rows = 2;
	take(node, sharing, 2, "2-3");
	assert_text(contested(node), "");

	/* FORCE:1 shares with other partitions only. */
	sharing.core_rows = 1;
	sharing.forced_to_share = true;
	take(node, sharing, 2, "2-3");
	assert_text(contested(node), "2-3");
	sharing.partition = "beside";
	take(node, sharing, 2, "2-3");
	assert_text(contested(node), "");
}

static void a_resume_in_the_second_of_both_starts_is_no_double_booking(void **state)
{
	struct job_record resumed = started(1, 100);

	resumed.suspend_time = 100;
	take(*state, resumed, 2, "0-1");
	take(*state, started(2, 100), 8, "0-7");
	assert_text(contested(*state), "");
}

static void what_becomes_known_later_posts_nothing(void **state)
{
	struct node *node = *state;
	struct job_record record = started(1, 100);
	struct share whole = {.cpus = 2, .memory_mb = 900, .memory_known = true};

	take_share(node, record, (struct share){0});
	const struct holding *holding = ledger_find_job(node->ledger, 1)->holdings->pdata[0];
	const uint64_t revision = holding->node->revision;

	whole.cores_known = index_set_parse("4-5", &whole.cores);
	take_share(node, record, whole);
	assert_true(holding->node->revision > revision);
	take_share(node, record, (struct share){.gres_known = true});
	assert_true(holding->share.gres_known && share_covers(&holding->share, &whole));

	/* A resize can move cores, so they are read again. */
	record.resize_time = 200;
	take_share(node, record, (struct share){.cpus = 2, .memory_mb = 900, .memory_known = true});
	assert_false(holding->share.cores_known);
	assert_int_equal(node->postings, 1);
	assert_null(ledger_find_job(node->ledger, 1)->contradiction);

	record.resize_time = 300;
	take_share(node, record, (struct share){.cpus = 3, .memory_mb = 900, .memory_known = true});
	assert_int_equal(node->postings, 3);
}

static void a_second_resize_within_a_second_is_believed(void **state)
{
	struct node *node = *state;
	struct job_record record = started(1, 100);

	record.resize_time = NOW;
	take_share(node, record, (struct share){.memory_mb = 900, .memory_known = true});
	take_share(node, record, (struct share){.memory_mb = 400, .memory_known = true});
	const struct ledger_job *job = ledger_find_job(node->ledger, 1);

	assert_null(job->contradiction);
	assert_int_equal(((const struct holding *)job->holdings->pdata[0])->share.memory_mb, 400);
}

static void take_with_memory(struct node *node, struct job_record record, const char *cores,
			     uint64_t megabytes)
{
	struct share share = {.memory_mb = megabytes, .memory_known = true, .cores_known = true};

	assert_true(index_set_parse(cores, &share.cores));
	share.cpus = index_set_count(&share.cores);
	take_share(node, record, share);
}

/* Job 1, with cores 0-1 and 100 MB, absorbs job 2, with 4-6 and 200 MB. */
static const struct ledger_job *expand(struct node *node, bool absorbed_first, uint64_t megabytes)
{
	struct job_record grown = started(1, 100);
	struct job_record absorbed = started(2, 100);

	take_with_memory(node, grown, "0-1", 100);
	take_with_memory(node, absorbed, "4-6", 200);
	grown.resize_time = absorbed.resize_time = NOW;
	absorbed.phase = JOB_PHASE_ENDED;
	if (absorbed_first)
		ledger_take_job(node->ledger, &absorbed,
				(struct read_stamp){++node->reads, NOW, NOW});
	take_with_memory(node, grown, "0-2", megabytes);
	ledger_take_job(node->ledger, &absorbed, (struct read_stamp){++node->reads, NOW, NOW});
	return ledger_find_job(node->ledger, 1);
}

static void assert_true_cores_booked(struct node *node, const struct ledger_job *job)
{
	const struct holding *holding = job->holdings->pdata[0];
	const uint32_t postings = node->postings;

	for (int read = 0; read < 2; read++) {
		assert_text(index_set_format(&holding->share.cores), "0-1,4-6");
		assert_text(index_set_format(&holding->recorded_cores), "0-2");
		assert_non_null(strstr(job->contradiction, "cores that it was given on n1"));
		assert_cpus(node, 3, COUNTER_BELOW, 5, 5);
		take_with_memory(node, job->record, "0-2", 300);
	}
	assert_int_equal(node->postings, postings);
}

static void an_expanded_job_has_the_cores_of_both(void **state)
{
	assert_true_cores_booked(*state, expand(*state, true, 300));
}

static void the_absorbed_job_may_be_read_last(void **state)
{
	assert_true_cores_booked(*state, expand(*state, false, 300));
}

static void a_node_that_is_lost_and_regained_unseen_has_the_absorbed_cores(void **state)
{
	struct node *node = *state;
	struct job_record grown = started(1, 100);
	struct job_record absorbed = started(2, 100);

	take_with_memory(node, grown, "0-1", 300);
	take_with_memory(node, absorbed, "4-5", 200);
	grown.resize_time = absorbed.resize_time = NOW;
	absorbed.phase = JOB_PHASE_ENDED;
	take_with_memory(node, grown, "2-3", 200);
	ledger_take_job(node->ledger, &absorbed, (struct read_stamp){++node->reads, NOW, NOW});
	const struct ledger_job *job = ledger_find_job(node->ledger, 1);
	const struct holding *holding = job->holdings->pdata[0];

	assert_text(index_set_format(&holding->share.cores), "4-5");
	assert_non_null(job->contradiction);
}

static void an_expansion_outlives_a_restart(void **state)
{
	g_autoptr(json_t) stored = stored_job_to_json(expand(*state, true, 300));

	destroy_node(state);
	make_node(state);
	struct node *node = *state;
	assert_true(stored_job_restore(stored, node->ledger));
	const struct ledger_job *job = ledger_find_job(node->ledger, 1);

	take_with_memory(node, job->record, "0-2", 300);
	assert_true_cores_booked(node, job);
	assert_int_equal(node->postings, 0);
}

static void a_node_without_cores_shows_an_unseen_expansion(void **state)
{
	struct node *node = *state;
	struct job_record record = started(1, 100);

	record.resize_time = 200;
	take(node, record, 4, NULL);
	take(node, record, 4, "");
	assert_cpus(node, 0, COUNTER_BELOW, 4, 4);
	assert_non_null(ledger_find_job(node->ledger, 1)->contradiction);
}

static void linear_shows_only_a_busy_node_without_cpus(void **state)
{
	struct node *node = *state;

	node->facts.linear = true;
	assert_cpus(node, 8, COUNTER_AGREES, 0, 8);
	take(node, started(1, 100), 0, NULL);
	assert_cpus(node, 0, COUNTER_BELOW, 1, 8);
}

static void an_absorbed_job_of_another_size_is_not_taken(void **state)
{
	const struct ledger_job *job = expand(*state, true, 350);

	assert_false(((const struct holding *)job->holdings->pdata[0])->share.cores_known);
	assert_null(job->contradiction);
	assert_cpus(*state, 3, COUNTER_AGREES, 3, 3);
}

#define FREE "{'status':['UNALLOCATED']}"
#define TAKEN "{'status':['IN_USE','ALLOCATED']}"
#define TIMES "'start_time':{'number':100},'resize_time':{'number':0}"

static GHashTable *parse(const char *text)
{
	g_autofree char *json = g_strdelimit(g_strdup(text), "'", '"');

	return job_layouts_parse(json);
}

static void cores_are_numbered_across_sockets(void **state UNUSED)
{
	g_autoptr(GHashTable) layouts = parse(
		"{'jobs':[{'job_id':6," TIMES ",'job_resources':null},"
		"{'job_id':7,'name':'\xff\\u0000','sluid':18446744073709551614," TIMES
		",'job_resources':{'nodes':{'allocation':[{'cpus':{'count':4},"
		"'memory':{'allocated':1049088},'sockets':[{'cores':[" FREE "," TAKEN "]},"
		"{'cores':[" TAKEN "," FREE "]}]}]}}},"
		"{'job_id':8," TIMES ",'job_resources':{'nodes':{'allocation':[{'cpus':2}]}}}]}");
	const struct job_layout *layout = g_hash_table_lookup(layouts, GUINT_TO_POINTER(7));

	assert_int_equal(g_hash_table_size(layouts), 1);
	assert_int_equal(layout->start_time, 100);
	assert_int_equal(layout->node_count, 1);
	assert_int_equal(layout->nodes[0].memory_mb, 1049088);
	assert_text(index_set_format(&layout->nodes[0].cores), "1-2");
	assert_null(parse(""));
	assert_null(parse("JobId=7 JobName={'jobs':[]}"));
}

#define test_with_node(test) cmocka_unit_test_setup_teardown(test, make_node, destroy_node)

int main(void)
{
	const struct CMUnitTest tests[] = {
		test_with_node(shared_cores_count_once),
		test_with_node(under_gang_a_suspended_job_is_counted_whole_or_not_at_all),
		test_with_node(a_job_that_only_the_scheduler_suspended_keeps_its_cores),
		test_with_node(an_exclusive_job_can_be_charged_specialised_cores),
		test_with_node(cores_are_needed_unless_the_counter_is_the_sum),
		test_with_node(only_a_start_on_a_running_job_is_double_booking),
		test_with_node(a_resume_in_the_second_of_both_starts_is_no_double_booking),
		test_with_node(what_becomes_known_later_posts_nothing),
		test_with_node(a_second_resize_within_a_second_is_believed),
		test_with_node(an_expanded_job_has_the_cores_of_both),
		test_with_node(the_absorbed_job_may_be_read_last),
		test_with_node(a_node_that_is_lost_and_regained_unseen_has_the_absorbed_cores),
		test_with_node(an_expansion_outlives_a_restart),
		test_with_node(a_node_without_cores_shows_an_unseen_expansion),
		test_with_node(linear_shows_only_a_busy_node_without_cpus),
		test_with_node(an_absorbed_job_of_another_size_is_not_taken),
		cmocka_unit_test(cores_are_numbered_across_sockets),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
