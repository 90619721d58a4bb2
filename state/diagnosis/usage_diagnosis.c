#include "state/diagnosis/usage_diagnosis.h"

#include "state/base/version.h"
#include "state/diagnosis/diagnosis.h"
#include "state/ledger/usage/usage_case.h"

enum {
	STORIES_TOLD = 4 /* diagnoses, and jobs of each, whose events go into the timeline */
};

/* The search for the cause of one step, which is a change in how far one counter is off. Each
 * search_*() that returns a bool tells whether it added a diagnosis. */
struct search {
	struct usage_case drift;
	GArray *suspects; /* of struct usage_suspect */
	bool complete;    /* no job can have come and gone unseen */
	GPtrArray *diagnoses;
};

static const struct usage_suspect *suspect_at(const struct search *search, guint i)
{
	return &g_array_index(search->suspects, struct usage_suspect, i);
}

static struct diagnosis *add_diagnosis(const struct search *search)
{
	return diagnoses_add(search->diagnoses, search->drift.from, search->drift.until);
}

static void propose(struct diagnosis *diagnosis, const struct usage_suspect *suspect,
		    enum cause cause, const char *defect, bool may_be_named)
{
	diagnosis_propose(diagnosis,
			  (struct candidate){suspect->id, NULL, cause, defect, may_be_named});
}

static bool counts_submitted_or_accruing(const struct usage_case *drift)
{
	return drift->resource == drift->books->submitted ||
	       drift->resource == drift->books->accruing;
}

/* Whether a count of submitted or accruing jobs has moved by more than this job could move it: by
 * 1, or by the waiting tasks of its array. */
static bool is_too_small_for_the_step(const struct usage_case *drift,
				      const struct usage_suspect *suspect)
{
	if (!counts_submitted_or_accruing(drift))
		return false;
	for (const struct charge *charge = suspect->charges; charge; charge = charge->earlier)
		if (charge->tasks >= usage_step_size(drift))
			return false;
	return true;
}

/* How well the defect fits the suspect. A job outside the subject, or too small for the step, is no
 * possible match but at most a weak one: a change at the same time is no link to the counter. */
static enum match match_of(const struct defect *defect, const struct usage_case *drift,
			   const struct usage_suspect *suspect)
{
	const bool is_outsider = suspect && !suspect->belongs;

	if (!defect->recognise_usage || (is_outsider && !defect->of_foreign_qos))
		return MATCH_NO;
	const enum match match = defect->recognise_usage(drift, suspect);
	const bool weak_link =
		is_outsider || (suspect && is_too_small_for_the_step(drift, suspect));

	return match == MATCH_POSSIBLE && weak_link ? MATCH_WEAK : match;
}

/* The first defect that matches the suspect exactly as well as `wanted`, or NULL. */
static const struct defect *recognise(const GPtrArray *defects, const struct usage_case *drift,
				      const struct usage_suspect *suspect, enum match wanted)
{
	FOR_EACH_POINTER (const struct defect, defect, defects)
		if (match_of(defect, drift, suspect) == wanted)
			return defect;
	return NULL;
}

/* Proposes each suspect that a defect matches as well as `wanted`. Short of certainty, a job may be
 * named only if none can have gone unseen and it is known to belong to the subject. */
static bool search_catalogue(const struct search *search, const GPtrArray *defects,
			     enum match wanted)
{
	struct diagnosis *diagnosis = NULL;

	FOR_EACH_STRUCT (const struct usage_suspect, suspect, search->suspects) {
		const struct defect *defect = recognise(defects, &search->drift, suspect, wanted);
		if (!defect)
			continue;
		/* Each certain match is a fault of its own. Lesser ones compete for one. */
		if (!diagnosis || wanted == MATCH_CERTAIN)
			diagnosis = add_diagnosis(search);
		propose(diagnosis, suspect, defect->cause, defect->name,
			wanted == MATCH_CERTAIN || (search->complete && suspect->belongs));
	}
	return diagnosis != NULL;
}

/* Looks for a defect that strikes through no single job, such as a partition's change of QOS. */
static bool search_jobless(const struct search *search, const GPtrArray *defects, enum match wanted)
{
	const struct defect *defect = recognise(defects, &search->drift, NULL, wanted);

	if (defect)
		diagnosis_set_defect(add_diagnosis(search), defect);
	return defect != NULL;
}

