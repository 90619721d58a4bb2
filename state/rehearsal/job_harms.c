#include "state/rehearsal/job_harms.h"

#include "state/base/lists.h"
#include "state/ledger/usage/job_limits.h"
#include "state/rehearsal/edits.h"
#include "state/rehearsal/job_changes.h"

enum {
	COMPLAINTS_QUOTED = 3,
	STRANDINGS_TOLD_APART = 20,
};

/* What the copy logged about the first few of these jobs, to end a sentence with; or "". */
static char *quote_complaints(const struct rehearsed *rehearsed, const GArray *jobs)
{
	GString *text = g_string_new(NULL);

	for (guint i = 0, quoted = 0;
	     rehearsed->complaints && i < jobs->len && quoted < COMPLAINTS_QUOTED; i++) {
		const char *line = g_hash_table_lookup(
			rehearsed->complaints, GUINT_TO_POINTER(g_array_index(jobs, uint32_t, i)));
		if (line)
			g_string_append_printf(text, "%s\"%s\"", quoted++ ? ", " : "; Slurm says ",
					       line);
	}
	return g_string_free(text, FALSE);
}

/* The words for each change that is a hazard. The other changes have a NULL `subject`. */
static const struct {
	const char *subject;
	const char *adjective;
	const char *would;
	const char *did;
} harms[JOB_CHANGES] = {
	[JOB_CHANGE_KILLED] = {"killed", "running ", "would be killed", "ended"},
	[JOB_CHANGE_REQUEUED] = {"requeued", "running ", "would be killed and requeued",
				 "went back to the queue"},
	[JOB_CHANGE_FAILED] = {"failed", "pending ", "would fail", "failed"},
	[JOB_CHANGE_LOST] = {"lost", "", "would be dropped from the queue",
			     "vanished from the queue"},
	[JOB_CHANGE_WILL_END] = {"unsaved", "recently started or submitted ",
				 "would end, because Slurm drops a job whose partition or node is "
				 "gone, or whose node has other cores or devices",
				 NULL},
	[JOB_CHANGE_HELD] = {"held", "pending ", "would be held", "got held"},
	[JOB_CHANGE_SHRUNK] = {"shrunk", "running ", "would lose a node", "lost a node"},
	[JOB_CHANGE_STRANDED] = {"stranded", "waiting ", "could never start",
				 "can now never start"},
	[JOB_CHANGE_CUT_SHORT] = {"cut short", "running ",
				  "would be killed before the time limit, by MaxTRESMins",
				  "will be killed before the time limit, by MaxTRESMins"},
};

/* Adds one hazard for all these jobs. `why` may be NULL; the copy's log is then quoted instead. The
 * hazard lasts until the last of their time limits, and has no end (0) if one has none running. */
static void add_hazard_to_jobs(const struct rehearsed *rehearsed, enum job_change change,
			       const GArray *jobs, const char *why, struct forecast *forecast)
{
	g_autofree char *complaints =
		why ? g_strconcat(": ", why, NULL) : quote_complaints(rehearsed, jobs);
	struct finding *hazard = forecast_add_hazard(
		forecast,
		job_change_ends_run(change) || change == JOB_CHANGE_CUT_SHORT ? EFFECT_ENDS_JOBS
									      : EFFECT_HURTS_JOBS,
		NULL, NULL, "%u %sjob%s %s%s", jobs->len, harms[change].adjective,
		jobs->len == 1 ? "" : "s",
		rehearsed_tense(rehearsed, harms[change].would, harms[change].did), complaints);
	bool unlimited = false;

	finding_set_text(&hazard->subject, g_strconcat("jobs ", harms[change].subject, NULL));
	g_array_append_vals(hazard->jobs, jobs->data, jobs->len);
	FOR_EACH_JOB_ID (job, jobs) {
		const struct job_record *record = audit_find_job(rehearsed->before.audit, job);
		unlimited |= record->phase != JOB_PHASE_RUNNING || !record->end_time;
		hazard->hazard.until = unlimited ? 0 : MAX(hazard->hazard.until, record->end_time);
	}
}

/* The waiting jobs, as they are judged. */
struct queue {
	const struct rehearsed *rehearsed;
	struct never_cache *before;
	struct never_cache *after;
	GHashTable *stranded; /* why, interned -> job ids */
};

/* Why a job that could start before never can after, interned; or NULL. The scheduler stops at the
 * first job that must wait, so Slurm's own reason only adds to what we work out. */
