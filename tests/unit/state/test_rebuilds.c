/* Which signs prove a rebuild, and from when. */
#include "state/ledger/nodes/rebuilds.h"
#include "tests/unit/testing.h"

enum {
	BOOT_TIME = 1000,
	ROUND_SECONDS = 10,
};

struct watch {
	struct rebuilds rebuilds;
	struct controller_facts seen;
	struct controller_facts facts;
	struct read_stamp read;
	struct read_stamp node_read;
};

static const struct rebuild *read_facts(struct watch *watch)
{
	watch->read.number++;
	watch->read.asked = watch->read.time += ROUND_SECONDS;
	const struct rebuild *rebuild =
		rebuilds_take_facts(&watch->rebuilds, watch->seen.boot_time ? &watch->seen : NULL,
				    &watch->facts, watch->read);

	watch->seen = watch->facts;
	return rebuild;
}

static const struct rebuild *read_nodes(struct watch *watch, bool changed)
{
	const struct read_stamp previous = watch->node_read;

	watch->read.number++;
	watch->node_read = watch->read;
	return rebuilds_take_nodes(&watch->rebuilds, changed, previous, watch->read);
}

static void quiet_round(struct watch *watch)
{
	assert_null(read_facts(watch));
	assert_null(read_nodes(watch, false));
}

static int make_watch(void **state)
{
	struct watch *watch = *state = g_new0(struct watch, 1);

	rebuilds_init(&watch->rebuilds);
	watch->facts = (struct controller_facts){.version = (char *)"22.05.8",
						 .boot_time = BOOT_TIME,
						 .config_time = BOOT_TIME,
						 .partition_time = BOOT_TIME};
	watch->read.time = BOOT_TIME + 100;
	return 0;
}

static int destroy_watch(void **state)
{
	rebuilds_clear(&((struct watch *)*state)->rebuilds);
	g_free(*state);
	return 0;
}

static struct watch *begin(void **state, bool has_log)
{
	struct watch *watch = *state;

	watch->facts.logs_rebuilds = has_log;
	quiet_round(watch);
	return watch;
}

static void log_line(struct watch *watch, enum log_event_kind kind, enum happening happening)
{
	rebuilds_take_log_growth(&watch->rebuilds);
	rebuilds_take_log_event(&watch->rebuilds,
				&(struct log_event){.kind = kind, .happening = happening},
				watch->read);
}

static void log_rebuild(struct watch *watch)
{
	log_line(watch, LOG_EVENT_REBUILD, HAPPENING_REBUILD);
}

/* Returns when the controller was last seen without the change. */
static int64_t touch_partitions(struct watch *watch)
{
	watch->facts.partition_time = watch->read.time + 1;
	return watch->read.time;
}

#define assert_rebuild(noticed, wanted_kind, wanted_proved)                                        \
	do {                                                                                       \
		const struct rebuild *rebuild = noticed;                                           \
		assert_non_null(rebuild);                                                          \
		assert_int_equal(rebuild->kind, wanted_kind);                                      \
		assert_int_equal(rebuild->proved, wanted_proved);                                  \
	} while (0)

static void without_a_log_a_rejected_update_may_have_been_a_rebuild(void **state)
{
	struct watch *watch = begin(state, false);

	touch_partitions(watch);
	assert_rebuild(read_facts(watch), REBUILD_PARTITION_UPDATE, false);
	assert_int_equal(watch->rebuilds.proved_since, BOOT_TIME);
}

static void with_a_log_a_rejected_update_is_none(void **state)
{
	struct watch *watch = begin(state, true);

	touch_partitions(watch);
	rebuilds_take_log_growth(&watch->rebuilds);
	quiet_round(watch);
	quiet_round(watch);
	assert_int_equal(watch->rebuilds.proved_since, BOOT_TIME);
}

static void a_log_that_stands_still_rules_nothing_out(void **state)
{
	struct watch *watch = begin(state, true);

	touch_partitions(watch);
	assert_rebuild(read_facts(watch), REBUILD_PARTITION_UPDATE, false);
}

static void a_resumed_future_node_proves_nothing(void **state)
{
	struct watch *watch = begin(state, false);

	assert_null(read_facts(watch));
	assert_rebuild(read_nodes(watch, true), REBUILD_NODE_CHANGE, false);
	watch->facts.logs_rebuilds = true;
	rebuilds_take_log_growth(&watch->rebuilds);
	assert_null(read_facts(watch));
	assert_null(read_nodes(watch, true));
	assert_int_equal(watch->rebuilds.proved_since, BOOT_TIME);
}

static void a_line_that_comes_a_round_late_is_dated_from_before_its_hint(void **state)
{
	struct watch *watch = begin(state, true);
	const int64_t before = touch_partitions(watch);

	rebuilds_take_log_growth(&watch->rebuilds);
	quiet_round(watch);
	log_rebuild(watch);
	assert_null(read_facts(watch));
	assert_rebuild(read_nodes(watch, false), REBUILD_PARTITION_UPDATE, true);
	assert_int_equal(watch->rebuilds.proved_since, before);
	quiet_round(watch);
}

static void a_line_that_comes_a_round_early_waits_for_its_hint(void **state)
{
	struct watch *watch = begin(state, true);

	assert_null(read_facts(watch));
	const int64_t before = touch_partitions(watch);

	log_rebuild(watch);
	assert_null(read_nodes(watch, false));
	assert_rebuild(read_facts(watch), REBUILD_PARTITION_UPDATE, true);
	assert_null(read_nodes(watch, false));
	assert_int_equal(watch->rebuilds.proved_since, before);
	quiet_round(watch);
}

