#include "state/diagnosis/drift_window.h"

#include "state/diagnosis/amount_search.h"
#include "state/diagnosis/core_search.h"
#include "state/diagnosis/defect_search.h"

void drift_window_clear(struct drift_window *window)
{
	drift_snapshot_clear(&window->accounted);
	drift_snapshot_clear(&window->appeared);
	origins_clear(&window->origins);
}

void drift_window_take_cure(struct drift_window *window, bool no_drift_left)
{
	window->proved_time = 0;
	/* The same difference, should it come back, is a new fault. */
	if (no_drift_left)
		g_clear_pointer(&window->accounted.drifts, g_array_unref);
}

void drift_window_carry_forward(struct drift_window *window, uint64_t from_read,
				struct read_stamp read)
{
	if (window->cores_accounted.number == from_read)
		window->cores_accounted = read;
	if (window->accounted.read.number != from_read)
		return;
	/* A job that we have not read yet may have raced with `read`, so keep the earlier one to
	 * fall back on. */
	window->surely_accounted = window->accounted.read;
	window->accounted.read = read;
	window->accounted.all_jobs_known = false;
}

/* How far the counter is above (positive) or below (negative) the ledger's bounds; 0 within
 * them. */
static int64_t difference_of(const struct balance *balance)
{
	return (int64_t)(balance->controller -
			 CLAMP(balance->controller, balance->low, balance->high));
}

/* Whether CPUAlloc is wrong, and by another amount than the one that is accounted for. */
static bool cores_have_moved(const struct drift_window *window, const struct balance *cpus)
{
	return cpus && difference_of(cpus) != 0 && difference_of(cpus) != window->cores_difference;
}

bool drift_window_awaits_diagnosis(const struct drift_window *window,
				   const struct comparison *comparison, struct read_stamp read)
{
	struct drift_snapshot now;

	if (cores_have_moved(window, comparison_find(comparison, resource_cpu())))
		return true;
	/* No exact amounts now, so go by what is stored: the open drift waits if a new difference
	 * has appeared, or if none has been diagnosed yet. */
	if (!drift_snapshot_take(&now, comparison, read))
		return window->appeared.read.number || !window->accounted.drifts;
	const bool awaits = window->appeared.read.number ||
			    (now.drifts && !drift_snapshot_equal(&now, &window->accounted));
	drift_snapshot_clear(&now);
	return awaits;
}

/* Gives the finding the diagnoses that are of its counter, and announces the change if it is
 * open. */
static void apply_diagnoses(struct drift_window *window, const GPtrArray *diagnoses,
			    const struct judgement *judgement, struct finding *finding)
{
	const char *resource = g_intern_string(finding->resource);
	const guint before = finding->faults->len;

	FOR_EACH_POINTER (const struct diagnosis, diagnosis, diagnoses)
		if (g_ptr_array_find(diagnosis->resources, resource, NULL))
			diagnosis_apply(diagnosis, judgement->rebuilds, finding);
	/* One fault can outlast its finding, as when an undercount turns into a leak. So a drift
	 * with no diagnosis of its own inherits the counter's last, and then leaves its own for the
	 * next. */
	if (finding_is_drift(finding)) {
		origins_pass_on(&window->origins, resource, finding);
		origins_note(&window->origins, finding);
	}
	if (finding->id && finding->faults->len != before)
		findings_updated(judgement->findings, finding);
}

/* Whether the change needs no new diagnosis, since the counter's last fault was a known defect and
 * no rebuild has come. After a defect, an honest start or end moves it in unforeseeable ways. */
static bool is_aftermath_of_defect(const struct drift_window *window,
				   const struct drift_case *drift)
{
	const GArray *faults = origins_faults(&window->origins, drift->balance->resource);

	return faults && g_array_index(faults, struct fault, faults->len - 1).defect &&
	       !drift_met_rebuild(drift, 0);
}

/* Whether this is a GRES counter on a node whose memory is exactly right. That speaks against a job
 * that was released wrongly or lost whole, which would show in the memory too. */
static bool is_in_gres_alone(const struct comparison *comparison, const struct balance *balance)
{
	const struct balance *memory = comparison_find(comparison, resource_memory());

	return resource_gres_name(balance->resource) && memory && memory->exact &&
	       memory->agreement == COUNTER_AGREES;
}

