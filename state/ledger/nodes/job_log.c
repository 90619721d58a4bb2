/* Under gang scheduling these two leave the same record and the same line:
 *
 *     job runs ......................... admin suspends it      its cores are freed
 *     job runs ... scheduler suspends it, admin suspends it     its cores are kept
 *
 * In the second the record has the time of the scheduler's suspend, but that can be the same
 * second. The scheduler, though, suspends a job only for another that wants its cores. */
#include "state/ledger/nodes/job_log.h"

enum {
	LINE_LAG_SECONDS = 2 /* from Slurm's timestamp until the line is read */
};

static void take_job_event(const struct ledger *ledger, struct ledger_job *job,
			   const struct log_event *event, int64_t time)
{
	struct job_lines *lines = &job->lines;
	const uint64_t line = ledger->log.lines;

	if (event->kind == LOG_EVENT_CORE_OVERFLOW) {
		lines->overflow = line;
		lines->overflow_kind = time - ledger->log.rebuild_time <= LINE_LAG_SECONDS
					       ? OVERFLOW_AT_REBUILD
					       : OVERFLOW_OTHER;
	} else if (event->happening == HAPPENING_START) {
		/* An overflow on the line just before is that of this start. An older one no longer
		 * applies. */
		lines->start = line;
		lines->overflow_kind = lines->overflow + 1 == line ? OVERFLOW_OTHER : OVERFLOW_NONE;
	} else if (event->happening == HAPPENING_RESUME) {
		/* A request is logged once it is done, so after the error that it caused. */
		lines->resume = line;
		lines->overflow_kind =
			lines->overflow + 1 == line ? OVERFLOW_AT_RESUME : OVERFLOW_NONE;
	} else if (event->happening == HAPPENING_SUSPEND) {
		/* If the scheduler had suspended it already, it keeps its cores. The next record
		 * confirms that by an unchanged suspend_time. */
		if (job_core_claim(ledger, job) == CORE_CLAIM_KEPT)
			job->kept_at = job->record.suspend_time;
		else
			job->kept_at = 0;
		lines->suspend = line;
		lines->suspend_time = time;
	} else if (happening_ends_job(event->happening)) {
		lines->end = line;
	}
}

void job_log_take_event(struct ledger *ledger, struct ledger_job *job,
			const struct log_event *event, int64_t time)
{
	struct log_position *log = &ledger->log;

	log->lines++;
	/* Starts and suspends are logged at the same level, so a start shows that from here on the
	 * log has every suspend too. */
	if (event->happening == HAPPENING_START && !log->whole_since) {
		log->whole_since = time;
		log->first_line = log->lines;
	}
	if (event->kind == LOG_EVENT_REBUILD) {
		log->rebuild_line = log->lines;
		log->rebuild_time = time;
	}
	log->tells_overflows |= event->kind == LOG_EVENT_CORE_OVERFLOW;
	if (job)
		take_job_event(ledger, job, event, time);
}

/* Whether the log has been read without a gap since the job started, give or take a second. */
static bool log_covers_run(const struct ledger *ledger, const struct ledger_job *job)
{
	return ledger->log.whole_since && job->record.start_time + 1 >= ledger->log.whole_since;
}

bool job_may_have_been_resumed(const struct ledger *ledger, const struct ledger_job *job)
{
	return job->lines.resume || !log_covers_run(ledger, job);
}

bool job_was_left_to_the_scheduler(const struct ledger *ledger, const struct ledger_job *job)
{
	return !job_may_have_been_resumed(ledger, job) && !job->lines.suspend &&
	       !job->record.has_siblings;
}

/* True also if the cores are unknown. Those in an expanded job's record count too, since a rebuild
 * would charge them. */
static bool may_share_cores(const struct holding *a, const struct holding *b)
{
	if (!a->share.cores_known || !b->share.cores_known)
		return true;
	struct index_set cores = a->share.cores;

	index_set_merge(&cores, &a->recorded_cores);
	return index_set_overlaps(&cores, &b->share.cores) ||
	       index_set_overlaps(&cores, &b->recorded_cores);
}

/* Whether the holding was not competing for cores when `suspended` was suspended: it had not begun,
 * had ended, or was suspended by an admin. Within one second, the order of the lines decides. */
