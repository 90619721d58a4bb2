/* The catalogue's defects of licences, associations and QOS: seen coming, and recognised. */
#include "state/hazards/usage_hazard.h"
#include "state/rehearsal/usage_counters.h"
#include "tests/unit/usage_site.h"

#define SUBMIT(site, ...) usage_site_submit(site, (struct site_job){__VA_ARGS__})
#define RUN(site, ...) usage_site_start(site, SUBMIT(site, __VA_ARGS__))

static struct usage_site *site_of(const char *version)
{
	struct usage_site *site = usage_site_create(8, 1);

	finding_set_text(&site->facts.version, g_strdup(version));
	return site;
}

/* The subjects of the hazards, and then the number of notes. */
static char *foreseen(struct usage_site *site)
{
	g_autoptr(GPtrArray) hazards = g_ptr_array_new_with_free_func(finding_free);
	g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
	GString *text = g_string_new(NULL);

	usage_site_run(site, 15);
	usage_hazards_lasting(site->audit, hazards);
	usage_hazards_passing(site->audit, hazards, notes);
	for (guint i = 0; i < hazards->len; i++)
		g_string_append_printf(text, "%s; ",
				       ((const struct finding *)hazards->pdata[i])->subject);
	g_string_append_printf(text, "%u", notes->len);
	return g_string_free(text, FALSE);
}

static void a_completing_holder_of_licenses_is_a_hazard_until_it_is_fixed(void **state UNUSED)
{
	static const char *const wanted[][2] = {
		{"22.05.8", "completing_licenses_lost in licence foo; 0"}, {"26.05.5", "0"}};

	for (size_t i = 0; i < G_N_ELEMENTS(wanted); i++) {
		struct usage_site *site = site_of(wanted[i][0]);
		struct site_job *job = RUN(site, .user = 1, .licenses = 2);
		assert_text(foreseen(site), "0");
		usage_site_end(site, job);
		assert_text(foreseen(site), wanted[i][1]);
		usage_site_finish_epilog(site, job);
		assert_text(foreseen(site), "0");
		usage_site_destroy(site);
	}
}

static void
several_partitions_are_a_note_if_an_earlier_job_waits_without_a_limit(void **state UNUSED)
{
	struct usage_site *site = site_of("22.05.8");
	struct site_job *first = SUBMIT(site, .user = 0, .asks_gpu = true);

	SUBMIT(site, .user = 0, .asks_gpu = true, .held = true);
	struct site_job *last = SUBMIT(site, .user = 0, .asks_gpu = true);
	assert_text(foreseen(site), "0");
	usage_site_start(site, first);
	assert_text(foreseen(site), "0");
	usage_site_start(site, last);
	assert_text(foreseen(site), "1");
	usage_site_destroy(site);
}

static void a_job_under_its_second_qos_is_a_hazard_only_to_a_limit(void **state UNUSED)
{
	struct usage_site *site = site_of("24.11.5");
	struct site_job *job = SUBMIT(site, .user = 0, .asks_high = true);

	assert_text(foreseen(site), "0");
	usage_site_start(site, job);
	g_autofree char *without = foreseen(site);
	assert_null(strchr(without, ';'));
	assert_string_not_equal(without, "0");
	site->user_job_limit = 3;
	g_autofree char *with = foreseen(site);
	assert_true(g_str_has_prefix(with, "running_job_changes_qos in QOS normal; "));
	usage_site_destroy(site);
}

static void a_requeued_job_that_kept_its_licenses_is_not_blamed(void **state UNUSED)
{
	struct usage_site *site = site_of("22.05.8");
	struct site_job *requeued = RUN(site, .user = 1, .licenses = 2);
	struct site_job *leaking = RUN(site, .user = 2, .licenses = 3);

	usage_site_run(site, 15);
	usage_site_requeue(site, requeued);
	usage_site_finish_epilog(site, requeued);
	usage_site_end(site, leaking);
	usage_site_finish_epilog(site, leaking);
	leaking->miscount = MISCOUNT_KEPT;
	usage_site_run(site, 30);
	assert_int_equal(usage_site_finding(site, "license", "foo", "license")->culprit,
			 leaking->id);
	usage_site_destroy(site);
}