static bool search_defects_of_counter(const struct drift_case *drift, enum match least,
				      GPtrArray *diagnoses)
{
	const bool of_capacity = false;

	return defect_search(drift, of_capacity, least, diagnoses);
}

/* `unfitting` is a diagnosis for which no single job fits the exact amounts. Each of its counters
 * that a defect may explain is taken out of it, and gets that diagnosis instead. */
static void prefer_possible_defects(struct drift_case *drift, struct diagnosis *unfitting,
				    GPtrArray *diagnoses)
{
	for (guint i = unfitting->resources->len; i-- > 0;) {
		drift->balance =
			comparison_find(drift->live->comparison, unfitting->resources->pdata[i]);
		if (search_defects_of_counter(drift, MATCH_POSSIBLE, diagnoses))
			g_ptr_array_remove_index(unfitting->resources, i);
	}
}

/* Explains each changed counter by the best evidence. First comes a defect that has certainly
 * struck, or its aftermath, or for GRES alone one that may have. The search by amounts leaves those
 * counters out, and looks for a job that fits the rest. If none does, a defect that may have struck
 * is next. */
static GPtrArray *diagnose_amounts(const struct drift_window *window,
				   struct amount_question *question)
{
	const struct live_case *live = question->live;
	g_autoptr(GPtrArray) faulty = amount_search_faulty_resources(question);
	g_autoptr(GPtrArray) by_amounts = diagnoses_create();
	GPtrArray *diagnoses = diagnoses_create();
	struct drift_case drift = {live, NULL, question->from, question->after->read};

	for (guint i = 0; i < faulty->len; i++) {
		drift.balance = comparison_find(live->comparison, faulty->pdata[i]);
		if (search_defects_of_counter(&drift, MATCH_CERTAIN, diagnoses) ||
		    is_aftermath_of_defect(window, &drift) ||
		    (is_in_gres_alone(live->comparison, drift.balance) &&
		     search_defects_of_counter(&drift, MATCH_POSSIBLE, diagnoses)))
			g_ptr_array_add(question->explained, faulty->pdata[i]);
	}
	const bool one_job_fits = amount_search(question, by_amounts);

	/* That search gives one diagnosis for all the rest, or none if no counter is left. */
	if (!by_amounts->len)
		return diagnoses;
	if (!one_job_fits)
		prefer_possible_defects(&drift, by_amounts->pdata[0], diagnoses);
	g_ptr_array_add(diagnoses, g_steal_pointer(&by_amounts->pdata[0]));
	return diagnoses;
}

/* Diagnoses the new differences in memory and GRES. If the last snapshot may have missed a start or
 * an end, the window reaches back to the last read that did not. */
static void run_diagnosis(struct drift_window *window, const struct drift_state *state,
			  const struct judgement *judgement)
{
	const bool raced = drift_snapshot_misjudged(&window->accounted, state->live->books);
	g_autoptr(GPtrArray) explained = g_ptr_array_new();
	g_autoptr(GPtrArray) diagnoses = diagnose_amounts(
		window, &(struct amount_question){
				state->live,
				diagnosis_window_start(judgement->rebuilds,
						       raced ? window->surely_accounted
							     : window->accounted.read,
						       window->appeared.read),
				&window->accounted, &window->appeared, window->proved_time,
				judgement->jobs_known_since, explained});

	FOR_EACH_POINTER (struct finding, finding, state->findings) {
		/* One that came from the journal was diagnosed with a history that we now lack. */
		const bool restored = !window->accounted.read.number && finding->faults->len;
		if (!restored && finding_is_drift(finding) &&
		    g_intern_string(finding->resource) != resource_cpu())
			apply_diagnoses(window, diagnoses, judgement, finding);
	}
}

static struct finding *find_core_drift(const struct drift_state *state)
{
	FOR_EACH_POINTER (struct finding, finding, state->findings)
		if (finding_is_drift(finding) &&
		    g_intern_string(finding->resource) == resource_cpu())
			return finding;
	return NULL;
}

