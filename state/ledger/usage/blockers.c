#include "state/ledger/usage/blockers.h"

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

/* Whether `need` would fit under the limit if the counter were right. Adds the counter to
 * `blockers` if only its leak is in the way. */
static bool fits_but_for_leak(struct usage_subject *subject, const char *resource, uint64_t need,
			      GArray *blockers)
{
	const struct usage_limit limit = usage_limit_of(subject, resource);
	const struct usage_counter *counter = usage_counter_find(subject, resource);
	const uint64_t room = limit.value - MIN(subject->reading.withheld, limit.value);
	const struct usage_blocker blocker = {subject, resource};

	if (!limit.name || sum_capped(counter ? counter->controller : 0, need) <= room)
		return true;
	if (!counter || usage_difference(subject, counter) <= 0 ||
	    sum_capped(counter->high, need) > room)
		return false;
	g_array_append_val(blockers, blocker);
	return true;
}

static bool all_fit_but_for_leaks(const struct usage_books *books, const GArray *postings,
				  GArray *blockers)
{
	FOR_EACH_STRUCT (const struct usage_posting, posting, postings) {
		/* Skip the submitted count, which has the job already, and run minutes that are
		 * unknown for lack of a time limit. */
		if (posting->resource == books->submitted || posting->high == UINT64_MAX)
			continue;
		for (struct usage_subject *subject = posting->subject; subject;
		     subject = usage_adds_to_parent(books, subject, posting->resource)
				       ? subject->parent
				       : NULL)
			if (!fits_but_for_leak(subject, posting->resource, posting->high, blockers))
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
	const struct job_profile *profile = &job->profile;
	const struct charge as_if_running = {
		.account = profile->account,
		.qos = profile->qos,
		.partition = job->partition,
		.tres = profile->requested,
		.licenses = profile->license_amounts,
		.association = profile->association,
		.user_id = job->user_id,
		.tasks = 1,
		.time_limit = profile->time_limit,
		.phase = JOB_PHASE_RUNNING,
		.submitted = COUNTED_YES,
	};
	g_autoptr(GArray) postings = g_array_new(FALSE, FALSE, sizeof(struct usage_posting));
	GArray *blockers = g_array_new(FALSE, FALSE, sizeof(struct usage_blocker));

	if (!job_waits_for_a_limit(job))
		return blockers;
	usage_books_post(books, &as_if_running, postings);
	if (!all_fit_but_for_leaks(books, postings, blockers) ||
	    !has_blocker_in_scope(blockers, scope_of_reason(profile->reason)))
		g_array_set_size(blockers, 0);
	return blockers;
}