static void a_license_that_was_asked_for_during_an_epilog_points_to_that_job(void **state UNUSED)
{
	struct usage_site *site = site_of("26.05.5");
	struct site_job *requeued = RUN(site, .user = 1);

	usage_site_run(site, 15);
	usage_site_requeue(site, requeued);
	usage_site_run(site, 15);
	requeued->licenses = 2;
	usage_site_finish_epilog(site, requeued);
	/* What it returns is another job's. */
	RUN(site, .user = 2, .licenses = 2)->miscount = MISCOUNT_LOST;
	usage_site_run(site, 30);
	assert_int_equal(usage_site_finding(site, "license", "foo", "license")->culprit,
			 requeued->id);
	usage_site_destroy(site);
}

static void a_shrunk_job_that_has_its_licenses_is_not_blamed(void **state UNUSED)
{
	struct usage_site *site = site_of("26.05.5");
	struct site_job *shrunk = RUN(site, .user = 1, .licenses = 2);
	struct site_job *leaking = RUN(site, .user = 2, .licenses = 3);

	shrunk->resize_time = shrunk->start_time + 1;
	usage_site_run(site, 15);
	usage_site_end(site, leaking);
	usage_site_finish_epilog(site, leaking);
	leaking->miscount = MISCOUNT_KEPT;
	usage_site_run(site, 30);
	assert_int_equal(usage_site_finding(site, "license", "foo", "license")->culprit,
			 leaking->id);
	usage_site_destroy(site);
}

static void a_holder_is_blamed_for_a_doubled_license_only_if_no_other_job_fits(void **state UNUSED)
{
	struct usage_site *site = site_of("26.05.5");
	struct site_job *holder = RUN(site, .user = 1, .licenses = 2);
	struct site_job *leaking = RUN(site, .user = 2, .licenses = 2);

	usage_site_run(site, 15);
	usage_site_end(site, leaking);
	usage_site_finish_epilog(site, leaking);
	leaking->miscount = MISCOUNT_KEPT;
	usage_site_run(site, 30);
	const struct finding *finding = usage_site_finding(site, "license", "foo", "license");
	assert_int_equal(finding->culprit, 0);
	assert_true(job_ids_have(finding->candidates, holder->id) &&
		    job_ids_have(finding->candidates, leaking->id));
	usage_site_destroy(site);
}

static void a_job_that_ended_about_a_possible_crash_is_not_named(void **state UNUSED)
{
	/* On the second, with no log, a crash looks like a reconfigure. */
	static const char *const versions[] = {"22.05.8", "26.05.5"};

	for (size_t i = 0; i < G_N_ELEMENTS(versions); i++) {
		struct usage_site *site = site_of(versions[i]);
		struct site_job *job = RUN(site, .user = 1, .cpus = 3);
		usage_site_run(site, 15);
		usage_site_recount(site);
		usage_site_end(site, job);
		usage_site_finish_epilog(site, job);
		job->miscount = MISCOUNT_KEPT;
		usage_site_run(site, 30);
		const struct finding *finding =
			usage_site_finding(site, "association", "a1/u1", "cpu");
		assert_int_equal(finding->culprit, 0);
		assert_true(job_ids_have(finding->candidates, job->id));
		usage_site_destroy(site);
	}
}