static void diagnose_cores(struct drift_window *window, const struct drift_case *drift,
			   const struct judgement *judgement, struct finding *finding)
{
	/* A job already blamed for this node's memory or CPUs may have its cores miscounted too, so
	 * those faults guide the search. */
	const char *const guiding[] = {resource_memory(), resource_cpu()};
	g_autoptr(GArray) known = g_array_new(FALSE, FALSE, sizeof(struct fault));
	g_autoptr(GPtrArray) diagnoses = diagnoses_create();

	for (size_t i = 0; i < G_N_ELEMENTS(guiding); i++) {
		const GArray *faults = origins_faults(&window->origins, guiding[i]);
		if (faults)
			g_array_append_vals(known, faults->data, faults->len);
	}
	core_search(drift, known, judgement->jobs_known_since, diagnoses);
	/* If no job fits the new amounts, the finding keeps the cause that it has. */
	if (finding->faults->len && !((const struct diagnosis *)diagnoses->pdata[0])->suspects->len)
		return;
	apply_diagnoses(window, diagnoses, judgement, finding);
}

/* Diagnoses a new difference in CPUAlloc. Returns false if that has to wait for a later round. */
static bool account_for_cores(struct drift_window *window, const struct drift_state *state,
			      const struct judgement *judgement)
{
	const struct comparison *comparison = state->live->comparison;
	const struct balance *cpus = comparison_find(comparison, resource_cpu());
	struct finding *finding = find_core_drift(state);

	if (!cpus || cpus->agreement == COUNTER_UNVERIFIED)
		return true;
	if (!cpus->exact)
		return false;
	const bool undiagnosed = finding && difference_of(cpus) != 0 && finding->faults->len == 0;

	if (cores_have_moved(window, cpus) || undiagnosed) {
		/* Wait until all jobs are known and the difference has a finding of its own
		 * direction. */
		if (!finding || !comparison->all_jobs_known ||
		    (finding->kind == FINDING_LEAK) != (cpus->agreement == COUNTER_ABOVE))
			return false;
		const struct read_stamp from = diagnosis_window_start(
			judgement->rebuilds, window->cores_accounted, judgement->node_read);
		diagnose_cores(window,
			       &(struct drift_case){state->live, cpus, from, judgement->node_read},
			       judgement, finding);
	}
	window->cores_difference = difference_of(cpus);
	/* Agreement within bounds does not move the window on: a fault can have struck already. */
	if (cpus->low == cpus->high || window->cores_difference != 0)
		window->cores_accounted = judgement->node_read;
	return true;
}

/* Gives a double booking or an overcommit the cause of its counter's drift, from which it follows;
 * false if there is none. A whole GPU can also be given out wrongly because of a drift in its
 * shards or MPS. */
static bool inherit_cause(const struct drift_window *window, struct finding *finding)
{
	const char *resource = g_intern_string(finding->resource);

	return origins_pass_on(&window->origins, resource, finding) ||
	       (resource == resource_of_gres("gpu") &&
		(origins_pass_on(&window->origins, resource_of_gres("shard"), finding) ||
		 origins_pass_on(&window->origins, resource_of_gres("mps"), finding)));
}

/* Seeks a cause for a finding that is about to open without one, so that the first alert can tell
 * it. The catalogue needs no exact amounts for that. */
static void diagnose_new_finding(struct drift_window *window, const struct drift_state *state,
				 const struct judgement *judgement, struct finding *finding)
{
	const struct comparison *comparison = state->live->comparison;
	const bool of_capacity = finding->kind == FINDING_LOST_CAPACITY;
	struct drift_case drift = {state->live,
				   comparison_find(comparison, g_intern_string(finding->resource)),
				   {0},
				   judgement->node_read};
	g_autoptr(GPtrArray) diagnoses = diagnoses_create();

	if (finding_is_drift(finding)) {
		/* Only for GRES alone, where diagnose_amounts() also puts a possible defect first.
		 * Any other drift waits for the search by amounts, and one with an origin inherits
		 * that. */
		if (!comparison->all_jobs_known || !is_in_gres_alone(comparison, drift.balance) ||
		    origins_faults(&window->origins, drift.balance->resource))
			return;
		drift.from = diagnosis_window_start(judgement->rebuilds, window->surely_accounted,
						    drift.until);
		defect_search(&drift, false, MATCH_POSSIBLE, diagnoses);
	} else if (of_capacity && drift.balance->bare_devices) {
		struct diagnosis *diagnosis = diagnoses_add(diagnoses, drift.from, drift.until);

		g_ptr_array_add(diagnosis->resources, (void *)drift.balance->resource);
		diagnosis_set_defect(diagnosis, catalogue_find("shards_on_some_gpus"));
	} else if (of_capacity) {
		defect_search(&drift, true, MATCH_POSSIBLE, diagnoses);
	} else if (!inherit_cause(window, finding) && finding->kind == FINDING_DOUBLE_BOOKED &&
		   resource_gres_name(finding->resource)) {
		/* A counter without device indexes can hide the drift that came first. */
		defect_search(&drift, false, MATCH_CERTAIN, diagnoses);
	}
	apply_diagnoses(window, diagnoses, judgement, finding);
}

