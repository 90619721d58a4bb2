#include "state/ledger/nodes/job_past.h"

void job_contradict(struct ledger_job *job, const char *what, const char *node)
{
	if (job->contradiction)
		return;
	job->contradicted_node = node;
	job->contradiction = g_strdup_printf(
		"its record no longer shows the %s that it was given on %s", what, node);
}

struct share share_with_past(struct ledger_job *job, const struct share *recorded,
			     const struct share *past, bool resized)
{
	struct share share = share_copy(recorded);
	const bool memory_moved = recorded->memory_known && recorded->memory_mb != past->memory_mb;
	const bool gres_moved =
		recorded->gres_known && !gres_list_agrees(&recorded->gres, &past->gres);

	/* Only a resize changes memory, and nothing changes the GRES on a node that is kept. */
	if (past->memory_known && !resized) {
		if (memory_moved)
			job_contradict(job, "memory", past->node);
		share.memory_known = true;
		share.memory_mb = past->memory_mb;
	}
	if (!resized && !recorded->cpus)
		share.cpus = past->cpus;
	if (!resized && !recorded->cores_known) {
		share.cores_known = past->cores_known;
		share.cores = past->cores;
	}
	if (past->gres_known && (gres_moved || !recorded->gres_known)) {
		if (gres_moved)
			job_contradict(job, "GRES", past->node);
		gres_list_clear(&share.gres);
		share.gres = gres_list_copy(&past->gres);
		share.gres_known = true;
	}
	return share;
}

bool job_holds_exactly(const struct ledger_job *job, const struct job_record *record)
{
	const bool same_run = record->start_time == job->record.start_time &&
			      record->resize_time == job->record.resize_time;

	if (job->holdings->len != record->share_count)
		return false;
	for (uint32_t i = 0; i < record->share_count; i++) {
		const struct holding *holding = job->holdings->pdata[i];
		/* A record may tell less than the holding knows, unless the job has started anew or
		 * been resized: what was known may then be out of date. */
		if (holding->share.node != record->shares[i].node ||
		    !share_covers(&holding->share, &record->shares[i]) ||
		    (!same_run && !share_covers(&record->shares[i], &holding->share)))
			return false;
	}
	return true;
}

bool holding_continues(const struct holding *holding, const struct share *share)
{
	struct share known = holding->share;

	known.cores_known &= share->cores_known;
	return share_covers(share, &known);
}

bool holding_refine(struct holding *holding, struct share share)
{
	if (share_covers(&holding->share, &share) && share_covers(&share, &holding->share)) {
		share_clear(&share);
		return false;
	}
	share_clear(&holding->share);
	holding->share = share;
	holding->node->revision++;
	return true;
}

bool job_may_have_been_resized(const struct ledger_job *job, const struct job_record *record)
{
	/* A second resize within the same second leaves the time as it was. */
	return record->resize_time != job->record.resize_time ||
	       record->share_count != job->holdings->len ||
	       (job_record_resized(record) && job->last_seen <= record->resize_time);
}

void share_keep_given_cores(struct share *share, const struct holding *past, bool just_grown)
{
	share->cores_known = past && past->share.cores_known;
	share->cores = share->cores_known ? past->share.cores : (struct index_set){0};
	if (past && past->share.cpus && !just_grown)
		share->cpus = past->share.cpus;
}

bool holding_take_recorded_cores(struct holding *holding, const struct share *recorded,
				 bool resized)
{
	/* A record without cores leaves the known ones standing, unless a resize has outdated them.
	 */
	if (!recorded->cores_known && !resized)
		return false;
	if (recorded->cores_known == holding->recorded_cores_known &&
	    index_set_equal(&recorded->cores, &holding->recorded_cores))
		return false;
	holding->recorded_cores = recorded->cores;
	holding->recorded_cores_known = recorded->cores_known;
	holding->node->revision++;
	return true;
}
