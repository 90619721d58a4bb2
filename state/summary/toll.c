#include "state/summary/toll.h"

#include "state/findings/incident_view.h"

enum {
	/* The first rounds after a gap take this long to prove a new amount. */
	PROOF_SECONDS = 30,
	/* A fault that showed longer before a finding began is one that it inherited. */
	OWN_FAULT_SECONDS = 5,
	/* A fault that showed longer after it struck was hidden, and cost nothing meanwhile. */
	SHOWS_WITHIN_SECONDS = 120,
	SAMPLES_KEPT_BY_A_FINDING = 64,
};

static const struct impact *impact_at(const struct toll *toll, guint i)
{
	return &g_array_index(toll->impacts, struct impact, i);
}

static const char *resource_of(const struct finding *finding)
{
	if (!finding_is_usage(finding))
		return g_intern_string(finding->resource);
	g_autofree char *name = g_strconcat("license/", finding->subject, NULL);
	return finding->counter.scope == scope_name_of_licenses() ? g_intern_string(name) : NULL;
}

static void take_samples(struct toll *toll, const struct finding *finding)
{
	const GArray *samples = finding->counter.samples;

	toll->thinned = samples->len >= SAMPLES_KEPT_BY_A_FINDING;
	FOR_EACH_STRUCT (const struct sample, sample, samples) {
		const struct impact impact = impact_of_sample(finding, *sample);
		g_array_append_val(toll->impacts, impact);
	}
	if (!samples->len)
		g_array_append_val(toll->impacts, ((struct impact){.amount = toll->last.amount}));
}

static int64_t struck_of(const struct finding *finding)
{
	const struct fault *fault =
		finding->faults->len ? &g_array_index(finding->faults, struct fault, 0) : NULL;

	return fault && fault->time >= finding->first_seen - OWN_FAULT_SECONDS
		       ? MIN(fault->struck, finding->first_seen)
		       : 0;
}

struct toll *toll_create(const struct finding *finding)
{
	struct toll *toll = g_new(struct toll, 1);

	*toll = (struct toll){
		.id = finding->id,
		.incident = finding->incident,
		.kind = finding->kind,
		.cause = finding->cause,
		.loss = finding_loss(finding),
		.weight = finding_weight(finding),
		.critical = finding_is_critical(finding),
		.damage = finding_is_damage(finding),
		.defect = g_intern_string(finding->defect),
		.node = g_intern_string(finding->node),
		.resource = resource_of(finding),
		.struck = struck_of(finding),
		.first_seen = finding->first_seen,
		.opened_at = finding->first_seen,
		.last_seen = finding->last_seen,
		.closed_at = finding->open ? 0 : finding->closed_at,
		.impacts = g_array_new(FALSE, FALSE, sizeof(struct impact)),
		.last = impact_of(finding),
		.noted_since = INT64_MAX,
	};
	g_array_set_clear_func(toll->impacts, impact_clear);
	if (finding_is_about_counter(finding))
		take_samples(toll, finding);
	return toll;
}

void toll_free(void *data)
{
	struct toll *toll = data;

	impact_clear(&toll->last);
	g_array_unref(toll->impacts);
	g_free(toll);
}

void toll_take_impact(struct toll *toll, struct impact impact)
{
	if (toll->noted_since == INT64_MAX) {
		toll->noted_since = impact.time;
		while (toll->impacts->len &&
		       impact_at(toll, toll->impacts->len - 1)->time >= impact.time)
			g_array_remove_index(toll->impacts, toll->impacts->len - 1);
		toll->thinned &= toll->impacts->len >= SAMPLES_KEPT_BY_A_FINDING / 2;
	}
	if (toll->impacts->len) /* the clock can step back */
		impact.time = MAX(impact.time, impact_at(toll, toll->impacts->len - 1)->time);
	g_array_append_val(toll->impacts, impact);
}

struct span toll_life(const struct toll *toll, const GArray *unseen, int64_t now)
{
	const bool showed_at_once = toll->first_seen - toll->struck <= SHOWS_WITHIN_SECONDS;
	struct span life = {showed_at_once ? toll->struck : toll->first_seen,
			    toll->closed_at ? toll->closed_at : now};

	for (guint i = 0; i < unseen->len; i++) {
		const struct span gap = span_at(unseen, i);
		if (gap.from < toll->first_seen)
			life.from = MAX(life.from, MIN(gap.until, toll->first_seen));
		/* A finding that is closed at the first round was not proved in it. */
		if (gap.until > toll->last_seen && gap.from < life.until)
			life.until = MAX(gap.from, toll->last_seen);
	}
	return life;
}

static uint64_t amount_at(const struct toll *toll, int64_t time)
{
	guint i = toll->impacts->len - 1;

	while (i && impact_at(toll, i)->time > time)
		i--;
	return impact_at(toll, i)->amount;
}

/* The amount that the first rounds after a gap found. */
static uint64_t amount_after(const struct toll *toll, struct span gap)
{
	const uint64_t before = amount_at(toll, gap.from);

	FOR_EACH_STRUCT (const struct impact, impact, toll->impacts)
		if (impact->time >= gap.until && impact->time <= gap.until + PROOF_SECONDS &&
		    impact->time <= toll->last_seen && impact->amount != before)
			return impact->amount;
	return before;
}

/* The first holds from the beginning, and the last to the end. */
static struct span span_of_impact(const struct toll *toll, guint i)
{
	return (struct span){i ? impact_at(toll, i)->time : 0,
			     i + 1 < toll->impacts->len ? impact_at(toll, i + 1)->time : INT64_MAX};
}

static double cost_in(const struct toll *toll, struct span span)
{
	double cost = 0;

	for (guint i = 0; i < toll->impacts->len; i++)
		cost += (double)impact_at(toll, i)->amount *
			(double)span_overlap(span_of_impact(toll, i), span);
	return cost;
}

struct cost toll_cost(const struct toll *toll, struct span span, const GArray *unseen)
{
	g_autoptr(GArray) seen = spans_missing(unseen, span);
	struct cost cost = {0};

	for (guint i = 0; i < unseen->len; i++) {
		const struct span gap = span_at(unseen, i);
		if (span_overlap(gap, span))
			cost.unseen +=
				(double)MIN(amount_at(toll, gap.from), amount_after(toll, gap)) *
				(double)span_overlap(gap, span);
	}
	cost.total = cost.unseen;
	for (guint i = 0; i < seen->len; i++)
		cost.total += cost_in(toll, span_at(seen, i));
	return cost;
}

static void add_names(GHashTable *set, const GPtrArray *names)
{
	for (guint i = 0; names && i < names->len; i++)
		g_hash_table_add(set, names->pdata[i]);
}

bool toll_collect_users(const struct toll *toll, struct span span, GHashTable *at_risk,
			GHashTable *waiting)
{
	if (toll->noted_since == INT64_MAX) {
		add_names(at_risk, toll->last.at_risk);
		add_names(waiting, toll->last.waiting);
	}
	for (guint i = 0; i < toll->impacts->len; i++) {
		const struct span held = span_of_impact(toll, i);
		if (held.from > span.until || held.until < span.from)
			continue;
		add_names(at_risk, impact_at(toll, i)->at_risk);
		add_names(waiting, impact_at(toll, i)->waiting);
	}
	return !toll->impacts->len ||
	       toll->noted_since <= MAX(span.from, toll->opened_at) + PROOF_SECONDS;
}
