#include "state/findings/owners.h"

#include <string.h>

static void add_all(GArray *ids, const GArray *more)
{
	FOR_EACH_JOB_ID (id, more)
		job_ids_add(ids, id);
}

static void add_if_named(GArray *ids, uint32_t id)
{
	if (id)
		job_ids_add(ids, id);
}

GArray *finding_named_jobs(const struct finding *finding)
{
	GArray *ids = job_ids_create();

	add_all(ids, finding->jobs);
	add_all(ids, finding->candidates);
	add_all(ids, finding_waiting_jobs(finding));
	add_if_named(ids, finding->culprit);
	FOR_EACH_STRUCT (const struct fault, fault, finding->faults)
		add_if_named(ids, fault->culprit);
	FOR_EACH_STRUCT (const struct timeline_entry, entry, finding->timeline)
		add_if_named(ids, entry->job);
	return ids;
}

const GArray *finding_waiting_jobs(const struct finding *finding)
{
	return finding->usage ? finding->usage->waiting : finding->waiting;
}

bool finding_puts_jobs_at_risk(const struct finding *finding)
{
	/* A job that exceeds a limit of an association or QOS takes nothing from other jobs. One
	 * that gets a licence too many does. */
	return finding_traits(finding)->danger_to_jobs &&
	       (!finding_is_usage(finding) || finding->counter.scope == scope_name_of_licenses());
}

struct job_owner job_owner_of(const struct job_record *job)
{
	char number[sizeof "4294967295"];

	g_snprintf(number, sizeof number, "%u", job->user_id);
	return (struct job_owner){job->id, job_record_slurm_id(job),
				  job->profile.user ? job->profile.user : g_intern_string(number),
				  job->profile.account, job->partition};
}

/* Where the job's owner is, or would go. */
static guint position_of(const struct finding *finding, uint32_t job)
{
	guint low = 0;

	for (guint high = finding->owners->len; low < high;) {
		const guint middle = (low + high) / 2;
		if (g_array_index(finding->owners, struct job_owner, middle).job < job)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const struct job_owner *finding_owner(const struct finding *finding, uint32_t job)
{
	const guint at = position_of(finding, job);
	const struct job_owner *owner =
		at < finding->owners->len ? &g_array_index(finding->owners, struct job_owner, at)
					  : NULL;

	return owner && owner->job == job ? owner : NULL;
}

bool finding_set_owner(struct finding *finding, struct job_owner owner)
{
	const struct job_owner *known = finding_owner(finding, owner.job);
	const guint at = position_of(finding, owner.job);
	const bool changed = !known || strcmp(known->slurm_id, owner.slurm_id) != 0 ||
			     known->user != owner.user || known->account != owner.account ||
			     known->partition != owner.partition;

	if (known)
		g_array_remove_index(finding->owners, at);
	g_array_insert_val(finding->owners, at, owner);
	return changed;
}

void finding_keep_owners(struct finding *finding, const GArray *jobs)
{
	for (guint i = finding->owners->len; i-- > 0;)
		if (!job_ids_have(jobs, g_array_index(finding->owners, struct job_owner, i).job))
			g_array_remove_index(finding->owners, i);
}

GPtrArray *finding_users_of(const struct finding *finding, const GArray *jobs)
{
	GPtrArray *users = g_ptr_array_new();

	FOR_EACH_JOB_ID (job, jobs) {
		const struct job_owner *owner = finding_owner(finding, job);
		if (owner && !g_ptr_array_find(users, owner->user, NULL))
			g_ptr_array_add(users, (void *)owner->user);
	}
	return users;
}
