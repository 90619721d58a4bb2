#include "state/accounting/job_outcome.h"

#include <string.h>
#include <sys/wait.h>

#include "state/base/loops.h"

static const struct acct_verdict *find_verdict(const GArray *verdicts, enum acct_reason reason)
{
	FOR_EACH_STRUCT (const struct acct_verdict, verdict, verdicts)
		if (verdict->reason == reason)
			return verdict;
	return NULL;
}

/* Whether any step, or the job's own row, is OUT_OF_MEMORY. */
static bool has_step_out_of_memory(const struct acct_run *run)
{
	for (uint32_t i = 0; i < run->step_count; i++)
		if (run->steps[i].state == ROW_OUT_OF_MEMORY)
			return true;
	return run->job->state == ROW_OUT_OF_MEMORY;
}

static char *word_failure(int64_t status)
{
	if (status == AMOUNT_UNKNOWN || !status)
		return g_strdup("failed");
	return WIFSIGNALED(status)
		       ? g_strdup_printf("was ended by signal %d", (int)WTERMSIG(status))
		       : g_strdup_printf("failed with exit code %d", (int)WEXITSTATUS(status));
}

/* How the job ended, as the rest of a sentence that begins with "It": "was cancelled". */
static char *word_state(const struct acct_row *job)
{
	static const char *const phrases[][2] = {
		{"COMPLETED", "completed"},
		{"CANCELLED", "was cancelled"},
		{"TIMEOUT", "reached its time limit"},
		{"NODE_FAIL", "was ended because it lost a node or its partition"},
		{"PREEMPTED", "was preempted by another job"},
		{"BOOT_FAIL", "could not start, since a node did not boot"},
		{"DEADLINE", "could not meet its deadline"},
		{"OUT_OF_MEMORY", "is recorded as out of memory"},
		{"REQUEUED", "was requeued"},
		{"COMPLETING", "ended"},
	};
	const char *state = job->state_name ? job->state_name : "an unknown state";

	if (g_str_has_prefix(state, "FAILED"))
		return word_failure(job->exit_status);
	for (size_t i = 0; i < G_N_ELEMENTS(phrases); i++)
		if (g_str_has_prefix(state, phrases[i][0]))
			return g_strdup(phrases[i][1]);
	return g_strdup_printf("is recorded as %s", state);
}

/* Whether the job was killed for memory, and whether its record is right about that. */
enum kill {
	KILL_NONE,
	KILL_RECORDED, /* the record says OUT_OF_MEMORY, and nothing refutes it */
	KILL_HIDDEN,   /* the kernel killed a process, but no row says OUT_OF_MEMORY */
	KILL_PHANTOM,  /* the record says OUT_OF_MEMORY, but nothing was killed */
	KILL_LIKELY_PHANTOM,
	KILL_BY_SLURM,
	KILL_LIKELY_BY_SLURM,
};

static const struct acct_verdict *find_slurm_kill(const GArray *verdicts)
{
	for (enum acct_reason reason = 0; reason < ACCT_REASONS; reason++)
		if (reason_is_slurm_kill(reason) && find_verdict(verdicts, reason))
			return find_verdict(verdicts, reason);
	return NULL;
}

/* Sums up the verdicts on all steps as one answer for the job. A kill that did happen comes before
 * a false OUT_OF_MEMORY, and what the record says counts only if no verdict applies. */
static enum kill kill_of(const struct acct_run *run, const GArray *verdicts)
{
	if (find_verdict(verdicts, REASON_KILL_NOT_RECORDED) && !has_step_out_of_memory(run))
		return KILL_HIDDEN;
	const struct acct_verdict *by_slurm = find_slurm_kill(verdicts);
	if (by_slurm)
		return verdict_is_confirmed(by_slurm) ? KILL_BY_SLURM : KILL_LIKELY_BY_SLURM;
	const struct acct_verdict *phantom = find_verdict(verdicts, REASON_NO_KILL);
	if (phantom)
		return verdict_is_confirmed(phantom) ? KILL_PHANTOM : KILL_LIKELY_PHANTOM;
	if (find_verdict(verdicts, REASON_RELEASE_INVENTS_OOMS))
		return KILL_LIKELY_PHANTOM;
	return has_step_out_of_memory(run) ? KILL_RECORDED : KILL_NONE;
}

