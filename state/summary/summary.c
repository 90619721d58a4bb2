#include "state/summary/summary.h"

#include <string.h>

/* What the findings of one incident come to. */
struct tally {
	const struct cost_history *leading; /* the finding that stands for the incident */
	GPtrArray *cost_histories;
	struct span span;  /* `until` is INT64_MAX while it is open */
	int64_t opened_at; /* of its first finding */
	int64_t struck;    /* when its first fault happened; INT64_MAX if not known */
	bool critical;
};

static void ignore_change(void *context G_GNUC_UNUSED, const struct finding *finding G_GNUC_UNUSED,
			  enum finding_change change G_GNUC_UNUSED)
{
}

static void cause_clear(void *row)
{
	g_hash_table_unref(((struct summary_cause *)row)->nodes);
}

struct summary *summary_create(struct span window, int64_t now)
{
	struct summary *summary = g_new(struct summary, 1);

	*summary = (struct summary){
		.window = {MIN(window.from, now), MIN(window.until, now)},
		.now = now,
		.runs = spans_create(),
		.changes = guarded_changes_create(),
		.causes = g_array_new(FALSE, FALSE, sizeof(struct summary_cause)),
		.resources = g_array_new(FALSE, FALSE, sizeof(struct summary_resource)),
		.at_risk = g_hash_table_new(NULL, NULL),
		.waiting = g_hash_table_new(NULL, NULL),
		.cost_histories =
			g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, cost_history_free),
		.blindness = spans_create(),
		.ungrouped = findings_create(1, ignore_change, NULL),
	};
	g_array_set_clear_func(summary->causes, cause_clear);
	return summary;
}

void summary_destroy(struct summary *summary)
{
	g_array_unref(summary->runs);
	g_array_unref(summary->changes);
	g_array_unref(summary->causes);
	g_array_unref(summary->resources);
	g_hash_table_unref(summary->at_risk);
	g_hash_table_unref(summary->waiting);
	g_hash_table_unref(summary->cost_histories);
	g_array_unref(summary->blindness);
	findings_destroy(summary->ungrouped);
	g_free(summary);
}

/* Whether nothing is audited during this `blind` finding. With other subjects the audit goes on. */
static bool stops_auditing(const struct finding *blind)
{
	static const char *const subjects[] = {"controller", "probe", "jobs", NULL};

	return blind->subject && g_strv_contains(subjects, blind->subject);
}

void summary_take_finding(struct summary *summary, struct finding *finding)
{
	/* A `blind` finding is no incident; it can only add to the time not seen. A finding that
	 * was given before is dropped. */
	if (finding->kind == FINDING_BLIND ||
	    g_hash_table_contains(summary->cost_histories, &finding->id)) {
		if (finding->kind == FINDING_BLIND && stops_auditing(finding))
			spans_add(summary->blindness,
				  (struct span){finding->first_seen,
						finding->open ? summary->now : finding->closed_at});
		finding_destroy(finding);
		return;
	}
	/* sledger 0.1.0 stored no incidents. findings_restore() works one out for such a finding,
	 * and takes the finding over. */
	const bool grouped = finding->incident != 0;
	if (!grouped)
		findings_restore(summary->ungrouped, finding);
	struct cost_history *cost_history = cost_history_create(finding);
	g_hash_table_insert(summary->cost_histories, &cost_history->id, cost_history);
	if (grouped)
		finding_destroy(finding);
}

void summary_take_impact(struct summary *summary, uint64_t finding, struct impact impact)
{
	struct cost_history *cost_history = g_hash_table_lookup(summary->cost_histories, &finding);

	if (cost_history)
		cost_history_take_impact(cost_history, impact);
	else
		impact_clear(&impact);
}

void summary_take_opening(struct summary *summary, uint64_t finding, int64_t time)
{
	struct cost_history *cost_history = g_hash_table_lookup(summary->cost_histories, &finding);

	if (cost_history)
		cost_history->opened_at = time;
}

static bool is_in_window(const struct summary *summary, int64_t time)
{
	return time >= summary->window.from && time <= summary->window.until;
}

void summary_take_repair(struct summary *summary, enum repair_action action,
			 enum repair_outcome outcome, int64_t time)
{
	if (is_in_window(summary, time))
		summary->repairs[action][outcome]++;
}

