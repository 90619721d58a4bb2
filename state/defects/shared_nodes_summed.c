/* After a change in the tree of associations, Slurm adds up each account's counters from its
 * children's. That is wrong for nodes, where one that several jobs use should count once. */
#include "state/defects/usage_signs.h"

static uint64_t sum_of_children(const struct usage_case *drift)
{
	const GPtrArray *all = drift->books->subjects->all;
	uint64_t sum = 0;

	FOR_EACH_POINTER (const struct usage_subject, child, all) {
		const struct usage_counter *nodes =
			child->listed && child->parent == drift->subject
				? usage_counter_find(child, drift->resource)
				: NULL;
		sum += nodes ? nodes->controller : 0;
	}
	return sum;
}

/* No job is at fault, so this answers only for a NULL suspect, and only for too many nodes in an
 * account. The sure sign is that the count equals the sum of the children's. */
static enum match recognise(const struct usage_case *drift, const struct usage_suspect *suspect)
{
	if (suspect || !usage_leaks(drift, drift->books->node) || !usage_is_of_association(drift) ||
	    drift->subject->reading.user)
		return MATCH_NO;
	if (drift->counter->controller == sum_of_children(drift))
		return MATCH_CERTAIN;
	return drift->tree_changed && usage_was_watched(drift) ? MATCH_POSSIBLE : MATCH_NO;
}

const struct defect defect_shared_nodes_summed = {
	.name = "shared_nodes_summed",
	.description = "When a user or an account is added, deleted or moved anywhere, an account "
		       "counts a node twice if two of its users or subaccounts have jobs on it.",
	.steps = "Run jobs of two users or subaccounts of one account on the same node. "
		 "Then add a user with sacctmgr.",
	.advice = "It ends when a job of that account next starts or ends. A reconfigure "
		  "cures it too.",
	.cause = CAUSE_DOUBLE_CHARGE,
	.recognise_usage = recognise,
};
