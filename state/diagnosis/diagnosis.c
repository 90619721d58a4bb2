#include "state/diagnosis/diagnosis.h"

#include "state/findings/wording.h"

enum {
	FAULT_LIMIT = 64,
	STORIES_TOLD = 4, /* suspects whose events go into a finding's timeline */
};

static void diagnosis_free(void *data)
{
	struct diagnosis *diagnosis = data;

	if (!diagnosis)
		return;
	g_array_unref(diagnosis->candidates);
	g_ptr_array_unref(diagnosis->suspects);
	g_ptr_array_unref(diagnosis->resources);
	g_free(diagnosis);
}

GPtrArray *diagnoses_create(void)
{
	return g_ptr_array_new_with_free_func(diagnosis_free);
}

struct diagnosis *diagnoses_add(GPtrArray *diagnoses, struct read_stamp from,
				struct read_stamp until)
{
	struct diagnosis *diagnosis = g_new(struct diagnosis, 1);

	*diagnosis = (struct diagnosis){{.time = until.time},
					job_ids_create(),
					g_ptr_array_new(),
					g_ptr_array_new(),
					from.time};
	g_ptr_array_add(diagnoses, diagnosis);
	return diagnosis;
}

void diagnosis_propose(struct diagnosis *diagnosis, struct candidate candidate)
{
	struct fault *fault = &diagnosis->fault;
	const char *defect = g_intern_string(candidate.defect);
	const bool is_first = !diagnosis->candidates->len;

	/* Cap the list for licences, associations and QOS, where thousands of jobs can fit. */
	if (candidate.holding || diagnosis->candidates->len < USAGE_JOBS_LISTED)
		job_ids_add(diagnosis->candidates, candidate.job);
	if (candidate.holding && !g_ptr_array_find(diagnosis->suspects, candidate.holding, NULL))
		g_ptr_array_add(diagnosis->suspects, (void *)candidate.holding);
	fault->cause =
		is_first || fault->cause == candidate.cause ? candidate.cause : CAUSE_UNKNOWN;
	fault->defect = is_first || fault->defect == defect ? defect : NULL;
	fault->culprit =
		candidate.may_be_named && diagnosis->candidates->len == 1 ? candidate.job : 0;
}

void diagnosis_set_defect(struct diagnosis *diagnosis, const struct defect *defect)
{
	diagnosis->fault.cause = defect->cause;
	diagnosis->fault.defect = g_intern_static_string(defect->name);
}

struct read_stamp diagnosis_window_start(const struct rebuilds *rebuilds, struct read_stamp from,
					 struct read_stamp until)
{
	if (!from.number)
		from.time = MIN(rebuilds_last(rebuilds)->earliest, until.time);
	return from;
}

GPtrArray *diagnosis_holdings(const struct subject_books *books)
{
	GPtrArray *holdings = g_ptr_array_new();

	FOR_EACH_POINTER (struct holding, holding, books->holders)
		g_ptr_array_add(holdings, holding);
	FOR_EACH_POINTER (struct holding, holding, books->departed)
		g_ptr_array_add(holdings, holding);
	return holdings;
}

bool diagnosis_knows_amount(const struct holding *holding, const char *resource)
{
	if (resource == resource_cpu())
		return holding->share.cores_known || holding->share.cpus;
	return resource == resource_memory() ? holding->share.memory_known
					     : holding->share.gres_known;
}

/* What follows "job 7" in the timeline for a resize. Which way it went is known only if the job's
 * first nodes were seen and their number has changed. */
static const char *word_resize(const struct ledger_job *job)
{
	const guint at_first = job->shares_before_resize->len;

	if (job->record.nodes_unchanged)
		return "gives up memory";
	if (!at_first || at_first == job->holdings->len)
		return "loses or gains a node, or is merged with another job";
	return job->holdings->len < at_first ? "loses a node" : "gains a node";
}

static void tell_present_job(struct finding *finding, const struct ledger_job *job)
{
	const struct job_record *record = &job->record;

	finding_note(finding, record->start_time, "job %u starts", record->id);
	if (job_record_resized(record))
		finding_note(finding, record->resize_time, "job %u %s", record->id,
			     word_resize(job));
	if (record->phase == JOB_PHASE_SUSPENDED)
		finding_note(finding, record->suspend_time, "job %u is suspended", record->id);
	else if (job_record_resume_time(record))
		finding_note(finding, record->suspend_time, "job %u is resumed", record->id);
}

static void tell_departure(struct finding *finding, const struct holding *holding)
{
	const uint32_t job = holding->job_id;

	finding_note(finding, holding->began, "job %u starts", job);
	if (holding->nodes_changed && holding->departure != DEPARTURE_RESIZE)
		finding_note(finding, holding->nodes_changed, "job %u loses or gains a node", job);
	if (holding->suspended)
		finding_note(finding, holding->suspended, "job %u is suspended", job);
	finding_note(finding, holding->ended_latest, "job %u %s", job,
		     word_departure(holding->departure));
	if (holding->completing || holding->completed > holding->ended_latest + 1)
		finding_note(finding, holding->completed, "the Epilog (health check) of job %u %s",
			     job, holding->completing ? "is still running" : "has finished");
}

/* Writes into the finding's timeline the events of the first few suspects, and the rebuilds from
 * the window's start, or an earlier end of one of them, until the fault showed. */
