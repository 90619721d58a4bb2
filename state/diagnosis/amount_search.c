#include "state/diagnosis/amount_search.h"

enum {
	PAIR_LIMIT = 64, /* hypotheses that are also tried two at a time */
};

/* A guess to be tried: this job was miscounted in this way. */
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
	uint64_t held_throughout; /* by the jobs that were there for the whole window */
	GArray *held_in_part;     /* of uint64_t: the amount of each other job in it */
	bool needs_fault;         /* neither a rebuild nor a stop at zero explains the change */
};

struct search {
	const struct amount_question *input;
	struct read_stamp from;
	struct read_stamp until;
	bool maybe_rebuilt;
	GArray *movements;
	GArray *hypotheses;
};

enum fit {
	FIT_NONE,
	FIT_PARTLY, /* explains what moved, but the job holds something else that did not move */
	FIT_WHOLLY,
};

static bool raises_counter(enum cause cause)
{
	return cause == CAUSE_MISSED_RELEASE || cause == CAUSE_DOUBLE_CHARGE;
}

/* A release takes back everything; the other causes can strike a part of a job. */
static bool is_release(enum cause cause)
{
	return cause == CAUSE_MISSED_RELEASE || cause == CAUSE_DOUBLE_RELEASE;
}

/* Whether a drift of `from` can turn into `to` with no further fault. With `may_stop_at_zero` a
 * shortfall can shrink: a counter that stops at zero is short by whatever jobs held at that moment,
 * which is `held_throughout` plus some of `held_in_part`. */
static bool drift_can_become(const struct movement *movement, int64_t from, int64_t to,
			     bool may_stop_at_zero)
{
	if (from == to)
		return true;
	const bool shortfall_shrank = from < to && to <= 0;

	return may_stop_at_zero && shortfall_shrank && (uint64_t)-to >= movement->held_throughout &&
	       is_sum_of_some((uint64_t)-to - movement->held_throughout, movement->held_in_part);
}

/* Whether a fault that moves the counter by `effect` explains its change. The fault can have come
 * before a stop at zero, after one, or after a rebuild that wiped out the earlier drift. */
static bool amount_fits(const struct search *search, const struct movement *movement,
			int64_t effect, bool may_stop_at_zero)
{
	const int64_t before = movement->before.amount;
	const int64_t after = movement->after.amount;

	return drift_can_become(movement, before + effect, after, may_stop_at_zero) ||
	       (effect > 0 &&
		drift_can_become(movement, before, after - effect, may_stop_at_zero)) ||
	       (search->maybe_rebuilt &&
		drift_can_become(movement, effect, after, may_stop_at_zero));
}

/* For a counter that lists devices: each newly missing one must be of a job that was lost or
 * released too often, and each newly extra one of a job that was kept or charged twice. Each of the
 * `count` hypotheses strikes its job's devices off those two sets, and none may be left. A job
 * whose devices are unknown can stand for any. */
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
			return index_set_is_empty(raises_counter(tried[i].cause) ? &missing
										 : &extra)
				       ? FIT_WHOLLY
				       : FIT_NONE;
		if (held.count == 0)
			continue;
		if (raises_counter(tried[i].cause)) {
			if (held.has_devices &&
			    !index_set_overlaps(&held.devices, &movement->after.extra))
				fit = FIT_PARTLY;
			extra = held.has_devices ? index_set_without(&extra, &held.devices)
						 : (struct index_set){0};
			continue;
		}
		if (holding->job && !index_set_overlaps(&held.devices, &movement->after.missing))
			fit = FIT_PARTLY;
		missing = held.has_devices ? index_set_without(&missing, &held.devices)
					   : (struct index_set){0};
	}
	return index_set_is_empty(&missing) && index_set_is_empty(&extra) ? fit : FIT_NONE;
}

/* For a job whose amount is unknown: checks only that the counter moved the way the cause would. */
static enum fit direction_fit(const struct search *search, const struct movement *movement,
			      enum cause cause)
{
	const int64_t start = search->maybe_rebuilt ? 0 : movement->before.amount;

	return !movement->needs_fault || (movement->after.amount > start) == raises_counter(cause)
		       ? FIT_WHOLLY
		       : FIT_NONE;
}

/* How well the `count` hypotheses in `tried` together explain one counter. With a count of 0 it
 * tells whether the change needs no fault at all. */
static enum fit movement_fit(const struct search *search, const struct movement *movement,
			     const struct hypothesis *tried, uint32_t count, bool may_stop_at_zero)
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
		effect += raises_counter(tried[i].cause) ? amount : -amount;
		still_held += tried[i].holding->job && !raises_counter(tried[i].cause) ? amount : 0;
	}
	/* Allow a stop at zero only if the counter is short by at least what the lost jobs still
	 * hold: one that has not ended is among those that it is short of. */
	if (amount_fits(search, movement, effect,
			may_stop_at_zero &&
				(still_held == 0 || -movement->after.amount >= still_held)))
		return FIT_WHOLLY;
	return movement->needs_fault ? FIT_NONE : FIT_PARTLY;
}

