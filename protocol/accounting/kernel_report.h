/* Follows the OOM reports in the messages of one host's kernel.
 *
 * A whole report has "invoked oom-killer", the cgroup's usage, a line that names the victim's
 * cgroup, and "Killed process". Past ten in five seconds the kernel prints only the last. Any other
 * part of a report shows that lines were lost on the way, and counts as a kill in an unknown job.
 */
#pragma once

#include "state/accounting/evidence.h"

struct kernel_report {
	int64_t time;
	int64_t usage_bytes;
	bool open;
	bool invoked;
	bool has_usage;
	bool victim_named;
	bool needs_usage; /* a cgroup's limit was hit, not the node's */
};

struct kernel_reports {
	struct acct_evidence *evidence;
	const struct kernel_span *span;
	struct kernel_report current;
	bool lacked_lines; /* these two are of any report so far */
	bool was_cut;
};

/* Whether the text is, or begins like, a line of a report. */
bool kernel_text_is_of_oom(const char *text);

/* These are false past the limit on kills. */
bool kernel_reports_take(struct kernel_reports *reports, const char *message, int64_t time);
bool kernel_reports_end(struct kernel_reports *reports);
