/* Who is blamed where no known defect fits. */
#include "tests/unit/script.h"

/* Jobs 1, 2 and 3 have 1000, 2000 and 4000 MB of n1. */
static struct script *three_jobs(void **state)
{
	struct script *script = script_begin(state, "22.05.8", NULL, NULL);

	script_start(script, 1, "n1 0 1000");
	script_start(script, 2, "n1 1-2 2000; n2 0 2000");
	script_start(script, 3, "n1 3-6 4000");
	assert_findings(script, "");
	return script;
}

static char *candidates(const struct script *script, enum finding_kind kind)
{
	return job_ids_format(script_finding(script, kind, "n1", "mem")->candidates);
}

static void of_two_jobs_that_end_the_one_that_fits_is_blamed(void **state)
{
	struct script *script = three_jobs(state);

	script_end(script, 1);
	script_end(script, 2);
	script->n1.memory_error = -2000;
	assert_blame(script, FINDING_UNDERCOUNT, "n1", "mem", "double_release 2 -");
	assert_made_text(candidates(script, FINDING_UNDERCOUNT), "2");
}

/* A rebuild that lost the job just before its end would leave the same difference. */
static void an_end_in_the_second_of_a_rebuild_names_the_job_but_no_cause(void **state)
{
	for (int64_t gap = 0; gap <= 1; gap++) {
		struct script *script = three_jobs(state);

		script_end(script, 2);
		script_rebuild(script);
		script->jobs[2].end_time = script->now - gap;
		script->n1.memory_error = -2000;
		assert_blame(script, FINDING_UNDERCOUNT, "n1", "mem",
			     gap ? "double_release 2 -" : "unknown 2 -");
	}
}

static void two_jobs_that_fit_alike_are_only_candidates(void **state)
{
	struct script *script = three_jobs(state);

	script_start(script, 4, "n1 7 1000");
	script_audit(script);
	script_end(script, 1);
	script_end(script, 4);
	script->n1.memory_error = -1000;
	assert_blame(script, FINDING_UNDERCOUNT, "n1", "mem", "double_release - -");
	assert_made_text(candidates(script, FINDING_UNDERCOUNT), "1, 4");
}

static void a_job_whose_shares_were_not_read_is_a_candidate_but_no_culprit(void **state)
{
	struct script *script = three_jobs(state);

	script_start(script, 4, "n1");
	script_end(script, 4);
	script->n1.memory_error = -500;
	assert_blame(script, FINDING_UNDERCOUNT, "n1", "mem", "unknown - -");
	assert_made_text(candidates(script, FINDING_UNDERCOUNT), "4");
}

static void a_difference_that_no_event_explains_blames_nobody(void **state)
{
	struct script *script = three_jobs(state);

	script->n1.memory_error = -2000;
	script->n1.cpu_error = -2;
	assert_blame(script, FINDING_UNDERCOUNT, "n1", "mem", "unknown - -");
	assert_blame(script, FINDING_UNDERCOUNT, "n1", "cpu", "unknown - -");
	assert_made_text(candidates(script, FINDING_UNDERCOUNT), "");
}

static void a_cause_stays_when_the_amounts_change_and_passes_to_what_follows(void **state)
{
	struct script *script = three_jobs(state);

	script_end(script, 2);
	script->n1.memory_error = -2000;
	assert_blame(script, FINDING_UNDERCOUNT, "n1", "mem", "double_release 2 -");
	const struct finding *finding = script_finding(script, FINDING_UNDERCOUNT, "n1", "mem");

	/* The counter stops at zero, which leaves it short by less. */
	script_end(script, 3);
	script->n1.memory_error = -1000;
	assert_blame(script, FINDING_UNDERCOUNT, "n1", "mem", "double_release 2 -");
	assert_true(finding->open && finding->counter.controller == 0 &&
		    finding->counter.ledger == 1000);

	script_start(script, 4, "n1 7 64000");
	assert_blame(script, FINDING_OVERCOMMIT, "n1", "mem", "double_release 2 -");
	assert_findings(script, "undercount n1 mem; overcommit n1 mem");
	assert_int_equal(finding->faults->len, 1);
}

static void a_second_fault_is_told_apart_from_the_first(void **state)
{
	struct script *script = three_jobs(state);

	script_end(script, 1);
	script->n1.memory_error = -1000;
	script_audit(script);
	script_end(script, 2);
	script->n1.memory_error = -3000;
	assert_blame(script, FINDING_UNDERCOUNT, "n1", "mem", "double_release - -");
	const GArray *faults = script_finding(script, FINDING_UNDERCOUNT, "n1", "mem")->faults;

	assert_int_equal(faults->len, 2);
	assert_int_equal(g_array_index(faults, struct fault, 0).culprit, 1);
	assert_int_equal(g_array_index(faults, struct fault, 1).culprit, 2);
}

static void a_resize_that_alone_fits_is_the_culprit(void **state)
{
	struct script *script = three_jobs(state);

	script_resize(script, 2, "n1 1-2 2000");
	script_end(script, 1);
	script->n1.memory_error = -2000;
	assert_blame(script, FINDING_UNDERCOUNT, "n1", "mem", "lost_on_resize 2 -");
}

static void a_requeue_that_alone_fits_is_the_culprit(void **state)
{
	struct script *script = three_jobs(state);

	script_requeue(script, 2);
	script_end(script, 1);
	script->n1.memory_error = 2000;
	script->n1.cpu_error = 2;
	assert_blame(script, FINDING_LEAK, "n1", "mem", "missed_release 2 -");
	assert_blame(script, FINDING_LEAK, "n1", "cpu", "missed_release 2 -");
}

static void a_resume_that_alone_fits_is_the_culprit(void **state)
{
	for (int64_t error = -2000; error <= 2000; error += 4000) {
		struct script *script = three_jobs(state);
		script_suspend(script, 1);
		script_suspend(script, 2);
		script_audit(script);
		script_resume(script, 1);
		script_resume(script, 2);
		script->n1.memory_error = error;
		assert_blame(script, error < 0 ? FINDING_UNDERCOUNT : FINDING_LEAK, "n1", "mem",
			     error < 0 ? "lost_on_resume 2 -" : "double_charge 2 -");
	}
}

static void the_catalogue_is_not_asked_under_select_linear(void **state)
{
	struct script *script = script_begin(state, "22.05.8", NULL, NULL);

	script_start(script, 1, "n1 0-7 100");
	script_suspend(script, 1);
	script->jobs[1].has_priority = true;
	assert_hazards(script, "released_suspended job 1 n1 cpu");
	script->facts.linear = true;
	assert_hazards(script, "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scripted_test(of_two_jobs_that_end_the_one_that_fits_is_blamed),
		scripted_test(an_end_in_the_second_of_a_rebuild_names_the_job_but_no_cause),
		scripted_test(two_jobs_that_fit_alike_are_only_candidates),
		scripted_test(a_job_whose_shares_were_not_read_is_a_candidate_but_no_culprit),
		scripted_test(a_difference_that_no_event_explains_blames_nobody),
		scripted_test(a_cause_stays_when_the_amounts_change_and_passes_to_what_follows),
		scripted_test(a_second_fault_is_told_apart_from_the_first),
		scripted_test(a_resize_that_alone_fits_is_the_culprit),
		scripted_test(a_requeue_that_alone_fits_is_the_culprit),
		scripted_test(a_resume_that_alone_fits_is_the_culprit),
		scripted_test(the_catalogue_is_not_asked_under_select_linear),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
