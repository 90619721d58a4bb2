#include "state/rounds/planner.h"

enum {
	/* With so few jobs, reading them all costs about as much as reading a handful. */
	CHEAP_LISTING_RECORDS = 500,
	/* The safety net uses this fraction of the budget and leaves the rest for real doubts. */
	SAFETY_NET_SHARE = 8,
	CORES_SHARE = 2,          /* reads of cores get half of the budget */
	CORES_SAVINGS_MS = 30000, /* unused budget is kept for this long */
	READS_FOR_CORES = 3,      /* of one job: ours, and two by scontrol */
	HINT_LIMIT = 100000,
	DEBOUNCE_MS = 100, /* Slurm logs some events just before it acts on them */
	CONFIRM_MS = 1050, /* just over the second that must lie between two proofs */
	NEWS_GAP_MS = 500,
	ALARM_GAP_MS = 1000,
	RETRY_MS = 1000,
	FIRST_SINGLE_COST_US = 700,
	CHEAP_USAGE_RECORDS = 500,
	/* Usage is read, and followed by a listing, within a share of the budget. It takes more
	 * where that is needed to see a fault within a minute, and to verify all in ten. */
	USAGE_SHARE = 8,
	USAGE_WITHIN_MS = 60000,
	USAGE_LISTING_SHARE = 4,
	USAGE_LISTING_WITHIN_MS = 510000,
};

void planner_init(struct planner *planner, struct planner_settings settings)
{
	*planner = (struct planner){
		.settings = settings,
		.must_list = true,
		.hints = g_hash_table_new(NULL, NULL),
		.queue = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
		.cores_owed = g_hash_table_new(NULL, NULL),
		.cores_paid_ms = INT64_MIN / 2,
		.single_cost_us = FIRST_SINGLE_COST_US,
		.round_began_ms = INT64_MIN / 2,
		.usage_listed_ms = INT64_MIN / 2,
	};
}

void planner_clear(struct planner *planner)
{
	g_clear_pointer(&planner->hints, g_hash_table_unref);
	g_clear_pointer(&planner->queue, g_array_unref);
	g_clear_pointer(&planner->cores_owed, g_hash_table_unref);
}

void planner_hint(struct planner *planner, uint32_t job)
{
	if (g_hash_table_size(planner->hints) < HINT_LIMIT)
		g_hash_table_add(planner->hints, GUINT_TO_POINTER(job));
	else
		planner_demand_listing(planner);
}

void planner_demand_listing(struct planner *planner)
{
	planner->must_list = planner->demanded_since_asked = true;
}

void planner_wake(struct planner *planner, enum urgency urgency, int64_t now_ms)
{
	if (urgency <= planner->urgency)
		return;
	planner->urgency = urgency;
	planner->woken_ms = now_ms;
}

/* How long the budget takes to earn a read of that cost. Microseconds / permille gives ms. */
static int64_t earned_ms(const struct planner *planner, int64_t cost_us)
{
	return cost_us / MAX(planner->settings.budget_permille, 1);
}

bool planner_listing_is_cheap(const struct planner *planner)
{
	return planner->listing_records <= CHEAP_LISTING_RECORDS;
}

/* The time between reads of all jobs that would use the whole budget; 0 if they are cheap. */
static int64_t listing_gap_ms(const struct planner *planner)
{
	return planner_listing_is_cheap(planner) ? 0 : earned_ms(planner, planner->listing_cost_us);
}

int64_t planner_safety_net_ms(const struct planner *planner)
{
	return MAX(listing_gap_ms(planner) * SAFETY_NET_SHARE, planner->settings.interval_ms);
}

int64_t planner_usage_gap_ms(const struct planner *planner)
{
	const int64_t earned = earned_ms(planner, planner->usage_cost_us);
	/* Rounds come a little early or late, and more often than the interval after news. */
	const int64_t least = planner->settings.interval_ms * 3 / 4;

	if (planner->usage_records <= CHEAP_USAGE_RECORDS)
		return least;
	return MAX(MAX(MIN(earned * USAGE_SHARE, USAGE_WITHIN_MS), earned), least);
}

