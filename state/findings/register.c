/* The `findings` of finding.h: numbers them, opens and closes them, and keeps their incidents. */
#include "state/findings/grouping.h"

enum {
	CLOSED_LIMIT = 10000
};

/* The key in `open`, for the caller to free. Findings with the same key report the same thing, so
 * only one of them may be open. */
static char *identity(enum finding_kind kind, const char *scope, const char *node,
		      const char *resource, const char *subject)
{
	return g_strjoin("\n", finding_kinds[kind].name, scope, node ? node : "",
			 resource ? resource : "", subject ? subject : "", NULL);
}

/* A finding that is about no counter has no scope. It gets that of nodes, which
 * findings_find_open() looks under. */
static char *identity_of(const struct finding *finding)
{
	return identity(finding->kind,
			finding_is_about_counter(finding) ? finding->counter.scope
							  : scope_name_of_nodes(),
			finding->node, finding->resource, finding->subject);
}

struct findings *findings_create(uint64_t first_id, finding_listener *listener, void *context)
{
	struct findings *findings = g_new0(struct findings, 1);

	findings->open = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	findings->by_id = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, finding_free);
	findings->next_id = first_id;
	findings->grouping = grouping_create();
	findings->listener = listener;
	findings->context = context;
	return findings;
}

void findings_destroy(struct findings *findings)
{
	if (!findings)
		return;
	grouping_destroy(findings->grouping);
	g_queue_clear(&findings->closed);
	g_hash_table_unref(findings->open);
	g_hash_table_unref(findings->by_id);
	g_free(findings);
}

struct finding *findings_find_open(const struct findings *findings, enum finding_kind kind,
				   const char *node, const char *resource, const char *subject)
{
	g_autofree char *key = identity(kind, scope_name_of_nodes(), node, resource, subject);

	return g_hash_table_lookup(findings->open, key);
}

struct finding *findings_find_like(const struct findings *findings, const struct finding *finding)
{
	g_autofree char *key = identity_of(finding);

	return g_hash_table_lookup(findings->open, key);
}

struct finding *findings_find_id(const struct findings *findings, uint64_t id)
{
	return g_hash_table_lookup(findings->by_id, &id);
}

static int compare_ids(const void *a, const void *b)
{
	const uint64_t left = (*(const struct finding *const *)a)->id;
	const uint64_t right = (*(const struct finding *const *)b)->id;

	return (left > right) - (left < right);
}

GPtrArray *findings_list(const struct findings *findings, bool also_closed)
{
	GPtrArray *list = g_ptr_array_new();
	GHashTableIter each;
	void *finding = NULL;

	g_hash_table_iter_init(&each, also_closed ? findings->by_id : findings->open);
	while (g_hash_table_iter_next(&each, NULL, &finding))
		g_ptr_array_add(list, finding);
	g_ptr_array_sort(list, compare_ids);
	return list;
}

GPtrArray *findings_of_incident(const struct findings *findings, uint64_t incident)
{
	const GPtrArray *members = grouping_members(findings->grouping, incident);
	GPtrArray *list = g_ptr_array_new();

	FOR_EACH_POINTER (struct finding, finding, members)
		g_ptr_array_add(list, finding);
	g_ptr_array_sort(list, compare_ids);
	return list;
}

int64_t findings_complete_since(const struct findings *findings)
{
	return findings->closed.length < CLOSED_LIMIT
		       ? 0
		       : ((const struct finding *)findings->closed.head->data)->closed_at;
}

/* Remembers a closed finding, and frees the oldest one once there are more than CLOSED_LIMIT. */
static void keep_closed(struct findings *findings, struct finding *finding)
{
	g_queue_push_tail(&findings->closed, finding);
	if (findings->closed.length > CLOSED_LIMIT) {
		const struct finding *oldest = g_queue_pop_head(&findings->closed);
		grouping_forget(findings->grouping, oldest);
		g_hash_table_remove(findings->by_id, &oldest->id);
	}
}

static void add_to_register(struct findings *findings, struct finding *finding)
{
	findings->next_id = MAX(findings->next_id, finding->id + 1);
	g_hash_table_insert(findings->by_id, &finding->id, finding);
	if (finding->open)
		g_hash_table_insert(findings->open, identity_of(finding), finding);
	else
		keep_closed(findings, finding);
}

void findings_restore(struct findings *findings, struct finding *finding)
{
	if (findings_find_id(findings, finding->id)) {
		finding_destroy(finding);
		return;
	}
	grouping_restore(findings->grouping, finding);
	add_to_register(findings, finding);
}

/* Puts the finding in the right incident, then tells the listener of it and of every other finding
 * whose incident changed with it. */
static void regroup_and_tell(const struct findings *findings, struct finding *finding,
			     enum finding_change change)
{
	g_autoptr(GPtrArray) moved = grouping_place(findings->grouping, finding);

	findings->listener(findings->context, finding, change);
	FOR_EACH_POINTER (struct finding, other, moved)
		findings->listener(findings->context, other, FINDING_UPDATED);
}

void findings_open(struct findings *findings, struct finding *finding, int64_t now)
{
	g_assert(!finding->id && !findings_find_like(findings, finding));
	finding->id = findings->next_id;
	finding->open = true;
	finding->last_seen = now;
	if (!finding->first_seen)
		finding->first_seen = now;
	add_to_register(findings, finding);
	regroup_and_tell(findings, finding, FINDING_OPENED);
}

void findings_updated(const struct findings *findings, const struct finding *finding)
{
	struct finding *registered = findings_find_id(findings, finding->id);

	g_assert(registered == finding);
	regroup_and_tell(findings, registered, FINDING_UPDATED);
}

void findings_close(struct findings *findings, struct finding *finding, const char *resolution,
		    int64_t now)
{
	g_autofree char *key = identity_of(finding);

	g_assert(finding->open);
	g_hash_table_remove(findings->open, key);
	finding->open = false;
	finding->closed_at = now;
	finding_set_text(&finding->resolution, g_strdup(resolution));
	findings->listener(findings->context, finding, FINDING_CLOSED);
	keep_closed(findings, finding);
}
