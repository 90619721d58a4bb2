/* Jobs share a GPU through shards or MPS. When one of them ends, Slurm marks the GPU as free
 * although the others still use it. */
#include "state/defects/defect.h"

/* When a holding last began on those devices, or 0. Each start marks the GPU as in use again. */
static int64_t last_start_on(const GPtrArray *holdings, const char *name,
			     const struct index_set *devices)
{
	int64_t last = 0;

	FOR_EACH_POINTER (const struct holding, holding, holdings) {
		const struct gres_total held = gres_list_total(&holding->share.gres, name);
		if (index_set_overlaps(&held.devices, devices))
			last = MAX(last, holding->began);
	}
	return last;
}

/* Blames a job that left in the window and had a part of a GPU that is now wrongly free (`freed`).
 * Certain if nothing can have marked that GPU as in use since, so that this end came last. */
static enum match recognise(const struct drift_case *drift, const struct holding *holding)
{
	const struct balance *balance = drift->balance;
	const struct gres_total held = drift_gres_of(drift, holding);
	const struct index_set freed =
		index_set_without(&balance->ledger_devices, &balance->controller_devices);
	const bool known_to_hold_none = holding->share.gres_known && held.count == 0;

	if (!drift_is_of_shared_gres(drift) || !balance->by_device || index_set_is_empty(&freed) ||
	    !drift_met_departure(drift, holding) || known_to_hold_none)
		return MATCH_NO;
	/* A job that had all of a GPU has shared it with nobody. One GPU has `capacity` divided by
	 * `device_capacity` units. */
	if (held.count && balance->capacity &&
	    held.count * balance->device_capacity >= balance->capacity)
		return MATCH_NO;
	if (!held.count || !held.has_devices)
		return MATCH_POSSIBLE;
	const struct index_set own = index_set_common(&held.devices, &freed);
	if (index_set_is_empty(&own))
		return MATCH_NO;
	const char *name = resource_gres_name(balance->resource);
	/* A start or a rebuild after the job's end would have marked the GPU as in use again. */
	const int64_t marked = MAX(last_start_on(drift->live->books->holders, name, &own),
				   drift->live->rebuilds->proved_since);
	if (marked > holding->ended_latest)
		return MATCH_NO;
	const bool not_marked_since_end =
		marked < holding->ended_earliest &&
		!drift_met_rebuild(drift, holding->ended_earliest) &&
		last_start_on(drift->live->books->departed, name, &own) <= holding->ended_earliest;
	return not_marked_since_end ? MATCH_CERTAIN : MATCH_POSSIBLE;
}

const struct defect defect_shared_gpu_freed_early = {
	.name = "shared_gpu_freed_early",
	.description = "When one of several jobs that share a GPU ends, the GPU is marked free.",
	.steps = "Run two jobs with MPS or shards of one GPU, and end one.",
	.advice = "Keep jobs that take whole GPUs off the nodes that share them. 'sledger repair' "
		  "cures it, until the next such job ends.",
	.cause = CAUSE_EARLY_RELEASE,
	.fixed_version = 231105,
	.recognise = recognise,
};