int64_t planner_usage_listing_gap_ms(const struct planner *planner)
{
	const int64_t earned = listing_gap_ms(planner);

	return MAX(MIN(earned * USAGE_LISTING_SHARE, USAGE_LISTING_WITHIN_MS), earned);
}

int64_t planner_leak_wait_ms(const struct planner *planner)
{
	/* While borrowing is allowed (see plan_jobs_after()), the listing comes in the next round
	 * at the latest. */
	return planner->round_ended_ms >= planner->borrow_after_ms
		       ? MIN(listing_gap_ms(planner), planner->settings.interval_ms)
		       : listing_gap_ms(planner) + planner->listing_debt_ms;
}

int64_t planner_extra_cost_us(const struct planner *planner, const struct read_result *result)
{
	return result->extra_reads * planner->single_cost_us +
	       result->extra_listings * planner->typical_listing_cost_us;
}

/* The wait for the next round, the wait for the second proof, and the two rounds themselves. */
int64_t planner_detection_ms(const struct planner *planner)
{
	const int64_t gap = rate_limit_earned_ms(planner->rate.limit, planner->last_round_requests);

	return MAX(planner->settings.interval_ms, gap) + MAX(CONFIRM_MS, gap) +
	       2 * planner->last_round_cost_us / 1000;
}

int64_t planner_throttled_ms(const struct planner *planner, const struct read_request *request)
{
	return rate_limit_earned_ms(planner->rate.limit,
				    request->job_count *
					    (request->kind == READ_CORES ? READS_FOR_CORES : 1));
}

/* When the next round would be due if there were no rate limit. */
static int64_t wanted_ms(const struct planner *planner)
{
	const int64_t began = planner->round_began_ms;
	int64_t due = began + planner->settings.interval_ms;

	if (planner->failed)
		return planner->round_ended_ms + RETRY_MS;
	if (planner->confirming)
		due = MIN(due, planner->nodes_read_ms + CONFIRM_MS);
	else if (planner->thorough_next)
		return began;
	if (planner->urgency == URGENCY_TIMER)
		return due;

	/* A round that the log brings forward may use half the budget; an alarm five times it. */
	const int64_t gap =
		planner->urgency == URGENCY_ALARM
			? MAX(ALARM_GAP_MS, earned_ms(planner, planner->nodes_cost_us) / 5)
			: MAX(NEWS_GAP_MS, 2 * earned_ms(planner, planner->last_round_cost_us));
	return MIN(due, MAX(began + gap, planner->woken_ms + DEBOUNCE_MS));
}

int64_t planner_due_ms(const struct planner *planner)
{
	return MAX(wanted_ms(planner), rate_meter_ready_ms(&planner->rate));
}

static int compare_descending(const void *a, const void *b)
{
	const uint32_t left = *(const uint32_t *)a;
	const uint32_t right = *(const uint32_t *)b;

	return (left < right) - (left > right);
}

/* Moves the ids into the queue, lowest last, since dequeue() takes them from the end. */
static void enqueue(struct planner *planner, GHashTable *ids)
{
	GHashTableIter each;
	void *key = NULL;

	for (g_hash_table_iter_init(&each, ids); g_hash_table_iter_next(&each, &key, NULL);) {
		const uint32_t id = GPOINTER_TO_UINT(key);
		g_array_append_val(planner->queue, id);
	}
	g_hash_table_remove_all(ids);
	g_array_sort(planner->queue, compare_descending);
}

