#include "state/proof/job_audit.h"

struct suspect {
	struct moment since;
	uint64_t finding_id; /* 0 until it is confirmed */
};

void job_audit_init(struct job_audit *audit)
{
	audit->suspects = g_hash_table_new_full(NULL, NULL, NULL, g_free);
}

void job_audit_clear(struct job_audit *audit)
{
	g_clear_pointer(&audit->suspects, g_hash_table_unref);
}

/* What is wrong with the job's record, or NULL. Only a job that holds resources is judged, and not
 * during a resize, when its record may be ahead of the counters. */
static const char *inconsistency(const struct ledger_job *job)
{
	if (!job || !job_phase_holds(job->record.phase) || job->record.resizing)
		return NULL;
	return job->contradiction ? job->contradiction : job->record.inconsistency;
}

static void add_suspect(struct job_audit *audit, uint32_t job, struct suspect suspect)
{
	if (g_hash_table_contains(audit->suspects, GUINT_TO_POINTER(job)))
		return;
	struct suspect *kept = g_new(struct suspect, 1);
	*kept = suspect;
	g_hash_table_insert(audit->suspects, GUINT_TO_POINTER(job), kept);
}

void job_audit_take_job(struct job_audit *audit, const struct ledger_job *job, struct moment now)
{
	if (inconsistency(job))
		add_suspect(audit, job->record.id, (struct suspect){.since = now});
}

void job_audit_adopt(struct job_audit *audit, const struct finding *finding)
{
	if (finding->jobs->len)
		add_suspect(audit, g_array_index(finding->jobs, uint32_t, 0),
			    (struct suspect){.finding_id = finding->id});
}

void job_audit_survey(const struct job_audit *audit, const struct judgement *judgement,
		      struct read_needs *needs)
{
	GHashTableIter each;
	void *id = NULL;
	void *value = NULL;

	for (g_hash_table_iter_init(&each, audit->suspects);
	     g_hash_table_iter_next(&each, &id, &value);) {
		const struct ledger_job *job =
			ledger_find_job(judgement->ledger, GPOINTER_TO_UINT(id));
		if (job && !((const struct suspect *)value)->finding_id &&
		    !ledger_job_read_since(judgement->ledger, job, judgement->node_read.number))
			g_hash_table_add(needs->jobs, id);
	}
}

static uint64_t open_finding(const struct ledger_job *job, const struct suspect *suspect,
			     const struct judgement *judgement)
{
	const uint32_t id = job->record.id;
	g_autofree char *subject = g_strdup_printf("job %u", id);
	struct finding *finding = finding_create(FINDING_JOB_INCONSISTENT,
						 job->contradiction ? job->contradicted_node
								    : job->record.inconsistent_node,
						 NULL, subject);

	job_ids_add(finding->jobs, id);
	finding->detail = g_strdup_printf("job %u: %s", id, inconsistency(job));
	finding->first_seen = moment_seconds(suspect->since);
	findings_open(judgement->findings, finding, moment_seconds(judgement->node_read_at));
	return finding->id;
}

bool job_audit_judge(struct job_audit *audit, const struct judgement *judgement)
{
	const struct moment now = judgement->node_read_at;
	GHashTableIter each;
	void *id = NULL;
	void *value = NULL;
	bool confirming = false;

	for (g_hash_table_iter_init(&each, audit->suspects);
	     g_hash_table_iter_next(&each, &id, &value);) {
		struct suspect *suspect = value;
		const struct ledger_job *job =
			ledger_find_job(judgement->ledger, GPOINTER_TO_UINT(id));
		struct finding *finding =
			findings_find_id(judgement->findings, suspect->finding_id);
		if (!inconsistency(job)) {
			if (finding)
				findings_close(judgement->findings, finding,
					       job && job->holdings->len
						       ? "the record is consistent again"
						       : "the job has ended",
					       moment_seconds(now));
			g_hash_table_iter_remove(&each);
		} else if (finding) {
			finding->last_seen = moment_seconds(now);
		} else if (now.steady_ms - suspect->since.steady_ms >= SECOND_MS &&
			   ledger_job_read_since(judgement->ledger, job,
						 judgement->node_read.number)) {
			suspect->finding_id = open_finding(job, suspect, judgement);
		} else {
			confirming = true;
		}
	}
	return confirming;
}
