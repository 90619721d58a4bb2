#include "state/defects/core_map.h"

enum {
	ROW_LIMIT = 64,    /* a partition with more is taken never to run out */
	DEPTH_LIMIT = 256, /* jobs at which the search for rivals of rivals stops */
};

const struct index_set *core_map_cores(const struct holding *holding)
{
	return holding->recorded_cores_known ? &holding->recorded_cores : &holding->share.cores;
}

bool core_map_is_garbled(const struct holding *holding)
{
	return holding->job && holding->job->expanded &&
	       !(holding->share.cores_known && holding->recorded_cores_known &&
		 index_set_equal(&holding->share.cores, &holding->recorded_cores));
}

/* Whether a rebuild tries to enter the job in the map: it runs, or is suspended with a priority. */
static bool is_entered(const struct ledger_job *job)
{
	return job->record.phase == JOB_PHASE_RUNNING || job->record.has_priority;
}

/* Whether two holdings of a node cannot be in one row: they are in the same partition's map and
 * have a core in common. Such jobs are called rivals. Only `b` is checked for being entered. */
static bool compete(const struct holding *a, const struct holding *b)
{
	return a != b && a->job->record.partition &&
	       a->job->record.partition == b->job->record.partition && is_entered(b->job) &&
	       index_set_overlaps(core_map_cores(a), core_map_cores(b));
}

bool core_map_has_overlap(const struct subject_books *books)
{
	struct index_set taken = {0};

	for (guint i = 0; books->holders->len > 1 && i < books->holders->len; i++) {
		const struct holding *holding = books->holders->pdata[i];
		if (!is_entered(holding->job))
			continue;
		if (index_set_overlaps(&taken, core_map_cores(holding)))
			return true;
		index_set_merge(&taken, core_map_cores(holding));
	}
	return false;
}

bool core_map_overlaps(const struct holding *holding)
{
	const GPtrArray *holders = holding->node->holders;

	FOR_EACH_POINTER (const struct holding, holder, holders)
		if (compete(holding, holder))
			return true;
	return false;
}

static int compare_ages(const void *a, const void *b)
{
	const uint32_t left = (*(const struct ledger_job *const *)a)->record.id;
	const uint32_t right = (*(const struct ledger_job *const *)b)->record.id;

	return (left > right) - (left < right);
}

/* The older jobs that compete with it for a core. The caller frees the array only. */
static GPtrArray *older_rivals(const struct ledger_job *job)
{
	GPtrArray *rivals = g_ptr_array_new();

	FOR_EACH_POINTER (const struct holding, holding, job->holdings)
		FOR_EACH_POINTER (const struct holding, other, holding->node->holders)
			if (other->job_id < holding->job_id && compete(holding, other))
				g_ptr_array_add(rivals, other->job);
	return rivals;
}

/* The job, its older rivals, theirs and so on, oldest first: all the jobs whose rows decide whether
 * one is left for it. The caller frees the array only. */
static GPtrArray *jobs_that_bear_on(const struct ledger_job *job)
{
	GPtrArray *jobs = g_ptr_array_new();

	g_ptr_array_add(jobs, (void *)job);
	for (guint next = 0; next < jobs->len && jobs->len < DEPTH_LIMIT; next++) {
		g_autoptr(GPtrArray) rivals = older_rivals(jobs->pdata[next]);
		FOR_EACH_POINTER (struct ledger_job, rival, rivals)
			if (!g_ptr_array_find(jobs, rival, NULL))
				g_ptr_array_add(jobs, rival);
	}
	g_ptr_array_sort(jobs, compare_ages);
	return jobs;
}

/* Replays the rebuild for the job and its rivals. With fewer older rivals than rows, one row is
 * always free. Bit n + 1 of `taken` stands for row n, and bit 0 for a rival that found no row. */
