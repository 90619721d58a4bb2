#include "state/audit/diagnosis.h"

enum {
	PAIR_LIMIT = 64, /* hypotheses that are also tried two at a time */
	STORIES_TOLD = 4,
};

struct hypothesis {
	const struct holding *holding;
	enum cause cause;
	bool late; /* a second release long after the job's end */
};

/* One counter's change over the window. */
struct movement {
	const struct balance *balance;
	const char *gres_name;
	struct drift before;
	struct drift after;
	uint64_t floor;     /* held throughout the window */
	GArray *transients; /* held for a part of it */
	bool needs_fault;
};

struct search {
	const struct diagnosis_input *input;
	struct read_stamp from;
	struct read_stamp until;
	bool rebuilt;
	GArray *movements;
	GArray *hypotheses;
};

enum fit {
	FIT_NONE,
	FIT_PARTLY, /* explains what moved, but the job holds something else that did not move */
	FIT_WHOLLY,
};

static bool is_diagnosable(const struct balance *balance)
{
	return balance->resource != resource_cpu() && balance->verdict != VERDICT_UNVERIFIED;
}

bool drift_snapshot_take(struct drift_snapshot *snapshot, const struct comparison *comparison,
			 struct read_stamp read)
{
	*snapshot = (struct drift_snapshot){read, comparison->all_jobs_known, 0, NULL};
	for (guint i = 0; i < comparison->balances->len; i++) {
		const struct balance *balance =
			&g_array_index(comparison->balances, struct balance, i);
		snapshot->unverified += balance->verdict == VERDICT_UNVERIFIED;
		if (balance->doubt == DOUBT_JOBS_MOVING ||
		    (is_diagnosable(balance) && !balance->exact)) {
			drift_snapshot_clear(snapshot);
			return false;
		}
		if (!is_diagnosable(balance) || balance->verdict == VERDICT_AGREES)
			continue;
		struct drift drift = {.resource = balance->resource,
				      .amount = (int64_t)(balance->controller - balance->low)};
		if (balance->by_device) {
			drift.missing = index_set_without(&balance->ledger_devices,
							  &balance->controller_devices);
			drift.extra = index_set_without(&balance->controller_devices,
							&balance->ledger_devices);
		}
		if (!snapshot->drifts)
			snapshot->drifts = g_array_new(FALSE, FALSE, sizeof drift);
		g_array_append_val(snapshot->drifts, drift);
	}
	return true;
}

static struct drift drift_of(const struct drift_snapshot *snapshot, const char *resource)
{
	for (guint i = 0; snapshot->drifts && i < snapshot->drifts->len; i++)
		if (g_array_index(snapshot->drifts, struct drift, i).resource == resource)
			return g_array_index(snapshot->drifts, struct drift, i);
	return (struct drift){.resource = resource};
}

bool drift_snapshot_equal(const struct drift_snapshot *a, const struct drift_snapshot *b)
{
	if (!a->drifts || !b->drifts)
		return a->drifts == b->drifts;
	for (guint i = 0; i < a->drifts->len; i++) {
		const struct drift *left = &g_array_index(a->drifts, struct drift, i);
		const struct drift right = drift_of(b, left->resource);
		if (left->amount != right.amount ||
		    !index_set_equal(&left->missing, &right.missing) ||
		    !index_set_equal(&left->extra, &right.extra))
			return false;
	}
	return a->drifts->len == b->drifts->len;
}

void drift_snapshot_clear(struct drift_snapshot *snapshot)
{
	if (snapshot->drifts)
		g_array_unref(snapshot->drifts);
	*snapshot = (struct drift_snapshot){0};
}

/* A counter stops at zero, which leaves it short by whatever jobs held at that moment. */
static bool can_become(const struct movement *movement, int64_t from, int64_t to, bool clamping)
{
	if (from == to)
		return true;
	return clamping && from < to && to <= 0 && (uint64_t)-to >= movement->floor &&
	       is_sum_of_some((uint64_t)-to - movement->floor, movement->transients);
}

static bool amount_fits(const struct search *search, const struct movement *movement,
			int64_t effect, bool clamping)
{
	const int64_t before = movement->before.amount;
	const int64_t after = movement->after.amount;

	return can_become(movement, before + effect, after, clamping) ||
	       (effect > 0 && can_become(movement, before, after - effect, clamping)) ||
	       (search->rebuilt && can_become(movement, effect, after, clamping));
}