/* Otherwise a job that shrank between the two would seem to have survived a rebuild. */
static void a_line_between_two_hints_may_be_the_first_ones(void **state)
{
	struct watch *watch = begin(state, true);
	const int64_t before = touch_partitions(watch);

	rebuilds_take_log_growth(&watch->rebuilds);
	quiet_round(watch);
	log_rebuild(watch);
	touch_partitions(watch);
	assert_rebuild(read_facts(watch), REBUILD_PARTITION_UPDATE, true);
	assert_int_equal(watch->rebuilds.proved_since, before);
}

static void a_deletion_after_the_facts_were_read_is_proved_by_its_late_line(void **state)
{
	struct watch *watch = begin(state, true);
	const int64_t before = watch->node_read.time;

	rebuilds_take_log_growth(&watch->rebuilds);
	assert_null(read_facts(watch));
	assert_null(read_nodes(watch, true));
	log_rebuild(watch);
	assert_null(read_facts(watch));
	assert_rebuild(read_nodes(watch, false), REBUILD_NODE_CHANGE, true);
	assert_int_equal(watch->rebuilds.proved_since, before);
}

static void a_line_alone_is_a_rebuild_of_no_known_kind(void **state)
{
	struct watch *watch = begin(state, true);

	log_rebuild(watch);
	assert_null(read_facts(watch));
	assert_rebuild(read_nodes(watch, false), REBUILD_OTHER, true);
}

static void our_own_rebuild_and_new_debug_flags_need_no_log(void **state)
{
	struct watch *watch = begin(state, false);
	const int64_t before = touch_partitions(watch);

	watch->facts.own_rebuild_time = watch->facts.partition_time;
	assert_rebuild(read_facts(watch), REBUILD_PARTITION_UPDATE, true);
	assert_int_equal(watch->rebuilds.proved_since, before);
	/* The timestamp stays if it is in the same second as the last update. */
	watch->facts.own_rebuild_time++;
	assert_rebuild(read_facts(watch), REBUILD_PARTITION_UPDATE, true);
	watch->facts.debug_flags = 1;
	assert_rebuild(read_facts(watch), REBUILD_DEBUG_FLAGS, true);
	quiet_round(watch);
}

static void only_the_log_tells_a_reconfigure_from_a_restart_since_23_11(void **state)
{
	static const struct {
		const char *version;
		bool has_log;
		enum happening logged;
		enum rebuild_kind kind;
		bool maybe_reconfigure;
	} cases[] = {{"23.11.0", true, HAPPENING_RECONFIGURE, REBUILD_RECONFIGURE, false},
		     {"23.11.0", true, HAPPENING_RESTART, REBUILD_RESTART, false},
		     {"23.11.0", false, HAPPENING_UNTOLD, REBUILD_RESTART, true},
		     {"23.02.7", true, HAPPENING_RECONFIGURE, REBUILD_RESTART, false},
		     {"23.02.7", false, HAPPENING_UNTOLD, REBUILD_RESTART, false}};
	struct watch *watch = begin(state, true);

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		watch->facts.version = (char *)cases[i].version;
		watch->facts.logs_rebuilds = cases[i].has_log;
		watch->facts.boot_time = touch_partitions(watch) + 1;
		if (cases[i].has_log) {
			log_line(watch, LOG_EVENT_CONTROLLER, cases[i].logged);
			log_rebuild(watch);
		}
		assert_rebuild(read_facts(watch), cases[i].kind, true);
		assert_true(rebuilds_last(&watch->rebuilds)->new_process);
		assert_int_equal(rebuilds_last(&watch->rebuilds)->maybe_reconfigure,
				 cases[i].maybe_reconfigure);
		assert_int_equal(watch->rebuilds.proved_since, watch->facts.boot_time);
		/* Nodes that came with the new files are no second rebuild. */
		assert_null(read_nodes(watch, true));
	}
}

static void what_came_before_the_first_look_is_recalled_unproved(void **state)
{
	struct watch *watch = *state;

	watch->facts.config_time = watch->facts.partition_time = BOOT_TIME + 50;
	quiet_round(watch);
	assert_rebuild(rebuilds_last(&watch->rebuilds), REBUILD_RECONFIGURE, false);
	assert_int_equal(watch->rebuilds.proved_since, BOOT_TIME);
}

#define watched_test(test) cmocka_unit_test_setup_teardown(test, make_watch, destroy_watch)

int main(void)
{
	const struct CMUnitTest tests[] = {
		watched_test(without_a_log_a_rejected_update_may_have_been_a_rebuild),
		watched_test(with_a_log_a_rejected_update_is_none),
		watched_test(a_log_that_stands_still_rules_nothing_out),
		watched_test(a_resumed_future_node_proves_nothing),
		watched_test(a_line_that_comes_a_round_late_is_dated_from_before_its_hint),
		watched_test(a_line_that_comes_a_round_early_waits_for_its_hint),
		watched_test(a_line_between_two_hints_may_be_the_first_ones),
		watched_test(a_deletion_after_the_facts_were_read_is_proved_by_its_late_line),
		watched_test(a_line_alone_is_a_rebuild_of_no_known_kind),
		watched_test(our_own_rebuild_and_new_debug_flags_need_no_log),
		watched_test(only_the_log_tells_a_reconfigure_from_a_restart_since_23_11),
		watched_test(what_came_before_the_first_look_is_recalled_unproved),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
