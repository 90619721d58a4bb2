#include "state/ledger/nodes/expansion.h"

/* What a job had before it grew, until the rest is known. */
struct expansion {
	int64_t since;      /* when the job was last seen with these shares */
	GHashTable *shares; /* node -> struct share, without GRES: such a job cannot grow */
};

static void drop_expansion(struct ledger_job *job)
{
	if (job->expansion)
		g_hash_table_unref(job->expansion->shares);
	g_clear_pointer(&job->expansion, g_free);
}

void expansion_forget(struct ledger_job *job)
{
	drop_expansion(job);
	job->expanded = false;
	job->expanded_by = 0;
}

static GHashTable *shares_by_node(const struct ledger_job *job)
{
	GHashTable *shares = g_hash_table_new_full(NULL, NULL, NULL, g_free);

	FOR_EACH_POINTER (const struct holding, holding, job->holdings) {
		struct share *share = g_new(struct share, 1);
		*share = holding->share;
		share->gres = (struct gres_list){0};
		g_hash_table_insert(shares, (void *)share->node, share);
	}
	return shares;
}

static bool memory_is_known_to_differ(const struct share *a, const struct share *b)
{
	return a->memory_known && b->memory_known && a->memory_mb != b->memory_mb;
}

/* Whether the cores have changed in a way that shows an expansion. Between two reads a job can lose
 * a node and absorb another job there, and then be no larger. A shrink or a lowered memory alone
 * leaves the cores of the nodes that are kept. */
static bool cores_show_expansion(const struct share *past, const struct share *now)
{
	return past->cores_known && now->cores_known &&
	       !index_set_equal(&past->cores, &now->cores) &&
	       (index_set_count(&now->cores) > index_set_count(&past->cores) ||
		memory_is_known_to_differ(past, now));
}

/* Whether the record shows a new node, more memory, or other CPUs than `before`. CPUs and cores
 * tell nothing if the job has expanded before, since its record is already wrong about them. */
static bool has_grown(const struct ledger_job *job, GHashTable *before,
		      const struct job_record *record)
{
	for (uint32_t k = 0; k < record->share_count; k++) {
		const struct share *now = &record->shares[k];
		const struct share *past = g_hash_table_lookup(before, now->node);
		if (!past || (past->memory_known && now->memory_mb > past->memory_mb))
			return true;
		const bool cpus_changed =
			past->cpus > 0 && now->cpus > 0 && now->cpus != past->cpus;
		if (!job->expanded && (cpus_changed || cores_show_expansion(past, now)))
			return true;
	}
	return false;
}

/* Detects an expansion without the job's past: Slurm's merge gives no core to the nodes past the
 * end of both jobs' lists. */
static bool has_node_without_cores(const struct job_record *record)
{
	for (uint32_t k = 0; job_record_resized(record) && k < record->share_count; k++)
		if (record->shares[k].cores_known && index_set_is_empty(&record->shares[k].cores))
			return true;
	return false;
}

bool expansion_notice(struct ledger_job *job, const struct job_record *record, bool resized)
{
	const bool same_run = job->holdings->len && record->start_time == job->record.start_time;
	/* A crash takes a job back to its last saved size. That it regains a node is no growth. */
	const bool taken_back = record->resize_time < job->record.resize_time;
	g_autoptr(GHashTable) before =
		same_run && resized && !taken_back ? shares_by_node(job) : NULL;
	const bool grown = before && has_grown(job, before, record);

	if (!same_run || !job_record_resized(record))
		expansion_forget(job);
	/* If the crash has only undone a later shrink, the job has the cores that it had. */
	const bool growth_may_be_undone =
		taken_back && (!job->expanded_by || record->resize_time < job->expanded_by);
	/* If no growth was seen, the cores become unknown in two cases only: a crash may have
	 * undone a known expansion, or the record shows one that we missed. */
	if (!grown && !(job->expanded ? growth_may_be_undone : has_node_without_cores(record)))
		return false;
	expansion_forget(job);
	job->expanded = true;
	if (grown) {
		job->expanded_by = record->resize_time;
		job->expansion = g_new(struct expansion, 1);
		*job->expansion = (struct expansion){job->last_seen, g_steal_pointer(&before)};
	}
	FOR_EACH_POINTER (struct holding, holding, job->holdings) {
		holding->share.cores_known = false;
		holding->share.cores = (struct index_set){0};
		holding->node->revision++;
	}
	return true;
}