static enum fit devices_fit(const struct movement *movement, const struct hypothesis *tried,
			    uint32_t count)
{
	struct index_set missing =
		index_set_without(&movement->after.missing, &movement->before.missing);
	struct index_set extra = index_set_without(&movement->after.extra, &movement->before.extra);
	enum fit fit = FIT_WHOLLY;

	for (uint32_t i = 0; i < count; i++) {
		const struct holding *holding = tried[i].holding;
		const struct gres_total held =
			gres_list_total(&holding->share.gres, movement->gres_name);
		if (!holding->share.gres_known)
			return index_set_is_empty(tried[i].cause == CAUSE_MISSED_RELEASE ? &missing
											 : &extra)
				       ? FIT_WHOLLY
				       : FIT_NONE;
		if (!held.count)
			continue;
		if (tried[i].cause == CAUSE_MISSED_RELEASE) {
			if (held.has_devices &&
			    !index_set_overlaps(&held.devices, &movement->after.extra))
				fit = FIT_PARTLY;
			extra = held.has_devices ? index_set_without(&extra, &held.devices)
						 : (struct index_set){0};
			continue;
		}
		if (tried[i].cause == CAUSE_LOST_ON_REBUILD && holding->job) {
			if (!index_set_overlaps(&held.devices, &movement->after.missing))
				fit = FIT_PARTLY;
			/* A job that has lost a node is charged that node's devices instead. */
			if (job_record_resized(&holding->job->record))
				extra = (struct index_set){0};
		}
		missing = held.has_devices ? index_set_without(&missing, &held.devices)
					   : (struct index_set){0};
	}
	return index_set_is_empty(&missing) && index_set_is_empty(&extra) ? fit : FIT_NONE;
}

/* All that can be said of a job whose amount is unknown. */
static enum fit direction_fit(const struct search *search, const struct movement *movement,
			      enum cause cause)
{
	const int64_t start = search->rebuilt ? 0 : movement->before.amount;

	return !movement->needs_fault ||
			       (movement->after.amount > start) == (cause == CAUSE_MISSED_RELEASE)
		       ? FIT_WHOLLY
		       : FIT_NONE;
}

static enum fit movement_fit(const struct search *search, const struct movement *movement,
			     const struct hypothesis *tried, uint32_t count, bool clamping)
{
	int64_t effect = 0;
	int64_t still_held = 0;

	if (movement->balance->by_device)
		return devices_fit(movement, tried, count);
	for (uint32_t i = 0; i < count; i++) {
		const struct share *share = &tried[i].holding->share;
		const int64_t amount = (int64_t)share_amount(share, movement->balance->resource);
		if (!(movement->gres_name ? share->gres_known : share->memory_known))
			return direction_fit(search, movement, tried->cause);
		/* A job that has lost a node is charged what it had there, which can be any amount.
		 */
		if (movement->gres_name && amount && count == 1 && tried->holding->job &&
		    job_record_resized(&tried->holding->job->record))
			return movement->after.amount >= MIN(movement->before.amount, 0) - amount
				       ? FIT_WHOLLY
				       : FIT_NONE;
		effect += tried[i].cause == CAUSE_MISSED_RELEASE ? amount : -amount;
		still_held += tried[i].holding->job ? amount : 0;
	}
	/* A lost job that has not ended is among those that the counter is short of. */
	if (amount_fits(search, movement, effect,
			clamping && (!still_held || -movement->after.amount >= still_held)))
		return FIT_WHOLLY;
	return movement->needs_fault ? FIT_NONE : FIT_PARTLY;
}

static enum fit fit_of(const struct search *search, const struct hypothesis *tried, uint32_t count,
		       bool clamping)
{
	enum fit fit = FIT_WHOLLY;

	for (guint i = 0; i < search->movements->len && fit != FIT_NONE; i++) {
		const struct movement *movement =
			&g_array_index(search->movements, struct movement, i);
		const enum fit here = movement_fit(search, movement, tried, count, clamping);
		fit = MIN(fit, here);
	}
	return fit;
}

static bool was_in_window(const struct search *search, const struct holding *holding)
{
	return holding->began <= search->until.time &&
	       holding_presence(holding, search->from) != PRESENCE_NO;
}

static void measure_levels(const struct search *search, struct movement *movement,
			   const GPtrArray *holdings)
{
	for (guint i = 0; i < holdings->len; i++) {
		const struct holding *holding = holdings->pdata[i];
		const uint64_t amount = share_amount(&holding->share, movement->balance->resource);
		if (!amount || !was_in_window(search, holding))
			continue;
		if (holding->job && holding_presence(holding, search->from) == PRESENCE_YES)
			movement->floor += amount;
		else
			g_array_append_val(movement->transients, amount);
	}
}