/* How well `count` faults together explain all the counters: the worst of their fits. */
static enum fit fit_of(const struct search *search, const struct hypothesis *tried, uint32_t count,
		       bool may_stop_at_zero)
{
	enum fit fit = FIT_WHOLLY;

	for (guint i = 0; i < search->movements->len && fit != FIT_NONE; i++) {
		const struct movement *movement =
			&g_array_index(search->movements, struct movement, i);
		const enum fit here =
			movement_fit(search, movement, tried, count, may_stop_at_zero);
		fit = MIN(fit, here);
	}
	return fit;
}

static bool was_in_window(const struct search *search, const struct holding *holding)
{
	return holding->began <= search->until.time &&
	       holding_presence(holding, search->from) != PRESENCE_NO;
}

/* Adds the holdings' amounts to `held_throughout` or `held_in_part`, for drift_can_become(). */
static void measure_levels(const struct search *search, struct movement *movement,
			   const GPtrArray *holdings)
{
	FOR_EACH_POINTER (const struct holding, holding, holdings) {
		const uint64_t amount = share_amount(&holding->share, movement->balance->resource);
		if (amount == 0 || !was_in_window(search, holding))
			continue;
		if (holding->job && holding_presence(holding, search->from) == PRESENCE_YES)
			movement->held_throughout += amount;
		else
			g_array_append_val(movement->held_in_part, amount);
	}
}

static void movement_clear(void *data)
{
	g_array_unref(((struct movement *)data)->held_in_part);
}

/* Notes how each counter that is still to be explained has changed, and whether that takes a
 * fault. */
static void measure_movements(struct search *search)
{
	const struct amount_question *input = search->input;
	const GArray *balances = input->live->comparison->balances;

	FOR_EACH_STRUCT (const struct balance, balance, balances) {
		if (!drift_snapshot_covers(balance) ||
		    g_ptr_array_find(input->explained, balance->resource, NULL))
			continue;
		struct movement movement = {
			.balance = balance,
			.gres_name = resource_gres_name(balance->resource),
			.before = drift_snapshot_find(input->before, balance->resource),
			.after = drift_snapshot_find(input->after, balance->resource),
			.held_in_part = g_array_new(FALSE, FALSE, sizeof(uint64_t)),
			.needs_fault = true,
		};
		measure_levels(search, &movement, input->live->books->holders);
		measure_levels(search, &movement, input->live->books->departed);
		movement.needs_fault = movement_fit(search, &movement, NULL, 0, true) == FIT_NONE;
		g_array_append_val(search->movements, movement);
	}
}

/* Whether a rebuild can have come in the window, between `began` and `ended`. */
static bool may_have_met_rebuild(const struct search *search, int64_t began, int64_t ended)
{
	return rebuilds_between(search->input->live->rebuilds, MAX(began, search->from.time),
				MIN(ended, search->until.time), search->from.number);
}

static void propose(struct search *search, const struct holding *holding, enum cause cause,
		    bool late)
{
	const struct hypothesis hypothesis = {holding, cause, late};

	g_array_append_val(search->hypotheses, hypothesis);
}

/* 0 stands for never. A second's margin, since Slurm takes the time a little before it acts. */
static bool is_in_window(const struct search *search, int64_t time)
{
	return time && time + 1 >= search->from.time && time <= search->until.time;
}

/* Adds the faults that a job which is still there can have met in the window: at a rebuild, a
 * resize, a suspend or a resume. */
static void propose_for_holder(struct search *search, const struct holding *holding)
{
	const struct job_record *record = &holding->job->record;
	/* The turns of gang scheduling leave the counters alone. */
	const bool suspended_or_resumed = !search->input->live->facts->gang &&
					  record->suspend_time >= record->start_time &&
					  is_in_window(search, record->suspend_time);
	const bool resumed = suspended_or_resumed && record->phase == JOB_PHASE_RUNNING;
	const bool resized =
		job_record_resized(record) && is_in_window(search, record->resize_time);

	/* Do not blame a rebuild if the job's own record is wrong: it needs none to be
	 * miscounted. */
	if (!record->inconsistency && may_have_met_rebuild(search, holding->began, INT64_MAX))
		propose(search, holding, CAUSE_LOST_ON_REBUILD, false);
	else if (resized)
		propose(search, holding, CAUSE_LOST_ON_RESIZE, false);
	else if (suspended_or_resumed)
		propose(search, holding, resumed ? CAUSE_LOST_ON_RESUME : CAUSE_EARLY_RELEASE,
			false);
	if (resized || resumed)
		propose(search, holding, CAUSE_DOUBLE_CHARGE, false);
}