/* When a job can have been miscounted: as a charge of it ended, at a recount, or as one began. */
enum way {
	WAY_RELEASE,
	WAY_RECOUNT,
	WAY_CHARGE,
	WAYS,
};

/* How far the job can have put the counter off in that way. */
static uint64_t amount_by(const struct usage_case *drift, const struct usage_suspect *suspect,
			  enum way way)
{
	if (way == WAY_RELEASE)
		return suspect->released;
	if (way == WAY_RECOUNT)
		return drift->recounted ? suspect->charged : 0;
	/* Without an earlier read every job has been charged at some time, which tells nothing. */
	return drift->from.number && suspect->charged != 0 ? suspect->acquired : 0;
}

/* The cause to report if the job was miscounted in that way. The table's first column is for a
 * counter that is too low, the second for one that is too high. If the job was resized and is still
 * charged, its release or charge is put down to the resize. */
static enum cause cause_by(const struct usage_case *drift, const struct usage_suspect *suspect,
			   enum way way)
{
	static const enum cause causes[WAYS][2] = {
		[WAY_RELEASE] = {CAUSE_DOUBLE_RELEASE, CAUSE_MISSED_RELEASE},
		[WAY_RECOUNT] = {CAUSE_LOST_ON_REBUILD, CAUSE_CHARGED_ON_REBUILD},
		[WAY_CHARGE] = {CAUSE_MISCOUNTED_AT_START, CAUSE_DOUBLE_CHARGE},
	};

	return way != WAY_RECOUNT && suspect->resized && suspect->charged != 0
		       ? CAUSE_LOST_ON_RESIZE
		       : causes[way][drift->step > 0];
}

/* Whether a job's amount explains the step. A larger one does too where the step is only a lower
 * bound: a counter stops at 0, part of a job's run minutes is refunded as it runs, and of a step
 * within bounds only the least is known. */
static bool amount_fits(const struct usage_case *drift, uint64_t amount)
{
	const struct usage_counter *counter = drift->counter;
	const bool is_least = counter->of_run_minutes || counter->low != counter->high ||
			      counter->loose || counter->controller == 0;

	return amount == usage_step_size(drift) || (is_least && amount > usage_step_size(drift));
}

static bool may_have_changed_after_requeue(const struct usage_suspect *suspect)
{
	return suspect->charges->restarts > 0 && (suspect->requeued || suspect->epilog_ran);
}

/* Adds as candidates the jobs that have moved by that amount, or can have been changed unseen after
 * a requeue. They explain the step as well as a defect that leaves no sign. */
static void add_rivals(const struct search *search, struct diagnosis *diagnosis)
{
	const struct usage_case *drift = &search->drift;

	for (guint i = 0; drift->from.number && i < search->suspects->len; i++) {
		const struct usage_suspect *suspect = suspect_at(search, i);
		if (!job_ids_have(diagnosis->candidates, suspect->id) &&
		    (amount_fits(drift, suspect->released) ||
		     amount_fits(drift, suspect->acquired) ||
		     may_have_changed_after_requeue(suspect)))
			propose(diagnosis, suspect, CAUSE_UNKNOWN, NULL, false);
	}
}

/* Proposes the jobs that a defect matches only weakly, and beside them any that fit as well, so
 * that a weak sign alone singles out no job. */
static bool search_weak_signs(const struct search *search, const GPtrArray *defects)
{
	if (!search_catalogue(search, defects, MATCH_WEAK))
		return false;
	add_rivals(search, search->diagnoses->pdata[0]);
	return true;
}

/* Proposes the jobs that a defect possibly matches. It then adds, never to be named, those whose
 * records show no link to this QOS. Such a job may have asked for a partition with that QOS and
 * started before we saw it wait, so it keeps the others from being named. */
static bool search_possible_defects(const struct search *search, const GPtrArray *defects)
{
	if (!search_catalogue(search, defects, MATCH_POSSIBLE))
		return false;
	FOR_EACH_STRUCT (const struct usage_suspect, suspect, search->suspects) {
		const struct defect *defect =
			suspect->belongs ? NULL
					 : recognise(defects, &search->drift, suspect, MATCH_WEAK);
		if (defect)
			propose(search->diagnoses->pdata[0], suspect, defect->cause, defect->name,
				false);
	}
	return true;
}

