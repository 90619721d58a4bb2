#include "state/accounting/rules.h"

#include "state/accounting/kills.h"
#include "state/accounting/slurm_kills.h"
#include "state/base/loops.h"

#define MEBIBYTE (INT64_C(1) << 20)

enum {
	/* sacct rounds samples down to seconds, and the last moments are never sampled. */
	CPU_MARGIN_MS = 2000,
	TASK_LIMIT = 1 << 20,
	/* Where cores are not constrained, a job can use every CPU of its nodes, whose size no
	 * record tells. */
	USUAL_NODE_CPUS = 256,
	LARGEST_NODE_CPUS = 8192,  /* that Linux supports */
	SECONDS_BEFORE_START = 30, /* slurmd sets a limit before the step's clock starts */
};

/* ReqMem in bytes, times the row's CPUs if it is per CPU. AMOUNT_UNKNOWN if that cannot be told. */
static int64_t requested_bytes(const struct acct_row *row)
{
	if (row->request_bytes <= 0 || row->request_basis != MEMORY_PER_CPU)
		return row->request_bytes;
	return row->cpus > 0 && row->request_bytes < INT64_MAX / row->cpus
		       ? row->request_bytes * row->cpus
		       : AMOUNT_UNKNOWN;
}

/* The most that the step can have been given on one node. Only a request for each node tells how
 * a total was split. The row of a resized job may show less than its steps had. */
static int64_t granted_bytes(const struct acct_run *run, const struct acct_row *step)
{
	const struct acct_row *job = run->job ? run->job : step;
	const int64_t of_job = job->allocated_bytes > 0 && job != step ? job->allocated_bytes
								       : requested_bytes(job);

	if (job->state == ROW_RESIZED)
		return step->allocated_bytes;
	const int64_t bytes = step->allocated_bytes > 0 ? step->allocated_bytes : of_job;
	return job->request_basis == MEMORY_PER_NODE && job->request_bytes > 0 &&
			       step->node_count != 1
		       ? MIN(bytes, job->request_bytes)
		       : bytes;
}

/* The limit in slurmd's log, or AMOUNT_UNKNOWN. Limits are per node, so only for 1-node steps. */
static int64_t logged_limit(const struct acct_judge *judge, const struct acct_row *step)
{
	const GArray *notes =
		step->node_count == 1 ? acct_evidence_notes(judge->evidence, step) : NULL;
	int64_t limit = AMOUNT_UNKNOWN;

	FOR_EACH_STRUCT (const struct slurmd_note, note, notes)
		if (note->kind == NOTE_LIMIT_SET && note->step == step->step &&
		    acct_row_spans(step, note->time, SECONDS_BEFORE_START))
			limit = MAX(limit, note->limit_bytes);
	return limit;
}

/* The cgroup limit by cgroup.conf: AllowedRAMSpace percent of `granted`, at least MinRAMSpace.
 * Where only swap is constrained, Slurm ignores AllowedRAMSpace, and lets RAM take up all of
 * `granted` and AllowedSwapSpace too. */
static int64_t configured_limit(const struct acct_settings *settings, int64_t granted)
{
	const bool only_swap = settings->constrains_swap && settings->constrains_ram != SWITCH_ON;
	const double percent =
		(only_swap ? 100 : settings->allowed_ram_percent) +
		(settings->constrains_ram == SWITCH_ON ? 0 : settings->allowed_swap_percent);
	/* The cap of 2^60 keeps the conversion to int64_t from overflowing. */
	const double limit = MIN((double)granted * percent / 100, 0x1p60);

	return granted > 0 ? MAX((int64_t)limit, settings->least_ram_mb * MEBIBYTE)
			   : AMOUNT_UNKNOWN;
}

/* Whether MaxRSS could be checked. A cgroup cannot hold more than its limit, so a MaxRSS well above
 * that is false, and the verdict is then filled in. */