static void movement_clear(void *data)
{
	g_array_unref(((struct movement *)data)->transients);
}

static void measure_movements(struct search *search)
{
	const struct diagnosis_input *input = search->input;
	const GArray *balances = input->comparison->balances;

	for (guint i = 0; i < balances->len; i++) {
		const struct balance *balance = &g_array_index(balances, struct balance, i);
		if (!is_diagnosable(balance))
			continue;
		struct movement movement = {
			.balance = balance,
			.gres_name = resource_gres_name(balance->resource),
			.before = drift_of(input->before, balance->resource),
			.after = drift_of(input->after, balance->resource),
			.transients = g_array_new(FALSE, FALSE, sizeof(uint64_t)),
			.needs_fault = true,
		};
		measure_levels(search, &movement, input->books->holders);
		measure_levels(search, &movement, input->books->departed);
		movement.needs_fault = movement_fit(search, &movement, NULL, 0, true) == FIT_NONE;
		g_array_append_val(search->movements, movement);
	}
}

static bool rebuild_in_window(const struct rebuild *rebuild, int64_t from, int64_t until)
{
	return rebuild->latest >= from && rebuild->earliest <= until;
}

/* Whether a rebuild in the window can have come while the holding lasted. */
static bool saw_rebuild(const struct search *search, int64_t began, int64_t ended)
{
	const GArray *recent = search->input->rebuilds->recent;

	for (guint i = 0; i < recent->len; i++) {
		const struct rebuild *rebuild = &g_array_index(recent, struct rebuild, i);
		if (rebuild->noticed_read > search->from.number &&
		    rebuild_in_window(rebuild, MAX(began, search->from.time),
				      MIN(ended, search->until.time)))
			return true;
	}
	return false;
}

static void propose(struct search *search, const struct holding *holding, enum cause cause,
		    bool late)
{
	const struct hypothesis hypothesis = {holding, cause, late};

	g_array_append_val(search->hypotheses, hypothesis);
}

static void gather_hypotheses(struct search *search)
{
	const struct subject_books *books = search->input->books;

	for (guint i = 0; i < books->holders->len; i++) {
		const struct holding *holding = books->holders->pdata[i];
		/* A job whose own record is wrong needs no rebuild to be miscounted. */
		if (!holding->job->record.inconsistency &&
		    saw_rebuild(search, holding->began, INT64_MAX))
			propose(search, holding, CAUSE_LOST_ON_REBUILD, false);
	}
	for (guint i = 0; i < books->departed->len; i++) {
		const struct holding *holding = books->departed->pdata[i];
		/* A job that ran for less than a second is not taken to have met a rebuild. */
		if (holding->began < holding->ended_latest &&
		    saw_rebuild(search, holding->began, holding->ended_latest))
			propose(search, holding, CAUSE_LOST_ON_REBUILD, false);
		if (holding->ended_earliest >
		    (search->input->proved_time ? search->input->proved_time : search->until.time))
			continue;
		if (was_in_window(search, holding))
			propose(search, holding, CAUSE_MISSED_RELEASE, false);
		propose(search, holding, CAUSE_DOUBLE_RELEASE,
			!holding->completing &&
				holding->completed + SECOND_RELEASE_SECONDS < search->from.time);
	}
}

static bool misjudged_among(struct read_stamp read, const GPtrArray *holdings)
{
	for (guint i = 0; i < holdings->len; i++) {
		const struct holding *holding = holdings->pdata[i];
		const bool ended_after = holding->job || holding->ended_earliest > read.time;
		if (!holding->job && holding->closed_read < read.number)
			continue;
		if (holding->opened_read < read.number ? !ended_after : holding->began <= read.time)
			return true;
	}
	return false;
}

bool drift_snapshot_misjudged(const struct drift_snapshot *snapshot,
			      const struct subject_books *books)
{
	return snapshot->read.number && !snapshot->all_jobs_known &&
	       (misjudged_among(snapshot->read, books->holders) ||
		misjudged_among(snapshot->read, books->departed));
}

static bool unplaced_run_could_fit(const struct search *search)
{
	const GArray *runs = search->input->ledger->unplaced;

	for (guint i = 0; i < runs->len; i++) {
		const struct unplaced_run *run = &g_array_index(runs, struct unplaced_run, i);
		const struct holding stand_in = {.share = {.memory_mb = run->memory_mb,
							   .memory_known = run->memory_mb != 0}};
		if (run->ended_latest + SECOND_RELEASE_SECONDS >= search->from.time &&
		    (fit_of(search, &(struct hypothesis){&stand_in, CAUSE_DOUBLE_RELEASE, false}, 1,
			    true) == FIT_WHOLLY ||
		     fit_of(search, &(struct hypothesis){&stand_in, CAUSE_MISSED_RELEASE, false}, 1,
			    true) == FIT_WHOLLY))
			return true;
	}
	return false;
}

