#include "state/defects/defect.h"

static enum match recognise(const struct drift_case *drift, const struct holding *holding)
{
	const struct balance *balance = drift->balance;
	const struct gres_total held = drift_gres_of(drift, holding);
	const struct index_set freed =
		index_set_without(&balance->ledger_devices, &balance->controller_devices);

	if (!drift_is_of_shared_gres(drift) || !balance->by_device || index_set_is_empty(&freed) ||
	    !drift_met_departure(drift, holding) || (holding->share.gres_known && !held.count))
		return MATCH_NO;
	/* A job that had all of a GPU has shared it with nobody. */
	if (held.count && balance->capacity &&
	    held.count * balance->device_capacity >= balance->capacity)
		return MATCH_NO;
	return !held.count || !held.has_devices || index_set_overlaps(&held.devices, &freed)
		       ? MATCH_POSSIBLE
		       : MATCH_NO;
}

const struct defect defect_shared_gpu_freed_early = {
	.name = "shared_gpu_freed_early",
	.description = "When one of several jobs that share a GPU ends, the GPU is marked free.",
	.steps = "Run two jobs with MPS or shards of one GPU, and end one.",
	.advice = "Keep jobs that take whole GPUs off the nodes that share them. A rebuild cures "
		  "it, until the next such job ends.",
	.cause = CAUSE_EARLY_RELEASE,
	.fixed_version = 231105,
	.recognise = recognise,
};