static bool check_memory(const struct acct_judge *judge, const struct acct_run *run,
			 const struct acct_row *step, struct acct_verdict *verdict)
{
	const struct acct_settings *settings = &judge->settings;
	const enum switch_state enforced = acct_settings_enforce_memory(settings);
	/* Slurm's own kill is what sites use in place of a cgroup's limit. */
	const bool has_no_cgroup_limit = enforced == SWITCH_OFF || (enforced == SWITCH_UNKNOWN &&
								    settings->kills_over_memory);

	if (step->max_rss_bytes < 0 || has_no_cgroup_limit)
		return false;
	const int64_t logged = logged_limit(judge, step);
	const int64_t limit =
		logged > 0 ? logged : configured_limit(settings, granted_bytes(run, step));
	if (limit <= 0 || !memory_exceeds(step->max_rss_bytes, limit))
		return limit > 0;
	*verdict = (struct acct_verdict){
		.row = step,
		.reason = settings->uses_pss || settings->gatherer == GATHER_CGROUP
				  ? REASON_CHARGED_ELSEWHERE
				  : REASON_SUMMED_PROCESSES,
		.assumption =
			enforced == SWITCH_ON ? ASSUMES_PRESENT_SETTINGS : ASSUMES_ENFORCEMENT,
		.bound = limit,
		.kill_usage_bytes = kills_usage_of(judge->evidence, step),
	};
	if (logged > 0 && enforced == SWITCH_ON)
		verdict->assumption = ASSUMES_NOTHING;
	return true;
}

/* Whether TotalCPU falls short of the samples by more than a margin for each task, and by more than
 * a tenth. A smaller difference is not called lost CPU time. */
static bool is_well_below_samples(int64_t recorded_ms, int64_t sampled_ms, int64_t tasks)
{
	return sampled_ms - recorded_ms > CPU_MARGIN_MS * tasks &&
	       sampled_ms - recorded_ms > sampled_ms / 10;
}

/* Returns whether TotalCPU is more than the step's nodes can have given, and fills in the verdict
 * if so. */
static bool check_cpu_ceiling(const struct acct_run *run, const struct acct_row *step,
			      struct acct_verdict *verdict)
{
	const struct acct_row *job = run->job ? run->job : step;
	const int64_t cpus = MAX(step->cpus, job->cpus);
	const int64_t known_nodes = step->node_count > 0 ? step->node_count : job->node_count;
	const int64_t nodes =
		known_nodes > 0 ? known_nodes : cpus; /* each has a CPU of the job's */
	const int64_t duration_ms = acct_row_duration_ms(step);

	if (duration_ms < 0 || nodes <= 0)
		return false;
	const int64_t busy_cpus = step->total_cpu_ms / (duration_ms + CPU_MARGIN_MS);
	const bool beyond_any_node = busy_cpus / nodes > LARGEST_NODE_CPUS;
	const int64_t sampled_ms = MAX(step->busiest_task_ms * CLAMP(step->tasks, 1, TASK_LIMIT),
				       step->last_sample_ms);
	/* Short of the impossible, three signs must agree: more busy CPUs than a usual node has,
	 * more than twice those given (a site can count cores of two threads as CPUs), and samples
	 * that show less than half of TotalCPU. */
	const bool implausible = busy_cpus / nodes > USUAL_NODE_CPUS && busy_cpus / 2 > cpus &&
				 sampled_ms < step->total_cpu_ms / 2;

	if (beyond_any_node || implausible)
		*verdict = (struct acct_verdict){
			.row = step,
			.reason = REASON_MORE_THAN_ITS_NODES,
			.assumption = beyond_any_node ? ASSUMES_NOTHING : ASSUMES_USUAL_NODES,
			.bound = AMOUNT_UNKNOWN};
	return beyond_any_node || implausible;
}

/* Whether TotalCPU could be checked. CPU time only grows, so a total well below what was sampled
 * while the step ran has lost some, and the verdict is then filled in. */
