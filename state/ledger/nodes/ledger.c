#include "state/ledger/nodes/ledger.h"

#include "state/ledger/nodes/expansion.h"
#include "state/ledger/nodes/job_log.h"
#include "state/ledger/nodes/job_past.h"

enum {
	REMEMBER_SECONDS = 900,
	DEPARTED_LIMIT = 256, /* a node */
	UNPLACED_LIMIT = 64,
};

const char *const posting_kind_names[] = {"allocate", "release", "suspend", "resume", "complete"};

static void holding_free(void *data)
{
	struct holding *holding = data;

	share_clear(&holding->share);
	g_free(holding);
}

static void node_free(void *data)
{
	struct subject_books *node = data;

	g_ptr_array_unref(node->holders);
	g_ptr_array_unref(node->departed);
	g_free(node);
}

static void forget_shares_before_resize(struct ledger_job *job)
{
	FOR_EACH_STRUCT (struct share, share, job->shares_before_resize)
		share_clear(share);
	g_array_set_size(job->shares_before_resize, 0);
}

static void job_free(void *data)
{
	struct ledger_job *job = data;

	FOR_EACH_POINTER (struct holding, holding, job->holdings)
		holding_free(holding);
	g_ptr_array_unref(job->holdings);
	forget_shares_before_resize(job);
	expansion_forget(job);
	g_array_unref(job->shares_before_resize);
	job_record_clear(&job->record);
	g_free(job->contradiction);
	g_free(job);
}

struct ledger *ledger_create(struct ledger_listener listener)
{
	struct ledger *ledger = g_new0(struct ledger, 1);

	ledger->jobs = g_hash_table_new_full(NULL, NULL, NULL, job_free);
	ledger->nodes = g_hash_table_new_full(NULL, NULL, NULL, node_free);
	ledger->unplaced = g_array_new(FALSE, FALSE, sizeof(struct unplaced_run));
	ledger->listener = listener;
	return ledger;
}

void ledger_destroy(struct ledger *ledger)
{
	if (!ledger)
		return;
	g_hash_table_unref(ledger->jobs);
	g_hash_table_unref(ledger->nodes);
	g_array_unref(ledger->unplaced);
	g_free(ledger);
}

struct ledger_job *ledger_find_job(const struct ledger *ledger, uint32_t id)
{
	return g_hash_table_lookup(ledger->jobs, GUINT_TO_POINTER(id));
}

struct subject_books *ledger_node(struct ledger *ledger, const char *interned_name)
{
	struct subject_books *node = g_hash_table_lookup(ledger->nodes, interned_name);

	if (!node) {
		node = g_new0(struct subject_books, 1);
		node->name = interned_name;
		node->holders = g_ptr_array_new();
		node->departed = g_ptr_array_new_with_free_func(holding_free);
		g_hash_table_insert(ledger->nodes, (void *)interned_name, node);
	}
	return node;
}

bool ledger_job_read_since(const struct ledger *ledger, const struct ledger_job *job, uint64_t read)
{
	return MAX(job->last_read, ledger->complete_read) > read;
}

static struct ledger_job *add_job(struct ledger *ledger, uint32_t id)
{
	struct ledger_job *job = g_new0(struct ledger_job, 1);

	job->record.id = id;
	job->holdings = g_ptr_array_new();
	job->shares_before_resize = g_array_new(FALSE, FALSE, sizeof(struct share));
	g_hash_table_insert(ledger->jobs, GUINT_TO_POINTER(id), job);
	return job;
}

/* Keeps a copy of the record without its shares, which the job's holdings have. */
static void set_record(struct ledger_job *job, const struct job_record *record)
{
	job_record_clear(&job->record);
	job->record = *record;
	job->record.inconsistency = g_strdup(record->inconsistency);
	job->record.profile = job_profile_copy(&record->profile);
	job->record.shares = NULL;
	job->record.share_count = 0;
}

/* Tells the listener of one change to a holding, for the history. */
static void post(const struct ledger *ledger, enum posting_kind kind, const struct holding *holding,
		 int64_t time)
{
	const struct ledger_job *job = ledger_find_job(ledger, holding->job_id);
	struct posting posting = {kind,
				  time,
				  holding->job_id,
				  &holding->share,
				  holding->departure,
				  job ? &job->record : NULL};

	/* While a new record is being booked, `job->record` is still the old one. */
	if (ledger->incoming && ledger->incoming->id == holding->job_id)
		posting.record = ledger->incoming;
	g_assert(holding->share.node == holding->node->name);
	g_assert(kind != POSTING_ALLOCATE || holding->job);
	g_assert(kind != POSTING_RELEASE || !holding->job);
	holding->node->revision++;
	if (!ledger->muted)
		ledger->listener.posted(ledger->listener.context, &posting);
}