bool core_map_leaves_out(const struct ledger_job *job)
{
	const uint32_t rows = MAX(job->record.core_rows, 1);
	g_autoptr(GPtrArray) rivals = older_rivals(job);

	if (rivals->len < rows || rows >= ROW_LIMIT)
		return false;
	g_autoptr(GPtrArray) jobs = jobs_that_bear_on(job);
	g_autoptr(GHashTable) row_after = g_hash_table_new(NULL, NULL); /* its row, plus one */
	for (guint i = 0; i < jobs->len; i++) {
		g_autoptr(GPtrArray) older = older_rivals(jobs->pdata[i]);
		uint64_t taken = 0;
		uint32_t row = 0;
		for (guint k = 0; k < older->len; k++)
			taken |= UINT64_C(1) << GPOINTER_TO_UINT(
					 g_hash_table_lookup(row_after, older->pdata[k]));
		while (row < rows && taken >> (row + 1) & 1)
			row++;
		if (row < rows)
			g_hash_table_insert(row_after, jobs->pdata[i], GUINT_TO_POINTER(row + 1));
	}
	return !g_hash_table_contains(row_after, job);
}

bool core_map_would_be_wrong(const struct subject_books *books, bool gang)
{
	struct index_set held = {0};
	struct index_set charged = {0};

	FOR_EACH_POINTER (const struct holding, holding, books->holders) {
		if (!is_entered(holding->job))
			continue;
		/* With unknown cores, the rebuild cannot be shown to be safe. */
		if (!holding->share.cores_known)
			return true;
		if (gang || holding->job->record.phase == JOB_PHASE_RUNNING)
			index_set_merge(&held, &holding->share.cores);
		if (!core_map_leaves_out(holding->job))
			index_set_merge(&charged, core_map_cores(holding));
	}
	return index_set_count(&held) != index_set_count(&charged);
}

/* Whether the holding's cores can have been in the core map at some time from `from` to `until`. */
static bool can_have_been_on_the_map(const struct holding *holding, int64_t from, int64_t until)
{
	if (!holding->job)
		return holding->began <= until && holding->ended_latest >= from;
	const struct job_record *record = &holding->job->record;
	/* An admin had it suspended for all that time: from `held_from` until its resume, which
	 * Slurm also records in `suspend_time`. */
	if (holding->job->held_from && holding->job->held_from < from &&
	    record->suspend_time > until)
		return false;
	/* A job that is not entered now may have been until it was last suspended. */
	return record->start_time <= until &&
	       (is_entered(holding->job) || record->suspend_time >= from);
}

/* The holding's cores in the map at that time. Merging another job into it can garble those in its
 * record, so for an earlier time the ones that it was given are used. */
static const struct index_set *cores_at(const struct holding *holding, int64_t time)
{
	const bool merged_later = holding->job && holding->job->record.resize_time > time;

	return merged_later && holding->share.cores_known ? &holding->share.cores
							  : core_map_cores(holding);
}

/* core_map_was_taken() for one holding of the job, against one list of holdings on its node. */
static bool taken_by_one_of(const GPtrArray *others, const struct holding *holding, int64_t from,
			    int64_t until, uint32_t below_id)
{
	FOR_EACH_POINTER (const struct holding, other, others) {
		const char *partition =
			other->job ? other->job->record.partition : other->partition;
		const bool both_cores_known =
			(holding->share.cores_known || holding->recorded_cores_known) &&
			(other->share.cores_known || other->recorded_cores_known);
		/* Only a job of the same partition competes, since each has its own map. */
		const bool is_rival = other->job_id != holding->job_id &&
				      other->job_id < below_id &&
				      partition == holding->job->record.partition;
		if (is_rival && can_have_been_on_the_map(other, from, until) &&
		    (!both_cores_known ||
		     index_set_overlaps(cores_at(holding, until), cores_at(other, until))))
			return true;
	}
	return false;
}

bool core_map_was_taken(const struct ledger_job *job, int64_t from, int64_t until,
			uint32_t below_id)
{
	/* The rival can have been on a node that the job has lost since, which is not searched
	 * below. */
	if (job_record_may_have_changed_nodes(&job->record) && job->record.resize_time >= from)
		return true;
	FOR_EACH_POINTER (const struct holding, holding, job->holdings)
		if (taken_by_one_of(holding->node->holders, holding, from, until, below_id) ||
		    taken_by_one_of(holding->node->departed, holding, from, until, below_id))
			return true;
	return false;
}