static bool check_lost_cpu(const struct acct_row *step, struct acct_verdict *verdict)
{
	const int64_t tasks = CLAMP(step->tasks, 1, TASK_LIMIT);
	const int64_t busiest = MAX(step->busiest_task_ms, step->idlest_task_ms);
	/* The least that all tasks used: one was the busiest, and no other was below the idlest. */
	const int64_t least = busiest + (tasks - 1) * MAX(step->idlest_task_ms, 0);
	/* The sum of the last sample can count a process twice if the extern step has adopted it.
	 * So it is used only for other steps, and only without the busiest task's sample. */
	const int64_t last = step->busiest_task_ms < 0 && step->step != STEP_EXTERN
				     ? step->last_sample_ms
				     : AMOUNT_UNKNOWN;

	if (step->total_cpu_ms < 0 || MAX(busiest, last) < 0)
		return false;
	const bool proved = is_well_below_samples(step->total_cpu_ms, busiest, 1) ||
			    is_well_below_samples(step->total_cpu_ms, least, tasks);
	if (proved || is_well_below_samples(step->total_cpu_ms, last, tasks))
		*verdict = (struct acct_verdict){
			.row = step,
			.reason = step->total_cpu_ms > 0 ? REASON_UNWAITED_CHILDREN
							 : REASON_TOTAL_NOT_STORED,
			.assumption = proved ? ASSUMES_NOTHING : ASSUMES_LAST_SAMPLE,
			.bound = proved ? least : last};
	return true;
}

/* Why the step's statistics are too few to check it, or ACCT_REASONS if they suffice. */
static enum acct_reason doubt_about(const struct acct_judge *judge, const struct acct_row *step)
{
	const struct acct_settings *settings = &judge->settings;

	if (step->hidden.missing || step->hidden.cut)
		return REASON_MISSING_COLUMNS;
	if (step->max_rss_bytes < 0 && step->busiest_task_ms < 0 && step->idlest_task_ms < 0)
		return REASON_NO_STATISTICS;
	const bool unsampled = settings->has_sample_interval && step->elapsed_ms >= 0 &&
			       (settings->sample_seconds == 0 ||
				step->elapsed_ms < settings->sample_seconds * INT64_C(1000));
	return unsampled ? REASON_SHORT_STEP : ACCT_REASONS;
}

/* Looks for a kill by Slurm itself, and then compares the step's state with the kernel's log.
 * Returns whether the logs prove the state right or wrong, and fills in any verdict. */
static bool check_kills(const struct acct_judge *judge, const struct acct_run *run,
			const struct acct_row *step, struct acct_verdict *verdict)
{
	const struct acct_settings *settings = &judge->settings;
	struct acct_verdict by_slurm;
	bool found = false;

	if (settings->kills_over_memory || acct_evidence_notes(judge->evidence, step)) {
		const int64_t granted = granted_bytes(run, step);
		const int64_t charge_limit = acct_settings_enforce_memory(settings) == SWITCH_ON
						     ? configured_limit(settings, granted)
						     : AMOUNT_UNKNOWN;
		found = slurm_kill_find(judge->evidence, settings, step, granted, charge_limit,
					&by_slurm);
	}
	return kills_check(judge->evidence, settings, run, step, found ? &by_slurm : NULL, verdict);
}

/* Gives at most one verdict each on kills, MaxRSS and TotalCPU. Missing statistics are reported
 * only if there is no other verdict and the logs have not settled the step's state. */
static void judge_step(struct acct_judge *judge, const struct acct_run *run,
		       const struct acct_row *step)
{
	struct acct_verdict verdicts[3];
	const enum acct_reason doubt = doubt_about(judge, step);
	bool settled = false;
	bool in_doubt = false;

	/* A check that has a verdict sets its row. */
	verdicts[0].row = verdicts[1].row = verdicts[2].row = NULL;
	const bool kill_checked = check_kills(judge, run, step, &verdicts[0]);
	const bool killed_by_slurm = verdicts[0].row && reason_is_slurm_kill(verdicts[0].reason);
	const bool memory_checked =
		!killed_by_slurm && check_memory(judge, run, step, &verdicts[1]);
	const bool cpu_checked =
		check_cpu_ceiling(run, step, &verdicts[2]) || check_lost_cpu(step, &verdicts[2]);
	for (size_t i = 0; i < G_N_ELEMENTS(verdicts); i++) {
		if (!verdicts[i].row)
			continue;
		judge->handler(judge->context, &verdicts[i]);
		*(reason_is_unverified(verdicts[i].reason) ? &in_doubt : &settled) = true;
	}
	const bool has_verdict = settled || in_doubt;
	if (!has_verdict && !kill_checked && doubt != ACCT_REASONS) {
		judge->handler(judge->context,
			       &(struct acct_verdict){.row = step, .reason = doubt});
		in_doubt = true;
	}
	judge->steps++;
	judge->verified += !in_doubt && (kill_checked || memory_checked || cpu_checked);
	judge->hidden.missing |= step->hidden.missing;
	judge->hidden.cut |= step->hidden.cut;
}

