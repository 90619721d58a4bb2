#include "state/summary/impact.h"

#include "state/findings/owners.h"

const char *const loss_names[] = {NULL, "lost", "undercounted", "oversubscribed"};

struct known_impact {
	uint64_t id;
	struct impact impact;
};

enum loss finding_loss(const struct finding *finding)
{
	if (!finding_has_amounts(finding) ||
	    (finding_is_usage(finding) && finding->counter.scope != scope_name_of_licenses()))
		return LOSS_NONE;
	return finding_traits(finding)->loss;
}

static uint64_t excess(uint64_t amount, uint64_t over)
{
	return amount > over ? amount - over : 0;
}

/* How much was given out twice, held beyond the capacity, leaked or undercounted. */
static uint64_t amount_of(const struct finding *finding, struct sample sample)
{
	if (finding->kind == FINDING_DOUBLE_BOOKED)
		return MAX(finding->counter.contested, 1); /* 0.1.0 did not store how many */
	if (finding->kind == FINDING_OVERCOMMIT)
		return excess(sample.ledger, finding->counter.capacity);
	return finding_kind_is_leak(finding->kind) ? excess(sample.controller, sample.ledger)
						   : excess(sample.ledger, sample.controller);
}

bool finding_has_impacts(const struct finding *finding)
{
	return finding_is_about_counter(finding) || finding_is_stuck(finding);
}

/* A licence has no `overcommit` finding; its undercount has the total as its limit. */
bool finding_can_oversubscribe_license(const struct finding *finding)
{
	return finding_loss(finding) == LOSS_UNDERCOUNTED && finding->usage &&
	       finding->usage->limit;
}

struct impact impact_of_sample(const struct finding *finding, struct sample sample)
{
	return (struct impact){
		.time = sample.time,
		.amount = finding_loss(finding) == LOSS_NONE ? 0 : amount_of(finding, sample),
		.oversubscribed = finding_can_oversubscribe_license(finding)
					  ? excess(sample.ledger, finding->counter.capacity)
					  : 0};
}

uint64_t impact_lost(const struct impact *impact, const char *resource)
{
	FOR_EACH_STRUCT (const struct lost_amount, loss, impact->lost)
		if (loss->resource == resource)
			return loss->amount;
	return 0;
}

void impact_add_lost(struct impact *impact, const char *resource, uint64_t amount)
{
	const struct lost_amount loss = {.resource = g_intern_string(resource), .amount = amount};

	if (!amount)
		return;
	if (!impact->lost)
		impact->lost = g_array_new(FALSE, FALSE, sizeof(struct lost_amount));
	g_array_append_val(impact->lost, loss);
}

/* Returns the array, or frees it and returns NULL if it is empty. */
static GPtrArray *unless_empty(GPtrArray *names)
{
	if (!names->len)
		g_clear_pointer(&names, g_ptr_array_unref);
	return names;
}

/* The users whose pending jobs the finding holds back, each once. A finding about a licence or a
 * limit also has a list of its own. */
static GPtrArray *waiting_users(const struct finding *finding)
{
	GPtrArray *users = finding_users_of(finding, finding_waiting_jobs(finding));

	for (guint i = 0; finding->usage && i < finding->usage->waiting_users->len; i++)
		if (!g_ptr_array_find(users, finding->usage->waiting_users->pdata[i], NULL))
			g_ptr_array_add(users, finding->usage->waiting_users->pdata[i]);
	return users;
}

struct impact impact_of(const struct finding *finding)
{
	struct impact impact = {0};

	if (finding_is_about_counter(finding))
		impact = impact_of_sample(finding, (struct sample){0, finding->counter.controller,
								   finding->counter.ledger});
	else if (finding_is_stuck(finding))
		FOR_EACH_STRUCT (const struct lost_amount, loss, finding->stuck.lost)
			impact_add_lost(&impact, loss->resource, loss->amount);
	else
		return impact;

	if (finding_puts_jobs_at_risk(finding))
		impact.at_risk = unless_empty(finding_users_of(finding, finding->jobs));
	impact.waiting = unless_empty(waiting_users(finding));
	return impact;
}

void impact_clear(void *data)
{
	struct impact *impact = data;

	g_clear_pointer(&impact->lost, g_array_unref);
	g_clear_pointer(&impact->at_risk, g_ptr_array_unref);
	g_clear_pointer(&impact->waiting, g_ptr_array_unref);
}

static void known_impact_free(void *known)
{
	impact_clear(&((struct known_impact *)known)->impact);
	g_free(known);
}

GHashTable *impacts_create(void)
{
	return g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, known_impact_free);
}

/* In any order. The names are interned, so their pointers can be compared. */
static bool same_names(GPtrArray *a, const GPtrArray *b)
{
	if (!a || !b)
		return !a && !b;
	FOR_EACH_POINTER (const char, name, b)
		if (!g_ptr_array_find(a, name, NULL))
			return false;
	return a->len == b->len;
}

static bool same_amounts(const struct impact *a, const struct impact *b)
{
	FOR_EACH_STRUCT (const struct lost_amount, loss, a->lost)
		if (loss->amount != impact_lost(b, loss->resource))
			return false;
	return (a->lost ? a->lost->len : 0) == (b->lost ? b->lost->len : 0) &&
	       a->amount == b->amount && a->oversubscribed == b->oversubscribed;
}

const struct impact *impacts_take(GHashTable *impacts, const struct finding *finding, int64_t now)
{
	if (!finding->open || !finding_has_impacts(finding)) {
		g_hash_table_remove(impacts, &finding->id);
		return NULL;
	}
	const struct known_impact *last = g_hash_table_lookup(impacts, &finding->id);
	struct impact impact = impact_of(finding);

	if (last && same_amounts(&last->impact, &impact) &&
	    same_names(last->impact.at_risk, impact.at_risk) &&
	    same_names(last->impact.waiting, impact.waiting)) {
		impact_clear(&impact);
		return NULL;
	}
	struct known_impact *known = g_new(struct known_impact, 1);
	impact.time = now;
	*known = (struct known_impact){finding->id, impact};
	g_hash_table_replace(impacts, &known->id, known);
	return &known->impact;
}
