/* From sacct's rows, the settings and the nodes' logs to verdicts. */
#include "protocol/accounting/evidence_files.h"
#include "protocol/accounting/sacct_file.h"
#include "protocol/text/hostlist.h"
#include "state/accounting/rules.h"
#include "state/accounting/warnings.h"
#include "tests/unit/testing.h"

#define MEBIBYTE (INT64_C(1) << 20)

#define TIMES "|2031-01-01T10:00:00|2031-01-01T10:05:00|"
#define JOB(of_batch, of_extern)                                                                   \
	"JobID|State|Start|End|NodeList\n7|FAILED" TIMES "n1\n7.batch|" of_batch TIMES             \
	"n1\n7.extern|" of_extern TIMES "n1\n"
#define EXTERN_OOM JOB("CANCELLED", "OUT_OF_MEMORY")
#define NO_OOM JOB("COMPLETED", "COMPLETED")

#define KERNEL_ON(node, time, text) "2031-01-01T" time ":00+0000 " node " kernel: " text "\n"
#define KERNEL(time, text) KERNEL_ON("n1", time, text)
#define COVERED(lines) KERNEL("09:00", "eth0: up") lines KERNEL("11:00", "eth0: up")
#define KILLED "Memory cgroup out of memory: Killed process 9 (load)"
#define KILL_IN(node, time, cgroup)                                                                \
	KERNEL_ON(node, time, "oom-kill:cpuset=/,task_memcg=" cgroup "/task_0,task=load,pid=9")    \
	KERNEL_ON(node, time, KILLED)
#define BATCH_KILL(node, time) KILL_IN(node, time, "/slurm/uid_1/job_7/step_batch")
#define TOUCHED                                                                                    \
	"[2031-01-01T10:05:00.000] [7.batch] StepId=7.batch hit memory limit at least once\n"

#define ENFORCED "TaskPlugin=task/cgroup\nConstrainRAMSpace=yes\n"
#define SWAP_ONLY "TaskPlugin=task/cgroup\nConstrainSwapSpace=yes\n"
#define RELEASE(version, gatherer)                                                                 \
	"SLURM_VERSION = " version "\nJobAcctGatherType = jobacct_gather/" gatherer "\n"

enum {
	LATEST = 1930000000
};

/* The texts of files; each may be NULL. */
struct input {
	const char *sacct;
	const char *config;
	const char *kernel;
	const char *kernel_nodes;
	const char *slurmd;
};

static text_file *file_of(const char *text)
{
	return text ? text_file_from_bytes(text, strlen(text), NULL) : NULL;
}

static char *read_case(const char *folder, const char *name)
{
	g_autofree char *path = g_build_filename("cases/acct", folder, name, NULL);
	char *text = NULL;

	assert_true(g_file_get_contents(path, &text, NULL, NULL));
	return text;
}

static void on_run(void *context, const struct acct_run *run)
{
	acct_judge_run(context, run);
}

/* What `describe` appends for the verdicts. For g_free(). */
static char *review(struct input input, verdict_handler *describe)
{
	g_autoptr(text_file) sacct = file_of(input.sacct);
	g_autoptr(text_file) config = file_of(input.config);
	g_autoptr(text_file) kernel = file_of(input.kernel);
	g_autoptr(text_file) slurmd = file_of(input.slurmd);
	g_autoptr(GError) error = NULL;
	struct acct_evidence evidence;
	struct acct_judge judge = {.settings = acct_settings_unknown(),
				   .evidence = &evidence,
				   .handler = describe,
				   .context = g_string_new(NULL)};

	acct_evidence_init(&evidence, hostlist_expand);
	if ((config && !slurm_config_read(config, &judge.settings, &error)) ||
	    (kernel &&
	     !kernel_log_read(kernel, (struct kernel_log_origin){input.kernel_nodes, LATEST, 0},
			      &evidence, &error)) ||
	    (slurmd && !slurmd_log_read(slurmd, LATEST, &evidence, &error)) ||
	    (sacct &&
	     !sacct_file_read(sacct, (struct sacct_needs){.times = true}, on_run, &judge, &error)))
		fail_msg("%s", error->message);
	if (!sacct)
		acct_judge_notes(&judge);
	acct_evidence_clear(&evidence);
	return g_strchomp(g_string_free(judge.context, FALSE));
}

