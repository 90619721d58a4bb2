/* The catalogue's defects in cores: each foreseen, recognised, and not seen in a near miss. */
#include "state/defects/core_map.h"
#include "tests/unit/script.h"

static struct script *begin(void **state, const char *version)
{
	return script_begin(state, version, NULL, NULL);
}

static bool left_out(const struct script *script, uint32_t job)
{
	return core_map_leaves_out(ledger_find_job(audit_ledger(script->audit), job));
}

static void the_core_map_puts_each_job_in_the_first_row_with_room(void **state)
{
	struct script *script = begin(state, "22.05.8");
	const char *const shares[] = {
		"n1 0-1 100",           /* row 0 */
		"n1 2-3 100",           /* row 0 */
		"n1 1-2 100; n2 0 100", /* row 1, though it has as many rivals as there are rows */
		"n1 1 100; n3 0 100",   /* no row */
		"n3 0 100",             /* row 0, since its only rival is in none */
		"n3 0 100",             /* row 1 */
		"n3 0 100",             /* no row */
		"n1 1 100",             /* in another partition */
	};

	for (uint32_t job = 1; job <= G_N_ELEMENTS(shares); job++)
		script_start(script, job, shares[job - 1])->core_rows = 2;
	script->jobs[8].partition = g_intern_static_string("other");
	script_audit(script);
	for (uint32_t job = 1; job <= G_N_ELEMENTS(shares); job++)
		assert_int_equal(left_out(script, job), job == 4 || job == 7);
	/* Other jobs cover every core of those two. */
	assert_hazards(script, "");

	script_suspend(script, 1);
	script_audit(script);
	for (uint32_t job = 2; job <= G_N_ELEMENTS(shares); job++)
		assert_int_equal(left_out(script, job), job == 6 || job == 7);
}

/* Job 1 is resumed beside job 2, which has started meanwhile. */
static struct script *resume_beside(void **state, const char *first, const char *second)
{
	struct script *script = begin(state, "22.05.8");

	script_start(script, 1, first);
	script_suspend(script, 1);
	script_start(script, 2, second);
	script_audit(script);
	script_resume(script, 1);
	return script;
}

static void shared_cores(void **state)
{
	struct script *script = resume_beside(state, "n1 0-1 100", "n1 0-7 100; n2 0-3 100");

	assert_hazards(script, "shared_cores job 2 n1 cpu; shared_cores job 2 n2 cpu");
	assert_int_equal(script_finding(script, FINDING_HAZARD, "n1", "cpu")->hazard.triggers,
			 ANY_REBUILD);
	assert_findings(script, "");
	script_rebuild(script);
	script->n1.cpu_error = -6;
	script->n2.cpu_error = -4;
	assert_blame(script, FINDING_UNDERCOUNT, "n1", "cpu", "lost_on_rebuild 2 shared_cores");
	assert_blame(script, FINDING_UNDERCOUNT, "n2", "cpu", "lost_on_rebuild 2 shared_cores");
	script_end(script, 1);
	assert_hazards(script, "");
}

static void cores_that_a_rebuild_would_count_all_the_same_are_no_hazard(void **state)
{
	struct script *script = resume_beside(state, "n1 0-7 100", "n1 0-7 100");

	assert_hazards(script, "");
	script = resume_beside(state, "n1 0-1 100", "n1 0-7 100");
	script->jobs[1].core_rows = script->jobs[2].core_rows = 2;
	assert_hazards(script, "");
}

static void resume_onto_busy_cores(void **state)
{
	struct script *script = resume_beside(state, "n1 0-3 100", "n1 0-3 100");

	assert_findings(script, "");
	script_end(script, 2);
	script->n1.cpu_error = -4;
	assert_blame(script, FINDING_UNDERCOUNT, "n1", "cpu",
		     "lost_on_resume 1 resume_onto_busy_cores");

	script = resume_beside(state, "n1 0-3 100", "n1 4-5 100");
	script->n1.cpu_error = -4;
	assert_blame(script, FINDING_UNDERCOUNT, "n1", "cpu", "lost_on_resume 1 -");
}