/* Before 23.11 any release of a shared GPU marks it free, which is no fault of that job. */
static bool only_shared_devices_moved(const struct search *search)
{
	for (guint i = 0; i < search->movements->len; i++) {
		const struct movement *movement =
			&g_array_index(search->movements, struct movement, i);
		if (movement->needs_fault &&
		    !(movement->balance->by_device && gres_is_shared(movement->gres_name)))
			return false;
	}
	return true;
}

static bool history_is_whole(const struct search *search)
{
	const struct diagnosis_input *input = search->input;
	const int64_t from = search->from.time;

	return input->jobs_known_since <= from && input->books->forgotten_until < from &&
	       !unplaced_run_could_fit(search);
}

static void collect_fits(const struct search *search, enum fit wanted, bool late, GArray *fits)
{
	for (guint i = 0; i < search->hypotheses->len; i++) {
		const struct hypothesis *tried =
			&g_array_index(search->hypotheses, struct hypothesis, i);
		/* A release takes back everything; only a rebuild loses a part of a job. */
		if (tried->late != late ||
		    (wanted == FIT_PARTLY && tried->cause != CAUSE_LOST_ON_REBUILD))
			continue;
		if (fit_of(search, tried, 1, true) == wanted)
			g_array_append_val(fits, *tried);
	}
}

/* Two faults at once. Against a job that fits alone, only one defect striking twice counts, and
 * only if it gives the very amounts. */
static void collect_pairs(const struct search *search, bool as_rivals, GArray *fits)
{
	g_autoptr(GArray) unfit = g_array_new(FALSE, FALSE, sizeof(struct hypothesis));

	for (guint i = 0; i < search->hypotheses->len && unfit->len < PAIR_LIMIT; i++) {
		const struct hypothesis *tried =
			&g_array_index(search->hypotheses, struct hypothesis, i);
		if (!tried->late && tried->holding->share.memory_known &&
		    tried->holding->share.gres_known && fit_of(search, tried, 1, true) == FIT_NONE)
			g_array_append_val(unfit, *tried);
	}
	for (guint i = 0; i < unfit->len; i++) {
		for (guint k = 0; k < i; k++) {
			const struct hypothesis pair[] = {
				g_array_index(unfit, struct hypothesis, i),
				g_array_index(unfit, struct hypothesis, k)};
			if (pair[0].holding != pair[1].holding &&
			    (!as_rivals || pair[0].cause == pair[1].cause) &&
			    fit_of(search, pair, 2, !as_rivals) == FIT_WHOLLY)
				g_array_append_vals(fits, pair, 2);
		}
	}
}

static void conclude(const struct search *search, struct diagnosis *diagnosis)
{
	g_autoptr(GArray) fits = g_array_new(FALSE, FALSE, sizeof(struct hypothesis));

	collect_fits(search, FIT_WHOLLY, false, fits);
	if (!fits->len)
		collect_fits(search, FIT_WHOLLY, true, fits);
	const bool partly = !fits->len;
	if (partly)
		collect_fits(search, FIT_PARTLY, false, fits);
	const guint singles = fits->len;
	collect_pairs(search, singles > 0, fits);
	if (!fits->len)
		return;

	const struct hypothesis *first = &g_array_index(fits, struct hypothesis, 0);
	bool one_cause = true;
	for (guint i = 0; i < fits->len; i++) {
		const struct hypothesis *fit = &g_array_index(fits, struct hypothesis, i);
		one_cause &= fit->cause == first->cause;
		job_ids_add(diagnosis->candidates, fit->holding->job_id);
		if (!g_ptr_array_find(diagnosis->suspects, fit->holding, NULL))
			g_ptr_array_add(diagnosis->suspects, (void *)fit->holding);
	}
	/* No release by a job that we missed would have spared the other counters. */
	const bool unseen_job_could_fit = !(partly && singles) && !history_is_whole(search);
	if (unseen_job_could_fit ||
	    (first->cause != CAUSE_LOST_ON_REBUILD && only_shared_devices_moved(search)))
		return;
	if (one_cause)
		diagnosis->fault.cause = first->cause;
	if (singles && diagnosis->candidates->len == 1)
		diagnosis->fault.culprit = first->holding->job_id;
}