static void by_verdict(void *context, const struct acct_verdict *verdict)
{
	g_autofree char *step = acct_row_id(verdict->row);
	const char *name = reason_texts[verdict->reason].verdict;

	if (strcmp(name, "unverified") != 0 && verdict->reason != REASON_LOG_NOISE)
		g_string_append_printf(context, "%s %s\n", step, name);
}

/* "?" marks one that is not confirmed. */
static void by_cause(void *context, const struct acct_verdict *verdict)
{
	g_autofree char *step = acct_row_id(verdict->row);

	if (verdict->reason != REASON_MISSING_COLUMNS)
		g_string_append_printf(context, "%s %s%s ", step,
				       reason_texts[verdict->reason].cause,
				       verdict_is_confirmed(verdict) ? "" : "?");
}

static void in_words(void *context, const struct acct_verdict *verdict)
{
	g_autofree char *evidence = verdict_evidence(verdict);
	g_autofree char *correction = verdict_correction(verdict);

	if (evidence && verdict->reason != REASON_MISSING_COLUMNS)
		g_string_append_printf(context, "%s %s\n", evidence, correction ? correction : "");
}

static int compare_texts(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* Takes over the text. */
static char *sorted_lines(char *text)
{
	g_auto(GStrv) lines = g_strsplit(g_strchomp(text), "\n", -1);

	g_free(text);
	qsort(lines, g_strv_length(lines), sizeof *lines, compare_texts);
	return g_strjoinv("\n", lines);
}

/* The first and last columns of truth.tsv, as by_verdict() gives them. */
static char *provable_in(const char *folder)
{
	g_autofree char *table = read_case(folder, "truth.tsv");
	g_auto(GStrv) rows = g_strsplit(g_strchomp(table), "\n", -1);
	GString *wanted = g_string_new(NULL);

	for (size_t i = 1; rows[i]; i++) {
		g_auto(GStrv) names = g_strsplit(strrchr(g_strchomp(rows[i]), '\t') + 1, ",", -1);
		for (size_t k = 0; names[k]; k++)
			if (strcmp(names[k], "ok") != 0 && strcmp(names[k], "-") != 0)
				g_string_append_printf(wanted, "%.*s %s\n",
						       (int)strcspn(rows[i], "\t"), rows[i],
						       names[k]);
	}
	return sorted_lines(g_string_free(wanted, FALSE));
}

static void every_capture_gives_what_is_provable(void **state UNUSED)
{
	static const char *const captures[][2] = {{"20.11-cgroup", "slurmd-bc1.log"},
						  {"22.05-allowed150"},
						  {"22.05-linux"},
						  {"22.05-runaway"},
						  {"22.05-unconstrained-pgid"},
						  {"26.05-linux", "slurmd-sl1.log"}};
	g_autofree char *kernel = read_case(".", "kernel-iso.log");

	for (size_t i = 0; i < G_N_ELEMENTS(captures); i++) {
		const char *folder = captures[i][0];
		g_autofree char *sacct = read_case(folder, "sacct-P.txt");
		g_autofree char *config = read_case(folder, "config.txt");
		g_autofree char *slurmd = captures[i][1] ? read_case(folder, captures[i][1]) : NULL;
		g_autofree char *wanted = provable_in(folder);
		assert_text(
			sorted_lines(review((struct input){sacct, config, kernel, "ALL", slurmd},
					    by_verdict)),
			wanted);
	}
}

static void a_kill_counts_only_where_all_fits(void **state UNUSED)
{
	static const char *const cases[][3] = {
		{EXTERN_OOM, COVERED(""), "7.extern no_kill"},
		{EXTERN_OOM, KERNEL("09:00", "eth0: up"), "7.extern no_kernel_log?"},
		{EXTERN_OOM, COVERED(KERNEL("10:02", KILLED)), "7.extern unattributed_kill?"},
		{EXTERN_OOM, COVERED(KERNEL("10:30", KILLED)), "7.extern no_kill"},
		{EXTERN_OOM,
		 COVERED(KILL_IN("n1", "10:02",
				 "/system.slice/slurmstepd.scope/s4Z1MAP7XMBW01/step_0/user")),
		 "7.extern unattributed_kill?"},
		{EXTERN_OOM, COVERED(BATCH_KILL("n1", "10:02")),
		 "7.batch kill_not_recorded 7.extern other_step_killed"},
		{EXTERN_OOM, COVERED(BATCH_KILL("n1", "10:30")), "7.extern kill_not_matched?"},
		{NO_OOM, COVERED(BATCH_KILL("n2", "10:02")), ""},
		{JOB("OUT_OF_MEMORY", "COMPLETED"), COVERED(BATCH_KILL("n1", "10:02")), ""},
		{"JobID|State\n7|FAILED\n7.batch|FAILED\n", BATCH_KILL("n1", "10:02"),
		 "7.batch kill_without_time?"},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		assert_text(review((struct input){cases[i][0], RELEASE("22.05.8", "linux"),
						  .kernel = cases[i][1]},
				   by_cause),
			    cases[i][2]);
}

static void only_two_releases_invent_kills(void **state UNUSED)
{
	static const char *const cases[][2] = {
		{RELEASE("20.02.6", "cgroup"), "7.extern release_defect?"},
		{RELEASE("20.11.0", "cgroup"), "7.extern release_defect?"},
		{RELEASE("20.11.1", "cgroup"), "7.extern no_kernel_log?"},
		{RELEASE("20.11.0", "linux"), "7.extern no_kernel_log?"},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		assert_text(review((struct input){EXTERN_OOM, .config = cases[i][0]}, by_cause),
			    cases[i][1]);
	assert_text(
		review((struct input){JOB("OUT_OF_MEMORY", "OUT_OF_MEMORY"), .config = cases[0][0]},
		       by_cause),
		"7.batch no_kernel_log? 7.extern no_kernel_log?");
}

static void a_limit_line_is_noise_only_if_the_kernel_agrees(void **state UNUSED)
{
	g_autofree char *pasted = read_case(".", "pasted-slurmd-extern-noise.log");

	assert_text(review((struct input){NO_OOM, .slurmd = TOUCHED}, by_cause),
		    "7.batch limit_touched?");
	assert_text(
		review((struct input){NO_OOM, .kernel = COVERED(""), .slurmd = TOUCHED}, by_cause),
		"7.batch log_noise");
	assert_text(review((struct input){.slurmd = pasted}, by_cause), "550912.extern log_noise?");
	/* Without a record, the kernel's log may not reach back to the step's start. */
	assert_text(
		review((struct input){.kernel = COVERED(""),
				      .kernel_nodes = "ALL",
				      .slurmd =
					      "[2031-01-01T10:05:00.000] [7.batch] error: Detected "
					      "1 oom-kill event(s) in StepId=7.batch.\n"},
		       by_cause),
		"7.batch no_kernel_log?");
}

#define WITH_RSS(request, rss)                                                                     \
	"JobID|State|AllocCPUS|NNodes|ReqMem|MaxRSS\n7|COMPLETED|2|1|" request                     \
	"|\n7.0|COMPLETED|2|1|" request "|" rss "\n"

static void memory_is_judged_by_the_limit_in_force(void **state UNUSED)
{
	static const char *const cases[][3] = {
		{WITH_RSS("1000Mn", "1100M"), ENFORCED, ""},
		{WITH_RSS("1000Mn", "1101M"), ENFORCED, "7.0 summed_processes"},
		{WITH_RSS("1000Mc", "1101M"), ENFORCED, ""},
		{WITH_RSS("1000Mc", "2201M"), ENFORCED, "7.0 summed_processes"},
		{WITH_RSS("1000Mn", "1101M"), ENFORCED "AllowedRAMSpace=150\n", ""},
		{WITH_RSS("1000Mn", "900M"), SWAP_ONLY "AllowedRAMSpace=50\n", ""},
		{WITH_RSS("1000Mn", "1101M"), SWAP_ONLY "AllowedRAMSpace=150\n",
		 "7.0 summed_processes"},
		{WITH_RSS("1000Mn", "1101M"), ENFORCED "JobAcctGatherParams=UsePss\n",
		 "7.0 charged_elsewhere"},
		{WITH_RSS("1000Mn", "1101M"), "TaskPlugin=task/none\n", ""},
		{WITH_RSS("1000Mn", "1101M"), "TaskPlugin=task/cgroup\n", "7.0 summed_processes?"},
		{"JobID|State|ReqMem|AllocTRES|MaxRSS\n6|RESIZING|50M|mem=50M|\n6.0|COMPLETED|||"
		 "180M\n",
		 ENFORCED, ""},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		assert_text(review((struct input){cases[i][0], .config = cases[i][1]}, by_cause),
			    cases[i][2]);
}

#define WITH_CPU(total)                                                                            \
	"JobID|State|NTasks|TotalCPU|TRESUsageInMax|TRESUsageInMin\n7.0|CANCELLED|2|" total        \
	"|cpu=00:01:00|cpu=00:00:30\n"

static void a_verdict_says_what_was_seen_and_what_is_right(void **state UNUSED)
{
	assert_text(review((struct input){.sacct = WITH_CPU("01:25.000")}, in_words), "");
	assert_text(review((struct input){.sacct = WITH_CPU("00:01.500")}, in_words),
		    "TotalCPU is 1.50 s, but the samples of its tasks reached 00:01:30. The step "
		    "used at least 00:01:30 of CPU.");
	assert_text(review((struct input){.sacct = WITH_CPU("00:00:00")}, by_cause),
		    "7.0 total_not_stored");
	assert_text(review((struct input){.sacct = WITH_RSS("100Mn", "20G")}, in_words),
		    "MaxRSS is 20.0 GiB under a limit of 100 MiB. At most 100 "
		    "MiB counted against the step's limit.");
	assert_text(review((struct input){EXTERN_OOM, .kernel = COVERED(BATCH_KILL("n1", "10:02"))},
			   in_words),
		    "The state is CANCELLED; the kernel killed a process of 7.batch at "
		    "2031-01-01T10:02:00. The step ran out of memory.\n"
		    "The state is OUT_OF_MEMORY; the kernel killed a process of 7.batch at "
		    "2031-01-01T10:02:00. The step that ran out of memory is 7.batch.");
	g_autofree char *phantom =
		review((struct input){EXTERN_OOM, .kernel = COVERED("")}, in_words);
	assert_true(g_str_has_suffix(phantom,
				     "nor any kill whose job is unknown. Nothing was killed."));
	assert_text(verdict_correction(&(struct acct_verdict){.reason = REASON_END_NEVER_STORED,
							      .bound = 86400}),
		    "According to slurmctld's log, it ended at 1970-01-02T00:00:00.");
	assert_text(word_cpu_time(90061000), "1-01:01:01");
	assert_text(word_bytes(MEBIBYTE * 5 / 2), "2.5 MiB");
}

static void each_reason_is_of_the_class_that_its_name_says(void **state UNUSED)
{
	for (enum acct_reason reason = 0; reason < ACCT_REASONS; reason++) {
		const char *name = reason_texts[reason].verdict;
		assert_int_equal(reason_is_unverified(reason),
				 g_str_has_suffix(name, "unverified"));
		assert_int_equal(reason_is_lost_cpu(reason), strcmp(name, "cpu_lost") == 0);
		assert_int_equal(reason_is_about_memory(reason),
				 strcmp(name, "rss_above_charge") == 0);
	}
	assert_false(reason_is_false_record(REASON_LOG_NOISE));
	assert_int_equal(assumption_bolder(ASSUMES_ENFORCEMENT, ASSUMES_PRESENT_SETTINGS),
			 ASSUMES_ENFORCEMENT);
}

static void settings_that_make_false_records_are_named(void **state UNUSED)
{
	static const char *const cases[][2] = {
		{RELEASE("22.05.8", "cgroup") ENFORCED, NULL},
		{RELEASE("22.05.8", "linux"), "counts shared pages"},
		{RELEASE("22.05.8", "linux") "JobAcctGatherParams=UsePss,NoShared\n",
		 "NoShared does not help"},
		{RELEASE("22.05.8",
			 "linux") "JobAcctGatherParams=UsePss\nProctrackType=proctrack/cgroup\n",
		 "loses the TotalCPU"},
		{RELEASE("22.05.8", "cgroup") "JobAcctGatherFrequency=energy=30,task=0\n",
		 "not sampled"},
		{RELEASE("20.11.0", "cgroup"), "marks extern steps"},
		{RELEASE("22.05.3", "cgroup") ENFORCED, "marks other steps"},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(text_file) file = file_of(cases[i][0]);
		struct acct_settings settings = acct_settings_unknown();
		assert_true(slurm_config_read(file, &settings, NULL));
		g_autoptr(GPtrArray) warnings = acct_settings_warnings(&settings);
		assert_int_equal(warnings->len, cases[i][1] != NULL);
		if (cases[i][1])
			assert_non_null(strstr(warnings->pdata[0], cases[i][1]));
	}
}

static void count_change(void *context, const struct finding *finding UNUSED,
			 enum finding_change change)
{
	((uint32_t *)context)[change]++;
}

static void take(struct false_records *batch, uint32_t job, enum acct_reason reason,
		 enum assumption assumption)
{
	struct acct_row row = acct_row_blank();

	row.job = job;
	row.step = STEP_BATCH;
	false_records_take(batch, &(struct acct_verdict){
					  .row = &row, .reason = reason, .assumption = assumption});
}

static void false_records_of_one_cause_are_one_finding(void **state UNUSED)
{
	uint32_t changes[G_N_ELEMENTS(finding_change_names)] = {0};
	struct findings *findings = findings_create(1, count_change, changes);
	struct false_records batch = {0};

	take(&batch, 1, REASON_NO_KILL, ASSUMES_NOTHING);
	take(&batch, 2, REASON_SUMMED_PROCESSES, ASSUMES_ENFORCEMENT);
	take(&batch, 3, REASON_SHORT_STEP, ASSUMES_NOTHING);
	false_records_publish(&batch, findings, 100);
	take(&batch, 4, REASON_TOTAL_NOT_STORED, ASSUMES_NOTHING);
	false_records_discard(&batch);
	for (uint32_t job = 11; job <= 40; job++)
		take(&batch, job, REASON_NO_KILL, ASSUMES_NOTHING);
	false_records_publish(&batch, findings, 200);

	const struct finding *finding = findings_find_id(findings, 1);
	assert_string_equal(finding->subject, "oom_phantom/no_kill");
	assert_int_equal(finding->false_record.records, 31);
	assert_int_equal(g_array_index(finding->jobs, uint32_t, 0), 21);
	assert_non_null(strstr(finding->detail, "The latest is step 40.batch"));
	false_records_publish(&batch, findings, 200 + FALSE_RECORD_QUIET_SECONDS);
	assert_true(finding->open);
	false_records_publish(&batch, findings, 201 + FALSE_RECORD_QUIET_SECONDS);
	assert_false(finding->open);
	for (size_t i = 0; i < G_N_ELEMENTS(changes); i++)
		assert_int_equal(changes[i], 1);
	findings_destroy(findings);
}

static void one_proved_record_confirms_its_finding(void **state UNUSED)
{
	uint32_t changes[G_N_ELEMENTS(finding_change_names)] = {0};
	struct findings *findings = findings_create(1, count_change, changes);
	struct false_records batch = {0};

	take(&batch, 1, REASON_NO_KILL, ASSUMES_RELEASE);
	false_records_publish(&batch, findings, 100);
	assert_false(findings_find_id(findings, 1)->confirmed);
	take(&batch, 2, REASON_NO_KILL, ASSUMES_RELEASE);
	take(&batch, 3, REASON_NO_KILL, ASSUMES_NOTHING);
	take(&batch, 4, REASON_NO_KILL, ASSUMES_RELEASE);
	false_records_publish(&batch, findings, 200);
	assert_true(findings_find_id(findings, 1)->confirmed);
	findings_destroy(findings);
}

/* Jobs 1 to 3 are open. The controller knows a later run of 1, and 2 has ended by the second look.
 */
static const char *search(struct findings *findings, enum runaway_match match, bool shows_all,
			  bool has_backlog, int64_t now)
{
	struct runaways *runaways = runaways_create(match);
	struct acct_row row = acct_row_blank();

	row.step = STEP_OF_JOB;
	row.submit = 10;
	for (row.job = 1; row.job <= 3; row.job++)
		runaways_take_row(runaways, &row);
	runaways_take_known(runaways, 1, 20);
	runaways_take_controller(runaways, shows_all, has_backlog);
	runaways_take_controller(runaways, true, false);
	for (row.job = 1; row.job <= 3; row.job++) {
		row.end = row.job == 2 ? now : 0;
		runaways_take_row_again(runaways, &row);
	}
	runaways_drop_closed(runaways);
	const char *doubt = false_records_publish_runaways(runaways, findings, now);
	runaways_destroy(runaways);
	return doubt;
}

static void a_runaway_takes_two_looks_without_a_doubt(void **state UNUSED)
{
	uint32_t changes[G_N_ELEMENTS(finding_change_names)] = {0};
	struct findings *findings = findings_create(1, count_change, changes);
	struct false_records batch = {0};

	assert_non_null(search(findings, MATCH_JOB, false, false, 100));
	assert_non_null(search(findings, MATCH_JOB, true, true, 100));
	assert_null(findings_find_id(findings, 1));
	assert_null(search(findings, MATCH_JOB, true, false, 100));

	const struct finding *finding = findings_find_id(findings, 1);
	assert_int_equal(finding->false_record.records, 1);
	assert_int_equal(g_array_index(finding->jobs, uint32_t, 0), 3);
	assert_null(search(findings, MATCH_RUN, true, false, 200));
	assert_int_equal(finding->false_record.records, 2);
	assert_non_null(search(findings, MATCH_JOB, true, true, 300));
	false_records_publish(&batch, findings, 2 * (int64_t)FALSE_RECORD_QUIET_SECONDS);
	assert_true(finding->open);
	findings_destroy(findings);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_capture_gives_what_is_provable),
		cmocka_unit_test(a_kill_counts_only_where_all_fits),
		cmocka_unit_test(only_two_releases_invent_kills),
		cmocka_unit_test(a_limit_line_is_noise_only_if_the_kernel_agrees),
		cmocka_unit_test(memory_is_judged_by_the_limit_in_force),
		cmocka_unit_test(a_verdict_says_what_was_seen_and_what_is_right),
		cmocka_unit_test(each_reason_is_of_the_class_that_its_name_says),
		cmocka_unit_test(settings_that_make_false_records_are_named),
		cmocka_unit_test(false_records_of_one_cause_are_one_finding),
		cmocka_unit_test(one_proved_record_confirms_its_finding),
		cmocka_unit_test(a_runaway_takes_two_looks_without_a_doubt),
	};

	g_setenv("TZ", "UTC", TRUE);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