/* Takes over `share`. */
static struct holding *open_holding(struct ledger *ledger, struct ledger_job *job,
				    struct share share, int64_t began, uint64_t read)
{
	struct holding *holding = g_new0(struct holding, 1);

	g_assert(share.node);

	holding->job_id = job->record.id;
	holding->job = job;
	holding->node = ledger_node(ledger, share.node);
	holding->share = share;
	holding->recorded_cores = share.cores;
	holding->recorded_cores_known = share.cores_known;
	holding->began = began;
	holding->opened_read = read;
	g_ptr_array_add(holding->node->holders, holding);
	return holding;
}

/* Drops the node's oldest released holding, and notes up to when its past is now incomplete. */
static void forget_oldest_departure(struct subject_books *node)
{
	const struct holding *oldest = node->departed->pdata[0];

	node->forgotten_until = MAX(node->forgotten_until, oldest->completed);
	g_ptr_array_remove_index(node->departed, 0);
}

/* Sets the earliest and latest time of the release. `now` is NULL if no record of that run is
 * left. */
static void set_release_bounds(struct holding *holding, const struct job_record *now,
			       struct read_stamp read)
{
	holding->ended_earliest = MAX(holding->began, holding->job->last_seen);
	holding->ended_latest = read.time;
	if (!now)
		return;
	/* A job that goes on gave up the share at its resize, any other at its end. Believe that
	 * time only if it lies between the last sight of the holding and this read. */
	const int64_t stated = job_phase_holds(now->phase) ? now->resize_time : now->end_time;
	if (stated < holding->ended_earliest || stated > read.time)
		return;
	holding->ended_earliest = stated;
	/* A job that ends while suspended is given the time of its suspension. */
	if (stated != now->suspend_time)
		holding->ended_latest = stated;
}

/* Releases the holding and moves it to its node's `departed`. It loses its link to the job, so what
 * a diagnosis may ask about the job is copied into it first. `now` is the record that shows the
 * release, or NULL after a requeue or a purge. */
static void close_holding(struct ledger *ledger, struct holding *holding,
			  const struct job_record *now, struct read_stamp read)
{
	struct subject_books *node = holding->node;

	/* The ledger must never do what it audits Slurm for: release a holding twice. */
	g_assert(holding->job && holding->job->record.id == holding->job_id);
	set_release_bounds(holding, now, read);
	holding->completing = now && now->phase == JOB_PHASE_COMPLETING;
	holding->completed = holding->completing ? read.time : holding->ended_latest;
	if (holding->job->record.phase == JOB_PHASE_SUSPENDED)
		holding->suspended = holding->job->record.suspend_time;
	if (now && job_phase_holds(now->phase))
		holding->departure = DEPARTURE_RESIZE;
	const struct job_record *last = now ? now : &holding->job->record;
	holding->nodes_changed = job_record_may_have_changed_nodes(last) ? last->resize_time : 0;
	holding->partition = last->partition;
	holding->core_rows = last->core_rows;
	holding->may_have_been_resumed = last->suspend_time >= last->start_time &&
					 job_may_have_been_resumed(ledger, holding->job);
	if (now && job_record_absorbed(now))
		holding->absorbed_at = now->resize_time;
	holding->closed_read = read.number;
	/* An end that was logged before the last start is that of an earlier run. */
	if (holding->departure != DEPARTURE_RESIZE &&
	    holding->job->lines.end > holding->job->lines.start)
		holding->end_line = holding->job->lines.end;
	holding->job = NULL;
	const bool was_booked = g_ptr_array_remove(node->holders, holding);
	g_assert(was_booked && node->departed->len <= DEPARTED_LIMIT);
	if (node->departed->len == DEPARTED_LIMIT)
		forget_oldest_departure(node);
	g_ptr_array_add(node->departed, holding);
	post(ledger, POSTING_RELEASE, holding, holding->ended_latest);
}