/* Sets how many seconds of the window the daemon was not running, or was running but blind. Returns
 * the spans of both, also outside the window, for the caller to free. */
static GArray *count_unseen_time(struct summary *summary)
{
	GArray *unseen = spans_missing(summary->runs, (struct span){0, summary->now});

	summary->not_running_seconds = spans_overlap(unseen, summary->window);
	for (guint i = 0; i < summary->blindness->len; i++)
		spans_add(unseen, span_at(summary->blindness, i));
	summary->blind_seconds =
		spans_overlap(unseen, summary->window) - summary->not_running_seconds;
	return unseen;
}

/* Finds or inserts the resource's row, keeping the rows sorted. `name` must be interned. */
static struct summary_resource *resource_row(struct summary *summary, const char *name)
{
	GArray *rows = summary->resources;
	guint at = 0;

	while (at < rows->len &&
	       strcmp(g_array_index(rows, struct summary_resource, at).name, name) < 0)
		at++;
	if (at == rows->len || g_array_index(rows, struct summary_resource, at).name != name)
		g_array_insert_val(rows, at, ((struct summary_resource){.name = name}));
	return &g_array_index(rows, struct summary_resource, at);
}

/* The parts of `span` that are not in the sums yet under that key, which it takes over. `counted`
 * has the spans that are, and gets this one. Two findings can tell of one loss: a GPU that is
 * double booked is often overcommitted too, and two stuck jobs can block one node. */
static GArray *claim_span(GHashTable *counted, char *key, struct span span)
{
	GArray *before = g_hash_table_lookup(counted, key);

	if (before) {
		g_free(key);
	} else {
		before = spans_create();
		g_hash_table_insert(counted, key, before);
	}

	GArray *fresh = spans_missing(before, span);

	spans_add(before, span);
	return fresh;
}

/* Findings that tell of one loss have the same key. */
static char *key_of_loss(const struct cost_history *cost_history, struct measure measure)
{
	const char *node = cost_history->node ? cost_history->node : "";

	if (!finding_kinds[cost_history->kind].is_stuck)
		return g_strdup_printf("%s %s %u %d", node, measure.resource, measure.loss,
				       cost_history->kind == FINDING_LOST_CAPACITY);
	/* A job's licences and its share of a node are in one finding only. */
	if (cost_history->blocks_node && !g_str_has_prefix(measure.resource, "license/"))
		return g_strdup_printf("%s %s blocked", node, measure.resource);
	return g_strdup_printf("%" G_GUINT64_FORMAT " %s", cost_history->id, measure.resource);
}

static void add_cost(struct summary *summary, const struct cost_history *cost_history,
		     struct measure measure, struct span span, const GArray *unseen)
{
	struct summary_resource *row = resource_row(summary, measure.resource);
	const struct cost cost = cost_history_sum(cost_history, measure, span, unseen);

	row->costs[measure.loss].total += cost.total;
	row->costs[measure.loss].unseen += cost.unseen;
	summary->approximate |= cost_history->thinned;
	for (uint32_t i = 0; measure.loss == LOSS_LOST && i < summary->periods.count; i++) {
		const struct span period = summary->periods.spans[i];
		const struct span part = {MAX(span.from, period.from),
					  MIN(span.until, period.until)};

		if (part.from < part.until)
			row->lost_by_period[i] +=
				cost_history_sum(cost_history, measure, part, unseen).total;
	}
}

static void array_free(void *array)
{
	g_array_unref(array);
}

/* Adds up what each finding cost within the window, and collects the users whom it hurt. */
static void count_costs(struct summary *summary, const GList *cost_histories, const GArray *unseen)
{
	g_autoptr(GHashTable) counted =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, array_free);

	for (const GList *link = cost_histories; link; link = link->next) {
		const struct cost_history *cost_history = link->data;
		const struct span life = cost_history_life(cost_history, unseen, summary->now);
		const struct span span = {MAX(life.from, summary->window.from),
					  MIN(life.until, summary->window.until)};
		if (span.from > span.until)
			continue;
		summary->users_missing |= !cost_history_collect_users(
			cost_history, span, summary->at_risk, summary->waiting);
		FOR_EACH_STRUCT (const struct measure, measure, cost_history->measures) {
			g_autoptr(GArray) fresh =
				claim_span(counted, key_of_loss(cost_history, *measure), span);

			FOR_EACH_STRUCT (const struct span, part, fresh)
				add_cost(summary, cost_history, *measure, *part, unseen);
		}
	}
}