/* Makes `now` the start of the next window, and takes over its memory. */
static void accept_snapshot(struct drift_window *window, const struct drift_state *state,
			    struct drift_snapshot *now)
{
	/* Move the read that run_diagnosis() falls back on: to this one if it knew all jobs or has
	 * other differences, else to the previous one if no job turns out to have raced with
	 * that. */
	if (now->all_jobs_known || !drift_snapshot_equal(now, &window->accounted))
		window->surely_accounted = now->read;
	else if (!drift_snapshot_misjudged(&window->accounted, state->live->books))
		window->surely_accounted = window->accounted.read;
	drift_snapshot_clear(&window->accounted);
	drift_snapshot_clear(&window->appeared);
	window->accounted = *now;
	*now = (struct drift_snapshot){0};
	window->proved_time = 0;
}

/* For a comparison that shows nothing new. Returns false if a later round has to look again. */
static bool account_for_old_drift(struct drift_window *window, const struct drift_state *state,
				  struct drift_snapshot *now)
{
	const bool saw_new_drift = window->appeared.read.number != 0;
	const bool is_tracked = state->findings->len > 0 || state->confirming;

	/* Wait for a read of all jobs: one that raced with this read may be hiding the difference
	 * that is being confirmed. */
	if (saw_new_drift && is_tracked && !now->all_jobs_known)
		return false;
	/* Keep the old snapshot if more counters are unverified now, so that they keep their
	 * window. */
	if (!window->accounted.read.number || now->unverified <= window->accounted.unverified)
		accept_snapshot(window, state, now);
	return true;
}

/* Notes when a new difference appeared, and diagnoses it once it has been seen again, all jobs are
 * known and it has become a finding. Returns whether it did diagnose. */
static bool account_for_new_drift(struct drift_window *window, const struct drift_state *state,
				  const struct judgement *judgement, struct drift_snapshot *now)
{
	/* Waiting for a second look also lets a rebuild that raced with the first be noticed. */
	const bool looked_before = window->appeared.read.number != 0;
	/* A look that knew all jobs yields only to another such: the rest can have missed a job. */
	const bool is_as_sure = now->all_jobs_known || !window->appeared.all_jobs_known;

	if (!looked_before || (!drift_snapshot_equal(now, &window->appeared) && is_as_sure)) {
		drift_snapshot_clear(&window->appeared);
		drift_snapshot_take(&window->appeared, state->live->comparison,
				    judgement->node_read);
	}
	if (!looked_before || !now->all_jobs_known || !state->has_drift || state->confirming)
		return false;
	run_diagnosis(window, state, judgement);
	accept_snapshot(window, state, now);
	return true;
}

/* Follows the differences in memory and GRES. Returns whether all of them are accounted for. */
static bool account_for_amounts(struct drift_window *window, const struct drift_state *state,
				const struct judgement *judgement)
{
	struct drift_snapshot now;

	if (!drift_snapshot_take(&now, state->live->comparison, judgement->node_read))
		return false;
	const bool old = drift_snapshot_equal(&now, &window->accounted) ||
			 (!now.drifts && !state->has_drift);
	const bool accounted = old ? account_for_old_drift(window, state, &now)
				   : account_for_new_drift(window, state, judgement, &now);
	drift_snapshot_clear(&now);
	return accounted;
}

bool drift_window_take(struct drift_window *window, const struct drift_state *state,
		       const struct judgement *judgement)
{
	/* A fault in the memory tells most about one in the cores, so that goes first. */
	const bool accounted = account_for_amounts(window, state, judgement) &&
			       account_for_cores(window, state, judgement);

	FOR_EACH_POINTER (struct finding, finding, state->findings)
		if (!finding->id && !finding->faults->len)
			diagnose_new_finding(window, state, judgement, finding);
	return accounted;
}
