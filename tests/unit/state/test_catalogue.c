/* The catalogue of defects as a whole. */
#include "state/base/version.h"
#include "state/defects/catalogue.h"
#include "tests/unit/testing.h"

static void every_defect_is_whole_and_has_a_name_of_its_own(void **state UNUSED)
{
	g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);

	for (const struct defect *const *each = catalogue; *each; each++) {
		const struct defect *defect = *each;
		assert_true(g_hash_table_add(names, (void *)defect->name));
		assert_true(!defect->scan_name ||
			    g_hash_table_add(names, (void *)defect->scan_name));
		assert_ptr_equal(catalogue_find(defect->name), defect);
		assert_true(g_str_has_suffix(defect->description, "."));
		assert_true(g_str_has_suffix(defect->steps, "."));
		assert_true(g_str_has_suffix(defect->advice, "."));
		assert_int_not_equal(defect->cause, CAUSE_UNKNOWN);
		assert_true(defect->recognise || defect->foresee || defect->recognise_usage ||
			    defect->fits_log || defect->edited_key ||
			    defect->cause == CAUSE_PARTIAL_REGISTRATION);
		/* A hazard to no kind of rebuild would hold none back. */
		assert_true(!(defect->foresee || defect->foresee_usage) ||
			    defect_triggers(defect, defect->first_version));
		assert_true(!defect->fixed_version ||
			    defect->first_version < defect->fixed_version);
	}
	assert_null(catalogue_find("no_such_defect"));
	for (int cause = 0; cause < CAUSE_COUNT; cause++)
		assert_true(cause_names[cause] && cause_phrase(cause, false));
}

static void a_defect_applies_from_its_first_release_until_it_is_fixed(void **state UNUSED)
{
	g_autoptr(GPtrArray) far_later = catalogue_for(version_number("40.05.0"));
	g_autoptr(GPtrArray) unknown = catalogue_for(0);

	for (const struct defect *const *each = catalogue; *each; each++) {
		const struct defect *defect = *each;
		assert_true(defect_applies(defect, defect->first_version));
		assert_true(!defect->first_version ||
			    !defect_applies(defect, defect->first_version - 1));
		assert_true(!defect->fixed_version ||
			    !defect_applies(defect, defect->fixed_version));
		assert_int_equal(g_ptr_array_find(far_later, defect, NULL), !defect->fixed_version);
		assert_int_equal(g_ptr_array_find(unknown, defect, NULL), !defect->fixed_version);
	}
}

static void releases_are_put_in_words(void **state UNUSED)
{
	assert_text(defect_releases(&(struct defect){.first_version = 201100}), "all");
	assert_text(defect_releases(&(struct defect){.first_version = 210800}), "21.08 and later");
	assert_text(defect_releases(&(struct defect){.fixed_version = 231105}), "before 23.11.5");
	assert_text(
		defect_releases(&(struct defect){.first_version = 210800, .fixed_version = 230200}),
		"from 21.08, before 23.02");
	assert_text(defect_fixed_in(&(struct defect){.fixed_version = 240500}), "24.05.0");
	assert_null(defect_fixed_in(&(struct defect){0}));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_defect_is_whole_and_has_a_name_of_its_own),
		cmocka_unit_test(a_defect_applies_from_its_first_release_until_it_is_fixed),
		cmocka_unit_test(releases_are_put_in_words),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