struct diagnosis diagnose(const struct diagnosis_input *input)
{
	g_autoptr(GArray) movements = g_array_new(FALSE, FALSE, sizeof(struct movement));
	g_autoptr(GArray) hypotheses = g_array_new(FALSE, FALSE, sizeof(struct hypothesis));
	const bool raced = drift_snapshot_misjudged(input->before, input->books);
	struct search search = {input,
				raced ? input->surely_before : input->before->read,
				input->after->read,
				false,
				movements,
				hypotheses};

	/* With no earlier comparison, the counters were last computed afresh at the last rebuild.
	 */
	if (!search.from.number)
		search.from.time = MIN(rebuilds_last(input->rebuilds)->earliest, search.until.time);
	search.rebuilt = saw_rebuild(&search, 0, INT64_MAX);
	g_array_set_clear_func(movements, movement_clear);
	measure_movements(&search);

	struct diagnosis diagnosis = {
		.fault.time = search.until.time,
		.candidates = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
		.suspects = g_ptr_array_new(),
		.resources = g_ptr_array_new(),
		.since = search.from.time,
	};
	for (guint i = 0; i < movements->len; i++) {
		const struct movement *movement = &g_array_index(movements, struct movement, i);
		if (movement->needs_fault)
			g_ptr_array_add(diagnosis.resources, (void *)movement->balance->resource);
	}
	diagnosis.is_fault = diagnosis.resources->len > 0;
	if (diagnosis.is_fault) {
		gather_hypotheses(&search);
		conclude(&search, &diagnosis);
	}
	return diagnosis;
}

void diagnosis_clear(struct diagnosis *diagnosis)
{
	g_clear_pointer(&diagnosis->candidates, g_array_unref);
	g_clear_pointer(&diagnosis->suspects, g_ptr_array_unref);
	g_clear_pointer(&diagnosis->resources, g_ptr_array_unref);
}

static void tell_story(struct finding *finding, const struct holding *holding)
{
	const struct job_record *record = holding->job ? &holding->job->record : NULL;
	const uint32_t job = holding->job_id;

	finding_note(finding, record ? record->start_time : holding->began, "job %u starts", job);
	if (record && job_record_resized(record))
		finding_note(finding, record->resize_time, "job %u is resized", job);
	if (record ? record->phase == JOB_PHASE_SUSPENDED : holding->suspended != 0)
		finding_note(finding, record ? record->suspend_time : holding->suspended,
			     "job %u is suspended", job);
	if (record)
		return;
	finding_note(finding, holding->ended_latest, "job %u ends and is due for release", job);
	if (holding->completing || holding->completed > holding->ended_latest + 1)
		finding_note(finding, holding->completed, "the Epilog (health check) of job %u %s",
			     job, holding->completing ? "is still running" : "has finished");
}

void diagnosis_apply(const struct diagnosis *diagnosis, const struct rebuilds *rebuilds,
		     struct finding *finding)
{
	const struct fault *fault = &diagnosis->fault;
	const bool first = finding->faults->len == 0;
	int64_t story_begins = diagnosis->since;

	finding->cause = first || finding->cause == fault->cause ? fault->cause : CAUSE_UNKNOWN;
	finding->culprit = first || finding->culprit == fault->culprit ? fault->culprit : 0;
	g_array_append_val(finding->faults, *fault);
	if (finding->faults->len > PAIR_LIMIT)
		g_array_remove_index(finding->faults, 1);
	for (guint i = 0; i < diagnosis->candidates->len; i++)
		job_ids_add(finding->candidates, g_array_index(diagnosis->candidates, uint32_t, i));

	for (guint i = 0; i < MIN(diagnosis->suspects->len, STORIES_TOLD); i++) {
		const struct holding *holding = diagnosis->suspects->pdata[i];
		tell_story(finding, holding);
		if (!holding->job)
			story_begins = MIN(story_begins, holding->ended_earliest);
	}
	for (guint i = 0; i < rebuilds->recent->len; i++) {
		const struct rebuild *rebuild = &g_array_index(rebuilds->recent, struct rebuild, i);
		if (rebuild_in_window(rebuild, story_begins, fault->time))
			finding_note(finding, MIN(rebuild->latest, fault->time),
				     "%s recomputes the counters",
				     rebuild_kind_phrases[rebuild->kind]);
	}
	finding_note(finding, fault->time,
		     first ? "the counter is first seen to differ"
			   : "the counter goes wrong once more");
}
