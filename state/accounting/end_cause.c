#include "state/accounting/end_cause.h"

#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "state/base/words.h"

#define SUBMIT_AGAIN "The fault is not the job's. Please submit it again."

enum {
	/* How long before a job's end the line that tells its cause can have been logged. */
	LINE_BEFORE_END_SECONDS = 5,
	/* slurmstepd's error number for a file that it cannot open reads as this signal. */
	SIGNAL_OF_IO_ERROR = 53,
	EXIT_NOT_EXECUTABLE = 126,
	EXIT_NOT_FOUND = 127,
	EXIT_SIGNAL_BASE = 128,
};

static struct end_cause cause(char *event, char *detail, const char *advice)
{
	return (struct end_cause){.event = event, .detail = detail, .advice = g_strdup(advice)};
}

static const struct remark *at_end(const struct end_evidence *evidence, enum remark_kind kind)
{
	return remark_list_last(evidence->remarks, kind,
				evidence->row->end - LINE_BEFORE_END_SECONDS);
}

static uint32_t time_limit_of(const struct end_evidence *evidence)
{
	return evidence->record ? evidence->record->profile.time_limit
				: (uint32_t)CLAMP(evidence->row->time_limit_minutes, 0, UINT32_MAX);
}

static struct end_cause of_failed_dependency(const struct job_details *details)
{
	char *detail = NULL;

	FOR_EACH_STRUCT (const struct dependency, dependency, details->dependencies)
		if (dependency->failed && dependency->slurm_id && !detail)
			detail = g_strdup_printf(
				"It waited for job %s (%s), which did not end in that way.",
				dependency->slurm_id, dependency->type);
	return cause(
		g_strdup("was cancelled by Slurm, because its dependency could no longer be met"),
		detail,
		"Please see how the job that it waited for has ended, and then submit this one "
		"again.");
}

static struct end_cause of_cancel(const struct end_evidence *evidence)
{
	const struct remark *request = at_end(evidence, REMARK_CANCELLED);
	const struct remark *refusal = at_end(evidence, REMARK_REQUEUE_REFUSED);
	/* The log also has the requests that Slurm refused, so the database is believed first. */
	const int64_t user = evidence->row->cancelled_by >= 0 ? evidence->row->cancelled_by
			     : request                        ? request->user_id
							      : AMOUNT_UNKNOWN;
	const bool waited_in_vain =
		at_end(evidence, REMARK_DEPENDENCY_FAILED) ||
		(evidence->record &&
		 g_strcmp0(evidence->record->profile.reason, "DependencyNeverSatisfied") == 0);

	/* slurmd cancels, as root, a job that it can neither launch nor have requeued. */
	if (refusal && refusal->node && user <= 0)
		return cause(
			g_strdup_printf("could not be launched, because the Prolog failed on %s",
					refusal->node),
			g_strdup("It may not be requeued, so Slurm cancelled it."), SUBMIT_AGAIN);
	if (user < 0)
		return waited_in_vain ? of_failed_dependency(evidence->details)
				      : (struct end_cause){0};

	g_autofree char *name = evidence->name_user((uint32_t)user);
	g_autofree char *time = word_time(evidence->row->end);

	return cause(
		g_strdup_printf("was cancelled by %s%s%s", name, evidence->row->end ? " at " : "",
				evidence->row->end ? time : ""),
		g_strdup(evidence->row->start && evidence->row->node_count ? NULL
									   : "It had not started."),
		g_strcmp0(name, evidence->row->user) == 0
			? NULL
			: "Please ask them why before you submit it again.");
}

static struct end_cause of_timeout(const struct end_evidence *evidence)
{
	const struct remark *budget = at_end(evidence, REMARK_OUT_OF_BUDGET);
	const uint32_t minutes = time_limit_of(evidence);
	g_autofree char *limit = word_time_limit(minutes);
	g_autofree char *own =
		minutes ? g_strdup_printf("It had not reached its own time limit of %s.", limit)
			: g_strdup("It had no time limit of its own.");
	/* A signal that --signal sends, or a lowered limit, can end it up to a minute early. */
	const bool is_early = minutes && evidence->row->elapsed_ms >= 0 &&
			      evidence->row->elapsed_ms < ((int64_t)minutes - 1) * MINUTE_MS;