/* Closes all of the job's holdings. `now` is as for close_holding(). */
static void release_all(struct ledger *ledger, struct ledger_job *job, const struct job_record *now,
			struct read_stamp read)
{
	FOR_EACH_POINTER (struct holding, holding, job->holdings)
		close_holding(ledger, holding, now, read);
	g_ptr_array_set_size(job->holdings, 0);
	g_clear_pointer(&job->contradiction, g_free);
	/* A run that has ended keeps its past, since a crash can bring it back. */
	if (now && job_phase_is_over(now->phase))
		return;
	forget_shares_before_resize(job);
	expansion_forget(job);
}

static const struct holding *last_departure(const struct subject_books *node, uint32_t job)
{
	for (guint i = node->departed->len; i-- > 0;)
		if (((const struct holding *)node->departed->pdata[i])->job_id == job)
			return node->departed->pdata[i];
	return NULL;
}

/* Reopens the holdings of an ended run that is back, because its end was not saved before a crash.
 * It has what it had, whatever its record says. */
static void reopen_ended_run(struct ledger *ledger, struct ledger_job *job,
			     const struct job_record *record, struct read_stamp read)
{
	for (uint32_t i = 0; i < record->share_count; i++) {
		const struct holding *past =
			last_departure(ledger_node(ledger, record->shares[i].node), record->id);
		if (!past || past->departure != DEPARTURE_END)
			continue;
		struct holding *holding = open_holding(ledger, job, share_copy(&past->share),
						       past->began, read.number);
		holding->recorded_cores = past->recorded_cores;
		holding->recorded_cores_known = past->recorded_cores_known;
		holding->inconsistent = past->inconsistent;
		g_ptr_array_add(job->holdings, holding);
		post(ledger, POSTING_ALLOCATE, holding, holding->began);
	}
}

/* Notes a run whose nodes are not all known, so that its share is not taken for a leak. */
static void note_unplaced(const struct ledger *ledger, const struct job_record *record,
			  int64_t ended_latest, struct read_stamp read)
{
	const struct unplaced_run run = {read.number, ended_latest, record->memory_on_each_node_mb};

	/* Past the limit the two oldest become one run of unknown size, which errs toward doubt. */
	if (ledger->unplaced->len == UNPLACED_LIMIT) {
		struct unplaced_run *oldest =
			&g_array_index(ledger->unplaced, struct unplaced_run, 0);
		oldest[1].ended_latest = MAX(oldest[0].ended_latest, oldest[1].ended_latest);
		oldest[1].memory_mb = 0;
		g_array_remove_index(ledger->unplaced, 0);
	}
	g_array_append_val(ledger->unplaced, run);
}

static void remember_shares_before_resize(struct ledger_job *job)
{
	FOR_EACH_POINTER (const struct holding, holding, job->holdings) {
		const struct share share = share_copy(&holding->share);
		g_array_append_val(job->shares_before_resize, share);
	}
}

/* Brings the holdings in line with the record of a running or suspended job. Returns whether any
 * changed. */
static bool rebook(struct ledger *ledger, struct ledger_job *job, const struct job_record *record,
		   struct read_stamp read)
{
	g_clear_pointer(&job->contradiction, g_free);
	if (!job->expanded && job_holds_exactly(job, record))
		return false;

	/* A new start time with other shares is another allocation, as after a crash. */
	const bool same_allocation = record->start_time == job->record.start_time;
	const bool resized = job_may_have_been_resized(job, record);
	const int64_t began = MAX(record->start_time, record->resize_time);
	g_autoptr(GPtrArray) before = job->holdings;
	g_autoptr(GHashTable) unmatched = g_hash_table_new(NULL, NULL);
	bool changed = false;

