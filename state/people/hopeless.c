#include "state/people/hopeless.h"

#include "state/base/job_ids.h"

enum {
	/* Each different request is fitted to every node of its partitions. */
	FITS_LIMIT = 1000000,
	/* A count is kept the longer, the more work it was. */
	FITS_IN_A_KEPT_MS = 20,
	KEPT_MS_FOR_A_JOB = 2,
};

void hopeless_jobs_refresh(struct hopeless_jobs *jobs, const struct audit *audit,
			   job_request_reader *read_request)
{
	const int64_t now_ms = audit_now(audit).steady_ms;
	const uint64_t round = audit_stats(audit)->rounds;

	if (!audit_rules(audit) || audit_facts(audit)->jobs_hidden ||
	    !audit_sees_controller(audit)) {
		*jobs = (struct hopeless_jobs){0};
		return;
	}
	if (jobs->is_known && (round == jobs->round || now_ms < jobs->good_until_ms))
		return;

	struct never_cache *cache = never_cache_create(cluster_as_it_runs(audit), read_request);
	g_autoptr(GArray) ids = job_ids_create();
	uint32_t looked_at = 0;

	*jobs = (struct hopeless_jobs){.is_known = true, .is_complete = true, .round = round};
	FOR_EACH_VALUE (const struct ledger_job, booked, audit_ledger(audit)->jobs) {
		const struct job_record *job = &booked->record;

		if (job->phase != JOB_PHASE_PENDING || job->profile.revoked)
			continue;
		looked_at++;
		jobs->is_complete = never_cache_fits(cache) < FITS_LIMIT;
		if (g_strcmp0(job->profile.reason, "DependencyNeverSatisfied") != 0 &&
		    !(jobs->is_complete && never_is_certain(never_of(cache, job), job, audit)))
			continue;
		jobs->count += MAX(job->profile.waiting_tasks, 1);
		job_ids_add(ids, job->id);
		g_array_set_size(ids, MIN(ids->len, HOPELESS_NAMED));
	}
	FOR_EACH_JOB_ID (id, ids)
		jobs->ids[jobs->named++] = id;
	jobs->good_until_ms = now_ms + (int64_t)looked_at * KEPT_MS_FOR_A_JOB +
			      (int64_t)(never_cache_fits(cache) / FITS_IN_A_KEPT_MS);
	never_cache_destroy(cache);
}