static const char *why_stranded(const struct queue *queue, const struct job_record *before)
{
	const struct job_record *later = audit_find_job(queue->rehearsed->after.audit, before->id);
	const struct job_record *after =
		later && later->phase == JOB_PHASE_PENDING ? later : before;
	const char *why = never_of(queue->after, after)->why;
	/* The reason of a job with several partitions can be about one of them. */
	const bool slurm_says_never = reason_means_never(after->profile.reason) &&
				      after->partition && !strchr(after->partition, ',');

	if ((!why && !slurm_says_never) || reason_means_never(before->profile.reason) ||
	    never_of(queue->before, before)->why)
		return NULL;
	g_autofree char *slurms = g_strconcat("Slurm's reason is ", after->profile.reason, NULL);

	return g_intern_string(why ? why : slurms);
}

/* Files a stranded job under its reason, and returns whether it is one. Each reason becomes a
 * hazard, so beyond STRANDINGS_TOLD_APART they share one. */
static bool note_if_stranded(const struct queue *queue, const struct job_record *job)
{
	const char *why = why_stranded(queue, job);

	if (!why)
		return false;
	if (!g_hash_table_contains(queue->stranded, why) &&
	    g_hash_table_size(queue->stranded) >= STRANDINGS_TOLD_APART)
		why = g_intern_static_string("for various other reasons");
	if (!g_hash_table_contains(queue->stranded, why))
		g_hash_table_insert(queue->stranded, (void *)why, job_ids_create());
	job_ids_add(g_hash_table_lookup(queue->stranded, why), job->id);
	return true;
}

/* Whether one of the job's partitions changes a rule that never.h does not apply. */
static bool meets_unjudged_rule(const struct job_record *job, const struct forecast *forecast)
{
	FOR_EACH_POINTER (const struct change, change, forecast->changes) {
		if (change->scope != CHANGE_OF_PARTITION || g_strcmp0(change->after, "ALL") == 0 ||
		    !list_has("AllowGroups,AllocNodes,MaxCPUsPerSocket", change->key))
			continue;
		FOR_EACH_POINTER (const char, partition, change->names)
			if (list_has(job->partition, partition))
				return true;
	}
	return false;
}

/* Whether the job will use up its MaxTRESMins before its time limit. Slurm then kills it, which can
 * be long after the copy has ended; with AccountingStorageEnforce=safe it never does. */
static bool will_exceed_its_budget(const struct audit *audit, const struct job_record *job)
{
	g_autoptr(GArray) limits = job_limits_of(
		usage_audit_books(audit_usage(audit)), job,
		(struct placement){job->partition, job->profile.qos, job->profile.time_limit});

	FOR_EACH_STRUCT (const struct job_limit, limit, limits)
		if (strcmp(limit->name, "MaxTRESMins") == 0 && job_limit_rules_out(limit))
			return !audit_facts(audit)->budgets_are_safe;
	return false;
}

static bool is_cut_short(const struct rehearsed *rehearsed, const struct job_record *job)
{
	const struct job_record *later = audit_find_job(rehearsed->after.audit, job->id);
	const bool goes_on = !later || !job_phase_is_over(later->phase);

	return job_phase_holds(job->phase) && goes_on &&
	       will_exceed_its_budget(rehearsed->after.audit, job) &&
	       !will_exceed_its_budget(rehearsed->before.audit, job);
}

/* What becomes of one job, including that it may be stranded. Lists it as unchecked where neither
 * the copy nor our own rules can tell. */
static enum job_change judge_job(const struct queue *queue, const struct job_record *job,
				 struct forecast *forecast)
{
	const struct rehearsed *rehearsed = queue->rehearsed;
	const enum job_change change = job_change_of(
		rehearsed, ledger_find_job(audit_ledger(rehearsed->before.audit), job->id),
		forecast);
	const bool goes_on_waiting = job->phase == JOB_PHASE_PENDING &&
				     (change == JOB_CHANGE_NONE || change == JOB_CHANGE_HELD ||
				      change == JOB_CHANGE_UNSAVED);