	/* Keep the shares from before the run's first resize, which no later record shows. */
	if (!job_record_resized(record))
		forget_shares_before_resize(job);
	else if (same_allocation && resized && !job_record_resized(&job->record))
		remember_shares_before_resize(job);
	const bool just_grown = expansion_notice(job, record, resized);
	FOR_EACH_POINTER (struct holding, holding, before)
		g_hash_table_insert(unmatched, (void *)holding->share.node, holding);
	job->holdings = g_ptr_array_sized_new(record->share_count);
	for (uint32_t i = 0; i < record->share_count; i++) {
		const struct share *recorded = &record->shares[i];
		struct holding *holding = g_hash_table_lookup(unmatched, recorded->node);
		struct share share =
			holding && same_allocation
				? share_with_past(job, recorded, &holding->share, resized)
				: share_copy(recorded);
		g_hash_table_remove(unmatched, recorded->node);
		/* A node that a crash gives back is held as it was before the job lost it. */
		const bool regained =
			!holding && !just_grown && record->resize_time < job->record.resize_time;
		if (job->expanded)
			share_keep_given_cores(
				&share,
				regained ? last_departure(ledger_node(ledger, recorded->node),
							  record->id)
					 : holding,
				just_grown);
		if (holding && holding_continues(holding, &share)) {
			changed |= holding_refine(holding, share);
		} else {
			/* If a share changed without a resize, no record tells when, so the new
			 * holding dates from this read. */
			const bool changed_in_place = holding && !resized;
			if (holding)
				close_holding(ledger, holding, record, read);
			holding = open_holding(ledger, job, share,
					       changed_in_place ? read.time : began, read.number);
			holding->inconsistent = record->inconsistency != NULL;
			post(ledger, POSTING_ALLOCATE, holding, holding->began);
			changed = true;
		}
		changed |= holding_take_recorded_cores(holding, recorded, resized);
		g_ptr_array_add(job->holdings, holding);
	}
	FOR_EACH_VALUE (struct holding, lost, unmatched) {
		close_holding(ledger, lost, record, read);
		changed = true;
	}
	g_assert(job->holdings->len == record->share_count);
	return changed;
}

/* Posts a suspend or a resume for each holding. If the job has neither entered nor left suspension,
 * only marks the books of its nodes as changed. */
static void post_phase(const struct ledger *ledger, const struct ledger_job *job,
		       const struct job_record *record)
{
	const bool suspended = record->phase == JOB_PHASE_SUSPENDED;
	const bool was_suspended = job->record.phase == JOB_PHASE_SUSPENDED;

	FOR_EACH_POINTER (const struct holding, holding, job->holdings) {
		if (suspended != was_suspended)
			post(ledger, suspended ? POSTING_SUSPEND : POSTING_RESUME, holding,
			     record->suspend_time);
		else
			holding->node->revision++;
	}
}

/* Books the record of a running or suspended job. Returns whether the job has changed. */
static bool book_holding_job(struct ledger *ledger, struct ledger_job *job,
			     const struct job_record *record, struct read_stamp read)
{
	const bool first_sight = !job_phase_holds(job->record.phase);

	if (job_phase_is_over(job->record.phase) && record->start_time == job->record.start_time)
		reopen_ended_run(ledger, job, record, read);
	bool changed = rebook(ledger, job, record, read);

	if (first_sight || !job->qos_at_start || record->start_time != job->record.start_time)
		job->qos_at_start = record->profile.qos;
	/* It was resized before we saw it, so it may have held nodes that its record lacks. */
	if (first_sight && job_record_resized(record))
		note_unplaced(ledger, record, record->resize_time, read);
	if (record->phase != job->record.phase ||
	    record->suspend_time != job->record.suspend_time ||
	    record->resizing != job->record.resizing) {
		const bool was_held =
			job->record.phase == JOB_PHASE_SUSPENDED && !job->record.has_priority;
		job->held_from =
			was_held && job_record_resume_time(record) ? job->record.suspend_time : 0;
		post_phase(ledger, job, record);
		changed = true;
	}
	return changed || record->has_priority != job->record.has_priority ||
	       record->start_time != job->record.start_time;
}

/* Opens and closes the holdings of a run that began and ended between two reads. It still explains
 * counters and can be a culprit. */
static void book_unseen_run(struct ledger *ledger, struct ledger_job *job,
			    const struct job_record *record, struct read_stamp read)
{
	ledger->muted = job->already_posted;
	for (uint32_t i = 0; i < record->share_count; i++) {
		struct holding *holding = open_holding(ledger, job, share_copy(&record->shares[i]),
						       record->start_time, read.number);
		post(ledger, POSTING_ALLOCATE, holding, holding->began);
		close_holding(ledger, holding, record, read);
	}
	ledger->muted = false;
	/* The record may lack nodes that the run had. If the job was ever suspended, its end time
	 * can be that of the suspension, so only this read bounds the end. */
	if (record->nodes_missing || (record->share_count && job_record_resized(record)))
		note_unplaced(ledger, record, record->suspend_time ? read.time : record->end_time,
			      read);
}