void acct_judge_run(struct acct_judge *judge, const struct acct_run *run)
{
	judge->jobs += run->job && !run->job->repeated;
	for (uint32_t i = 0; i < run->step_count; i++) {
		if (run->steps[i].state == ROW_OPEN)
			judge->open_steps++;
		else
			judge_step(judge, run, &run->steps[i]);
	}
	judge->stepless_jobs += run->step_count == 0 && run->job && run->job->state != ROW_OPEN;
}

char *acct_judge_why_none_verified(const struct acct_judge *judge, bool of_file)
{
	g_autofree char *columns = hidden_columns_word(judge->hidden);

	if (columns)
		return g_strdup_printf("%s; save it with: %s", columns, sacct_command);
	if (judge->steps)
		return g_strdup("evidence is missing; each verdict says which");
	if (judge->open_steps)
		return g_strdup("the steps still run, and have no statistics until they end");
	if (of_file && judge->stepless_jobs)
		return g_strdup_printf("it has jobs but none of their steps, which sacct -X "
				       "(--allocations) hides; save it with: %s",
				       sacct_command);
	return g_strdup("no job has a step that has ended");
}

static int compare_ids(const void *a, const void *b)
{
	return (GPOINTER_TO_UINT(a) > GPOINTER_TO_UINT(b)) -
	       (GPOINTER_TO_UINT(a) < GPOINTER_TO_UINT(b));
}

/* Makes a row for each step that the notes name, in place of the missing accounting record. It
 * starts at the job's first note and ends at its own last one. */
static GArray *rows_of_notes(uint32_t job, const GArray *notes)
{
	GArray *rows = g_array_new(FALSE, FALSE, sizeof(struct acct_row));
	g_autoptr(GHashTable) positions = g_hash_table_new(NULL, NULL);

	FOR_EACH_STRUCT (const struct slurmd_note, note, notes) {
		if (!g_hash_table_contains(positions, GINT_TO_POINTER(note->step))) {
			struct acct_row fresh = acct_row_blank();
			fresh.job = job;
			fresh.step = note->step;
			fresh.start = g_array_index(notes, struct slurmd_note, 0).time;
			g_hash_table_insert(positions, GINT_TO_POINTER(note->step),
					    GUINT_TO_POINTER(rows->len));
			g_array_append_val(rows, fresh);
		}
		struct acct_row *row =
			&g_array_index(rows, struct acct_row,
				       GPOINTER_TO_UINT(g_hash_table_lookup(
					       positions, GINT_TO_POINTER(note->step))));
		row->end = note->time;
		if (note->kind == NOTE_KILL_DETECTED)
			row->state = ROW_OUT_OF_MEMORY;
	}
	return rows;
}

void acct_judge_notes(struct acct_judge *judge)
{
	g_autoptr(GList) jobs =
		g_list_sort(g_hash_table_get_keys(judge->evidence->notes_by_job), compare_ids);

	for (const GList *link = jobs; link; link = link->next) {
		const GArray *notes =
			g_hash_table_lookup(judge->evidence->notes_by_job, link->data);
		g_autoptr(GArray) rows = rows_of_notes(GPOINTER_TO_UINT(link->data), notes);
		/* slurmd logs the limits as a step starts. If the first note is another, the log
		 * begins too late to tell when the steps started. */
		const struct acct_run run = {
			.steps = &g_array_index(rows, struct acct_row, 0),
			.step_count = rows->len,
			.starts_unknown =
				g_array_index(notes, struct slurmd_note, 0).kind != NOTE_LIMIT_SET};
		judge->jobs++;
		for (guint i = 0; i < rows->len; i++) {
			struct acct_verdict verdict = {0};
			judge->steps++;
			judge->verified += check_kills(judge, &run, &run.steps[i], &verdict);
			if (verdict.row)
				judge->handler(judge->context, &verdict);
		}
	}
}
