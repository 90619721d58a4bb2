#include "state/summary/cost_history.h"

#include "state/findings/incident_view.h"

enum {
	/* The first rounds after a gap take this long to prove a new amount. */
	PROOF_SECONDS = 30,
	/* A fault that showed more than this before the finding began was inherited by it. */
	OWN_FAULT_SECONDS = 5,
	/* A fault that took longer than this to show in the counter cost nothing meanwhile. */
	SHOWS_WITHIN_SECONDS = 120,
	SAMPLES_KEPT_BY_A_FINDING = 64, /* TIMELINE_LIMIT in findings/finding.c */
};

static const struct impact *impact_at(const struct cost_history *cost_history, guint i)
{
	return &g_array_index(cost_history->impacts, struct impact, i);
}

/* Empty for a finding that costs no capacity, such as one about an association or a QOS. */
static GArray *measures_of(const struct finding *finding)
{
	GArray *measures = g_array_new(FALSE, FALSE, sizeof(struct measure));

	if (finding_is_stuck(finding))
		FOR_EACH_STRUCT (const struct lost_amount, loss, finding->stuck.lost)
			g_array_append_val(measures, ((struct measure){loss->resource, LOSS_LOST}));
	if (finding_loss(finding) == LOSS_NONE)
		return measures;

	g_autofree char *name = finding_is_usage(finding)
					? g_strconcat("license/", finding->subject, NULL)
					: g_strdup(finding->resource);
	const char *resource = g_intern_string(name);

	g_array_append_val(measures, ((struct measure){resource, finding_loss(finding)}));
	if (finding_can_oversubscribe_license(finding))
		g_array_append_val(measures, ((struct measure){resource, LOSS_OVERSUBSCRIBED}));
	return measures;
}

/* Fills the impacts from the finding's own samples, for any time that the journal has none for. */
static void take_samples(struct cost_history *cost_history, const struct finding *finding)
{
	const GArray *samples = finding->counter.samples;

	cost_history->thinned = samples->len >= SAMPLES_KEPT_BY_A_FINDING;
	FOR_EACH_STRUCT (const struct sample, sample, samples) {
		const struct impact impact = impact_of_sample(finding, *sample);
		g_array_append_val(cost_history->impacts, impact);
	}
	if (!samples->len)
		g_array_append_val(
			cost_history->impacts,
			((struct impact){.amount = cost_history->last.amount,
					 .oversubscribed = cost_history->last.oversubscribed}));
}

/* When the finding's first fault happened. 0 if that is unknown, or if the fault showed before this
 * finding began, which means that it was inherited from another finding. */
static int64_t time_fault_struck(const struct finding *finding)
{
	const struct fault *fault =
		finding->faults->len ? &g_array_index(finding->faults, struct fault, 0) : NULL;

	return fault && fault->time >= finding->first_seen - OWN_FAULT_SECONDS
		       ? MIN(fault->struck, finding->first_seen)
		       : 0;
}

/* Something stuck has no samples. Its last amounts serve until the journal gives an impact. */
static void take_last_losses(struct cost_history *cost_history, const struct finding *finding)
{
	const struct impact impact = {
		.time = INT64_MAX,
		.lost = cost_history->last.lost ? g_array_ref(cost_history->last.lost) : NULL};

	cost_history->blocks_node = finding->stuck.blocks == BLOCKS_NODE;
	g_array_append_val(cost_history->impacts, impact);
}

struct cost_history *cost_history_create(const struct finding *finding)
{
	struct cost_history *cost_history = g_new(struct cost_history, 1);

	*cost_history = (struct cost_history){
		.id = finding->id,
		.incident = finding->incident,
		.kind = finding->kind,
		.cause = finding->cause,

		.weight = finding_weight(finding),
		.critical = finding_is_critical(finding),
		.can_be_cured = finding_is_damage(finding) || finding_is_stuck(finding),
		.defect = g_intern_string(finding->defect),
		.node = g_intern_string(finding->node),
		.measures = measures_of(finding),
		.struck = time_fault_struck(finding),
		.first_seen = finding->first_seen,
		.opened_at = finding->first_seen,
		.last_seen = finding->last_seen,
		.closed_at = finding->open ? 0 : finding->closed_at,
		.impacts = g_array_new(FALSE, FALSE, sizeof(struct impact)),
		.last = impact_of(finding),
		.noted_since = INT64_MAX,
	};
	g_array_set_clear_func(cost_history->impacts, impact_clear);
	if (finding_is_about_counter(finding))
		take_samples(cost_history, finding);
	if (finding_is_stuck(finding))
		take_last_losses(cost_history, finding);
	return cost_history;
}

void cost_history_free(void *data)
{
	struct cost_history *cost_history = data;

	impact_clear(&cost_history->last);
	g_array_unref(cost_history->impacts);
	g_array_unref(cost_history->measures);
	g_free(cost_history);
}

void cost_history_take_impact(struct cost_history *cost_history, struct impact impact)
{
	/* The journal's first impact replaces the samples from its time on. A full list of samples
	 * keeps its first half intact, so if fewer than that remain, none of them is missing. */
	if (cost_history->noted_since == INT64_MAX) {
		cost_history->noted_since = impact.time;
		while (cost_history->impacts->len &&
		       impact_at(cost_history, cost_history->impacts->len - 1)->time >= impact.time)
			g_array_remove_index(cost_history->impacts, cost_history->impacts->len - 1);
		cost_history->thinned &=
			cost_history->impacts->len >= SAMPLES_KEPT_BY_A_FINDING / 2;
	}
	if (cost_history->impacts->len) /* the clock can step back */
		impact.time = MAX(impact.time,
				  impact_at(cost_history, cost_history->impacts->len - 1)->time);
	g_array_append_val(cost_history->impacts, impact);
}

