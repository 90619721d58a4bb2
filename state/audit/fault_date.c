#include "state/audit/fault_date.h"

enum {
	/* A difference that nothing explains and that shows so soon is laid to the rebuild. */
	SHOWS_WITHIN_SECONDS = 60,
};

static const struct rebuild *last_rebuild_until(const struct rebuilds *rebuilds, int64_t time)
{
	for (guint i = rebuilds->recent->len; i-- > 0;)
		if (g_array_index(rebuilds->recent, struct rebuild, i).earliest <= time)
			return &g_array_index(rebuilds->recent, struct rebuild, i);
	return NULL;
}

static bool came_with(const struct diagnosis *diagnosis, const struct rebuild *rebuild)
{
	const struct fault *fault = &diagnosis->fault;

	/* A job that a rebuild left out of a node can show long after, when its neighbour ends. */
	if (cause_is_rebuild(fault->cause))
		return rebuild->latest + 1 >= diagnosis->since || diagnosis->suspects->len;
	/* A window that begins with the rebuild has no comparison from before it. */
	return fault->cause == CAUSE_UNKNOWN && !fault->culprit &&
	       diagnosis->since < rebuild->earliest &&
	       fault->time - rebuild->latest <= SHOWS_WITHIN_SECONDS;
}

static bool is_at_release(enum cause cause)
{
	return cause == CAUSE_MISSED_RELEASE || cause == CAUSE_DOUBLE_RELEASE ||
	       cause == CAUSE_EARLY_RELEASE;
}

struct fault fault_dated(const struct diagnosis *diagnosis, const struct rebuilds *rebuilds)
{
	struct fault fault = diagnosis->fault;
	const struct rebuild *rebuild = last_rebuild_until(rebuilds, fault.time);
	const struct holding *only =
		diagnosis->suspects->len == 1 ? diagnosis->suspects->pdata[0] : NULL;

	if (fault.struck) /* it is another finding's, and dated there */
		return fault;
	if (rebuild && came_with(diagnosis, rebuild)) {
		fault.struck = rebuild->earliest;
		fault.by_rebuild = true;
	} else if (only && !only->job && is_at_release(fault.cause)) {
		fault.struck = MIN(MAX(only->ended_latest, diagnosis->since), fault.time);
	}
	return fault;
}
