#include "state/ledger/usage/charges.h"

#include <string.h>

static void charge_free_all(struct charge *charge)
{
	while (charge) {
		struct charge *earlier = charge->earlier;
		amounts_release(charge->tres);
		amounts_release(charge->licenses);
		g_free(charge->nodes);
		g_free(charge);
		charge = earlier;
	}
}

static void job_free(void *job)
{
	charge_free_all(((struct charged_job *)job)->last);
	g_free(job);
}

void charges_init(struct charges *charges)
{
	*charges = (struct charges){.jobs = g_hash_table_new_full(NULL, NULL, NULL, job_free)};
}

void charges_clear(struct charges *charges)
{
	g_clear_pointer(&charges->jobs, g_hash_table_unref);
}

static bool counts_nothing(const struct charge *charge)
{
	return charge->submitted == COUNTED_NO && !charge->licenses;
}

/* Whether a new record leaves the job's charge as it was. Names and lists of amounts are shared, so
 * equal ones have equal addresses. */
static bool are_alike(const struct charge *a, const struct charge *b)
{
	return a->resize_time == b->resize_time && a->account == b->account && a->qos == b->qos &&
	       a->partition == b->partition && a->tres == b->tres && a->licenses == b->licenses &&
	       a->association == b->association && a->user_id == b->user_id &&
	       a->tasks == b->tasks && a->time_limit == b->time_limit &&
	       a->restarts == b->restarts && a->phase == b->phase && a->submitted == b->submitted &&
	       a->accruing == b->accruing && a->completing == b->completing &&
	       a->qos_denied == b->qos_denied && a->node_count == b->node_count &&
	       (!a->node_count || memcmp(a->nodes, b->nodes, a->node_count * sizeof(char *)) == 0);
}

/* One record being taken in. */
struct intake {
	struct charges *charges;
	struct charged_job *charged;
	const struct ledger_job *job;
	const struct job_record *record;
	int64_t last_seen;
	struct read_stamp read;
};

/* Makes the draft the job's newest charge, and keeps at most CHARGES_KEPT. Takes over its nodes. */
static void push_charge(const struct intake *intake, struct charge draft, int64_t began)
{
	struct charge *charge = g_new(struct charge, 1);
	uint32_t depth = 1;

	*charge = draft;
	amounts_keep(charge->tres);
	amounts_keep(charge->licenses);
	charge->earlier = intake->charged->last;
	charge->opened_read = intake->read.number;
	charge->seen = intake->read.time;
	/* Believe `began` only if it lies between the job's previous read and this one. */
	charge->began =
		began + 1 >= intake->last_seen && began <= intake->read.time + 1 ? began : 0;
	intake->charged->last = charge;
	/* That was shown of one run only, and a job that waits again will have another. */
	intake->charged->in_own_qos &= charge->phase != JOB_PHASE_PENDING;
	intake->charges->revision++;
	while (charge->earlier && depth++ < CHARGES_KEPT)
		charge = charge->earlier;
	charge_free_all(g_steal_pointer(&charge->earlier));
}

/* A charge with what the job counts in any phase: no TRES, licences or nodes yet. */
static struct charge draft_of(const struct intake *intake, enum job_phase phase)
{
	const struct job_profile *profile = &intake->record->profile;

	return (struct charge){
		.account = profile->account,
		.qos = profile->qos,
		.partition = intake->record->partition,
		.association = profile->association,
		.user_id = intake->record->user_id,
		.tasks = MAX(profile->waiting_tasks, 1),
		.time_limit = profile->time_limit,
		.restarts = intake->record->restarts,
		.phase = phase,
		.submitted = job_phase_is_over(phase) ? COUNTED_NO : COUNTED_YES,
	};
}

/* The charge of a job that runs or is suspended, or did. The caller owns its `nodes`. */
static struct charge draft_run(const struct intake *intake, enum job_phase phase)
{
	const struct job_record *record = intake->record;
	const GPtrArray *holdings = intake->job->holdings;
	struct charge run = draft_of(intake, phase);

	run.tasks = 1;
	run.tres = record->profile.allocated;
	run.licenses = record->profile.license_amounts;
	run.resize_time = job_record_resized(record) ? record->resize_time : 0;
	run.node_count = holdings->len ? holdings->len : record->share_count;
	run.nodes = g_new(const char *, run.node_count);
	for (uint32_t i = 0; i < run.node_count; i++)
		run.nodes[i] = holdings->len
				       ? ((const struct holding *)holdings->pdata[i])->share.node
				       : record->shares[i].node;
	/* Slurm goes on counting a run in the QOS in which it started, even if its record moves. */
	if (job_phase_holds(record->phase) && intake->job->qos_at_start) {
		run.qos_denied = run.qos != intake->job->qos_at_start;
		run.qos = intake->job->qos_at_start;
	}
	return run;
}