/* Without the catalogue: proposes each job whose own amount explains the step. */
static bool search_single_jobs(const struct search *search)
{
	const struct usage_case *drift = &search->drift;
	struct diagnosis *diagnosis = NULL;

	FOR_EACH_STRUCT (const struct usage_suspect, suspect, search->suspects) {
		for (enum way way = WAY_RELEASE; way < WAYS; way++) {
			if (!amount_fits(drift, amount_by(drift, suspect, way)))
				continue;
			if (!diagnosis)
				diagnosis = add_diagnosis(search);
			propose(diagnosis, suspect, cause_by(drift, suspect, way), NULL,
				search->complete);
		}
	}
	return diagnosis != NULL;
}

/* Whether the step is the sum of all jobs' amounts, as if each was miscounted in that way. */
static bool search_all_together(const struct search *search, enum way way)
{
	const struct usage_case *drift = &search->drift;
	uint64_t sum = 0;

	FOR_EACH_STRUCT (const struct usage_suspect, suspect, search->suspects)
		sum = sum_capped(sum, amount_by(drift, suspect, way));
	if (sum != usage_step_size(drift))
		return false;
	struct diagnosis *diagnosis = add_diagnosis(search);
	FOR_EACH_STRUCT (const struct usage_suspect, suspect, search->suspects)
		if (amount_by(drift, suspect, way) != 0)
			propose(diagnosis, suspect, cause_by(drift, suspect, way), NULL, false);
	return true;
}

static void search_causes(const struct search *search)
{
	g_autoptr(GPtrArray) defects =
		catalogue_for(version_number(search->drift.books->facts->version));
	/* The count of nodes is a union: a node that several jobs share counts once. The jobs'
	 * amounts tell little there, so a possible defect without a job is tried before them. */
	const bool is_sum = search->drift.resource != search->drift.books->node;

	/* The order is the ranking: the first search that finds anything is the last to run. */
	if (search_catalogue(search, defects, MATCH_CERTAIN) ||
	    search_jobless(search, defects, MATCH_CERTAIN) ||
	    search_possible_defects(search, defects) ||
	    (!is_sum && search_jobless(search, defects, MATCH_POSSIBLE)) ||
	    search_weak_signs(search, defects) || search_single_jobs(search) ||
	    search_jobless(search, defects, MATCH_POSSIBLE) ||
	    search_all_together(search, WAY_RELEASE) || search_all_together(search, WAY_RECOUNT))
		return;
	add_diagnosis(search);
}

static bool has_fault(const struct finding *finding, const struct fault *fault)
{
	FOR_EACH_STRUCT (const struct fault, known, finding->faults)
		if (known->time == fault->time && known->cause == fault->cause &&
		    known->culprit == fault->culprit)
			return true;
	return false;
}

/* Adds a diagnosis for each fault of the child's finding that the parent's `finding` lacks. */
static void inherit_faults(const struct search *search, const struct finding *child,
			   const struct finding *finding)
{
	FOR_EACH_STRUCT (const struct fault, fault, child->faults) {
		if (has_fault(finding, fault))
			continue;
		struct diagnosis *diagnosis = add_diagnosis(search);
		diagnosis->fault = *fault;
		if (fault->culprit)
			job_ids_add(diagnosis->candidates, fault->culprit);
		else
			g_array_append_vals(diagnosis->candidates, child->candidates->data,
					    child->candidates->len);
	}
}

/* Gives the subject its children's faults if those account for its difference. Returns whether it
 * gave any. */
static bool search_children(const struct search *search, const struct finding *finding,
			    usage_finding_lookup *finding_of)
{
	const struct usage_case *drift = &search->drift;
	const GPtrArray *all = drift->books->subjects->all;
	g_autoptr(GPtrArray) inherited = g_ptr_array_new();
	uint64_t sum = 0;

	/* A QOS counts each job under its user and under its account, so only the users are
	 * summed. */
	for (guint i = 0; !drift->subject->reading.user && i < all->len; i++) {
		const struct usage_subject *child = all->pdata[i];
		const struct finding *found =
			child->parent == drift->subject && child->reading.kind != USAGE_QOS_ACCOUNT
				? finding_of(child, drift->resource)
				: NULL;
		if (!found)
			continue;
		sum += (uint64_t)usage_counter_find(child, drift->resource)->known_difference;
		if (found->kind == finding->kind)
			g_ptr_array_add(inherited, (void *)found);
	}
	/* The sum need not match where a difference is inexact, or for nodes, which are a union. */
	if (sum != (uint64_t)usage_difference(drift->subject, drift->counter) &&
	    !drift->counter->loose && drift->resource != drift->books->node)
		return false;
	FOR_EACH_POINTER (const struct finding, child, inherited)
		inherit_faults(search, child, finding);
	return search->diagnoses->len > 0;
}