/* "was cancelled after 00:05:00.", and then a sentence on any kill for memory. It lacks its
 * subject, since it follows both "It" and "Your job 12". */
static char *word_ending(const struct acct_row *job, enum kill kill, const struct end_cause *cause)
{
	const char *const additions[] = {
		[KILL_NONE] = "",
		[KILL_RECORDED] = job->state == ROW_OUT_OF_MEMORY
					  ? ""
					  : " One of its steps is recorded as out of memory.",
		[KILL_HIDDEN] =
			(" The kernel killed one of its processes for lack of memory, which the "
			 "record does not say."),
		[KILL_PHANTOM] = " The mark of being out of memory is false: nothing was killed.",
		[KILL_LIKELY_PHANTOM] = " The mark of being out of memory is probably false.",
		[KILL_BY_SLURM] = " Slurm killed it for going over its memory limit.",
		[KILL_LIKELY_BY_SLURM] =
			" Slurm most likely killed it for going over its memory limit.",
	};
	g_autofree char *state = cause->event ? g_strdup(cause->event) : word_state(job);
	g_autofree char *elapsed = word_cpu_time(job->elapsed_ms);
	const bool ran = job->start && job->elapsed_ms > 0;

	return g_strdup_printf("%s%s%s.%s%s%s", state,
			       !ran           ? ""
			       : cause->event ? ", after "
					      : " after ",
			       ran ? elapsed : "", cause->detail ? " " : "",
			       cause->detail ? cause->detail : "", additions[kill]);
}

struct peak {
	int64_t bytes;
	int64_t recorded_bytes; /* the highest MaxRSS, true or false */
	bool is_bound;          /* MaxRSS is false, and `bytes` is the most that it can have used */
	bool several_tasks;     /* in the step with the peak, whose MaxRSS is of one task only */
	bool is_sum;            /* Slurm killed it by a sum of RSS, which is too high if it forks */
	bool unsampled;         /* some step was too short to be sampled */
};

/* The most memory that any step used. A MaxRSS that is proved false gives way to its bound. */
static struct peak peak_of(const struct acct_run *run, const GArray *verdicts)
{
	struct peak peak = {AMOUNT_UNKNOWN, AMOUNT_UNKNOWN,
			    false,          false,
			    false,          find_verdict(verdicts, REASON_SHORT_STEP) != NULL};

	for (uint32_t i = 0; i < run->step_count; i++) {
		const struct acct_row *step = &run->steps[i];
		int64_t bytes = step->max_rss_bytes;
		FOR_EACH_STRUCT (const struct acct_verdict, verdict, verdicts) {
			if (verdict->row == step && reason_is_about_memory(verdict->reason)) {
				bytes = verdict->bound;
				peak.is_bound = true;
			} else if (verdict->row == step && verdict->possible_bytes) {
				bytes = verdict->possible_bytes;
				peak.is_bound = true;
			}
			peak.is_sum |= verdict->reason == REASON_SLURM_KILL_BY_SUM;
		}
		if (bytes > peak.bytes)
			peak.several_tasks = step->tasks > 1;
		peak.bytes = MAX(peak.bytes, bytes);
		peak.recorded_bytes = MAX(peak.recorded_bytes, step->max_rss_bytes);
	}
	return peak;
}

/* A sentence on the memory that the job used, worded to claim no more than the samples prove. */
static char *word_memory(const struct acct_row *job, struct peak peak, enum kill kill)
{
	g_autofree char *used = word_bytes(peak.bytes);
	g_autofree char *recorded = word_bytes(peak.recorded_bytes);
	g_autofree char *allocated = word_bytes(job->allocated_bytes);
	g_autofree char *of = job->allocated_bytes > 0
				      ? g_strdup_printf("; the job was given %s", allocated)
				      : g_strdup("");
	const char *whose = peak.several_tasks ? "Its largest task" : "It";

	if (peak.bytes <= 0)
		return g_strdup_printf("Its use of memory was not measured%s.", of);
	if (peak.is_bound)
		return g_strdup_printf("It really used at most %s of memory, not the %s that "
				       "MaxRSS shows%s.",
				       used, recorded, of);
	if (peak.is_sum)
		return g_strdup_printf("Its processes added up to %s of memory, with what they "
				       "share counted once for each%s.",
				       used, of);
	if (peak.unsampled || kill == KILL_RECORDED || kill == KILL_HIDDEN)
		return g_strdup_printf("%s was seen to use %s of memory, but samples can miss a "
				       "peak%s.",
				       whose, used, of);
	return g_strdup_printf("%s used %s of memory at its highest sample%s.", whose, used, of);
}