static void tally_free(void *tally)
{
	g_ptr_array_unref(((struct tally *)tally)->cost_histories);
	g_free(tally);
}

/* Widens the incident's times to include the finding's, and lets the finding stand for the incident
 * if it has the highest weight so far. */
static void tally_add(struct tally *tally, struct cost_history *cost_history)
{
	g_ptr_array_add(tally->cost_histories, cost_history);
	if (cost_history->weight > tally->leading->weight)
		tally->leading = cost_history;
	tally->span.from = MIN(tally->span.from, cost_history->first_seen);
	tally->span.until = MAX(tally->span.until,
				cost_history->closed_at ? cost_history->closed_at : INT64_MAX);
	tally->opened_at = MIN(tally->opened_at, cost_history->opened_at);
	if (cost_history->struck)
		tally->struck = MIN(tally->struck, cost_history->struck);
	tally->critical |= cost_history->critical;
}

/* Groups the findings by incident: an array of struct tally, in the order of their first
 * findings. */
static GPtrArray *tally_incidents(const GList *cost_histories)
{
	g_autoptr(GHashTable) by_id = g_hash_table_new(g_int64_hash, g_int64_equal);
	GPtrArray *tallies = g_ptr_array_new_with_free_func(tally_free);

	for (const GList *link = cost_histories; link; link = link->next) {
		struct cost_history *cost_history = link->data;
		struct tally *tally = g_hash_table_lookup(by_id, &cost_history->incident);
		if (!tally) {
			tally = g_new(struct tally, 1);
			*tally = (struct tally){cost_history, g_ptr_array_new(), {INT64_MAX, 0},
						INT64_MAX,    INT64_MAX,         false};
			g_hash_table_insert(by_id, &cost_history->incident, tally);
			g_ptr_array_add(tallies, tally);
		}
		tally_add(tally, cost_history);
	}
	return tallies;
}

/* Finds or adds the row for the cause and defect of an incident's leading finding. One that is
 * about no counter goes by its kind, unless it is stuck for a known cause. */
static struct summary_cause *cause_row(struct summary *summary, const struct cost_history *leading)
{
	const struct kind_traits *kind = &finding_kinds[leading->kind];
	const bool has_cause = kind->counter != OF_NO_COUNTER ||
			       (kind->is_stuck && leading->cause != CAUSE_UNKNOWN);
	const char *cause = has_cause ? cause_names[leading->cause] : kind->name;
	GArray *rows = summary->causes;
	guint at = 0;

	while (at < rows->len &&
	       (g_array_index(rows, struct summary_cause, at).cause != cause ||
		g_array_index(rows, struct summary_cause, at).defect != leading->defect))
		at++;
	if (at == rows->len)
		g_array_append_val(rows,
				   ((struct summary_cause){.cause = cause,
							   .defect = leading->defect,
							   .nodes = g_hash_table_new(NULL, NULL)}));
	return &g_array_index(rows, struct summary_cause, at);
}

static void count_incident(struct summary *summary, const struct tally *tally)
{
	struct summary_cause *row = cause_row(summary, tally->leading);
	const bool open = tally->span.until > summary->window.until;

	summary->incidents++;
	summary->open += open;
	row->incidents++;
	row->open += open;
	row->critical += tally->critical;
	row->findings += tally->cost_histories->len;
	row->latest = tally->leading->incident;
	FOR_EACH_POINTER (const struct cost_history, cost_history, tally->cost_histories)
		if (cost_history->node)
			g_hash_table_add(row->nodes, (void *)cost_history->node);
}

static int compare_seconds(const void *a, const void *b)
{
	const int64_t left = *(const int64_t *)a;
	const int64_t right = *(const int64_t *)b;

	return (left > right) - (left < right);
}

/* The count, median and maximum of the delays. It sorts the array. */
static struct summary_delay delay_of(GArray *seconds)
{
	const guint count = seconds->len;

	if (!count)
		return (struct summary_delay){0};
	g_array_sort(seconds, compare_seconds);
	return (struct summary_delay){count,
				      (g_array_index(seconds, int64_t, (count - 1) / 2) +
				       g_array_index(seconds, int64_t, count / 2)) /
					      2,
				      g_array_index(seconds, int64_t, count - 1)};
}