/* Lists every fault that a present or departed job can have met in the window. */
static void gather_hypotheses(struct search *search)
{
	const struct subject_books *books = search->input->live->books;

	FOR_EACH_POINTER (const struct holding, holding, books->holders)
		propose_for_holder(search, holding);
	FOR_EACH_POINTER (const struct holding, holding, books->departed) {
		/* A job that ran for less than a second is not taken to have met a rebuild. */
		if (holding->began < holding->ended_latest &&
		    may_have_met_rebuild(search, holding->began, holding->ended_latest))
			propose(search, holding, CAUSE_LOST_ON_REBUILD, false);
		/* A job that left after the fault had shown cannot have caused it by leaving. */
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

/* Whether a wrong release of a job whose nodes we never learnt would explain the change too. */
static bool unplaced_run_could_fit(const struct search *search)
{
	const GArray *runs = search->input->live->ledger->unplaced;

	FOR_EACH_STRUCT (const struct unplaced_run, run, runs) {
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

/* Whether the books have every job that could explain the change: all that ended in the window were
 * read, none has been forgotten, and none whose nodes are unknown would fit. */
static bool unseen_jobs_ruled_out(const struct search *search)
{
	const struct amount_question *input = search->input;
	const int64_t from = search->from.time;

	return input->jobs_known_since <= from && input->live->books->forgotten_until < from &&
	       !unplaced_run_could_fit(search);
}

/* Adds to `fits` the single hypotheses that fit exactly as well as `wanted`: the `late` ones, or
 * the others. A wrong release moves all the job's counters, so it may not fit partly. */
static void collect_fits(const struct search *search, enum fit wanted, bool late, GArray *fits)
{
	FOR_EACH_STRUCT (const struct hypothesis, tried, search->hypotheses) {
		if (tried->late != late || (wanted == FIT_PARTLY && is_release(tried->cause)))
			continue;
		if (fit_of(search, tried, 1, true) == wanted)
			g_array_append_val(fits, *tried);
	}
}

/* Adds the pairs of faults that fit together but not alone. `as_rivals` means that a single job
 * fits already; then a pair counts only if both have the same cause and their amounts fit without a
 * stop at zero. */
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
			const bool eligible = pair[0].holding != pair[1].holding &&
					      (!as_rivals || pair[0].cause == pair[1].cause);
			if (eligible && fit_of(search, pair, 2, !as_rivals) == FIT_WHOLLY)
				g_array_append_vals(fits, pair, 2);
		}
	}
}

/* Whether the job's amount was read for a counter that needs a fault. An unread one fits
 * anything. */
static bool fits_by_amount(const struct search *search, const struct holding *holding)
{
	FOR_EACH_STRUCT (const struct movement, movement, search->movements)
		if (movement->needs_fault &&
		    diagnosis_knows_amount(holding, movement->balance->resource))
			return true;
	return false;
}

/* Proposes the hypotheses that fit best: those that fit wholly, else late second releases, else
 * partial fits, and pairs beside any of these. Returns whether a single job fits the exact amounts,
 * other than by a late second release. */
static bool conclude(const struct search *search, struct diagnosis *diagnosis)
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
		return false;

	bool by_amount = false;
	FOR_EACH_STRUCT (const struct hypothesis, fit, fits)
		by_amount |= fits_by_amount(search, fit->holding);
	/* A partial fit rules out a job that we missed: its release would have moved the other
	 * counters too. */
	const bool unseen_job_could_fit =
		!(partly && singles > 0) && !unseen_jobs_ruled_out(search);
	const bool conclusive = by_amount && !unseen_job_could_fit;
	FOR_EACH_STRUCT (const struct hypothesis, fit, fits)
		diagnosis_propose(diagnosis,
				  (struct candidate){fit->holding->job_id, fit->holding,
						     conclusive ? fit->cause : CAUSE_UNKNOWN, NULL,
						     conclusive && singles > 0});
	return by_amount && singles > 0 && !partly &&
	       !g_array_index(fits, struct hypothesis, 0).late;
}

static struct search search_begin(const struct amount_question *question)
{
	struct search search = {question,
				question->from,
				question->after->read,
				false,
				g_array_new(FALSE, FALSE, sizeof(struct movement)),
				g_array_new(FALSE, FALSE, sizeof(struct hypothesis))};

	search.maybe_rebuilt = may_have_met_rebuild(&search, 0, INT64_MAX);
	g_array_set_clear_func(search.movements, movement_clear);
	measure_movements(&search);
	return search;
}

static void search_end(const struct search *search)
{
	g_array_unref(search->movements);
	g_array_unref(search->hypotheses);
}

static void list_faulty(const struct search *search, GPtrArray *resources)
{
	FOR_EACH_STRUCT (const struct movement, movement, search->movements)
		if (movement->needs_fault)
			g_ptr_array_add(resources, (void *)movement->balance->resource);
}

GPtrArray *amount_search_faulty_resources(const struct amount_question *question)
{
	const struct search search = search_begin(question);
	GPtrArray *resources = g_ptr_array_new();

	list_faulty(&search, resources);
	search_end(&search);
	return resources;
}

bool amount_search(const struct amount_question *question, GPtrArray *diagnoses)
{
	struct search search = search_begin(question);
	struct diagnosis *diagnosis = diagnoses_add(diagnoses, search.from, search.until);
	bool fits = false;

	list_faulty(&search, diagnosis->resources);
	if (diagnosis->resources->len) {
		gather_hypotheses(&search);
		fits = conclude(&search, diagnosis);
	} else {
		g_ptr_array_remove(diagnoses, diagnosis);
	}
	search_end(&search);
	return fits;
}