/* The paragraph for the job's owner: how it ended, what it used, and at most one piece of advice on
 * running it again. `ending` and `memory` are from word_ending() and word_memory(). */
static char *write_letter(const struct acct_run *run, const GArray *verdicts, const char *ending,
			  const char *memory, enum kill kill, const struct end_cause *cause)
{
	GString *letter = g_string_new(NULL);

	g_string_printf(letter, "Your job %s %s%s%s", run->job->label, ending, memory ? " " : "",
			memory ? memory : "");
	if (find_verdict(verdicts, REASON_UNWAITED_CHILDREN) ||
	    find_verdict(verdicts, REASON_TOTAL_NOT_STORED))
		g_string_append(letter, " It used more CPU time than its record shows, so please "
					"disregard the CPU efficiency reported for it.");
	if (find_verdict(verdicts, REASON_SLURM_KILL_FALSE_SUM))
		g_string_append(letter,
				" Slurm counted the memory that its processes share once "
				"for each, so the fault may not be the job's. Until that is "
				"mended, please use fewer processes or ask for more memory.");
	else if (find_verdict(verdicts, REASON_SLURM_KILL_BY_SUM))
		g_string_append(letter,
				" Please ask for more memory. If it forks many processes, "
				"tell us: it may have needed much less than Slurm counted.");
	else if (find_verdict(verdicts, REASON_SLURM_KILL_VIRTUAL))
		g_string_append(letter, " That limit was on its address space, not on the memory "
					"that it used. Asking for more memory raises it.");
	else if (kill == KILL_RECORDED || kill == KILL_HIDDEN || find_slurm_kill(verdicts))
		g_string_append(letter, " Please ask for more memory, and check its results.");
	else if (kill == KILL_PHANTOM)
		g_string_append(letter, " There is no need to ask for more memory.");
	else if (cause->advice)
		g_string_append_printf(letter, " %s", cause->advice);
	if (cause->cleanup)
		g_string_append_printf(letter, " %s", cause->cleanup);
	return g_string_free(letter, FALSE);
}

/* A job is COMPLETED if its script exits with 0, whatever its steps did. Takes over `ending`. */
static char *add_failed_step(char *ending, const struct acct_run *run)
{
	for (uint32_t i = 0;
	     g_strcmp0(run->job->state_name, "COMPLETED") == 0 && i < run->step_count; i++) {
		const struct acct_row *step = &run->steps[i];

		const bool was_cancelled =
			step->state_name && g_str_has_prefix(step->state_name, "CANCELLED");

		if (step->step < 0 ||
		    !(was_cancelled || g_strcmp0(step->state_name, "FAILED") == 0))
			continue;
		g_autofree char *before = ending;
		g_autofree char *failure =
			was_cancelled ? g_strdup("was cancelled") : word_failure(step->exit_status);

		return g_strdup_printf("%s But its step %d %s.", before, step->step, failure);
	}
	return ending;
}

struct job_outcome job_outcome_of(const struct acct_run *run, const GArray *verdicts,
				  const struct end_cause *cause)
{
	const enum kill kill = kill_of(run, verdicts);
	const struct peak peak = peak_of(run, verdicts);
	g_autofree char *ending = add_failed_step(word_ending(run->job, kill, cause), run);
	char *memory = word_memory(run->job, peak, kill);

	return (struct job_outcome){
		g_strconcat("It ", ending, NULL), memory,
		peak.bytes > 0 ? peak.bytes : AMOUNT_UNKNOWN, peak.is_bound,
		write_letter(run, verdicts, ending,
			     peak.bytes > 0 || kill != KILL_NONE ? memory : NULL, kill, cause)};
}

void job_outcome_clear(struct job_outcome *outcome)
{
	g_free(outcome->ending);
	g_free(outcome->memory);
	g_free(outcome->letter);
}