static void a_job_that_started_about_a_recount_is_one_candidate_of_two(void **state UNUSED)
{
	struct usage_site *site = site_of("26.05.5");
	struct site_job *requeued = RUN(site, .user = 1, .asks_gpu = true, .in_gpu = true);
	struct site_job *late = SUBMIT(site, .user = 1, .asks_gpu = true);

	usage_site_run(site, 15);
	usage_site_requeue(site, requeued);
	usage_site_finish_epilog(site, requeued);
	usage_site_recount(site);
	usage_site_start(site, late);
	requeued->miscount = MISCOUNT_LOST;
	usage_site_run(site, 30);
	const struct finding *finding =
		usage_site_finding(site, "qos", "part/user=u1", "submitted");
	assert_int_equal(finding->culprit, 0);
	assert_true(job_ids_have(finding->candidates, requeued->id) &&
		    job_ids_have(finding->candidates, late->id));
	usage_site_destroy(site);
}

static void a_job_is_not_given_the_past_of_one_that_had_its_id(void **state UNUSED)
{
	struct usage_site *site = site_of("22.05.8");
	struct site_job *job = RUN(site, .user = 1);

	usage_site_run(site, 15);
	audit_take_job_gone(site->audit, job->id, (struct moment){site->now_ms, site->now_ms});
	job->unsent = true;
	usage_site_run(site, 15);
	const struct charged_job *charged = g_hash_table_lookup(
		usage_audit_charges(audit_usage(site->audit))->jobs, GUINT_TO_POINTER(job->id));
	assert_int_equal(charged->last->phase, JOB_PHASE_RUNNING);
	for (const struct charge *charge = charged->last; charge; charge = charge->earlier)
		assert_int_not_equal(charge->phase, JOB_PHASE_ENDED);
	usage_site_destroy(site);
}

static void a_requeued_job_that_had_ended_is_named_only_where_that_is_a_defect(void **state UNUSED)
{
	static const char *const wanted[][2] = {{"22.05.8", "finished_job_requeued"},
						{"26.05.5", NULL}};

	for (size_t i = 0; i < G_N_ELEMENTS(wanted); i++) {
		struct usage_site *site = site_of(wanted[i][0]);
		struct site_job *job = RUN(site, .user = 1);
		usage_site_run(site, 15);
		usage_site_end(site, job);
		usage_site_finish_epilog(site, job);
		usage_site_run(site, 15);
		usage_site_requeue(site, job);
		usage_site_finish_epilog(site, job);
		job->miscount = MISCOUNT_LOST;
		usage_site_run(site, 30);
		const struct finding *finding =
			usage_site_finding(site, "association", "a1/u1", "submitted");
		assert_int_equal(finding->culprit, job->id);
		assert_int_equal(g_strcmp0(finding->defect, wanted[i][1]), 0);
		usage_site_destroy(site);
	}
}

static void a_job_that_ended_after_the_last_recount_has_kept_its_qos(void **state UNUSED)
{
	struct usage_site *site = site_of("26.05.5");

	usage_site_run(site, 15);
	struct site_job *requeued = RUN(site, .user = 1);
	struct site_job *lost = SUBMIT(site, .user = 1);
	usage_site_run(site, 15);
	usage_site_end(site, requeued);
	usage_site_finish_epilog(site, requeued);
	usage_site_run(site, 15);
	usage_site_requeue(site, requeued);
	usage_site_finish_epilog(site, requeued);
	lost->miscount = MISCOUNT_LOST;
	usage_site_run(site, 30);
	assert_null(usage_site_finding(site, "qos", "normal/user=u1", "submitted")->defect);
	usage_site_destroy(site);
}

static void a_job_that_merely_starts_is_not_blamed_for_another_partitions_qos(void **state UNUSED)
{
	struct usage_site *site = site_of("22.05.8");
	struct site_job *lost = SUBMIT(site, .user = 1, .asks_gpu = true);

	usage_site_run(site, 15);
	RUN(site, .user = 1);
	lost->miscount = MISCOUNT_LOST;
	usage_site_run(site, 30);
	assert_int_equal(usage_site_finding(site, "qos", "part/user=u1", "submitted")->culprit, 0);
	usage_site_destroy(site);
}