static int compare_causes(const void *a, const void *b)
{
	const uint32_t left = ((const struct summary_cause *)a)->incidents;
	const uint32_t right = ((const struct summary_cause *)b)->incidents;

	return (left < right) - (left > right);
}

/* Counts by cause the incidents that were open at some time in the window, and works out how long
 * they took to detect and to cure. */
static void count_incidents(struct summary *summary, const GList *cost_histories)
{
	g_autoptr(GPtrArray) tallies = tally_incidents(cost_histories);
	g_autoptr(GArray) detections = g_array_new(FALSE, FALSE, sizeof(int64_t));
	g_autoptr(GArray) cures = g_array_new(FALSE, FALSE, sizeof(int64_t));
	const int64_t first_run = summary->runs->len ? span_at(summary->runs, 0).from : INT64_MAX;

	FOR_EACH_POINTER (const struct tally, tally, tallies) {
		if (tally->span.from > summary->window.until ||
		    tally->span.until < summary->window.from)
			continue;
		count_incident(summary, tally);
		/* A fault from before sledger first ran says nothing of how quick it is. */
		if (is_in_window(summary, tally->opened_at) && tally->struck <= tally->opened_at &&
		    tally->struck >= first_run)
			g_array_append_val(detections, (int64_t){tally->opened_at - tally->struck});
		if (tally->leading->can_be_cured && is_in_window(summary, tally->span.until))
			g_array_append_val(cures,
					   (int64_t){MAX(tally->span.until - tally->opened_at, 0)});
	}
	g_array_sort(summary->causes, compare_causes);
	summary->detection = delay_of(detections);
	summary->cure = delay_of(cures);
}

static int compare_cost_histories(const void *a, const void *b)
{
	const uint64_t left = ((const struct cost_history *)a)->id;
	const uint64_t right = ((const struct cost_history *)b)->id;

	return (left > right) - (left < right);
}

/* The shortest round length of which SUMMARY_PERIOD_LIMIT cover the span, wherever it begins. */
static int64_t period_length(struct span span)
{
	static const int64_t round_lengths[] = {5,    15,   60,    300,   900,
						3600, 7200, 21600, 43200, 86400};
	const int64_t least = (span.until - span.from) / (SUMMARY_PERIOD_LIMIT - 1) + 1;
	int64_t length = 1;

	for (size_t i = 0; i < G_N_ELEMENTS(round_lengths) && length < least; i++)
		length = round_lengths[i];
	return MAX((least + length - 1) / length * length, 1);
}

static void divide_window(struct summary *summary, const GList *cost_histories,
			  const GArray *unseen)
{
	struct summary_periods *periods = &summary->periods;
	struct span known = {summary->runs->len ? span_at(summary->runs, 0).from : INT64_MAX,
			     summary->window.until};

	/* A job can have been stuck since before sledgerd first ran. */
	for (const GList *link = cost_histories; link; link = link->next)
		known.from = MIN(known.from, ((const struct cost_history *)link->data)->first_seen);
	known.from = MAX(known.from, MAX(summary->window.from, 0));
	if (known.from >= known.until)
		return;

	const int64_t length = period_length(known);

	for (int64_t from = known.from - known.from % length; from < known.until; from += length) {
		const struct span span = {MAX(from, known.from), MIN(from + length, known.until)};

		g_assert(periods->count < SUMMARY_PERIOD_LIMIT);
		periods->spans[periods->count] = span;
		periods->unseen_seconds[periods->count++] = spans_overlap(unseen, span);
	}
}

static void drop_changes_outside_window(struct summary *summary)
{
	for (guint i = summary->changes->len; i-- > 0;)
		if (!is_in_window(summary,
				  g_array_index(summary->changes, struct guarded_change, i).time))
			g_array_remove_index(summary->changes, i);
}

void summary_finish(struct summary *summary)
{
	g_autoptr(GList) cost_histories = g_list_sort(
		g_hash_table_get_values(summary->cost_histories), compare_cost_histories);
	g_autoptr(GArray) unseen = count_unseen_time(summary);

	drop_changes_outside_window(summary);
	divide_window(summary, cost_histories, unseen);
	count_costs(summary, cost_histories, unseen);
	count_incidents(summary, cost_histories);
}
