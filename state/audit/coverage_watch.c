#include "state/audit/coverage_watch.h"

#define PATIENCE_MS (10 * MINUTE_MS)

void coverage_watch_init(struct coverage_watch *watch)
{
	watch->unverified_since_ms = g_array_new(FALSE, TRUE, sizeof(int64_t));
}

void coverage_watch_clear(struct coverage_watch *watch)
{
	g_clear_pointer(&watch->unverified_since_ms, g_array_unref);
}

bool node_is_verifiable(const struct node_audit *node, enum doubt doubt)
{
	if (doubt == DOUBT_LINEAR_GRES || doubt == DOUBT_UNTYPED_USE)
		return false;
	if (node->subject.books->holders->len)
		return true;
	return node->subject.listed && (!doubt || !(node->reading.down || node->reading.drained ||
						    node->reading.power_saving));
}

char *coverage_watch_take_round(struct coverage_watch *watch, const GPtrArray *nodes, bool was_lost,
				int64_t now_ms)
{
	uint32_t lost_by_doubt[DOUBT_COUNT] = {0};
	enum doubt commonest = DOUBT_NONE;
	uint32_t verifiable = 0;
	uint32_t seen = 0;

	g_array_set_size(watch->unverified_since_ms, nodes->len);
	for (guint i = 0; i < nodes->len; i++) {
		const struct node_audit *node = nodes->pdata[i];
		const enum doubt doubt = node->subject.doubt;
		const bool counts = node_is_verifiable(node, doubt);
		int64_t *since_ms = &g_array_index(watch->unverified_since_ms, int64_t, i);
		if (!counts || !doubt)
			*since_ms = 0;
		else if (!*since_ms)
			*since_ms = now_ms;
		verifiable += counts;
		if (!*since_ms || (!was_lost && now_ms - *since_ms < PATIENCE_MS))
			seen += counts;
		else if (++lost_by_doubt[doubt] > lost_by_doubt[commonest])
			commonest = doubt;
	}
	if (!coverage_is_low(seen, verifiable))
		return NULL;
	/* Without counts, which `show stats` has, so that the finding does not change each round.
	 */
	return g_strconcat("fewer than half of the verifiable nodes have been verified for ten "
			   "minutes; the commonest reason: ",
			   doubt_explanations[commonest], NULL);
}