/* Makes a request for the next batch of queued jobs. Returns false if none is left. */
static bool dequeue(struct planner *planner, struct read_request *request)
{
	GArray *queue = planner->queue;

	*request =
		(struct read_request){.kind = planner->step == STEP_CORES ? READ_CORES : READ_JOBS};
	while (queue->len && request->job_count < READ_BATCH_LIMIT) {
		request->job_ids[request->job_count++] =
			g_array_index(queue, uint32_t, queue->len - 1);
		g_array_set_size(queue, queue->len - 1);
	}
	return request->job_count > 0;
}

/* Whether to read all jobs at once, as the cheaper way, instead of these one by one. */
static bool prefers_listing(const struct planner *planner, GHashTable *singles)
{
	const int64_t count = g_hash_table_size(singles);

	/* The controller's part of the wait is about a half for one job, and a third for all. */
	return count > 0 &&
	       (planner_listing_is_cheap(planner) ||
		count * planner->single_cost_us / 2 >= planner->typical_listing_cost_us / 3);
}

/* Makes a request for all jobs, which covers the hinted ones too. `fresh`: "no change" will not do
 * as an answer. Returns true, for a plan_*() function to pass on. */
static bool ask_listing(struct planner *planner, bool fresh, struct read_request *request)
{
	*request =
		(struct read_request){.kind = READ_ALL_JOBS, .fresh = fresh || planner->must_list};
	planner->demanded_since_asked = false;
	g_hash_table_remove_all(planner->hints);
	return true;
}

/* Brings the jobs up to date before the nodes are read. Like each plan_*(), returns whether it has
 * a read to make; if not, its step is skipped. */
static bool plan_jobs_before(struct planner *planner, struct read_request *request)
{
	if (planner->must_list || planner_listing_is_cheap(planner))
		return ask_listing(planner, false, request);
	/* One listing after the nodes serves for both sides, since records carry their times. But
	 * those are whole seconds, and on a busy node exact amounts need a listing on each side. */
	if (prefers_listing(planner, planner->hints)) {
		planner->bracketing = planner->wants_exact_amounts || planner->confirming;
		return planner->bracketing && ask_listing(planner, false, request);
	}
	enqueue(planner, planner->hints);
	return dequeue(planner, request);
}

/* Whether the budget allows another read of all jobs for a difference in the usage. */
static bool usage_listing_is_earned(const struct planner *planner, int64_t now_ms)
{
	return now_ms - planner->usage_listed_ms >= planner_usage_listing_gap_ms(planner);
}

static bool usage_is_due(const struct planner *planner, int64_t now_ms)
{
	if (planner->thorough || planner->usage_urgent)
		return true;
	if (now_ms - planner->usage_read_ms >= planner_usage_gap_ms(planner))
		return true;
	/* A difference that waits for a listing is read again as soon as it may have one. */
	return planner->usage_wants_listing && usage_listing_is_earned(planner, now_ms);
}

static bool plan_usage(struct planner *planner, int64_t now_ms, struct read_request *request)
{
	/* An answer with only the changes builds on the last one, so after a failure ask for
	 * everything. */
	*request = (struct read_request){.kind = READ_USAGE, .fresh = !planner->usage_in_step};
	return planner->usage_applies && usage_is_due(planner, now_ms);
}

/* Whether a difference in the usage gets a read of all jobs now; notes if it wants one. On a large
 * cluster the subject must be in doubt twice running, since a race is over by the next round. */
static bool usage_gets_listing(struct planner *planner, const struct read_needs *needs,
			       int64_t now_ms)
{
	const bool wanted = planner_listing_is_cheap(planner) ? needs->usage_listing
							      : needs->usage_listing_again;

	if (planner->usage_read)
		planner->usage_wants_listing = wanted;
	return wanted && usage_listing_is_earned(planner, now_ms);
}

/* Reads the jobs that moved while the nodes were read, unless a listing will follow. They explain
 * most differences, and are due anyway. */
static bool plan_hints_after(struct planner *planner, struct read_request *request)
{
	if (planner->thorough || planner->bracketing || prefers_listing(planner, planner->hints))
		return false;
	enqueue(planner, planner->hints);
	return dequeue(planner, request);
}

