#include "state/ledger/usage/blockers.h"
#include "state/ledger/usage/job_limits.h"

#include <string.h>

/* The scope that a reason such as "AssocGrpCpuLimit" or "MaxJobsPerAccount" speaks of. */
static const char *scope_of_reason(const char *reason)
{
	if (!reason)
		return NULL;
	if (strcmp(reason, "Licenses") == 0)
		return scope_name_of_licenses();
	if (g_str_has_prefix(reason, "Assoc"))
		return scope_name_of_associations();
	return g_str_has_prefix(reason, "QOS") || g_str_has_prefix(reason, "Max")
		       ? scope_name_of_qos()
		       : NULL;
}

bool job_waits_for_a_limit(const struct job_record *job)
{
	return job->phase == JOB_PHASE_PENDING && job->has_priority &&
	       scope_of_reason(job->profile.reason);
}

/* Whether `need` would fit into `room` if the counter were right. Adds the counter to `blockers` if
 * only its leak is in the way. `subject` is NULL for a row that Slurm has yet to make. */
static bool fits_but_for_leak(const struct usage_subject *subject, const char *resource,
			      uint64_t need, uint64_t room, GArray *blockers)
{
	const struct usage_counter *counter =
		subject ? usage_counter_find(subject, resource) : NULL;
	const struct usage_blocker blocker = {subject, resource};

	if (sum_capped(counter ? counter->controller : 0, need) <= room)
		return true;
	if (!counter || usage_difference(subject, counter) <= 0 ||
	    sum_capped(counter->high, need) > room)
		return false;
	g_array_append_val(blockers, blocker);
	return true;
}

static bool licenses_fit_but_for_leaks(const struct usage_books *books,
				       const struct amounts *wanted, GArray *blockers)
{
	for (uint32_t i = 0; i < amounts_length(wanted); i++) {
		const struct usage_subject *license = usage_subjects_find(
			books->subjects, scope_name_of_licenses(), wanted->items[i].resource);
		const struct usage_limit total =
			license ? usage_limit_of(license, books->license) : (struct usage_limit){0};

		if (total.name &&
		    !fits_but_for_leak(license, books->license, wanted->items[i].most,
				       total.value - MIN(license->reading.withheld, total.value),
				       blockers))
			return false;
	}
	return true;
}

static bool limits_fit_but_for_leaks(const struct usage_books *books, const struct job_record *job,
				     struct placement placement, GArray *blockers)
{
	g_autoptr(GArray) limits = job_limits_of(books, job, placement);

	/* A limit for each node is held against the fewest nodes that the job takes. It may pass on
	 * more, but Slurm does not seek them, so a leak is then not all that is in its way. */
	FOR_EACH_STRUCT (const struct job_limit, limit, limits) {
		/* The partition's time limit, which is not known here, may give the job an end. */
		if (limit->need == NEED_WITHOUT_END)
			continue;
		if (limit->is_budget
			    ? job_limit_refuses(limit, job_limit_taken(books, limit))
			    : job_limit_rules_out(limit) ||
				      (!limit->is_minimum &&
				       !fits_but_for_leak(limit->counted, limit->resource,
							  limit->need, limit->value, blockers)))
			return false;
	}
	return true;
}

static bool has_blocker_in_scope(const GArray *blockers, const char *scope)
{
	FOR_EACH_STRUCT (const struct usage_blocker, blocker, blockers)
		if (blocker->subject->scope == scope)
			return true;
	return false;
}

GArray *usage_blockers(const struct usage_books *books, const struct job_record *job)
{
	GArray *blockers = g_array_new(FALSE, FALSE, sizeof(struct usage_blocker));
	g_autoptr(GArray) placements =
		job_waits_for_a_limit(job) ? job_placements(job, job->profile.time_limit) : NULL;

	FOR_EACH_STRUCT (const struct placement, placement, placements) {
		if (licenses_fit_but_for_leaks(books, job->profile.license_amounts, blockers) &&
		    limits_fit_but_for_leaks(books, job, *placement, blockers) &&
		    has_blocker_in_scope(blockers, scope_of_reason(job->profile.reason)))
			break;
		g_array_set_size(blockers, 0);
	}
	return blockers;
}