/* Notes that the job's Epilog still runs, or posts that it has finished. */
static void follow_completion(struct ledger *ledger, const struct job_record *record,
			      struct read_stamp read)
{
	for (uint32_t i = 0; i < record->share_count; i++) {
		const GPtrArray *departed = ledger_node(ledger, record->shares[i].node)->departed;
		FOR_EACH_POINTER (struct holding, holding, departed) {
			if (holding->job_id != record->id || !holding->completing)
				continue;
			holding->completed = read.time;
			holding->completing = record->phase == JOB_PHASE_COMPLETING;
			if (!holding->completing)
				post(ledger, POSTING_COMPLETE, holding, read.time);
		}
	}
}

/* Works out an expanded job's cores, and notes if its record contradicts them. Returns whether they
 * have become known. */
static bool follow_expansion(struct ledger_job *job)
{
	const bool settled = expansion_settle(job);
	const char *node = expansion_garbled_node(job);

	if (node && !job->record.inconsistency)
		job_contradict(job, "cores", node);
	return settled;
}

/* Tries again to work out the cores of the node's expanded jobs. A job here was just absorbed,
 * perhaps by one that has been read already. */
static void retry_expansions_on_node(const struct ledger *ledger, const struct subject_books *node)
{
	FOR_EACH_POINTER (const struct holding, holding, node->holders) {
		struct ledger_job *job = holding->job;
		if (job->expansion && follow_expansion(job))
			ledger->listener.job_changed(ledger->listener.context, job);
	}
}

void ledger_take_job(struct ledger *ledger, const struct job_record *record, struct read_stamp read)
{
	struct ledger_job *job = ledger_find_job(ledger, record->id);

	if (!job)
		job = add_job(ledger, record->id);

	const bool held = job_phase_holds(job->record.phase);
	const bool requeued = record->restarts != job->record.restarts;
	bool changed = false;

	ledger->incoming = record;
	/* Each requeue ends a run, and we have seen at most one of them: none if the job was last
	 * seen pending. A requeue erases the node list, so the nodes of the others are unknown. */
	const bool missed_a_run =
		record->restarts > job->record.restarts + (job->record.phase != JOB_PHASE_PENDING);
	if (missed_a_run)
		note_unplaced(ledger, record,
			      job_phase_holds(record->phase) ? record->start_time : read.time,
			      read);
	if (held && (requeued || !job_phase_holds(record->phase))) {
		for (guint i = 0; requeued && i < job->holdings->len; i++)
			((struct holding *)job->holdings->pdata[i])->departure = DEPARTURE_REQUEUE;
		/* An absorbed job's record names no nodes. The job that took them is on each of
		 * them, so any one will do to find it. */
		const struct subject_books *node =
			job->holdings->len ? ((const struct holding *)job->holdings->pdata[0])->node
					   : NULL;
		release_all(ledger, job, requeued ? NULL : record, read);
		if (node && job_record_absorbed(record))
			retry_expansions_on_node(ledger, node);
		changed = true;
	}
	/* The old run is closed, so book what follows as for a job that has only waited. */
	if (requeued)
		job->record.phase = JOB_PHASE_PENDING;

	if (job_phase_holds(record->phase))
		changed |= book_holding_job(ledger, job, record, read);
	else if (job->record.phase == JOB_PHASE_PENDING && record->phase != JOB_PHASE_PENDING)
		book_unseen_run(ledger, job, record, read);
	else if (job->record.phase == JOB_PHASE_COMPLETING)
		follow_completion(ledger, record, read);

	changed |= record->phase != job->record.phase;
	set_record(job, record);
	ledger->incoming = NULL;
	changed |= follow_expansion(job);
	/* job_core_claim() needs to know whether a suspension was ever seen without a priority, or
	 * with one: a later hold or release hides that. */
	if (record->phase == JOB_PHASE_SUSPENDED && !record->has_priority)
		job->seen_held_from = record->suspend_time;
	if (record->phase == JOB_PHASE_SUSPENDED && record->has_priority)
		job->released_from = record->suspend_time;
	job->already_posted = false;
	job->last_read = read.number;
	job->last_seen = read.asked;
	if (changed)
		job->changed_read = read.number;
	if (changed || job->contradiction || record->inconsistency)
		ledger->listener.job_changed(ledger->listener.context, job);
}

/* Releases what a purged job held. The listener is shown the job as pending, so that it deletes the
 * stored copy, and without its inconsistency, so that it does not suspect the record. */