/* Whether a pending job counts as accruing. An accrue time is no proof: Slurm keeps that of a
 * requeued job until its Epilog has ended, whether or not it counts the job. */
static enum counted accruing_of(const struct job_record *record)
{
	if (!record->profile.accrue_time)
		return COUNTED_NO;
	return record->profile.completing || record->profile.revoked ? COUNTED_PERHAPS
								     : COUNTED_YES;
}

/* What the job counts now, going by its record. */
static struct charge draft_present(const struct intake *intake)
{
	const struct job_record *record = intake->record;

	if (job_phase_holds(record->phase))
		return draft_run(intake, record->phase);
	if (record->profile.ended_elsewhere)
		return draft_of(intake, JOB_PHASE_ENDED);
	struct charge charge = draft_of(intake, record->phase);

	charge.completing = record->profile.completing;
	charge.licenses = charge.completing ? record->profile.license_amounts : NULL;
	if (record->phase == JOB_PHASE_PENDING)
		charge.accruing = accruing_of(record);
	/* A job that Slurm is about to requeue is never put back on the submitted count. Were it
	 * taken off here, that drift would seem cured during each of its Epilogs. A revoked job
	 * runs on another cluster of the federation. */
	if (record->profile.revoked || (charge.completing && record->profile.requeues_itself))
		charge.submitted = COUNTED_PERHAPS;
	return charge;
}

/* Adds a time as a pending job that no read showed. Whether it accrued then is unknown. */
static void infer_wait(const struct intake *intake, int64_t began)
{
	struct charge wait = draft_of(intake, JOB_PHASE_PENDING);

	wait.accruing = COUNTED_PERHAPS;
	wait.inferred = true;
	push_charge(intake, wait, began);
}

/* Adds a run that no read showed. `began` is 0 if unknown, here and for the other infer_*(). */
static void infer_run(const struct intake *intake, int64_t began)
{
	struct charge run = draft_run(intake, JOB_PHASE_RUNNING);

	/* A requeue erases what the job had. */
	if (!run.tres)
		run.tres = intake->record->profile.requested;
	run.inferred = true;
	push_charge(intake, run, began);
}

/* Adds the unseen Epilog after a run, because licences are returned only when it has ended, and no
 * record tells when that was. A job can be requeued before that or after. */
static void infer_epilog(const struct intake *intake, bool requeued, int64_t began)
{
	struct charge epilog = *intake->charged->last;

	epilog.tres = NULL;
	epilog.nodes = NULL;
	epilog.node_count = 0;
	epilog.phase = JOB_PHASE_COMPLETING;
	epilog.submitted = requeued ? COUNTED_PERHAPS : COUNTED_NO;
	epilog.accruing = requeued ? COUNTED_PERHAPS : COUNTED_NO;
	epilog.completing = epilog.inferred = true;
	push_charge(intake, epilog, began);
}

/* Takes a new task off its array's waiting tasks, so that it is not counted twice. It was counted
 * in the array's record, which is often read again only much later. */
static void split_from_array(const struct intake *intake)
{
	const uint32_t array = intake->record->profile.array_job;
	const struct charged_job *rest =
		array && array != intake->record->id
			? g_hash_table_lookup(intake->charges->jobs, GUINT_TO_POINTER(array))
			: NULL;
	struct charge *charge = rest ? rest->last : NULL;

	while (charge && charge->opened_read == intake->read.number)
		charge = charge->earlier;
	if (charge && charge->phase == JOB_PHASE_PENDING && charge->tasks > 1 && !intake->last_seen)
		charge->tasks--;
}

/* When the job ended, or 0 if unknown: one that ends while suspended is given the time of its
 * suspension. */
static int64_t time_of_end(const struct job_record *record)
{
	return record->end_time == record->suspend_time ? 0 : record->end_time;
}

/* Fills in what must have come before the present charge. Returns when that began, or 0. */
static int64_t infer_past(const struct intake *intake)
{
	const struct job_record *record = intake->record;
	const struct charge *last = intake->charged->last;
	const bool requeued = last && last->restarts != record->restarts;
	const bool was_waiting = last && !requeued && last->phase == JOB_PHASE_PENDING;
	const bool is_new_run = !last || requeued || was_waiting;

	/* A requeue means that a run has ended, seen or not, and that its Epilog has begun. */
	if (requeued && last->phase == JOB_PHASE_PENDING)
		infer_run(intake, 0);
	if (requeued && job_phase_holds(intake->charged->last->phase))
		infer_epilog(intake, true, 0);
	if (record->phase == JOB_PHASE_PENDING)
		return last ? 0 : record->profile.submit_time;
	/* Every run follows a wait, but one that ended long ago would be forgotten at once. */
	if (is_new_run && !was_waiting &&
	    record->start_time + CHARGES_REMEMBER_SECONDS > intake->read.asked)
		infer_wait(intake, last ? 0 : record->profile.submit_time);
	/* It was last seen requeued, with the Epilog of its old run. That ended before this
	 * start. */
	if (was_waiting && last->completing && job_phase_holds(record->phase))
		infer_wait(intake, 0);
	if (job_phase_holds(record->phase))
		return is_new_run ? record->start_time : 0;
	/* The job is over. It had a run if it was given TRES; a job cancelled in the queue had
	 * none. */
	if (is_new_run && record->profile.allocated)
		infer_run(intake, record->start_time);
	last = intake->charged->last;
	if (last && job_phase_is_over(last->phase))
		return 0;
	/* An Epilog that has come and gone unseen matters only if the job had licences. */
	if (!last || !last->licenses || record->phase == JOB_PHASE_COMPLETING)
		return time_of_end(record);
	infer_epilog(intake, false, time_of_end(record));
	return 0;
}