	if (budget)
		return cause(g_strdup_printf("was stopped because it had used up %s", budget->text),
			     g_steal_pointer(&own),
			     "More time would not help. Please ask for that limit to be raised, or "
			     "use another account or QOS.");
	if (at_end(evidence, REMARK_RESERVATION_ENDED))
		return cause(g_strdup("was stopped because its reservation ended"), NULL,
			     "Please submit it again outside that reservation.");
	if (at_end(evidence, REMARK_INACTIVE))
		return cause(g_strdup("was stopped because its srun or salloc no longer answered "
				      "(InactiveLimit)"),
			     NULL,
			     "Please keep that command running, or submit the job with sbatch.");
	if (is_early)
		return cause(g_strdup("was stopped by a limit on time"),
			     g_strconcat(own,
					 " So it was a budget of its account or QOS, the end of "
					 "its reservation, or InactiveLimit.",
					 NULL),
			     "More time would not help. An admin finds which limit it was in "
			     "slurmctld's log.");
	return cause(minutes ? g_strdup_printf("reached its time limit of %s", limit) : NULL, NULL,
		     "Please ask for more time.");
}

static struct end_cause of_node_failure(const struct end_evidence *evidence)
{
	const struct remark *failure = at_end(evidence, REMARK_NODE_FAILED);
	const struct remark *deletion = at_end(evidence, REMARK_PARTITION_DELETED);
	const char *node = failure                          ? failure->node
			   : evidence->details->failed_node ? evidence->details->failed_node
							    : evidence->row->failed_node;

	if (deletion)
		return cause(g_strdup_printf("was ended because its partition %s was deleted",
					     deletion->text),
			     NULL, "Please submit it again in another partition.");
	if (!node)
		return cause(NULL,
			     evidence->row->nodes
				     ? g_strdup_printf("It ran on %s; 'sacctmgr show event' tells "
						       "which nodes went down, and why.",
						       evidence->row->nodes)
				     : NULL,
			     SUBMIT_AGAIN);
	return cause(g_strdup_printf("was ended because node %s failed", node),
		     failure && failure->text
			     ? g_strdup_printf("The node was set down with the reason \"%s\".",
					       failure->text)
			     : g_strdup_printf("'sacctmgr show event Nodes=%s' tells why.", node),
		     SUBMIT_AGAIN);
}

static struct end_cause of_preemption(const struct end_evidence *evidence)
{
	const struct remark *preemption = at_end(evidence, REMARK_PREEMPTED);

	return cause(preemption && preemption->other_job
			     ? g_strdup_printf("was preempted to make room for job %u",
					       preemption->other_job)
			     : NULL,
		     NULL,
		     "Please submit it again, in a QOS or partition that is not preempted if it "
		     "must not be interrupted.");
}

static struct end_cause of_deadline(const struct end_evidence *evidence)
{
	g_autofree char *deadline = word_time(evidence->details->deadline);
	g_autofree char *limit = word_time_limit(time_limit_of(evidence));

	return cause(evidence->details->deadline
			     ? g_strdup_printf("was removed because, with its time limit of %s, it "
					       "could no longer end by its deadline of %s",
					       limit, deadline)
			     : NULL,
		     NULL,
		     "Please submit it again with a later --deadline or a shorter time limit.");
}

static struct end_cause of_unopened_file(const struct end_evidence *evidence)
{
	const struct job_details *details = evidence->details;
	const char *node = details->last_host ? details->last_host : evidence->row->nodes;

	return cause(g_strdup_printf("could not be launched, because its output, error or input "
				     "file could not be opened%s%s",
				     node ? " on " : "", node ? node : ""),
		     details->output
			     ? g_strdup_printf("Its output was to go to %s.", details->output)
		     : details->work_dir
			     ? g_strdup_printf("Its output was to go into %s.", details->work_dir)
			     : NULL,
		     "Please check that the folder exists on that node, that you may write to it, "
		     "and that your quota is not full.");
}