/* What follows "job 7" in the timeline for the start of this charge, or NULL for no entry. */
static const char *word_change(const struct charge *charge)
{
	const struct charge *before = charge->earlier;
	const bool held = before && job_phase_holds(before->phase);

	if (before && charge->restarts != before->restarts)
		return "is requeued";
	if (job_phase_is_over(charge->phase))
		return before && job_phase_is_over(before->phase) ? NULL : "ends";
	if (charge->phase == JOB_PHASE_PENDING)
		return before ? NULL : "is submitted";
	if (!held)
		return "starts";
	if (charge->phase != before->phase)
		return charge->phase == JOB_PHASE_SUSPENDED ? "is suspended" : "is resumed";
	if (charge->qos_denied != before->qos_denied)
		return "has another QOS in its record";
	if (charge->time_limit != before->time_limit)
		return "is given another time limit";
	return charge->resize_time != before->resize_time ? "is resized" : NULL;
}

/* Writes the job's remembered changes into the finding's timeline, oldest first. `job` may be
 * NULL. */
static void tell_story(const struct charged_job *job, struct finding *finding)
{
	const struct charge *row[CHARGES_KEPT];
	uint32_t count = 0;

	for (const struct charge *charge = job ? job->last : NULL; charge; charge = charge->earlier)
		row[count++] = charge;
	while (count--)
		if (word_change(row[count]))
			finding_note(finding,
				     row[count]->began ? row[count]->began : row[count]->seen,
				     "job %u %s", job->id, word_change(row[count]));
}

/* Dates a fault that no rebuild caused to the culprit's last change, if that is in the window. */
static void date_by_culprit(struct diagnosis *diagnosis, const struct charges *charges)
{
	struct fault *fault = &diagnosis->fault;
	const struct charged_job *job =
		g_hash_table_lookup(charges->jobs, GUINT_TO_POINTER(fault->culprit));

	if (job && !fault->struck && !cause_is_rebuild(fault->cause) &&
	    job->last->began >= diagnosis->since && job->last->began <= fault->time)
		fault->struck = job->last->began;
}

/* Gives a diagnosis without a culprit that of another counter, if that job is a candidate here. A
 * count fits any job, but the same fault can show in a TRES that fits only one. */
static void borrow_culprit(struct diagnosis *diagnosis, const GArray *searches)
{
	for (guint i = 0; !diagnosis->fault.culprit && i < searches->len; i++) {
		const struct search *search = &g_array_index(searches, struct search, i);
		const GPtrArray *others = search->diagnoses;
		const struct diagnosis *other = others->pdata[0];
		const bool has_sole_culprit = others->len <= 1 && other->fault.culprit;
		if (counts_submitted_or_accruing(&search->drift) || !has_sole_culprit ||
		    !job_ids_have(diagnosis->candidates, other->fault.culprit))
			continue;
		diagnosis->fault = other->fault;
		g_array_set_size(diagnosis->candidates, 0);
		job_ids_add(diagnosis->candidates, other->fault.culprit);
	}
}

/* Whether slurmctld has restarted since that read, if there was one. Nothing tells a crash from
 * another restart, nor without a log from a reconfigure that starts a new process. A crash takes
 * jobs back to their last saved state, so what was seen of a job that changed around it need not be
 * what the new slurmctld has counted. */
static bool may_have_crashed(const struct rebuilds *recounts, struct read_stamp since)
{
	for (guint i = 0; since.number && i < recounts->recent->len; i++) {
		const struct rebuild *rebuild = &g_array_index(recounts->recent, struct rebuild, i);
		if (rebuild->kind == REBUILD_RESTART && rebuild->noticed_read > since.number)
			return true;
	}
	return false;
}