static void released_suspended(void **state)
{
	struct script *script = begin(state, "22.05.8");

	script_start(script, 1, "n1 0-3 100")->end_time = script->now + 3600;
	script_start(script, 2, "n1 4-7 100");
	script_suspend(script, 1);
	script_suspend(script, 2);
	assert_hazards(script, "");
	script->jobs[1].has_priority = true;
	assert_hazards(script, "released_suspended job 1 n1 cpu");
	const struct finding *hazard = script_finding(script, FINDING_HAZARD, "n1", "cpu");
	assert_int_equal(hazard->hazard.triggers, ANY_REBUILD);
	assert_int_equal(hazard->hazard.until, 0);
	script_rebuild(script);
	script->n1.cpu_error = 4;
	assert_blame(script, FINDING_LEAK, "n1", "cpu", "charged_on_rebuild 1 released_suspended");
	script->facts.gang = true;
	assert_hazards(script, "");
}

static void a_held_job_fits_only_if_it_was_seen_released(void **state)
{
	for (int released = 0; released <= 1; released++) {
		struct script *script = begin(state, "22.05.8");
		script_start(script, 1, "n1 0-3 100");
		script_suspend(script, 1);
		script->jobs[1].has_priority = released;
		script_audit(script);
		script->jobs[1].has_priority = false;
		script_rebuild(script);
		script->n1.cpu_error = 4;
		assert_blame(script, FINDING_LEAK, "n1", "cpu",
			     released ? "charged_on_rebuild 1 released_suspended"
				      : "charged_on_rebuild 1 -");
	}
}

static void suspended_job_loses_node(void **state)
{
	for (int gang = 0; gang < 2; gang++) {
		struct script *script = begin(state, "22.05.8");
		script->facts.gang = gang;
		script_start(script, 1, "n1 0-3 100; n2 0-3 100");
		script_suspend(script, 1);
		script_audit(script);
		script_resize(script, 1, "n1 0-3 100");
		script->n2.cpu_error = 4;
		assert_blame(script, FINDING_LEAK, "n2", "cpu",
			     gang ? "missed_release 1 suspended_job_loses_node"
				  : "missed_release 1 -");
	}
}

static void shrink_keeps_cores(void **state)
{
	const char *const versions[] = {"24.05.0", "23.11.9"};

	for (size_t i = 0; i < G_N_ELEMENTS(versions); i++) {
		struct script *script = begin(state, versions[i]);
		script_start(script, 1, "n1 0-3 100; n2 0-3 100");
		script_start(script, 2, "n2 4 100");
		script_audit(script);
		script_resize(script, 1, "n1 0-3 100");
		script_end(script, 2);
		script->n2.cpu_error = 4;
		assert_blame(script, FINDING_LEAK, "n2", "cpu",
			     i ? "missed_release 1 -" : "missed_release 1 shrink_keeps_cores");
	}
}

static void entered_twice(void **state)
{
	for (uint32_t rows = 1; rows <= 2; rows++) {
		struct script *script = begin(state, "22.05.8");
		script_start(script, 1, "n1 0-3 100")->core_rows = rows;
		script_suspend(script, 1);
		script_resume(script, 1);
		script_audit(script);
		script_end(script, 1);
		script->n1.cpu_error = 4;
		assert_blame(script, FINDING_LEAK, "n1", "cpu",
			     rows == 2 ? "double_charge 1 entered_twice" : "missed_release 1 -");
	}
}

/* Job 1, with cores 0-1, absorbs job 2, with 4-6. */
static struct script *expand(void **state, const char *recorded_share)
{
	struct script *script = begin(state, "22.05.8");

	script_start(script, 1, "n1 0-1 100");
	script_start(script, 2, "n1 4-6 200");
	script_audit(script);
	script_resize(script, 1, recorded_share);
	script->jobs[2].phase = JOB_PHASE_ENDED;
	script->jobs[2].end_time = script->jobs[2].resize_time = script->now;
	share_clear(script->jobs[2].shares);
	script->jobs[2].share_count = 0;
	return script;
}

