/* What the lack of a line proves in whole and in damaged logs, and kills that leave no line. */
#include "protocol/accounting/evidence_files.h"
#include "protocol/accounting/sacct_file.h"
#include "protocol/json/incident_json.h"
#include "protocol/text/hostlist.h"
#include "protocol/text/log_scanner.h"
#include "state/accounting/job_outcome.h"
#include "state/accounting/rules.h"
#include "state/base/job_ids.h"
#include "state/forensics/incident.h"
#include "tests/unit/testing.h"

#define TIMES "|2031-01-01T10:00:00|2031-01-01T10:05:00|n1|100M|"
#define JOB(state, rss)                                                                            \
	"JobID|State|Start|End|NodeList|ReqMem|MaxRSS\n7|FAILED" TIMES                             \
	"\n7.batch|" state TIMES rss "\n"
#define OOM JOB("OUT_OF_MEMORY", "90M")
#define KERNEL(time, text) "2031-01-01T" time ":00+0000 n1 kernel: " text "\n"
#define COVERED(lines) KERNEL("09:00", "eth0: up") lines KERNEL("11:00", "eth0: up")
#define VICTIM "oom-kill:cpuset=/,task_memcg=/slurm/uid_1/job_7"
#define LINUX "JobAcctGatherType=jobacct_gather/linux\n"
#define KILLS LINUX "JobAcctGatherParams=OverMemoryKill"
#define SLURMD(text) "[2031-01-01T10:04:59.000] " text "\n"
#define EXCEEDED                                                                                   \
	SLURMD("[7.batch] error: StepId=7.batch exceeded memory limit (943718400 > 104857600), "   \
	       "being killed")

enum {
	LATEST = 1930000000
};

struct input {
	const char *wanted;
	const char *sacct;
	const char *config;
	const char *kernel;
	const char *slurmd;
	const char *letter; /* a part of it */
};

struct hearing {
	struct acct_judge judge;
	GArray *verdicts;
	GString *causes;
	const char *letter;
};

static text_file *file_of(const char *text)
{
	return text ? text_file_from_bytes(text, strlen(text), NULL) : NULL;
}

static void on_verdict(void *context, const struct acct_verdict *verdict)
{
	const struct hearing *hearing = context;
	g_autofree char *evidence = verdict_evidence(verdict);

	assert_true(evidence || !verdict_is_confirmed(verdict));
	assert_true(!assumption_is_guess(verdict->assumption) ||
		    assumption_command(verdict->assumption));
	g_array_append_vals(hearing->verdicts, verdict, 1);
	if (verdict->reason != REASON_MISSING_COLUMNS)
		g_string_append_printf(hearing->causes, "%s%s", reason_texts[verdict->reason].cause,
				       verdict_is_confirmed(verdict) ? "" : "?");
}

static void on_run(void *context, const struct acct_run *run)
{
	struct hearing *hearing = context;

	acct_judge_run(&hearing->judge, run);
	struct job_outcome outcome = job_outcome_of(run, hearing->verdicts, &(struct end_cause){0});
	if (hearing->letter && !strstr(outcome.letter, hearing->letter))
		fail_msg("'%s' is not in: %s", hearing->letter, outcome.letter);
	job_outcome_clear(&outcome);
}

static void hear(const struct input *input)
{
	g_autoptr(text_file) sacct = file_of(input->sacct);
	g_autoptr(text_file) config = file_of(input->config);
	g_autoptr(text_file) kernel = file_of(input->kernel);
	g_autoptr(text_file) slurmd = file_of(input->slurmd);
	g_autoptr(GArray) verdicts = g_array_new(FALSE, FALSE, sizeof(struct acct_verdict));
	struct acct_evidence evidence;
	struct hearing hearing = {{acct_settings_unknown(), &evidence, on_verdict, &hearing},
				  verdicts,
				  g_string_new(NULL),
				  input->letter};

	acct_evidence_init(&evidence, hostlist_expand);
	assert_true(!config || slurm_config_read(config, &hearing.judge.settings, NULL));
	assert_true(!kernel || kernel_log_read(kernel, (struct kernel_log_origin){"n1", LATEST, 0},
					       &evidence, NULL));
	assert_true(!slurmd || slurmd_log_read(slurmd, LATEST, &evidence, NULL));
	assert_true(sacct_file_read(sacct, (struct sacct_needs){.times = true}, on_run, &hearing,
				    NULL));
	g_autofree char *why = acct_judge_why_none_verified(&hearing.judge, true);
	assert_non_null(strstr(why, "TotalCPU and TRESUsageInMax are missing"));
	acct_evidence_clear(&evidence);
	assert_text(g_string_free(hearing.causes, FALSE), input->wanted);
}