void charges_take_job(struct charges *charges, const struct ledger_job *job,
		      const struct job_record *record, int64_t last_seen, struct read_stamp read)
{
	struct intake intake = {
		charges,   g_hash_table_lookup(charges->jobs, GUINT_TO_POINTER(record->id)),
		job,       record,
		last_seen, read};
	const struct charge present = draft_present(&intake);

	/* An ended job that has been forgotten has nothing new to tell. */
	if (intake.charged ? are_alike(intake.charged->last, &present)
			   : last_seen && counts_nothing(&present)) {
		g_free(present.nodes);
		return;
	}
	if (!intake.charged) {
		intake.charged = g_new0(struct charged_job, 1);
		intake.charged->id = record->id;
		g_hash_table_insert(charges->jobs, GUINT_TO_POINTER(record->id), intake.charged);
		split_from_array(&intake);
	}
	push_charge(&intake, present, infer_past(&intake));
}

/* Gives a purged job a last charge that counts nothing. Its earlier ones are kept, since they may
 * have counted during the last read of the counters. */
static void end_charges_of_gone_job(struct charges *charges, struct charged_job *job,
				    struct read_stamp read)
{
	const struct charge *last = job->last;

	if (!counts_nothing(last))
		push_charge(&(struct intake){.charges = charges, .charged = job, .read = read},
			    (struct charge){.account = last->account,
					    .qos = last->qos,
					    .partition = last->partition,
					    .association = last->association,
					    .user_id = last->user_id,
					    .restarts = last->restarts,
					    .phase = JOB_PHASE_ENDED},
			    0);
}

void charges_take_job_gone(struct charges *charges, uint32_t id, struct read_stamp read)
{
	struct charged_job *job = g_hash_table_lookup(charges->jobs, GUINT_TO_POINTER(id));

	if (job)
		end_charges_of_gone_job(charges, job, read);
}

void charges_forget_job(struct charges *charges, uint32_t id)
{
	if (g_hash_table_remove(charges->jobs, GUINT_TO_POINTER(id)))
		charges->revision++;
}

void charges_follow_ledger(struct charges *charges, const struct ledger *ledger,
			   struct read_stamp read)
{
	FOR_EACH_VALUE (struct charged_job, job, charges->jobs)
		if (!ledger_find_job(ledger, job->id))
			end_charges_of_gone_job(charges, job, read);
}

/* Drops the job's charges that ended before the horizon. TRUE drops the whole job. */
static gboolean forget_past(void *id G_GNUC_UNUSED, void *value, void *context)
{
	const struct charged_job *job = value;
	const int64_t horizon =
		((const struct read_stamp *)context)->asked - CHARGES_REMEMBER_SECONDS;
	struct charge *charge = job->last;

	if (counts_nothing(charge) && charge->seen < horizon)
		return TRUE;
	while (charge->earlier && charge->seen >= horizon)
		charge = charge->earlier;
	charge_free_all(g_steal_pointer(&charge->earlier));
	return FALSE;
}

void charges_forget(struct charges *charges, struct read_stamp read)
{
	g_hash_table_foreach_remove(charges->jobs, forget_past, &read);
}

/* Whether the charge surely began before the read. The margin is there because Slurm takes the time
 * a little before it acts, and our idea of its clock can be a second off. */
static bool began_before(const struct charge *charge, struct read_stamp read)
{
	return charge->opened_read < read.number ||
	       (charge->began && charge->began + 1 < read.asked);
}

uint32_t charges_at(const struct charged_job *job, struct read_stamp read,
		    const struct charge *possible[CHARGES_KEPT + 1])
{
	uint32_t count = 0;

	for (const struct charge *charge = job->last; charge; charge = charge->earlier) {
		const bool before = began_before(charge, read);
		if (before || charge->began <= read.time + 1)
			possible[count++] = charge;
		if (before)
			return count;
	}
	possible[count++] = NULL;
	return count;
}
