#include "state/base/error.h"
#include "state/base/index_set.h"
#include "state/base/job_ids.h"
#include "state/base/moment.h"
#include "state/base/names.h"
#include "state/base/version.h"
#include "state/base/words.h"
#include "tests/unit/testing.h"

static struct index_set set_of(const char *text)
{
	struct index_set set;

	assert_true(index_set_parse(text, &set));
	return set;
}

static void sets_of_indexes_combine_across_words(void **state UNUSED)
{
	struct index_set a = set_of("0,62-65,511");
	const struct index_set b = set_of("64-66");
	const struct index_set common = index_set_common(&a, &b);
	const struct index_set rest = index_set_without(&a, &b);
	const struct index_set none = index_set_common(&rest, &b);

	assert_text(index_set_format(&common), "64-65");
	assert_text(index_set_format(&rest), "0,62-63,511");
	assert_true(index_set_is_empty(&none) && !index_set_is_empty(&rest));
	assert_true(index_set_overlaps(&a, &b) && !index_set_overlaps(&rest, &b));
	assert_true(index_set_equal(&a, &a) && !index_set_equal(&a, &rest));
	index_set_merge(&a, &b);
	assert_int_equal(index_set_count(&a), 7);
	assert_false(index_set_has(&a, INDEX_SET_LIMIT));
}

static void a_bad_range_leaves_an_empty_set(void **state UNUSED)
{
	static const char *const texts[] = {"512", "1,", "3-1", "1-", "-1", "1;2", "0,4294967296"};

	for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
		struct index_set set = set_of("7");
		assert_false(index_set_parse(texts[i], &set));
		assert_true(index_set_is_empty(&set));
	}
}

static void job_ids_stay_sorted_and_unique(void **state UNUSED)
{
	g_autoptr(GArray) ids = job_ids_create();
	g_autoptr(GArray) others = job_ids_create();

	assert_true(job_ids_equal(ids, others));
	for (uint32_t i = 0; i < 6; i++) {
		job_ids_add(ids, 9 - i % 3);
		job_ids_add(others, 7 + i % 3);
	}
	assert_text(job_ids_format(ids), "7, 8, 9");
	assert_true(job_ids_equal(ids, others) && job_ids_have(ids, 8) && !job_ids_have(ids, 6));
	for (uint32_t id = 1; id <= 23; id++)
		job_ids_add(ids, id);
	assert_false(job_ids_equal(ids, others));
	g_autofree char *text = job_ids_format(ids);
	assert_true(g_str_has_suffix(text, "19, 20 and 3 more"));
}

static void versions_compare_as_numbers(void **state UNUSED)
{
	assert_int_equal(version_number("22.05.8"), 220508);
	assert_int_equal(version_number("15.08.13 started"), 150813);
	assert_int_equal(version_number("22.05"), 220500);
	assert_int_equal(version_number("22.05.0rc1"), 220500);
	assert_int_equal(version_number("22"), 0);
	assert_int_equal(version_number("22.100.1"), 0);
	assert_int_equal(version_number(NULL), 0);
	assert_text(version_text(220508), "22.05.8");
	assert_text(version_text(240500), "24.05");
}

static void amounts_and_times_get_their_units(void **state UNUSED)
{
	assert_text(word_amount("mem", 32000), "32000 MB");
	assert_text(word_amount("cpu", 1), "1 CPU");
	assert_text(word_amount("cpu", 4), "4 CPUs");
	assert_text(word_amount("gres/gpu", 2), "2 GPUs");
	assert_text(word_amount("gres/nic", 2), "2 nic");
	assert_text(word_duration(119), "119 s");
	assert_text(word_duration(120), "2 min");
	assert_text(word_duration(7200), "2 h");
	assert_text(word_duration(172800), "2 days");
}

static void names_and_errors(void **state UNUSED)
{
	static const char *const names[] = {NULL, "one", "two"};
	GError *error = NULL;

	assert_int_equal(NAME_INDEX(names, "two"), 2);
	assert_int_equal(NAME_INDEX(names, "Two"), -1);
	assert_int_equal(NAME_INDEX(names, NULL), -1);
	assert_false((fail)(&error, "line %d", 3));
	assert_error(&error, "line 3");
	assert_int_equal(moment_seconds((struct moment){.wall_ms = 1999, .steady_ms = 5000}), 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sets_of_indexes_combine_across_words),
		cmocka_unit_test(a_bad_range_leaves_an_empty_set),
		cmocka_unit_test(job_ids_stay_sorted_and_unique),
		cmocka_unit_test(versions_compare_as_numbers),
		cmocka_unit_test(amounts_and_times_get_their_units),
		cmocka_unit_test(names_and_errors),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