static void a_resumed_job_that_ended_earlier_is_not_blamed_for_a_shrink(void **state)
{
	struct script *script = begin(state, "22.05.8");

	script_start(script, 1, "n1 0-3 100")->core_rows = 2;
	script_suspend(script, 1);
	script_resume(script, 1);
	script_audit(script);
	script_end(script, 1);
	script_start(script, 2, "n1 0-3 100; n2 0-3 100")->core_rows = 2;
	for (int i = 0; i < 10; i++)
		script_audit(script);
	script_resize(script, 2, "n2 0-3 100");
	script->n1.cpu_error = 4;
	assert_blame(script, FINDING_LEAK, "n1", "cpu", "missed_release - -");
}

static void a_start_beside_shared_cores_makes_no_culprit(void **state)
{
	for (int shared = 0; shared <= 2; shared++) {
		struct script *script = begin(state, "22.05.8");
		script_start(script, 1, "n1 0-1 100")->core_rows = 2;
		script_start(script, 2, shared == 1 ? "n1 1-2 100" : "n1 2-3 100")->core_rows = 2;
		for (int i = 0; i < 10; i++)
			script_audit(script);
		script_start(script, 3, "n1 4 100")->core_rows = shared == 2 ? 2 : 1;
		script->n1.cpu_error = -1;
		assert_blame(script, FINDING_UNDERCOUNT, "n1", "cpu",
			     shared ? "miscounted_at_start - -" : "miscounted_at_start 3 -");
	}
}

/* Job 1 alone fits the amount, and so do 2 and 3 together. */
static void one_job_that_fits_is_no_likelier_than_two(void **state)
{
	struct script *script = begin(state, "22.05.8");
	const char *const shares[] = {"n1 0-1 100", "n1 2 100", "n1 3 100"};

	for (uint32_t job = 1; job <= G_N_ELEMENTS(shares); job++) {
		script_start(script, job, shares[job - 1]);
		script_suspend(script, job);
	}
	script_start(script, 4, "n1 0-3 100");
	script_audit(script);
	for (uint32_t job = 1; job <= G_N_ELEMENTS(shares); job++)
		script_resume(script, job);
	script_audit(script);
	script_end(script, 4);
	script->n1.cpu_error = -2;
	assert_blame(script, FINDING_UNDERCOUNT, "n1", "cpu",
		     "lost_on_resume - resume_onto_busy_cores");
}

static void a_node_that_a_crash_gives_back_is_no_expansion(void **state)
{
	struct script *script = begin(state, "22.05.8");

	script_start(script, 1, "n1 0-1 100; n2 2-3 100");
	script_audit(script);
	script_resize(script, 1, "n2 2-3 100");
	script_audit(script);
	script_restart(script);
	script_resize(script, 1, "n1 0-1 100; n2 2-3 100");
	script->jobs[1].resize_time = 0;
	assert_hazards(script, "");
	script->n1.cpu_error = 1;
	assert_findings(script, "leak n1 cpu");
}

static void an_expanded_job_keeps_its_cores_when_a_crash_undoes_its_shrink(void **state)
{
	struct script *script = begin(state, "22.05.8");

	script_start(script, 1, "n1 0-1 100; n2 2-3 100");
	const int64_t started = script_start(script, 2, "n1 4 200")->start_time;
	script_audit(script);
	script_resize(script, 1, "n1 0-1,4 300; n2 2-3 100");
	const int64_t expanded_at = script->jobs[1].resize_time;
	job_record_clear(&script->jobs[2]);
	script->jobs[2] = (struct job_record){.id = 2,
					      .phase = JOB_PHASE_ENDED,
					      .start_time = started,
					      .resize_time = expanded_at,
					      .end_time = expanded_at};
	script_audit(script);
	script_resize(script, 1, "n1 0-1,4 300");
	script_audit(script);
	script_restart(script);
	script_resize(script, 1, "n1 0-1,4 300; n2 2-3 100");
	script->jobs[1].resize_time = expanded_at;
	script_audit(script);
	const struct ledger_job *job = ledger_find_job(audit_ledger(script->audit), 1);
	assert_int_equal(job->holdings->len, 2);
	FOR_EACH_POINTER (const struct holding, holding, job->holdings)
		assert_true(holding->share.cores_known);
}