struct span cost_history_life(const struct cost_history *cost_history, const GArray *unseen,
			      int64_t now)
{
	const bool showed_at_once =
		cost_history->first_seen - cost_history->struck <= SHOWS_WITHIN_SECONDS;
	struct span life = {showed_at_once ? cost_history->struck : cost_history->first_seen,
			    cost_history->closed_at ? cost_history->closed_at : now};

	for (guint i = 0; i < unseen->len; i++) {
		const struct span gap = span_at(unseen, i);
		/* Count nothing from before or during a gap that preceded the first sighting. */
		if (gap.from < cost_history->first_seen)
			life.from = MAX(life.from, MIN(gap.until, cost_history->first_seen));
		/* End its life where sight was lost, unless it was seen again after the gap. Being
		 * closed at the first round is no such proof. */
		if (gap.until > cost_history->last_seen && gap.from < life.until)
			life.until = MAX(gap.from, cost_history->last_seen);
	}
	return life;
}

static uint64_t measured(const struct cost_history *cost_history, struct measure measure,
			 const struct impact *impact)
{
	const struct kind_traits *kind = &finding_kinds[cost_history->kind];

	if (kind->is_stuck)
		return impact_lost(impact, measure.resource);
	return measure.loss == kind->loss ? impact->amount : impact->oversubscribed;
}

/* The amount that held at that time. Before the first impact, it is that impact's. */
static uint64_t amount_at(const struct cost_history *cost_history, struct measure measure,
			  int64_t time)
{
	guint i = cost_history->impacts->len - 1;

	while (i && impact_at(cost_history, i)->time > time)
		i--;
	return measured(cost_history, measure, impact_at(cost_history, i));
}

/* The amount that the first rounds after a gap found. Only changes are stored, so without one it is
 * the amount from before the gap. */
static uint64_t amount_after(const struct cost_history *cost_history, struct measure measure,
			     struct span gap)
{
	const uint64_t before = amount_at(cost_history, measure, gap.from);

	FOR_EACH_STRUCT (const struct impact, impact, cost_history->impacts)
		if (impact->time >= gap.until && impact->time <= gap.until + PROOF_SECONDS &&
		    impact->time <= cost_history->last_seen &&
		    measured(cost_history, measure, impact) != before)
			return measured(cost_history, measure, impact);
	return before;
}

/* The time for which impact `i` holds. The first holds from the beginning, and the last to the
 * end. */
static struct span span_of_impact(const struct cost_history *cost_history, guint i)
{
	return (struct span){i ? impact_at(cost_history, i)->time : 0,
			     i + 1 < cost_history->impacts->len
				     ? impact_at(cost_history, i + 1)->time
				     : INT64_MAX};
}

/* The sum of each amount times the seconds of `span` for which it held. */
static double cost_in(const struct cost_history *cost_history, struct measure measure,
		      struct span span)
{
	double cost = 0;

	for (guint i = 0; i < cost_history->impacts->len; i++)
		cost += (double)measured(cost_history, measure, impact_at(cost_history, i)) *
			(double)span_overlap(span_of_impact(cost_history, i), span);
	return cost;
}

struct cost cost_history_sum(const struct cost_history *cost_history, struct measure measure,
			     struct span span, const GArray *unseen)
{
	g_autoptr(GArray) seen = spans_missing(unseen, span);
	struct cost cost = {0};

	for (guint i = 0; i < unseen->len; i++) {
		const struct span gap = span_at(unseen, i);
		if (span_overlap(gap, span))
			cost.unseen += (double)MIN(amount_at(cost_history, measure, gap.from),
						   amount_after(cost_history, measure, gap)) *
				       (double)span_overlap(gap, span);
	}
	cost.total = cost.unseen;
	for (guint i = 0; i < seen->len; i++)
		cost.total += cost_in(cost_history, measure, span_at(seen, i));
	return cost;
}

static void add_names(GHashTable *set, const GPtrArray *names)
{
	FOR_EACH_POINTER (char, name, names)
		g_hash_table_add(set, name);
}

bool cost_history_collect_users(const struct cost_history *cost_history, struct span span,
				GHashTable *at_risk, GHashTable *waiting)
{
	/* Without impacts in the journal, only the users in the stored finding are known. */
	if (cost_history->noted_since == INT64_MAX) {
		add_names(at_risk, cost_history->last.at_risk);
		add_names(waiting, cost_history->last.waiting);
	}
	for (guint i = 0; i < cost_history->impacts->len; i++) {
		const struct span held = span_of_impact(cost_history, i);
		if (held.from > span.until || held.until < span.from)
			continue;
		add_names(at_risk, impact_at(cost_history, i)->at_risk);
		add_names(waiting, impact_at(cost_history, i)->waiting);
	}
	/* Samples name no users, so all are known only if the journal's impacts begin in time. A
	 * finding without impacts has no users to miss. */
	return !cost_history->impacts->len ||
	       cost_history->noted_since <= MAX(span.from, cost_history->opened_at) + PROOF_SECONDS;
}
