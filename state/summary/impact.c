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

struct impact impact_of_sample(const struct finding *finding, struct sample sample)
{
	return (struct impact){
		.time = sample.time,
		.amount = finding_loss(finding) == LOSS_NONE ? 0 : amount_of(finding, sample)};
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
	else if (!finding_is_stuck(finding))
		return impact;

	if (finding_puts_jobs_at_risk(finding))
		impact.at_risk = unless_empty(finding_users_of(finding, finding->jobs));
	impact.waiting = unless_empty(waiting_users(finding));
	return impact;
}

void impact_clear(void *data)
{
	struct impact *impact = data;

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

const struct impact *impacts_take(GHashTable *impacts, const struct finding *finding, int64_t now)
{
	if (!finding->open || !finding_is_about_counter(finding)) {
		g_hash_table_remove(impacts, &finding->id);
		return NULL;
	}
	const struct known_impact *last = g_hash_table_lookup(impacts, &finding->id);
	struct impact impact = impact_of(finding);

	if (last && last->impact.amount == impact.amount &&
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