/* Whether a suspect has changed since the earlier read, or is completing. After a crash, what was
 * seen of such a job cannot be trusted; see may_have_crashed(). */
static bool any_suspect_has_changed(const struct search *search)
{
	FOR_EACH_STRUCT (const struct usage_suspect, suspect, search->suspects) {
		const struct charge *last = suspect->charges;
		if (last->completing || last->opened_read > search->drift.from.number)
			return true;
	}
	return false;
}

/* Sets up the search for one step, as yet without suspects. Its window begins at the last read at
 * which the counter was accounted for. Without one it begins at the last recount or the
 * controller's start, and both a recount and a change of the associations are taken to be possible
 * in it. */
static struct search begin_search(const struct usage_books *books,
				  const struct usage_subject *subject,
				  const struct usage_step *step, const struct rebuilds *recounts,
				  const struct judgement *judgement)
{
	const struct read_stamp until = judgement->node_read;
	const struct usage_counter *counter = step->counter;
	const struct rebuild *last = rebuilds_last(recounts);
	const int64_t since =
		counter->accounted_read
			? counter->accounted_time
			: MIN(last ? last->earliest : books->facts->boot_time, until.time);
	const struct read_stamp from = {counter->accounted_read, since, since};

	return (struct search){
		.drift = {books, subject, counter, counter->resource, step->amount, from, until,
			  last ? last->latest : books->facts->boot_time,
			  !from.number ||
				  rebuilds_between(recounts, since, until.time, from.number),
			  !from.number || books->subjects->tree_changed_read > from.number, NULL},
		/* Older charges may have been forgotten, so a long window can lack a job. */
		.complete = judgement->jobs_known_since <= since &&
			    (!from.number || until.time - since < CHARGES_REMEMBER_SECONDS),
		.diagnoses = diagnoses_create(),
	};
}

static void search_clear(void *data)
{
	struct search *search = data;

	g_clear_pointer(&search->suspects, g_array_unref);
	g_ptr_array_unref(search->diagnoses);
}

void usage_diagnose(const struct usage_books *books, const struct charges *charges,
		    const struct usage_subject *subject, const GArray *steps,
		    usage_finding_lookup *finding_of, const struct judgement *judgement)
{
	const GArray *rebuilds = judgement->rebuilds->recent;
	g_autoptr(GArray) recent = g_array_new(FALSE, FALSE, sizeof(struct rebuild));
	g_autoptr(GArray) searches = g_array_new(FALSE, FALSE, sizeof(struct search));
	const struct rebuilds recounts = {.recent = recent};

	g_array_set_clear_func(searches, search_clear);
	FOR_EACH_STRUCT (const struct rebuild, rebuild, rebuilds)
		if (rebuild_recounts_usage(rebuild))
			g_array_append_val(recent, *rebuild);
	FOR_EACH_STRUCT (const struct usage_step, step, steps) {
		struct search search = begin_search(books, subject, step, &recounts, judgement);
		if (!search_children(&search, step->finding, finding_of)) {
			search.drift.suspects = search.suspects =
				usage_suspects(&search.drift, charges, judgement->ledger);
			if (may_have_crashed(&recounts, search.drift.from) &&
			    any_suspect_has_changed(&search))
				search.complete = false;
			search_causes(&search);
		}
		g_array_append_val(searches, search);
	}
	/* A second pass, since a counter can borrow its culprit from any other. */
	for (guint i = 0; i < steps->len; i++) {
		const GPtrArray *diagnoses = g_array_index(searches, struct search, i).diagnoses;
		struct finding *finding = g_array_index(steps, struct usage_step, i).finding;
		for (guint k = 0; k < diagnoses->len; k++) {
			struct diagnosis *diagnosis = diagnoses->pdata[k];
			borrow_culprit(diagnosis, searches);
			date_by_culprit(diagnosis, charges);
			for (guint n = 0;
			     k < STORIES_TOLD && n < MIN(diagnosis->candidates->len, STORIES_TOLD);
			     n++)
				tell_story(g_hash_table_lookup(
						   charges->jobs,
						   GUINT_TO_POINTER(g_array_index(
							   diagnosis->candidates, uint32_t, n))),
					   finding);
			diagnosis_apply(diagnosis, &recounts, finding);
		}
	}
}