	if (!harms[change].subject && is_cut_short(rehearsed, job))
		return JOB_CHANGE_CUT_SHORT;
	if (goes_on_waiting && note_if_stranded(queue, job))
		return JOB_CHANGE_STRANDED;
	if (goes_on_waiting && meets_unjudged_rule(job, forecast))
		job_ids_add(forecast_gap(forecast, GAP_PENDING,
					 "their partition's AllowGroups, AllocNodes or "
					 "MaxCPUsPerSocket changes, which may shut them out")
				    ->jobs,
			    job->id);
	if (change == JOB_CHANGE_UNSAVED && !goes_on_waiting && !edits_are_harmless(forecast))
		job_ids_add(forecast_gap(forecast, GAP_JOBS,
					 "slurmctld had not yet saved their present state, so the "
					 "test copy did not have it")
				    ->jobs,
			    job->id);
	return change;
}

static void free_ids(void *ids)
{
	g_array_unref(ids);
}

/* Slurm runs a job only on nodes that one switch or block joins. Which those are is not worked out,
 * so each waiting job of several nodes is a possible victim. */
static void judge_topology(const struct rehearsed *rehearsed, const GPtrArray *records,
			   struct forecast *forecast)
{
	g_autoptr(GArray) jobs = job_ids_create();

	FOR_EACH_POINTER (const struct job_record, record, records) {
		struct job_request *request =
			record->profile.needs ? rehearsed->read_request(record->profile.needs)
					      : NULL;
		if (request && request->min_nodes > 1)
			job_ids_add(jobs, record->id);
		job_request_destroy(request);
	}
	char *sentence = g_strdup_printf("multi-node jobs may never start; Slurm says \"%s\"",
					 rehearsed->topology_complaint);

	if (jobs->len) {
		struct finding *hazard = forecast_add_hazard(forecast, EFFECT_HURTS_JOBS, NULL,
							     NULL, "%s", sentence);
		finding_set_text(&hazard->subject, g_strdup("jobs stranded"));
		g_array_append_vals(hazard->jobs, jobs->data, jobs->len);
		hazard->confirmed = false;
	}
	forecast_add_note(forecast, sentence);
}

void job_harms_judge(const struct rehearsed *rehearsed, struct forecast *forecast)
{
	g_autoptr(GPtrArray) records = audit_jobs(rehearsed->before.audit);
	g_autoptr(GHashTable) stranded = g_hash_table_new_full(NULL, NULL, NULL, free_ids);
	const struct queue queue = {
		rehearsed, never_cache_create(rehearsed->before, rehearsed->read_request),
		never_cache_create(rehearsed->after, rehearsed->read_request), stranded};
	GArray *jobs[JOB_CHANGES];

	for (size_t change = 0; change < JOB_CHANGES; change++)
		jobs[change] = job_ids_create();
	FOR_EACH_POINTER (const struct job_record, record, records)
		job_ids_add(jobs[judge_job(&queue, record, forecast)], record->id);
	for (size_t change = 0; change < JOB_CHANGES; change++) {
		if (harms[change].subject && jobs[change]->len && change != JOB_CHANGE_STRANDED)
			add_hazard_to_jobs(rehearsed, (enum job_change)change, jobs[change], NULL,
					   forecast);
		g_array_unref(jobs[change]);
	}
	g_autoptr(GList) reasons = g_hash_table_get_keys(stranded);

	for (const GList *why = reasons; why; why = why->next)
		add_hazard_to_jobs(rehearsed, JOB_CHANGE_STRANDED,
				   g_hash_table_lookup(stranded, why->data), why->data, forecast);
	if (rehearsed->topology_complaint)
		judge_topology(rehearsed, records, forecast);
	never_cache_destroy(queue.before);
	never_cache_destroy(queue.after);
}

bool job_harms_need_later_read(const struct rehearsed *rehearsed, const struct forecast *forecast)
{
	g_autoptr(GPtrArray) live = audit_jobs(rehearsed->before.audit);
	g_autoptr(GPtrArray) copied = audit_jobs(rehearsed->after.audit);

	FOR_EACH_POINTER (const struct job_record, record, live) {
		const uint32_t id = record->id;
		if (harms[job_change_of(rehearsed,
					ledger_find_job(audit_ledger(rehearsed->before.audit), id),
					forecast)]
			    .subject)
			return true;
	}
	FOR_EACH_POINTER (const struct job_record, copy, copied) {
		const struct job_record *now = audit_find_job(rehearsed->before.audit, copy->id);
		/* Our read lacks this run, so only a later one can tell if the copy ended it. */
		const bool is_ahead = !now || copy->restarts > now->restarts;
		if (is_ahead &&
		    (job_may_be_ended_by_copy(rehearsed, copy) || copy->profile.completing))
			return true;
	}
	return false;
}
