#include "protocol/json/stored_job.h"

json_t *stored_job_to_json(const struct ledger_job *job)
{
	json_t *object = job_record_to_json(&job->record);
	json_t *shares = json_object_get(object, "shares");

	FOR_EACH_POINTER (const struct holding, holding, job->holdings)
		json_array_append_new(shares, share_to_json(&holding->share));
	json_set_number(object, "last_seen", job->last_seen);
	if (job->qos_at_start && job->qos_at_start != job->record.profile.qos)
		json_set_text(object, "qos_at_start", job->qos_at_start);
	if (job->holdings->len && job->expanded)
		json_set_flag(object, "expanded", true);
	if (job->holdings->len && job->shares_before_resize->len) {
		const struct job_record before = {
			.id = job->record.id,
			.phase = JOB_PHASE_RUNNING,
			.start_time = job->record.start_time,
			.share_count = job->shares_before_resize->len,
			.shares = &g_array_index(job->shares_before_resize, struct share, 0),
		};
		json_object_set_new(object, "before_resize", job_record_to_json(&before));
	}
	return object;
}

json_t *stored_job_first_shares(const struct ledger_job *job)
{
	g_autoptr(json_t) stored = stored_job_to_json(job);
	json_t *first = job_record_resized(&job->record) ? json_object_get(stored, "before_resize")
							 : stored;

	return first ? json_incref(first) : json_null();
}

/* The controller was read before the journal, and no longer tells what the job began with. */
static void recall_first_shares(struct ledger_job *job, const struct job_record *first)
{
	if (job_record_resized(&job->record) && first->share_count &&
	    first->start_time == job->record.start_time)
		ledger_job_set_first_shares(job, first);
}

static void recall_qos(struct ledger_job *job, const struct job_record *stored,
		       const char *at_start)
{
	if (job_phase_holds(stored->phase) && stored->profile.qos &&
	    stored->start_time == job->record.start_time &&
	    stored->restarts == job->record.restarts)
		job->qos_at_start = at_start ? g_intern_string(at_start) : stored->profile.qos;
}

bool stored_job_restore(const json_t *object, struct ledger *ledger)
{
	struct job_record record = {0};
	struct job_record before = {0};
	const bool readable = job_record_from_json(object, &record);
	const bool has_past =
		job_record_from_json(json_object_get(object, "before_resize"), &before);
	struct ledger_job *known = readable ? ledger_find_job(ledger, record.id) : NULL;

	if (known && json_get_flag(object, "expanded") &&
	    known->record.start_time == record.start_time &&
	    known->record.resize_time == record.resize_time)
		ledger_job_set_true_cores(known, &record);
	if (known)
		recall_first_shares(known,
				    has_past || job_record_resized(&record) ? &before : &record);
	else if (readable)
		ledger_restore_job(ledger, &record, has_past ? &before : NULL,
				   json_get_number(object, "last_seen"));
	if (readable && !known && json_get_flag(object, "expanded"))
		ledger_job_set_expanded(ledger_find_job(ledger, record.id));
	if (readable)
		recall_qos(ledger_find_job(ledger, record.id), &record,
			   json_get_text(object, "qos_at_start"));
	job_record_clear(&record);
	job_record_clear(&before);
	return readable;
}
