#include "state/forensics/slow_endings.h"

#include <string.h>

#include "state/base/job_ids.h"
#include "state/base/loops.h"
#include "state/base/moment.h"
#include "state/base/words.h"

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
		"job %u was completing%s%s%s, and slurmctld had to repeat its request to kill it; "
		"%s",
		ending->job, ending->nodes ? " on " : "", ending->nodes ? ending->nodes : "",
		length, ending->is_over ? "it then finished" : "the log does not show it finish");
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

GPtrArray *scan_stuck_jobs(const struct log_history *history, int64_t stuck_seconds)
{
	GPtrArray *findings = g_ptr_array_new_with_free_func(finding_free);

	FOR_EACH_VALUE (const struct slow_ending, ending, history->slow_endings) {
		const int64_t seconds =
			ending->since_ms ? MAX(ending->last_ms - ending->since_ms, 0) / SECOND_MS
					 : 0;

		if (ending->is_over && seconds < stuck_seconds)
			continue;

		struct finding *finding = finding_of(ending, seconds);

		finding->confirmed = seconds >= stuck_seconds;
		g_ptr_array_add(findings, finding);
	}
	g_ptr_array_sort(findings, compare_beginnings);
	return findings;
}
