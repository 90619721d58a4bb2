#include "protocol/accounting/kernel_report.h"

#include "protocol/accounting/sacct_values.h"
#include "protocol/text/cursor.h"

enum {
	REPORT_SECONDS = 60 /* a slow console draws one out */
};

/* v1: /slurm[_NODE]/uid_U/job_J/step_S. v2: .../[NODE_]slurmstepd.scope/job_J or a SLUID/step_S.
 * Returns false for a cgroup that is not Slurm's. `node` points into the parts. */
static bool read_path(char *const *parts, struct oom_kill *kill)
{
	bool of_slurm = false;

	for (size_t i = 0; parts[i]; i++) {
		const char *part = parts[i];
		char *scope = strstr(parts[i], "_slurmstepd.scope");
		of_slurm |= strstr(part, "slurm") != NULL || begins(part, "job_");
		if (scope) {
			*scope = '\0';
			kill->node = part;
		} else if (skip(&part, "slurm_")) {
			kill->node = part;
		} else if (skip(&part, "job_")) {
			take_number(&part, &kill->job);
		} else if (skip(&part, "step_")) {
			kill->step = step_number_take(&part);
		} else if (of_slurm && !kill->job && !kill->sluid) {
			kill->sluid = sluid_read(part);
		}
	}
	return of_slurm;
}

static struct oom_kill bare_kill(const struct kernel_reports *reports, int64_t time)
{
	return (struct oom_kill){.span = reports->span, .time = time, .step = STEP_UNREADABLE};
}

bool kernel_reports_end(struct kernel_reports *reports)
{
	const struct kernel_report report = reports->current;

	reports->current = (struct kernel_report){0};
	reports->lacked_lines |= report.open;
	return !report.open || report.victim_named ||
	       acct_evidence_add_kill(reports->evidence, bare_kill(reports, report.time));
}

/* Begins a report, unless the line can belong to the one under way. */
static bool enter(struct kernel_reports *reports, int64_t time, bool may_continue)
{
	const bool within_limit =
		(may_continue && time - reports->current.time <= REPORT_SECONDS) ||
		kernel_reports_end(reports);

	reports->current.open = true;
	reports->current.time = time;
	return within_limit;
}

/* `path` is followed by `end`. If not, the line was cut, and "job_73" may be of job 7310. */
static bool take_victim(struct kernel_reports *reports, const char *path, const char *end)
{
	struct oom_kill kill = bare_kill(reports, reports->current.time);
	g_autofree char *copy = g_strndup(path, strcspn(path, ", "));
	const bool whole = begins(path + strlen(copy), end);

	if (!whole)
		*(strrchr(copy, '/') ? strrchr(copy, '/') : copy) = '\0';
	g_auto(GStrv) parts = g_strsplit(copy, "/", -1);
	reports->was_cut |= !whole;
	reports->current.victim_named = true;
	kill.usage_bytes = reports->current.usage_bytes;
	return (!read_path(parts, &kill) && whole) ||
	       acct_evidence_add_kill(reports->evidence, kill);
}

static bool take_killed(struct kernel_reports *reports, int64_t time)
{
	if (!enter(reports, time, true))
		return false;
	const struct kernel_report report = reports->current;

	reports->current = (struct kernel_report){0};
	reports->lacked_lines |= report.invoked && report.needs_usage && !report.has_usage;
	return report.victim_named ||
	       acct_evidence_add_kill(reports->evidence, bare_kill(reports, time));
}

bool kernel_text_is_of_oom(const char *text)
{
	static const char *const signs[] = {"oom-kill",      "Killed process", "ut of memory",
					    "Memory cgroup", "memory: usage",  "Task in /",
					    "task_memcg="};

	for (size_t i = 0; i < G_N_ELEMENTS(signs); i++)
		if (strstr(text, signs[i]))
			return true;
	return false;
}

static bool is_cut_opening(const char *text)
{
	return *text && (g_str_has_prefix("oom-kill:", text) ||
			 g_str_has_prefix("Memory cgroup out of memory: Killed process", text));
}

bool kernel_reports_take(struct kernel_reports *reports, const char *message, int64_t time)
{
	struct kernel_report *report = &reports->current;
	uint64_t kilobytes = 0;
	bool within_limit = true;

	if (begins(message, "oom-kill:")) {
		within_limit = enter(reports, time, !report->victim_named);
		report->needs_usage = strstr(message, "CONSTRAINT_MEMCG") != NULL;
		return take_victim(reports, skip_past(&message, ",task_memcg=") ? message : "",
				   ",") &&
		       within_limit;
	}
	if (skip(&message, "Task in ")) {
		within_limit = enter(reports, time, !report->victim_named);
		report->needs_usage = true;
		return take_victim(reports, message, " killed") && within_limit;
	}
	if (strstr(message, "Killed process "))
		return take_killed(reports, time);
	if (strstr(message, " invoked oom-")) {
		within_limit = enter(reports, time, false);
		report->invoked = true;
	} else if (skip(&message, "memory: usage ")) {
		within_limit = enter(reports, time, !report->has_usage);
		report->has_usage = take_amount(&message, &kilobytes) && *message == 'k';
		report->usage_bytes =
			report->has_usage ? (int64_t)MIN(kilobytes, UINT64_C(1) << 50) << 10 : 0;
	} else if (begins(message, "Memory cgroup ") || begins(message, "Out of memory") ||
		   is_cut_opening(message)) {
		within_limit = enter(reports, time, true);
	}
	return within_limit;
}