static void a_job_with_unknown_partitions_keeps_another_from_being_named(void **state UNUSED)
{
	struct usage_site *site = site_of("22.05.8");
	struct site_job *requeued = RUN(site, .user = 1, .asks_gpu = true, .in_gpu = true);

	usage_site_run(site, 15);
	usage_site_requeue(site, requeued);
	usage_site_finish_epilog(site, requeued);
	struct site_job *unseen = RUN(site, .user = 1, .asks_gpu = true);
	requeued->miscount = MISCOUNT_LOST;
	usage_site_run(site, 30);
	const struct finding *finding =
		usage_site_finding(site, "qos", "part/user=u1", "submitted");
	assert_int_equal(finding->culprit, 0);
	assert_true(job_ids_have(finding->candidates, unseen->id));
	usage_site_destroy(site);
}

static struct forecast *rehearse(struct usage_site *live, struct usage_site *copy)
{
	struct forecast *forecast = forecast_create(ANY_REBUILD);

	usage_site_run(live, 30);
	usage_site_run(copy, 30);
	usage_counters_judge(
		&(struct rehearsed){.before.audit = live->audit, .after.audit = copy->audit},
		forecast);
	return forecast;
}

static void a_rehearsal_fails_only_for_a_counter_with_a_limit(void **state UNUSED)
{
	struct usage_site *right = site_of("22.05.8");
	struct usage_site *wrong = site_of("22.05.8");

	RUN(right, .user = 0, .cpus = 2);
	RUN(wrong, .user = 0, .cpus = 2)->miscount = MISCOUNT_LOST;
	struct forecast *forecasts[4] = {rehearse(right, wrong)};
	right->cpu_limit = wrong->cpu_limit = 20;
	forecasts[1] = rehearse(right, wrong);
	forecasts[2] = rehearse(wrong, right);
	forecasts[3] = rehearse(wrong, wrong);

	assert_true(!forecasts[0]->hazards->len && forecasts[0]->notes->len);
	assert_int_equal(forecasts[1]->hazards->len, 1);
	assert_string_equal(((const struct finding *)forecasts[1]->hazards->pdata[0])->subject,
			    "association a0");
	assert_true(!forecasts[2]->hazards->len && forecasts[2]->cured->len);
	assert_true(!forecasts[3]->hazards->len && !forecasts[3]->cured->len &&
		    forecasts[3]->notes->len);
	for (size_t i = 0; i < G_N_ELEMENTS(forecasts); i++)
		forecast_destroy(forecasts[i]);
	usage_site_destroy(right);
	usage_site_destroy(wrong);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_completing_holder_of_licenses_is_a_hazard_until_it_is_fixed),
		cmocka_unit_test(
			several_partitions_are_a_note_if_an_earlier_job_waits_without_a_limit),
		cmocka_unit_test(a_job_under_its_second_qos_is_a_hazard_only_to_a_limit),
		cmocka_unit_test(
			a_requeued_job_that_had_ended_is_named_only_where_that_is_a_defect),
		cmocka_unit_test(a_requeued_job_that_kept_its_licenses_is_not_blamed),
		cmocka_unit_test(a_license_that_was_asked_for_during_an_epilog_points_to_that_job),
		cmocka_unit_test(a_shrunk_job_that_has_its_licenses_is_not_blamed),
		cmocka_unit_test(
			a_holder_is_blamed_for_a_doubled_license_only_if_no_other_job_fits),
		cmocka_unit_test(a_job_that_ended_about_a_possible_crash_is_not_named),
		cmocka_unit_test(a_job_that_started_about_a_recount_is_one_candidate_of_two),
		cmocka_unit_test(a_job_is_not_given_the_past_of_one_that_had_its_id),
		cmocka_unit_test(a_job_that_ended_after_the_last_recount_has_kept_its_qos),
		cmocka_unit_test(a_job_that_merely_starts_is_not_blamed_for_another_partitions_qos),
		cmocka_unit_test(a_job_with_unknown_partitions_keeps_another_from_being_named),
		cmocka_unit_test(a_rehearsal_fails_only_for_a_counter_with_a_limit),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