static void release_gone_job(struct ledger *ledger, struct ledger_job *job, struct read_stamp read)
{
	if (!ledger_job_has_run(job) && !job->already_posted)
		return;
	release_all(ledger, job, NULL, read);
	job->record.phase = JOB_PHASE_PENDING;
	g_clear_pointer(&job->record.inconsistency, g_free);
	ledger->listener.job_changed(ledger->listener.context, job);
}

void ledger_take_job_gone(struct ledger *ledger, uint32_t id, struct read_stamp read)
{
	struct ledger_job *job = ledger_find_job(ledger, id);

	if (!job)
		return;
	release_gone_job(ledger, job, read);
	g_hash_table_remove(ledger->jobs, GUINT_TO_POINTER(id));
}

void ledger_finish_listing(struct ledger *ledger, bool changes_only, struct read_stamp read)
{
	GHashTableIter jobs;
	void *value = NULL;

	ledger->complete_read = read.number;
	for (g_hash_table_iter_init(&jobs, ledger->jobs);
	     g_hash_table_iter_next(&jobs, NULL, &value);) {
		struct ledger_job *job = value;
		if (changes_only) {
			job->last_seen = read.asked;
		} else if (job->last_read != read.number) {
			release_gone_job(ledger, job, read);
			g_hash_table_iter_remove(&jobs);
			continue;
		}
		job_log_settle(ledger, job);
	}
}

void ledger_restore_job(struct ledger *ledger, const struct job_record *record,
			const struct job_record *before_resize, int64_t last_seen)
{
	if (ledger_find_job(ledger, record->id))
		return;
	struct ledger_job *job = add_job(ledger, record->id);
	const int64_t began = MAX(record->start_time, record->resize_time);

	set_record(job, record);
	if (!job_phase_holds(record->phase)) {
		/* As pending, it is booked like an unseen run when next read, but not posted
		 * twice. */
		job->already_posted = true;
		job->record.phase = JOB_PHASE_PENDING;
		return;
	}
	job->last_seen = last_seen;
	for (uint32_t i = 0; i < record->share_count; i++)
		g_ptr_array_add(
			job->holdings,
			open_holding(ledger, job, share_copy(&record->shares[i]), began, 0));
	if (before_resize)
		ledger_job_set_first_shares(job, before_resize);
}

void ledger_job_set_expanded(struct ledger_job *job)
{
	job->expanded = true;
	FOR_EACH_POINTER (struct holding, holding, job->holdings)
		holding->recorded_cores_known = false;
}

void ledger_job_set_first_shares(struct ledger_job *job, const struct job_record *first)
{
	forget_shares_before_resize(job);
	for (uint32_t i = 0; i < first->share_count; i++) {
		const struct share share = share_copy(&first->shares[i]);
		g_array_append_val(job->shares_before_resize, share);
	}
}

void ledger_job_set_true_cores(struct ledger_job *job, const struct job_record *booked)
{
	job->expanded = true;
	for (uint32_t i = 0; i < MIN(booked->share_count, job->holdings->len); i++) {
		struct holding *holding = job->holdings->pdata[i];
		if (holding->share.node != booked->shares[i].node)
			continue;
		holding->share.cpus = booked->shares[i].cpus;
		holding->share.cores = booked->shares[i].cores;
		holding->share.cores_known = booked->shares[i].cores_known;
		holding->node->revision++;
	}
}

void ledger_take_log_event(struct ledger *ledger, const struct log_event *event, int64_t time)
{
	struct ledger_job *job = ledger_find_job(ledger, event->job);

	/* No record will tell of these, so keep them even for a job that has not been read yet. */
	if (!job && (event->kind == LOG_EVENT_CORE_OVERFLOW ||
		     event->happening == HAPPENING_SUSPEND || event->happening == HAPPENING_RESUME))
		job = add_job(ledger, event->job);
	job_log_take_event(ledger, job, event, time);
}

void ledger_take_log_gap(struct ledger *ledger)
{
	ledger->log.whole_since = 0;
}

void ledger_forget(struct ledger *ledger, int64_t now)
{
	FOR_EACH_VALUE (struct subject_books, node, ledger->nodes) {
		while (node->departed->len) {
			const struct holding *oldest = node->departed->pdata[0];
			if (oldest->completed > now - REMEMBER_SECONDS)
				break;
			forget_oldest_departure(node);
		}
	}
}