static void only_a_whole_kernel_log_shows_a_phantom(void **state UNUSED)
{
	static const char *const cases[][2] = {
		{"no_kill", COVERED("")},
		{"no_kill", "Here is the log:\n" COVERED("") "Thanks\n"},
		{"", COVERED(KERNEL("10:02", "\n" VICTIM "/step_batch,task=a"))},
		{"", COVERED(KERNEL("10:02", VICTIM "/step_ba\ntch,task=a"))},
		{"", "[Mi Jän  1 10:02:00 2031] " VICTIM "/step_batch,task=a\n"},
		{"", "n1: [Wed Jan  1 10:02:00 2031] " VICTIM "/step_batch,task=a\n"},
		{"damaged_log?", "[Mi Jän  1 09:00:00 2031] up\n[Mi Jän  1 11:00:00 2031] up\n"},
		{"damaged_log?", COVERED("[...]\n")},
		{"damaged_log?", COVERED("-- Boot 5e1f --\n")},
		{"damaged_log?", COVERED(KERNEL("10:02", VICTIM))},
		{"damaged_log?", COVERED(KERNEL("10:02", "a invoked oom-killer: order=0"))},
		{"damaged_log?", COVERED("2031-01-01T10:30:00+0000 n1 systemd-journald[3]: Missed "
					 "9 kernel messages\n")},
		{"no_kernel_log?",
		 KERNEL("09:00", "up") "2031-01-01T11:00:00+0000 n2 kernel: up\n"},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		hear(&(struct input){cases[i][0], OOM, LINUX, cases[i][1]});
}

static void a_kill_by_slurm_is_told_from_the_kernels(void **state UNUSED)
{
	static const struct input cases[] = {
		{"summed_rss", JOB("CANCELLED by 0", "900M"), KILLS, COVERED(""), EXCEEDED,
		 "Slurm killed it"},
		{"summed_rss", JOB("CANCELLED", "900M"), NULL, NULL, EXCEEDED, "If it forks"},
		{"summed_rss?", JOB("CANCELLED", "900M"), KILLS, NULL, NULL, "most likely"},
		{"summed_rss?", OOM, KILLS, COVERED(""), NULL, "ask for more memory"},
		{"no_kill?", OOM, NULL, COVERED(""), NULL, "probably false"},
		{"", JOB("COMPLETED", "900M"), KILLS},
		{"over_limit", JOB("CANCELLED", "900M"), KILLS ",UsePss", NULL, EXCEEDED,
		 "Please ask for more memory"},
		{"false_sum", JOB("CANCELLED", "900M"), KILLS, NULL,
		 SLURMD("CPUs=8 Memory=500 TmpDisk=0") EXCEEDED, "at most 500 MiB"},
		{"summed_rss", OOM, NULL, COVERED(""),
		 SLURMD("Job 7 exceeded memory limit (120>100), cancelling it")},
		{"virtual_memory", JOB("CANCELLED", "9M"), KILLS, NULL,
		 SLURMD("[7.batch] error: StepId=7.batch exceeded virtual\nmemory limit (9 > 8)"),
		 "address space"},
		{"log_noise", JOB("COMPLETED", "9M"), LINUX, COVERED(""),
		 SLURMD("[7.batch] _oom_event_monitor: oom-kill \nevent count: 1")},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		hear(&cases[i]);
}

#define AT(time, text) "[2031-01-01T" time ":00.000] " text "\n"
#define STARTED AT("09:00", "sched: Allocate JobId=4 NodeList=n[1-2] #CPUs=2")
#define SHRUNK AT("09:10", "error: Removing failed node n1 from JobId=4")
#define CANCELLED(time) AT(time, "_slurm_rpc_kill_job: REQUEST_KILL_JOB JobId=4 uid 0")
#define REBUILT AT("10:00", "select/cons_tres: select_p_reconfigure: reconfigure")
#define LEFT_OUT AT("10:00", "error: gres/nic: job 9 node n2 overallocated resources by 1, (4 > 3)")
#define UNDERFLOW(job)                                                                             \
	AT("10:10", "error: gres/nic: job " job " node n2 GRES count underflow (0 < 2)")

static void a_scan_blames_only_a_job_that_was_there(void **state UNUSED)
{
	static const char *const cases[][2] = {
		{"undetermined lost_node 4", STARTED SHRUNK REBUILT UNDERFLOW("8")},
		{"undetermined", STARTED SHRUNK CANCELLED("09:30") REBUILT UNDERFLOW("8")},
		{"undetermined gres_count_lowered 9",
		 STARTED SHRUNK CANCELLED("09:30") REBUILT LEFT_OUT UNDERFLOW("8")},
		{"undetermined", STARTED SHRUNK "[...]\n" REBUILT UNDERFLOW("8")},
		{"undetermined lost_node 4",
		 STARTED SHRUNK "[...]\n" REBUILT UNDERFLOW("8") CANCELLED("11:00")},
		{"trial_release", STARTED UNDERFLOW("4") CANCELLED("11:00")},
		{"undetermined", STARTED "--\n" UNDERFLOW("4") CANCELLED("11:00")},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(text_file) file = file_of(cases[i][1]);
		struct log_history *history = log_history_create(0, 0);
		log_scan(file, LATEST, history);
		log_history_finish(history);
		GPtrArray *incidents = scan_incidents_find(history, "26.05.5", hostlist_names_any);
		const struct scan_incident *last = incidents->pdata[incidents->len - 1];
		g_autofree char *suspects = job_ids_format(last->suspects);
		assert_text(g_strjoin(" ", scan_verdict_names[last->verdict],
				      last->defect ? last->defect->name : NULL, suspects, NULL),
			    cases[i][0]);
		g_ptr_array_unref(incidents);
		log_history_destroy(history);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_a_whole_kernel_log_shows_a_phantom),
		cmocka_unit_test(a_kill_by_slurm_is_told_from_the_kernels),
		cmocka_unit_test(a_scan_blames_only_a_job_that_was_there),
	};

	g_setenv("TZ", "UTC", TRUE);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
