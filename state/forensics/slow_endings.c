#include "state/forensics/slow_endings.h"

#include <string.h>

#include "state/base/job_ids.h"
#include "state/base/loops.h"
#include "state/base/moment.h"
#include "state/base/words.h"

enum {
	REPEATED_WITHIN_MS = 300000,
	LOGGED_COMPLETION_SECONDS = 60, /* a completion that takes longer is logged */
};

static struct finding *finding_of(const struct slow_ending *ending, int64_t seconds)
{
	const bool is_one_node = ending->nodes && !strpbrk(ending->nodes, "[,");
	g_autofree char *subject = g_strdup_printf("job %u", ending->job);
	g_autofree char *duration = word_duration(seconds);
	g_autofree char *length =
		seconds ? g_strconcat(" for ", ending->is_over ? "" : "at least ", duration, NULL)
			: g_strdup("");
	struct finding *finding = finding_create(FINDING_STUCK_JOB,
						 is_one_node ? ending->nodes : NULL, NULL, subject);

	finding->detail = g_strdup_printf(
		"job %u stayed in COMPLETING%s%s%s, and slurmctld had to repeat its request to "
		"kill it; %s",
		ending->job, ending->nodes ? " on " : "", ending->nodes ? ending->nodes : "",
		length,
		ending->is_over ? "it then finished"
				: "the log does not show whether it has finished since");
	finding->culprit = ending->job;
	job_ids_add(finding->jobs, ending->job);
	finding->lines = ending->lines;
	finding->stuck.blocks = BLOCKS_NODE;
	finding->first_seen = ending->since_ms / SECOND_MS;
	finding->last_seen = ending->last_ms / SECOND_MS;
	finding->open = !ending->is_over;
	if (ending->is_over) {
		finding->closed_at = finding->last_seen;
		finding->resolution = g_strdup("the job has finished");
	}
	return finding;
}

static int compare_beginnings(const void *a, const void *b)
{
	const struct finding *left = *(const struct finding *const *)a;
	const struct finding *right = *(const struct finding *const *)b;

	if (left->first_seen != right->first_seen)
		return left->first_seen < right->first_seen ? -1 : 1;
	return (left->culprit > right->culprit) - (left->culprit < right->culprit);
}

/* Slurm leaves out a repeated request only if the last one was for the same job. So a job that is
 * not named again while others are, for some minutes, has finished. It did so within a minute, or
 * Slurm would have logged that. */
static int64_t finished_if_quiet_since(const struct log_history *history)
{
	int64_t latest_ms = 0;
	int64_t quiet_ms = 0;

	FOR_EACH_POINTER (const struct slow_ending, ending, history->slow_endings)
		latest_ms = MAX(latest_ms, ending->last_ms);
	FOR_EACH_POINTER (const struct slow_ending, ending, history->slow_endings)
		if (ending->first_repeat_ms <= latest_ms - REPEATED_WITHIN_MS)
			quiet_ms = MAX(quiet_ms, ending->first_repeat_ms);
	return history->gaps->len ? 0 : quiet_ms;
}

GPtrArray *scan_stuck_jobs(const struct log_history *history, int64_t stuck_seconds)
{
	GPtrArray *findings = g_ptr_array_new_with_free_func(finding_free);
	const int64_t quiet_ms = finished_if_quiet_since(history);

	FOR_EACH_POINTER (const struct slow_ending, ending, history->slow_endings) {
		const int64_t seconds =
			ending->since_ms ? MAX(ending->last_ms - ending->since_ms, 0) / SECOND_MS
					 : 0;

		const bool finished_unlogged = ending->last_ms && ending->last_ms < quiet_ms &&
					       seconds <= LOGGED_COMPLETION_SECONDS;

		if ((ending->is_over || finished_unlogged) && seconds < stuck_seconds)
			continue;

		struct finding *finding = finding_of(ending, seconds);

		finding->confirmed = seconds >= stuck_seconds;
		g_ptr_array_add(findings, finding);
	}
	g_ptr_array_sort(findings, compare_beginnings);
	return findings;
}