static void add_share(struct share *sum, const struct share *share)
{
	sum->memory_known &= share->memory_known;
	sum->memory_mb += share->memory_mb;
	sum->cores_known &= share->cores_known;
	index_set_merge(&sum->cores, &share->cores);
	sum->cpus += share->cpus;
}

/* Whether the departed holding was absorbed while this job grew, and no job has claimed it yet. */
static bool is_unclaimed_part(const struct ledger_job *job, const struct holding *departed)
{
	/* Allow a second: Slurm takes the time once for each of the two jobs. */
	return departed->absorbed_at && departed->absorbed_at + 1 >= job->expansion->since &&
	       departed->absorbed_at <= job->record.resize_time + 1;
}

/* Sums what the job and those that it absorbed had on this node. Returns whether an absorbed job
 * has a part in the sum. */
static bool sum_merged_shares(const struct ledger_job *job, const struct holding *holding,
			      struct share *sum)
{
	const struct share *own = g_hash_table_lookup(job->expansion->shares, holding->share.node);
	bool absorbed = false;

	*sum = (struct share){.memory_known = true, .cores_known = true};
	FOR_EACH_POINTER (const struct holding, departed, holding->node->departed) {
		if (!is_unclaimed_part(job, departed))
			continue;
		add_share(sum, &departed->share);
		absorbed = true;
	}
	/* If the absorbed job's memory is all that is there, this one had lost the node before. */
	const bool lost = absorbed && sum->memory_mb > 0 && sum->memory_known &&
			  holding->share.memory_known && sum->memory_mb == holding->share.memory_mb;
	if (own && !lost)
		add_share(sum, own);
	return absorbed;
}

/* Gives the holding the CPUs and cores that the merged jobs had on its node, and marks the absorbed
 * holdings as claimed, so that no other job counts them. */
static void book_merged_share(const struct ledger_job *job, struct holding *holding,
			      const struct share *sum)
{
	holding->share.cpus = sum->cpus;
	holding->share.cores_known = sum->cores_known;
	if (sum->cores_known)
		holding->share.cores = sum->cores;
	holding->node->revision++;
	FOR_EACH_POINTER (struct holding, departed, holding->node->departed)
		if (is_unclaimed_part(job, departed))
			departed->absorbed_at = 0;
}

bool expansion_settle(struct ledger_job *job)
{
	if (!job->expansion)
		return false;
	g_autofree struct share *sums = g_new(struct share, job->holdings->len);
	bool absorbed = false;

	/* Nothing names the absorbed job, but Slurm does add up the memory node by node. */
	for (guint i = 0; i < job->holdings->len; i++) {
		const struct holding *holding = job->holdings->pdata[i];
		absorbed |= sum_merged_shares(job, holding, &sums[i]);
		if (sums[i].cpus == 0 || memory_is_known_to_differ(&sums[i], &holding->share))
			return false;
	}
	if (!absorbed)
		return false;
	for (guint i = 0; i < job->holdings->len; i++)
		book_merged_share(job, job->holdings->pdata[i], &sums[i]);
	drop_expansion(job);
	return true;
}

const char *expansion_garbled_node(const struct ledger_job *job)
{
	for (guint i = 0; job->expanded && i < job->holdings->len; i++) {
		const struct holding *holding = job->holdings->pdata[i];
		/* If the true cores are unknown, only a record with no core at all on the node is
		 * surely wrong. */
		if (holding->recorded_cores_known &&
		    (holding->share.cores_known
			     ? !index_set_equal(&holding->share.cores, &holding->recorded_cores)
			     : index_set_is_empty(&holding->recorded_cores)))
			return holding->share.node;
	}
	return NULL;
}