static bool was_out_of_turn(const struct holding *holding, const struct ledger_job *suspended)
{
	const int64_t time = suspended->record.suspend_time;
	const uint64_t line = suspended->lines.suspend;
	const struct ledger_job *job = holding->job;

	if (holding->began > time)
		return true;
	if (!job) {
		const bool end_logged_first = holding->end_line != 0 && holding->end_line < line;
		return holding->ended_latest < time ||
		       (holding->ended_earliest <= time && end_logged_first);
	}
	/* An admin's suspend takes the priority, and the job then gets no time slice. */
	const bool held_by_then = job->record.phase == JOB_PHASE_SUSPENDED &&
				  !job->record.has_priority && job->record.suspend_time <= time;
	const bool suspend_logged_first = job->lines.suspend != 0 && job->lines.suspend < line &&
					  job->lines.suspend_time >= job->record.suspend_time;

	return held_by_then && suspend_logged_first;
}

/* Whether another job may have wanted the holding's cores when its job was suspended. */
static bool has_rival(const GPtrArray *others, const struct holding *holding)
{
	FOR_EACH_POINTER (const struct holding, other, others)
		if (other->job_id != holding->job_id && !was_out_of_turn(other, holding->job) &&
		    may_share_cores(holding, other))
			return true;
	return false;
}

/* Whether the log would show an admin's suspend of this job. Not for a job of an array or a
 * heterogeneous job, where one line stands for all. */
static bool log_covers_suspension(const struct ledger *ledger, const struct job_record *record)
{
	return record->phase == JOB_PHASE_SUSPENDED && !record->has_siblings &&
	       ledger->log.whole_since && record->suspend_time >= ledger->log.whole_since;
}

/* True only with proof: the admin's suspend was logged at the record's suspend time, and there was
 * no rival for which the scheduler could have suspended the job first. */
static bool ran_until_an_admin_suspended_it(const struct ledger *ledger,
					    const struct ledger_job *job)
{
	const struct job_record *record = &job->record;
	const int64_t lag = job->lines.suspend_time - record->suspend_time;
	const bool logged_at_suspend_time = lag >= 0 && lag <= LINE_LAG_SECONDS;

	/* job_log_settle() has stored the proof for this suspension. */
	if (job->freed_at && job->freed_at == record->suspend_time &&
	    job->lines.resume < job->lines.suspend)
		return true;
	if (!log_covers_suspension(ledger, record) || !logged_at_suspend_time ||
	    job->lines.resume > job->lines.suspend)
		return false;
	/* A rival can have been on a node that the job has lost since. */
	if (record->resize_time > record->suspend_time)
		return false;
	FOR_EACH_POINTER (const struct holding, holding, job->holdings)
		if (holding->node->forgotten_until >= record->suspend_time ||
		    has_rival(holding->node->holders, holding) ||
		    has_rival(holding->node->departed, holding))
			return false;
	return true;
}

void job_log_settle(const struct ledger *ledger, struct ledger_job *job)
{
	if (job->record.phase == JOB_PHASE_SUSPENDED &&
	    ran_until_an_admin_suspended_it(ledger, job))
		job->freed_at = job->record.suspend_time;
}

/* An admin's suspend sets the job's priority to 0, and frees its cores if it was running. `scontrol
 * release` gives the priority back, and the next rebuild then counts the cores again. */
enum core_claim job_core_claim(const struct ledger *ledger, const struct ledger_job *job)
{
	const struct job_record *record = &job->record;

	/* No admin was logged suspending it, so the scheduler did. */
	if (record->has_priority && log_covers_suspension(ledger, record) &&
	    record->suspend_time > MAX(job->seen_held_from, job->lines.suspend_time))
		return CORE_CLAIM_KEPT;
	/* An admin suspended it after the scheduler had, and no rebuild has come since. */
	if (job->kept_at == record->suspend_time && log_covers_suspension(ledger, record) &&
	    job->lines.suspend_time > record->suspend_time &&
	    ledger->log.rebuild_line < job->lines.suspend)
		return CORE_CLAIM_KEPT;
	/* It was seen with a priority during this suspension, and a rebuild may have come since the
	 * suspend. */
	const bool may_be_charged_again = job->released_from == record->suspend_time &&
					  (!log_covers_suspension(ledger, record) ||
					   ledger->log.rebuild_line > job->lines.suspend);

	return !may_be_charged_again && ran_until_an_admin_suspended_it(ledger, job)
		       ? CORE_CLAIM_FREED
		       : CORE_CLAIM_UNKNOWN;
}

enum overflow job_overflow(const struct ledger *ledger, const struct ledger_job *job)
{
	const struct log_position *log = &ledger->log;

	return log->whole_since && job->lines.overflow > MAX(log->first_line, log->rebuild_line)
		       ? job->lines.overflow_kind
		       : OVERFLOW_NONE;
}

bool job_did_not_overflow(const struct ledger *ledger, const struct ledger_job *job)
{
	return ledger->log.tells_overflows && log_covers_run(ledger, job) &&
	       !job->record.has_siblings && job->lines.overflow <= ledger->log.rebuild_line;
}
