/* What the log adds to the records: whose cores are freed, and who was left out of the core map. */
#include "protocol/text/log_line.h"
#include "tests/unit/script.h"

static void G_GNUC_PRINTF(2, 3) say(struct script *script, const char *format, ...)
{
	struct log_event event;
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *line = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	assert_true(log_message_parse(line, &event));
	audit_take_log_event(script->audit, &event, script_moment(script));
}

static struct script *begin(void **state, bool gang, bool with_log)
{
	struct script *script = script_begin(state, "22.05.8", NULL, NULL);

	script->facts.gang = gang;
	if (with_log)
		say(script, "sched: Allocate JobId=1 NodeList=n1 #CPUs=1 Partition=main");
	return script;
}

static void start(struct script *script, uint32_t job, const char *shares)
{
	script_start(script, job, shares)->core_rows = script->facts.gang ? 2 : 1;
	script_audit(script);
}

static void suspend(struct script *script, uint32_t job)
{
	script_suspend(script, job);
	say(script, "_slurm_rpc_suspend(suspend) for %u usec=9", job);
}

static void overflow(struct script *script, uint32_t job)
{
	say(script, "error: job overflow: could not find idle resources for JobId=%u", job);
}

static void resume(struct script *script, uint32_t job, bool overflows)
{
	script_resume(script, job);
	if (overflows)
		overflow(script, job);
	say(script, "_slurm_rpc_suspend(resume) for %u usec=9", job);
}

static void rebuild(struct script *script)
{
	script_rebuild(script);
	say(script, "select/cons_tres: select_p_reconfigure: select/cons_tres: reconfigure");
}

static enum doubt doubt_of_n1(struct script *script)
{
	script_audit(script);
	return audit_node_doubt(script->audit, audit_find_node(script->audit, "n1"));
}

static void a_running_job_that_an_admin_suspends_must_free_its_cores(void **state)
{
	struct script *script = begin(state, true, true);

	start(script, 1, "n1 0-3 100");
	script_suspend(script, 1);
	script->jobs[1].has_priority = true;
	resume(script, 1, false);
	script_audit(script);
	suspend(script, 1);
	script->n1.cpu_error = 4;
	assert_blame(script, FINDING_LEAK, "n1", "cpu", "double_charge 1 entered_twice");
	audit_take_log_gap(script->audit, script_moment(script));
	start(script, 2, "n1 7 100");
	assert_findings(script, "leak n1 cpu");
}

static void a_job_that_the_scheduler_may_have_suspended_first_is_in_doubt(void **state)
{
	for (int rival = 0; rival <= 1; rival++) {
		struct script *script = begin(state, true, true);
		start(script, 1, "n1 0-3 100");
		start(script, 2, rival ? "n1 3 100" : "n1 4 100");
		script_suspend(script, 1);
		script->now += rival ? 0 : 10;
		say(script, "_slurm_rpc_suspend(suspend) for 1 usec=9");
		script->n1.cpu_error = rival ? 3 : 4;
		assert_findings(script, "");
		assert_int_equal(doubt_of_n1(script), DOUBT_CORES_UNKNOWN);
		rebuild(script);
		script->n1.cpu_error = 0;
		assert_int_equal(doubt_of_n1(script), DOUBT_NONE);
	}
}

static void a_second_suspend_leaves_the_cores_charged_until_a_rebuild(void **state)
{
	struct script *script = begin(state, true, true);

	start(script, 1, "n1 0-3 100");
	start(script, 2, "n1 3 100");
	script_suspend(script, 1);
	script->jobs[1].has_priority = true;
	script->n1.cpu_error = 3;
	script_audit(script);
	say(script, "_slurm_rpc_suspend(suspend) for 1 usec=9");
	script->jobs[1].has_priority = false;
	assert_int_equal(doubt_of_n1(script), DOUBT_NONE);
	rebuild(script);
	script->n1.cpu_error = 0;
	assert_int_equal(doubt_of_n1(script), DOUBT_NONE);
	assert_null(script_finding(script, FINDING_UNDERCOUNT, "n1", "cpu"));
}

static void the_lines_tell_whether_a_rival_ended_first(void **state)
{
	for (int ends_first = 0; ends_first <= 1; ends_first++) {
		struct script *script = begin(state, true, true);
		start(script, 1, "n1 0-3 100");
		start(script, 2, "n1 3 100");
		script_suspend(script, 1);
		script->jobs[2].phase = JOB_PHASE_ENDED;
		script->jobs[2].end_time = script->now;
		for (int line = 0; line <= 1; line++)
			say(script,
			    line == ends_first
				    ? "_slurm_rpc_suspend(suspend) for 1 usec=9"
				    : "_slurm_rpc_kill_job: REQUEST_KILL_JOB JobId=2 uid 0");
		script->n1.cpu_error = 4;
		assert_findings(script, ends_first ? "leak n1 cpu" : "");
	}
}

static void a_released_job_gets_its_cores_back_only_from_a_rebuild(void **state)
{
	struct script *script = begin(state, true, true);

	start(script, 1, "n1 0-3 100");
	suspend(script, 1);
	script->jobs[1].has_priority = true;
	assert_int_equal(doubt_of_n1(script), DOUBT_NONE);
	rebuild(script);
	script->n1.cpu_error = 4;
	assert_findings(script, "");
	assert_int_equal(doubt_of_n1(script), DOUBT_NONE);
}

/* Jobs 1 and 2 were resumed onto busy cores, and have one core each. Only 2 found no room. */
static struct script *resume_two(void **state, bool with_log)
{
	struct script *script = begin(state, false, with_log);

	start(script, 1, "n1 0 100; n2 0 100");
	start(script, 2, "n1 1 100");
	suspend(script, 1);
	suspend(script, 2);
	start(script, 3, "n1 0-1 100");
	resume(script, 1, false);
	resume(script, 2, true);
	script_audit(script);
	script_end(script, 3);
	script->n1.cpu_error = -1;
	return script;
}

static void the_job_that_slurm_says_it_left_out_is_the_culprit(void **state)
{
	struct script *script = resume_two(state, true);

	assert_blame(script, FINDING_UNDERCOUNT, "n1", "cpu",
		     "lost_on_resume 2 resume_onto_busy_cores");
	script = resume_two(state, false);
	assert_blame(script, FINDING_UNDERCOUNT, "n1", "cpu",
		     "lost_on_resume - resume_onto_busy_cores");
}

static void an_overflow_is_forgotten_at_the_next_rebuild(void **state)
{
	struct script *script = resume_two(state, true);

	script->n1.cpu_error = 0;
	start(script, 4, "n2 0 100; n1 5 100");
	rebuild(script);
	overflow(script, 4);
	script->n1.cpu_error = -1;
	assert_blame(script, FINDING_UNDERCOUNT, "n1", "cpu", "lost_on_rebuild 4 shared_cores");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scripted_test(a_running_job_that_an_admin_suspends_must_free_its_cores),
		scripted_test(a_job_that_the_scheduler_may_have_suspended_first_is_in_doubt),
		scripted_test(a_second_suspend_leaves_the_cores_charged_until_a_rebuild),
		scripted_test(the_lines_tell_whether_a_rival_ended_first),
		scripted_test(a_released_job_gets_its_cores_back_only_from_a_rebuild),
		scripted_test(the_job_that_slurm_says_it_left_out_is_the_culprit),
		scripted_test(an_overflow_is_forgotten_at_the_next_rebuild),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