/* Reads what the comparison still needs: all jobs if one of the reasons below holds, otherwise
 * single jobs. The safety net is a listing now and then for changes that nothing announced. */
static bool plan_jobs_after(struct planner *planner, int64_t now_ms, planner_survey *survey,
			    void *context, struct read_request *request)
{
	g_autoptr(GHashTable) jobs = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) cores = g_hash_table_new(NULL, NULL);
	struct read_needs needs = {.jobs = jobs, .cores = cores};
	const int64_t since_listing = now_ms - planner->listed_ms - planner->listing_debt_ms;

	survey(context, &needs);
	planner->wants_exact_amounts = needs.exact_amounts;
	if (usage_gets_listing(planner, &needs, now_ms))
		return ask_listing(planner, true, request);
	/* To confirm, ask for a full answer: "no change" rests on the controller's clock, which can
	 * step. */
	const bool fresh = planner->confirming || needs.usage_listing;
	if (planner->thorough || planner->bracketing || prefers_listing(planner, planner->hints))
		return ask_listing(planner, planner->thorough || fresh, request);
	const bool earned = needs.listing && since_listing >= listing_gap_ms(planner);
	const bool safety_net = planner_listing_is_cheap(planner)
					? needs.nodes_moved
					: since_listing >= planner_safety_net_ms(planner);
	if (earned || safety_net || needs.listing_to_confirm || prefers_listing(planner, jobs))
		return ask_listing(planner, fresh, request);
	/* Read all jobs ahead of the budget for a difference in its second round. A race would be
	 * over by now, so it is a leak, unless starts go unannounced. */
	planner->borrowing = (needs.listing_overdue || needs.usage_listing_overdue) &&
			     now_ms >= planner->borrow_after_ms;
	if (planner->borrowing)
		return ask_listing(planner, needs.usage_listing, request);
	enqueue(planner, jobs);
	return dequeue(planner, request);
}

/* For how many jobs the unspent budget allows the cores to be read now. */
static int64_t affordable_cores(const struct planner *planner, int64_t now_ms)
{
	const int64_t saved_us = MIN(now_ms - planner->cores_paid_ms, CORES_SAVINGS_MS) *
				 planner->settings.budget_permille / CORES_SHARE;

	return planner_listing_is_cheap(planner)
		       ? CHEAP_LISTING_RECORDS
		       : MIN(saved_us / MAX(READS_FOR_CORES * planner->single_cost_us, 1),
			     CHEAP_LISTING_RECORDS);
}

/* Moves ids until `into` has `limit` of them or `from` is empty. */
static void move_ids(GHashTable *from, GHashTable *into, int64_t limit)
{
	GHashTableIter each;
	void *id = NULL;

	for (g_hash_table_iter_init(&each, from);
	     g_hash_table_size(into) < limit && g_hash_table_iter_next(&each, &id, NULL);) {
		g_hash_table_add(into, id);
		g_hash_table_iter_remove(&each);
	}
}

/* Reads the cores of as many jobs as the budget allows, and keeps the rest for later. The jobs have
 * been read by now, so a difference that remains is no race. A node asks once for each time that it
 * changes, which also bounds the attempts where scontrol cannot tell. */
static bool plan_cores(struct planner *planner, int64_t now_ms, planner_survey *survey,
		       void *context, struct read_request *request)
{
	g_autoptr(GHashTable) jobs = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) wanted = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) chosen = g_hash_table_new(NULL, NULL);
	const int64_t affordable = affordable_cores(planner, now_ms);

	survey(context, &(struct read_needs){.jobs = jobs,
					     .cores = wanted,
					     .all_cores = planner_listing_is_cheap(planner)});
	/* Jobs wanted now go first, then those left from earlier rounds. The rest are owed. */
	move_ids(wanted, chosen, affordable);
	move_ids(planner->cores_owed, chosen, affordable);
	move_ids(wanted, planner->cores_owed, HINT_LIMIT);
	enqueue(planner, chosen);
	return dequeue(planner, request);
}

