#include "state/alerts/silences.h"

const struct field silence_fields[] = {
	FIELD(silence, id, AMOUNT, .empty = EMPTY_AS_NULL),
	{.key = "nodes", .type = FIELD_COMPUTED},
	FIELD(silence, since, NUMBER, .empty = EMPTY_WRITTEN),
	FIELD(silence, until, NUMBER, .empty = EMPTY_WRITTEN),
	FIELD(silence, user, TEXT, .empty = EMPTY_AS_NULL),
	FIELD(silence, note, TEXT, .empty = EMPTY_AS_NULL),
	{0},
};

struct silence *silence_create(uint64_t id, const GPtrArray *nodes)
{
	struct silence *silence = g_new0(struct silence, 1);

	silence->id = id;
	silence->nodes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	FOR_EACH_POINTER (const char, node, nodes)
		g_hash_table_add(silence->nodes, g_strdup(node));
	return silence;
}

void silence_free(void *data)
{
	struct silence *silence = data;

	if (!silence)
		return;
	g_hash_table_unref(silence->nodes);
	fields_clear(silence, silence_fields);
	g_free(silence);
}

GPtrArray *silences_create(void)
{
	return g_ptr_array_new_with_free_func(silence_free);
}

/* Whether it silences nothing, as when its id or all of its nodes have been split off. */
static bool is_empty(const struct silence *silence)
{
	return !silence->id && !g_hash_table_size(silence->nodes);
}

/* Moves the id or the nodes that `target` also names out of `silence`, into a new silence with the
 * same times, user and note. That one is empty if they have nothing in common. */
static struct silence *split_off(struct silence *silence, const struct silence *target)
{
	struct silence *part = silence_create(0, NULL);
	GHashTableIter each;
	void *node = NULL;

	part->since = silence->since;
	part->until = silence->until;
	part->user = g_strdup(silence->user);
	part->note = g_strdup(silence->note);
	if (silence->id == target->id) {
		part->id = silence->id;
		silence->id = 0;
	}
	for (g_hash_table_iter_init(&each, silence->nodes);
	     g_hash_table_iter_next(&each, &node, NULL);) {
		if (!g_hash_table_contains(target->nodes, node))
			continue;
		g_hash_table_iter_steal(&each);
		g_hash_table_add(part->nodes, node);
	}
	return part;
}

GPtrArray *silences_lift(GPtrArray *silences, const struct silence *target)
{
	GPtrArray *lifted = silences_create();

	for (guint i = silences->len; i-- > 0;) {
		struct silence *part = split_off(silences->pdata[i], target);
		if (is_empty(part))
			silence_free(part);
		else
			g_ptr_array_insert(lifted, 0, part);
		if (is_empty(silences->pdata[i]))
			g_ptr_array_remove_index(silences, i);
	}
	return lifted;
}

void silences_add(GPtrArray *silences, struct silence *silence)
{
	g_ptr_array_unref(silences_lift(silences, silence));
	g_ptr_array_add(silences, silence);
}

void silences_restore(GPtrArray *silences, struct silence *silence)
{
	FOR_EACH_POINTER (const struct silence, other, silences)
		silence_free(split_off(silence, other));
	if (is_empty(silence))
		silence_free(silence);
	else
		g_ptr_array_add(silences, silence);
}

GPtrArray *silences_expire(GPtrArray *silences, int64_t now)
{
	GPtrArray *ended = silences_create();

	for (guint i = silences->len; i-- > 0;) {
		if (((const struct silence *)silences->pdata[i])->until > now)
			continue;
		g_ptr_array_insert(ended, 0, g_steal_pointer(&silences->pdata[i]));
		g_ptr_array_remove_index(silences, i);
	}
	return ended;
}

bool silences_cover_node(const GPtrArray *silences, const char *node)
{
	for (guint i = 0; node && i < silences->len; i++)
		if (g_hash_table_contains(((const struct silence *)silences->pdata[i])->nodes,
					  node))
			return true;
	return false;
}

bool silences_cover(const GPtrArray *silences, const struct finding *finding)
{
	if (finding->kind == FINDING_BLIND)
		return false;
	FOR_EACH_POINTER (const struct silence, silence, silences) {
		const uint64_t id = silence->id;
		if (id && (id == finding->id || id == finding->incident))
			return true;
	}
	return silences_cover_node(silences, finding->node);
}
