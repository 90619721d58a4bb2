/* How often ordinary users may ask, what they may see, and which entries are one job's history. */
#include "protocol/json/filter_json.h"
#include "state/people/allowances.h"
#include "state/people/viewer.h"
#include "tests/unit/testing.h"

static void each_user_has_an_allowance_that_refills(void **state G_GNUC_UNUSED)
{
	struct allowances *allowances = allowances_create();

	for (int i = 0; i < 6; i++)
		assert_int_equal(allowances_spend(allowances, 1000, 6, 55000), 0);
	assert_int_equal(allowances_spend(allowances, 1000, 6, 55000), 10000);
	assert_int_equal(allowances_spend(allowances, 1001, 6, 55000), 0);
	/* Neither the refusal nor the sweep at 60 s has changed anything. */
	assert_int_equal(allowances_spend(allowances, 1000, 6, 64999), 1);
	assert_int_equal(allowances_spend(allowances, 1000, 6, 65000), 0);
	assert_int_equal(allowances_spend(allowances, 1000, 6, 65000), 10000);
	/* A long pause saves up no more than one minute's worth. */
	for (int i = 0; i < 6; i++)
		assert_int_equal(allowances_spend(allowances, 1000, 6, 9000000), 0);
	assert_int_equal(allowances_spend(allowances, 1000, 6, 9000000), 10000);
	allowances_destroy(allowances);
}

static void all_is_private_until_the_controller_says_otherwise(void **state G_GNUC_UNUSED)
{
	const struct job_record own = {.user_id = 1000};
	const struct job_record other = {.user_id = 1001};
	const struct viewer early = viewer_for_user(1000, &(struct controller_facts){0});
	const struct viewer open =
		viewer_for_user(1000, &(struct controller_facts){.version = "22.05.8"});

	assert_true(viewer_sees_job(&early, &own));
	assert_false(viewer_sees_job(&early, &other) || viewer_sees_job(&early, NULL) ||
		     viewer_sees_nodes(&early));
	assert_true(viewer_sees_job(&open, &other) && viewer_sees_nodes(&open));
	assert_false(viewer_may_explain(&open, &other) || viewer_sees_findings(&open));
	assert_true(viewer_may_explain(VIEWER_ADMIN, &other));
}

static void a_jobs_history_has_only_the_findings_that_name_it(void **state G_GNUC_UNUSED)
{
	static const struct {
		const char *entry;
		bool taken;
	} cases[] = {
		{"{\"type\":\"posting\",\"job\":7,\"slurm_id\":\"5_4\"}", true},
		{"{\"type\":\"posting\",\"job\":8,\"slurm_id\":\"5_40\"}", false},
		{"{\"type\":\"finding\",\"id\":31}", true},
		{"{\"type\":\"finding\",\"id\":32}", false},
		{"{\"type\":\"repair\",\"findings\":[30,31]}", true},
		{"{\"type\":\"repair\",\"findings\":[32]}", false},
		{"{\"type\":\"rebuild\"}", false},
	};
	const uint64_t naming_it = 31;
	g_autoptr(GArray) ids = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	const struct entry_filter filter = {.slurm_id = "5_4",
					    .findings_of_job = g_array_append_val(ids, naming_it)};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		assert_int_equal(entry_filter_takes(&filter, cases[i].entry), cases[i].taken);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_user_has_an_allowance_that_refills),
		cmocka_unit_test(all_is_private_until_the_controller_says_otherwise),
		cmocka_unit_test(a_jobs_history_has_only_the_findings_that_name_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