static void begin_round(struct planner *planner, int64_t now_ms)
{
	if (!planner->first_round_ms)
		planner->first_round_ms = now_ms;
	planner->rounds_held_back += rate_meter_ready_ms(&planner->rate) > wanted_ms(planner);
	planner->round_began_ms = now_ms;
	planner->round_requests = 0;
	planner->round_cost_us = 0;
	planner->bracketing = false;
	planner->borrowing = false;
	planner->usage_read = false;
	planner->urgency = URGENCY_TIMER;
	planner->failed = false;
	planner->thorough = planner->thorough_next;
	planner->thorough_next = false;
}

bool planner_next(struct planner *planner, int64_t now_ms, planner_survey *survey, void *context,
		  struct read_request *request)
{
	if (planner->step == STEP_IDLE && now_ms < planner_due_ms(planner))
		return false;
	bool planned = dequeue(planner, request);

	while (!planned && planner->step != STEP_JUDGE) {
		switch (++planner->step) {
		case STEP_FACTS:
			begin_round(planner, now_ms);
			*request = (struct read_request){.kind = READ_CONTROLLER,
							 .skips_usage = planner->skips_usage};
			planned = true;
			break;
		case STEP_JOBS_BEFORE:
			planned = !planner->jobs_hidden && plan_jobs_before(planner, request);
			break;
		case STEP_USAGE:
			planned = plan_usage(planner, now_ms, request);
			break;
		case STEP_NODES:
			*request = (struct read_request){.kind = READ_NODES};
			planned = true;
			break;
		case STEP_HINTS_AFTER:
			planned = !planner->jobs_hidden && plan_hints_after(planner, request);
			break;
		case STEP_JOBS_AFTER:
			planned = !planner->jobs_hidden &&
				  plan_jobs_after(planner, now_ms, survey, context, request);
			break;
		case STEP_CORES:
			planned = !planner->jobs_hidden &&
				  plan_cores(planner, now_ms, survey, context, request);
			break;
		default:
			break;
		}
	}
	return planned;
}

/* The new estimate of a cost. It rises at once, so that a struggling controller gets its rest, and
 * falls slowly. */
static int64_t blend_cautiously(int64_t estimate, int64_t sample)
{
	return sample > estimate ? sample : (estimate + sample) / 2;
}

/* The new estimate of a typical cost. It falls at once and rises slowly: a read that waited for a
 * lock did not cost the controller more. */
static int64_t blend_past_outliers(int64_t estimate, int64_t sample)
{
	return !estimate || sample < estimate ? sample : estimate + (sample - estimate) / 4;
}

/* Charges a read of cores, and the side reads of any request, to the part of the budget that is for
 * cores. Spending moves `cores_paid_ms` forward, which leaves less for affordable_cores(). */
static void charge_cores(struct planner *planner, const struct read_request *request,
			 const struct read_result *result, int64_t now_ms)
{
	const int64_t cost_us = planner_extra_cost_us(planner, result) +
				(request->kind == READ_CORES ? result->cost_us : 0);

	/* While a listing is forced, as when sledger starts, its lookups are not charged: they
	 * would hold up later reads of cores. */
	if (!planner->must_list)
		planner->cores_paid_ms = MAX(planner->cores_paid_ms, now_ms - CORES_SAVINGS_MS) +
					 CORES_SHARE * earned_ms(planner, cost_us);
}

/* Keeps a job that could not be read now for a later step of the same kind. */
static void postpone(struct planner *planner, uint32_t job)
{
	if (planner->step == STEP_CORES)
		g_hash_table_add(planner->cores_owed, GUINT_TO_POINTER(job));
	else
		planner_hint(planner, job);
}