/* Where the signal may have come from, for g_free(); NULL if nothing is known. */
static char *word_sender(const struct end_evidence *evidence, int signal)
{
	const struct remark *request = at_end(evidence, REMARK_CANCELLED);
	g_autofree char *name = request ? evidence->name_user(request->user_id) : NULL;

	if (name)
		return g_strdup_printf(
			"Just before, %s had run scancel on it, which can send any signal.", name);
	return g_strdup((signal == SIGUSR1 || signal == SIGUSR2) && time_limit_of(evidence)
				? "With --signal, Slurm sends that shortly before the time limit, "
				  "and it ends a program that does not catch it."
				: NULL);
}

static struct end_cause of_failure(const struct end_evidence *evidence)
{
	const int64_t status = evidence->row->exit_status;
	const int code = status > 0 && WIFEXITED(status) ? (int)WEXITSTATUS(status) : 0;
	const int signal = status > 0 && WIFSIGNALED(status) ? (int)WTERMSIG(status) : 0;
	g_autofree char *look =
		evidence->details->output && strcmp(evidence->details->output, "/dev/null") != 0
			? g_strdup_printf("Please look for the error in its output, %s.",
					  evidence->details->output)
			: g_strdup("Please look for the error in its output.");

	if (signal == SIGNAL_OF_IO_ERROR)
		return of_unopened_file(evidence);
	if (signal && signal < SIGRTMIN)
		return cause(
			g_strdup_printf("was ended by signal %d (%s)", signal, g_strsignal(signal)),
			word_sender(evidence, signal), look);
	if (code == EXIT_NOT_FOUND || code == EXIT_NOT_EXECUTABLE)
		return cause(NULL,
			     g_strdup_printf("A shell gives that code for a command that %s.",
					     code == EXIT_NOT_FOUND ? "it does not find"
								    : "cannot be executed"),
			     look);
	if (code <= EXIT_SIGNAL_BASE || code - EXIT_SIGNAL_BASE >= SIGRTMIN)
		return cause(NULL, NULL, look);

	const int passed_on = code - EXIT_SIGNAL_BASE;
	g_autofree char *sender = word_sender(evidence, passed_on);

	return cause(
		NULL,
		g_strdup_printf(
			"A shell gives that code for a command that signal %d (%s) has ended.%s%s",
			passed_on, g_strsignal(passed_on), sender ? " " : "", sender ? sender : ""),
		look);
}

static struct end_cause of_boot_failure(const struct end_evidence *evidence)
{
	return cause(NULL,
		     evidence->row->nodes
			     ? g_strdup_printf("It was to run on %s.", evidence->row->nodes)
			     : NULL,
		     SUBMIT_AGAIN);
}

/* This state hides how the job has ended. */
static struct end_cause of_completing(const struct end_evidence *evidence)
{
	return at_end(evidence, REMARK_CANCELLED) ? of_cancel(evidence) : (struct end_cause){0};
}

static struct end_cause of_state(const struct end_evidence *evidence)
{
	static const struct {
		const char *state;
		struct end_cause (*explain)(const struct end_evidence *evidence);
	} states[] = {
		{"CANCELLED", of_cancel},       {"TIMEOUT", of_timeout},
		{"NODE_FAIL", of_node_failure}, {"PREEMPTED", of_preemption},
		{"DEADLINE", of_deadline},      {"FAILED", of_failure},
		{"BOOT_FAIL", of_boot_failure}, {"COMPLETING", of_completing},
	};
	const char *state = evidence->row->state_name;

	for (size_t i = 0; state && i < G_N_ELEMENTS(states); i++)
		if (g_str_has_prefix(state, states[i].state))
			return states[i].explain(evidence);
	return (struct end_cause){0};
}

struct end_cause end_cause_of(const struct end_evidence *evidence)
{
	struct end_cause found = of_state(evidence);
	const char *nodes = evidence->record ? evidence->record->profile.completing_on : NULL;

	if (nodes)
		found.cleanup = g_strdup_printf("Slurm has not finished cleaning up after it on "
						"%s, so squeue still shows it as COMPLETING.",
						nodes);
	return found;
}

void end_cause_clear(struct end_cause *cause)
{
	g_free(cause->event);
	g_free(cause->detail);
	g_free(cause->advice);
	g_free(cause->cleanup);
}