static void tell_story(const struct diagnosis *diagnosis, const struct rebuilds *rebuilds,
		       struct finding *finding)
{
	const int64_t time = diagnosis->fault.time;
	int64_t begins = diagnosis->since;

	for (guint i = 0; i < MIN(diagnosis->suspects->len, STORIES_TOLD); i++) {
		const struct holding *holding = diagnosis->suspects->pdata[i];
		if (holding->job) {
			tell_present_job(finding, holding->job);
		} else {
			tell_departure(finding, holding);
			begins = MIN(begins, holding->ended_earliest);
		}
	}
	FOR_EACH_STRUCT (const struct rebuild, rebuild, rebuilds->recent) {
		if (rebuild->latest < begins || rebuild->earliest > time)
			continue;
		g_autofree char *sentence = rebuild_sentence(rebuild);
		finding_note(finding, MIN(rebuild->latest, time), "%s", sentence);
	}
}

/* Whether the finding already blames that job for that cause. Faults without a culprit cannot be
 * told to be the same, so they never match. */
static bool has_fault_like(const struct finding *finding, const struct fault *fault)
{
	for (guint i = 0; fault->culprit && i < finding->faults->len; i++) {
		const struct fault *known = &g_array_index(finding->faults, struct fault, i);
		if (known->culprit == fault->culprit && known->cause == fault->cause)
			return true;
	}
	return false;
}

enum {
	/* A difference that nothing explains and that shows so soon is laid to the rebuild. */
	SHOWS_WITHIN_SECONDS = 60,
};

static const struct rebuild *last_rebuild_until(const struct rebuilds *rebuilds, int64_t time)
{
	for (guint i = rebuilds->recent->len; i-- > 0;)
		if (g_array_index(rebuilds->recent, struct rebuild, i).earliest <= time)
			return &g_array_index(rebuilds->recent, struct rebuild, i);
	return NULL;
}

/* Whether the fault is to be dated to this rebuild. */
static bool struck_at_rebuild(const struct diagnosis *diagnosis, const struct rebuild *rebuild)
{
	const struct fault *fault = &diagnosis->fault;

	/* With a suspect, even a rebuild before the window counts: a job that it left out of a node
	 * can show long after, when its neighbour ends. */
	if (cause_is_rebuild(fault->cause))
		return rebuild->latest + 1 >= diagnosis->since || diagnosis->suspects->len;
	/* An unexplained fault counts only if it showed soon and the window began before the
	 * rebuild. One that begins with the rebuild has no comparison from before it. */
	return fault->cause == CAUSE_UNKNOWN && !fault->culprit &&
	       diagnosis->since < rebuild->earliest &&
	       fault->time - rebuild->latest <= SHOWS_WITHIN_SECONDS;
}

static bool is_at_release(enum cause cause)
{
	return cause == CAUSE_MISSED_RELEASE || cause == CAUSE_DOUBLE_RELEASE ||
	       cause == CAUSE_EARLY_RELEASE;
}

/* The diagnosed fault, with `struck` set to when it happened if that can be told. Its `time` is
 * only when a read showed it. */
static struct fault fault_dated(const struct diagnosis *diagnosis, const struct rebuilds *rebuilds)
{
	struct fault fault = diagnosis->fault;
	const struct rebuild *rebuild = last_rebuild_until(rebuilds, fault.time);
	const struct holding *only =
		diagnosis->suspects->len == 1 ? diagnosis->suspects->pdata[0] : NULL;

	if (fault.struck) /* it is another finding's, and dated there */
		return fault;
	if (rebuild && struck_at_rebuild(diagnosis, rebuild)) {
		fault.struck = rebuild->earliest;
		fault.by_rebuild = true;
	} else if (only && !only->job && is_at_release(fault.cause)) {
		fault.struck = MIN(MAX(only->ended_latest, diagnosis->since), fault.time);
	}
	return fault;
}

void diagnosis_apply(const struct diagnosis *diagnosis, const struct rebuilds *rebuilds,
		     struct finding *finding)
{
	const struct fault *fault = &diagnosis->fault;
	const guint earlier = finding->faults->len;

	if (has_fault_like(finding, fault))
		return;
	if (!earlier || finding->cause == CAUSE_UNKNOWN) {
		finding->cause = fault->cause;
		finding_set_text(&finding->defect, g_strdup(fault->defect));
	}
	/* The finding has a culprit only while no later fault names another job. */
	if (!earlier)
		finding->culprit = fault->culprit;
	else if (fault->culprit && fault->culprit != finding->culprit)
		finding->culprit = 0;
	FOR_EACH_JOB_ID (job, diagnosis->candidates)
		job_ids_add(finding->candidates, job);
	tell_story(diagnosis, rebuilds, finding);
	if (!earlier ||
	    g_array_index(finding->faults, struct fault, earlier - 1).time != fault->time)
		finding_note(finding, fault->time,
			     earlier ? "the counter goes wrong once more"
				     : "sledger first sees that the counter is wrong");
	const struct fault dated = fault_dated(diagnosis, rebuilds);
	g_array_append_val(finding->faults, dated);
	/* Drop the oldest but one: the report and the summary go by the first fault. */
	if (finding->faults->len > FAULT_LIMIT)
		g_array_remove_index(finding->faults, 1);
}