/* Puts off the jobs of this request, and those still queued in its step. */
static void postpone_reads(struct planner *planner, const struct read_request *request)
{
	for (uint32_t i = 0; i < request->job_count; i++)
		postpone(planner, request->job_ids[i]);
	FOR_EACH_JOB_ID (job, planner->queue)
		postpone(planner, job);
	g_array_set_size(planner->queue, 0);
}

/* Ends the round after a failed read. What it still owed is kept for the retry, RETRY_MS later. */
static void abandon_round(struct planner *planner, const struct read_request *request,
			  int64_t now_ms)
{
	postpone_reads(planner, request);
	planner->must_list |= request->kind == READ_ALL_JOBS;
	planner->thorough_next |= planner->thorough;
	planner->failed = true;
	planner->round_ended_ms = now_ms;
	planner->step = STEP_IDLE;
}

/* Notes the end of a read of the usage. Its failure does not end the round: the nodes are still
 * audited. */
static void take_usage(struct planner *planner, const struct read_result *result, int64_t now_ms)
{
	planner->usage_read = planner->usage_in_step = !result->error;
	planner->usage_read_ms = now_ms;
	planner->usage_wants_listing = false;
	planner->usage_cost_us = blend_cautiously(planner->usage_cost_us, result->cost_us);
	if (!result->error)
		planner->usage_records = result->records;
}

void planner_take_result(struct planner *planner, const struct read_request *request,
			 const struct read_result *result, int64_t now_ms)
{
	const uint32_t requests = result->requests + result->extra_reads + result->extra_listings;
	const bool throttled =
		rate_meter_spend(&planner->rate, requests, now_ms - result->cost_us / 1000, now_ms);

	planner->round_requests += requests;
	if (request->kind == READ_USAGE) {
		take_usage(planner, result, now_ms);
		return;
	}
	if (result->error) {
		abandon_round(planner, request, now_ms);
		return;
	}
	planner->round_cost_us += result->cost_us + planner_extra_cost_us(planner, result);
	charge_cores(planner, request, result, now_ms);
	if (result->cores_postponed)
		postpone_reads(planner, request);
	switch (request->kind) {
	case READ_NODES:
		planner->nodes_read_ms = now_ms;
		planner->nodes_cost_us = result->cost_us;
		break;
	case READ_ALL_JOBS:
		planner->must_list = planner->demanded_since_asked;
		planner->listed_ms = now_ms;
		planner->listing_debt_ms = 0;
		/* "No change" tells nothing about what a full listing costs. */
		if (result->changes_only)
			break;
		if (planner->usage_read) {
			planner->usage_listed_ms = now_ms;
			planner->usage_wants_listing = false;
		}
		planner->listing_records = result->records;
		planner->listing_cost_us =
			blend_cautiously(planner->listing_cost_us, result->cost_us);
		planner->typical_listing_cost_us =
			blend_past_outliers(planner->typical_listing_cost_us, result->cost_us);
		break;
	case READ_JOBS:
		/* Time that libslurm slept under the rate limit cost the controller nothing.
		 * Counting it would make listings seem the cheaper way. */
		if (throttled)
			break;
		/* A moving average, in which a full batch has a weight of one quarter. */
		planner->single_cost_us +=
			(result->cost_us - planner->single_cost_us * request->job_count) /
			(4 * READ_BATCH_LIMIT);
		break;
	default:
		break;
	}
}

void planner_end_round(struct planner *planner, bool confirming, int64_t now_ms)
{
	/* A listing ahead of the budget that showed no leak delays the next one by its cost, and no
	 * other is taken early for one period of the safety net. */
	if (planner->borrowing && !confirming) {
		planner->listing_debt_ms = listing_gap_ms(planner);
		planner->borrow_after_ms = now_ms + planner_safety_net_ms(planner);
	}
	planner->step = STEP_IDLE;
	planner->confirming = confirming;
	planner->round_ended_ms = now_ms;
	planner->last_round_cost_us = planner->round_cost_us;
	planner->last_round_requests = planner->round_requests;
}
