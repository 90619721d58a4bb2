#include "state/rounds/usage_view.h"

#include <string.h>

#include "state/proof/usage_scope.h"
#include "state/rounds/coverage.h"

const char *const usage_scope_names[] = {"license", "association", "qos"};

/* A QOS has a row of counters for each user and account. We make one for any job that might count
 * there, and it is `listed` as soon as its QOS is. So a row is shown only once Slurm itself has
 * sent it, which sets `listed_read`, or while our books have a counter in it. */
static bool is_shown(const struct usage_subject *subject)
{
	return subject && subject->listed &&
	       (!usage_subject_is_row(subject) || subject->listed_read || subject->counters);
}

static int compare_names(const void *a, const void *b)
{
	return strcmp((*(const struct usage_subject *const *)a)->name,
		      (*(const struct usage_subject *const *)b)->name);
}

static GPtrArray *subjects_of(const struct usage_audit *usage, const char *scope)
{
	const GPtrArray *all = usage_audit_books(usage)->subjects->all;
	const char *interned = g_intern_string(scope);
	const guint count = usage_audit_has_scope(usage, scope) ? all->len : 0;
	GPtrArray *subjects = g_ptr_array_new();

	for (guint i = 0; i < count; i++)
		if (((const struct usage_subject *)all->pdata[i])->scope == interned &&
		    is_shown(all->pdata[i]))
			g_ptr_array_add(subjects, all->pdata[i]);
	return subjects;
}

GPtrArray *usage_view_subjects(const struct usage_audit *usage, const char *scope)
{
	GPtrArray *subjects = subjects_of(usage, scope);

	g_ptr_array_sort(subjects, compare_names);
	return subjects;
}

const struct usage_subject *usage_view_find(const struct usage_audit *usage, const char *scope,
					    const char *name)
{
	const struct usage_subject *subject =
		usage_subjects_find(usage_audit_books(usage)->subjects, scope, name);

	return usage_audit_has_scope(usage, scope) && is_shown(subject) ? subject : NULL;
}

enum doubt usage_view_doubt(const struct usage_audit *usage, const struct usage_subject *subject)
{
	const enum doubt doubt = usage_audit_scope_doubt(usage, subject->scope);

	return doubt ? doubt : subject->doubt;
}

/* One counter as it is shown. It is called too high or too low only if a finding proves that. */
static struct usage_line line_of(const struct usage_subject *subject,
				 const struct usage_counter *counter)
{
	const char *resource = counter->resource;
	const struct usage_limit limit = usage_limit_of(subject, resource);
	const int64_t difference = usage_difference(subject, counter);
	struct usage_line line = {
		.resource = resource,
		.controller = usage_shown(resource, counter->controller),
		.ledger_min = usage_shown_low(counter),
		.ledger_max = usage_shown_high(counter),
		.limit = limit.name,
		.limit_value = usage_shown(resource, limit.value),
		.finding = usage_finding_of_counter(subject, resource),
	};

	if (line.finding)
		line.agreement =
			line.finding->kind == FINDING_USAGE_LEAK ? COUNTER_ABOVE : COUNTER_BELOW;
	else if (difference != 0)
		line.agreement = COUNTER_UNVERIFIED;
	return line;
}

/* Adds a line for each limit whose counter has none yet, so that unused limits are shown too. */
static void add_idle_limits(GArray *lines, const struct usage_subject *subject,
			    const struct amounts *limits)
{
	for (uint32_t i = 0; i < amounts_length(limits); i++) {
		const struct usage_line line = line_of(
			subject, &(struct usage_counter){.resource = limits->items[i].resource});
		bool has_line = false;
		FOR_EACH_STRUCT (const struct usage_line, usage_line, lines)
			has_line |= usage_line->resource == line.resource;
		if (!has_line && line.limit)
			g_array_append_val(lines, line);
	}
}

static int compare_resources(const void *a, const void *b)
{
	return strcmp(((const struct usage_line *)a)->resource,
		      ((const struct usage_line *)b)->resource);
}

GArray *usage_view_lines(const struct usage_subject *subject)
{
	GArray *lines = g_array_new(FALSE, FALSE, sizeof(struct usage_line));
	/* The limits per user and per account are set on the QOS, not on its rows. */
	const struct usage_reading *limiting = usage_subject_is_row(subject) && subject->parent
						       ? &subject->parent->reading
						       : &subject->reading;

	for (guint i = 0; i < usage_counter_count(subject); i++) {
		const struct usage_counter *counter = usage_counter_at(subject, i);
		const struct usage_line line = line_of(subject, counter);
		const bool in_use = line.controller != 0 || line.ledger_max != 0;
		if (!counter->unjudged && (in_use || line.finding))
			g_array_append_val(lines, line);
	}
	add_idle_limits(lines, subject, limiting->limits);
	add_idle_limits(lines, subject, limiting->user_limits);
	add_idle_limits(lines, subject, limiting->account_limits);
	g_array_sort(lines, compare_resources);
	return lines;
}

enum doubt usage_view_lack(const struct usage_audit *usage, const struct usage_subject *subject,
			   int64_t now)
{
	const enum doubt doubt = usage_view_doubt(usage, subject);

	return doubt || subject->verified_at ? coverage_doubt(doubt, subject->verified_at, now)
					     : DOUBT_NOT_READ;
}

struct usage_coverage usage_view_coverage(const struct usage_audit *usage, const char *scope,
					  int64_t now)
{
	g_autoptr(GPtrArray) subjects = subjects_of(usage, scope);
	struct usage_coverage coverage = {0};

	if (usage_audit_has_scope(usage, scope))
		coverage.doubt = usage_audit_scope_doubt(usage, scope);
	FOR_EACH_POINTER (const struct usage_subject, subject, subjects) {
		const enum doubt lack = usage_view_lack(usage, subject, now);
		coverage.audited += !lack;
		coverage.unverified += lack != DOUBT_NONE;
		coverage.by_doubt[lack] += lack != DOUBT_NONE;
		if (subject->verified_at && (!coverage.oldest_verified_at ||
					     subject->verified_at < coverage.oldest_verified_at))
			coverage.oldest_verified_at = subject->verified_at;
	}
	return coverage;
}

GPtrArray *usage_view_blockers(const struct usage_audit *usage, const struct job_record *job)
{
	GPtrArray *findings = g_ptr_array_new();

	if (!usage_audit_read_at(usage))
		return findings;
	g_autoptr(GArray) blockers = usage_blockers(usage_audit_books(usage), job);
	FOR_EACH_STRUCT (const struct usage_blocker, blocker, blockers) {
		struct finding *finding =
			usage_finding_of_counter(blocker->subject, blocker->resource);
		if (finding && finding->kind == FINDING_USAGE_LEAK &&
		    !g_ptr_array_find(findings, finding, NULL))
			g_ptr_array_add(findings, finding);
	}
	return findings;
}