static void cores_of_an_expansion_that_was_not_seen_are_unverified(void **state)
{
	struct script *script = begin(state, "22.05.8");

	script_start(script, 1, "n1 0-1 100");
	script_start(script, 3, "n1 7 100");
	script_audit(script);
	script_resize(script, 1, "n1 0-2 300");
	assert_findings(script, "");
	assert_int_equal(audit_node_doubt(script->audit, audit_find_node(script->audit, "n1")),
			 DOUBT_CORES_UNKNOWN);

	/* Under gang scheduling some job has always just moved. */
	script_suspend(script, 3);
	script->jobs[3].suspend_time = script->now + 60;
	script_round(script);
	assert_int_equal(audit_node_doubt(script->audit, audit_find_node(script->audit, "n1")),
			 DOUBT_CORES_UNKNOWN);
}

static void garbled_expansion(void **state)
{
	struct script *script = expand(state, "n1 0-2 300");

	assert_blame(script, FINDING_UNDERCOUNT, "n1", "cpu", "lost_on_resize 1 garbled_expansion");
	assert_hazards(script, "garbled_expansion job 1 n1 cpu");
	script_end(script, 1);
	assert_hazards(script, "");
	assert_findings(script, "");

	script = expand(state, "n1 0-1,4-6 300");
	assert_hazards(script, "");
	assert_findings(script, "");
}

static void a_job_that_a_crash_brings_back_has_the_cores_that_it_was_given(void **state)
{
	struct script *script = expand(state, "n1 0-2 300");

	script_audit(script);
	script_end(script, 1);
	assert_findings(script, "");
	script_restart(script);
	script->jobs[1].phase = JOB_PHASE_RUNNING;
	assert_findings(script, "undercount n1 cpu; job_inconsistent n1 -");
	assert_hazards(script, "garbled_expansion job 1 n1 cpu");
}

static void a_job_that_gets_the_id_of_one_lost_in_a_crash_can_be_a_culprit(void **state)
{
	struct script *script = begin(state, "22.05.8");

	script_start(script, 1, "n1 0-1 100")->profile.submit_time = script->now;
	script_end(script, 1);
	script_audit(script);
	script_restart(script);
	script_start(script, 1, "n2 0-1 700")->profile.submit_time = script->now;
	script_end(script, 1);
	script->n2.memory_error = 700;
	script_audit(script);
	assert_made_text(
		job_ids_format(script_finding(script, FINDING_LEAK, "n2", "mem")->candidates), "1");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scripted_test(the_core_map_puts_each_job_in_the_first_row_with_room),
		scripted_test(shared_cores),
		scripted_test(cores_that_a_rebuild_would_count_all_the_same_are_no_hazard),
		scripted_test(resume_onto_busy_cores),
		scripted_test(released_suspended),
		scripted_test(a_held_job_fits_only_if_it_was_seen_released),
		scripted_test(shrink_keeps_cores),
		scripted_test(suspended_job_loses_node),
		scripted_test(entered_twice),
		scripted_test(a_resumed_job_that_ended_earlier_is_not_blamed_for_a_shrink),
		scripted_test(a_start_beside_shared_cores_makes_no_culprit),
		scripted_test(one_job_that_fits_is_no_likelier_than_two),
		scripted_test(a_node_that_a_crash_gives_back_is_no_expansion),
		scripted_test(an_expanded_job_keeps_its_cores_when_a_crash_undoes_its_shrink),
		scripted_test(cores_of_an_expansion_that_was_not_seen_are_unverified),
		scripted_test(garbled_expansion),
		scripted_test(a_job_that_a_crash_brings_back_has_the_cores_that_it_was_given),
		scripted_test(a_job_that_gets_the_id_of_one_lost_in_a_crash_can_be_a_culprit),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
