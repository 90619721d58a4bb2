#include "state/diagnosis/drift_snapshot.h"

bool drift_snapshot_covers(const struct balance *balance)
{
	return balance->resource != resource_cpu() && balance->agreement != COUNTER_UNVERIFIED;
}

bool drift_snapshot_take(struct drift_snapshot *snapshot, const struct comparison *comparison,
			 struct read_stamp read)
{
	*snapshot = (struct drift_snapshot){read, comparison->all_jobs_known, 0, NULL};
	FOR_EACH_STRUCT (const struct balance, balance, comparison->balances) {
		snapshot->unverified += balance->agreement == COUNTER_UNVERIFIED &&
					balance->doubt != DOUBT_CORES_UNKNOWN;
		if (balance->doubt == DOUBT_JOBS_MOVING ||
		    (drift_snapshot_covers(balance) && !balance->exact)) {
			drift_snapshot_clear(snapshot);
			return false;
		}
		if (!drift_snapshot_covers(balance) || balance->agreement == COUNTER_AGREES)
			continue;
		struct drift drift = {.resource = balance->resource,
				      .amount = (int64_t)(balance->controller - balance->low)};
		if (balance->by_device) {
			drift.missing = index_set_without(&balance->ledger_devices,
							  &balance->controller_devices);
			drift.extra = index_set_without(&balance->controller_devices,
							&balance->ledger_devices);
		}
		if (!snapshot->drifts)
			snapshot->drifts = g_array_new(FALSE, FALSE, sizeof drift);
		g_array_append_val(snapshot->drifts, drift);
	}
	return true;
}

struct drift drift_snapshot_find(const struct drift_snapshot *snapshot, const char *resource)
{
	FOR_EACH_STRUCT (const struct drift, drift, snapshot->drifts)
		if (drift->resource == resource)
			return *drift;
	return (struct drift){.resource = resource};
}

bool drift_snapshot_equal(const struct drift_snapshot *a, const struct drift_snapshot *b)
{
	if (!a->drifts || !b->drifts)
		return a->drifts == b->drifts;
	FOR_EACH_STRUCT (const struct drift, left, a->drifts) {
		const struct drift right = drift_snapshot_find(b, left->resource);
		if (left->amount != right.amount ||
		    !index_set_equal(&left->missing, &right.missing) ||
		    !index_set_equal(&left->extra, &right.extra))
			return false;
	}
	return a->drifts->len == b->drifts->len;
}

void drift_snapshot_clear(struct drift_snapshot *snapshot)
{
	if (snapshot->drifts)
		g_array_unref(snapshot->drifts);
	*snapshot = (struct drift_snapshot){0};
}

/* Whether one of these may have begun or ended by that read, while the ledger did not yet know. */
static bool may_have_changed_unseen(struct read_stamp read, const GPtrArray *holdings)
{
	FOR_EACH_POINTER (const struct holding, holding, holdings) {
		const bool ended_after = holding->job || holding->ended_earliest > read.time;
		if (!holding->job && holding->closed_read < read.number)
			continue;
		/* If the books had it at that read, it may have ended already. If they did not, it
		 * may have begun already. */
		if (holding->opened_read < read.number ? !ended_after : holding->began <= read.time)
			return true;
	}
	return false;
}

bool drift_snapshot_misjudged(const struct drift_snapshot *snapshot,
			      const struct subject_books *books)
{
	return snapshot->read.number && !snapshot->all_jobs_known &&
	       (may_have_changed_unseen(snapshot->read, books->holders) ||
		may_have_changed_unseen(snapshot->read, books->departed));
}
