/* Until a node has registered, a new slurmctld does not know which of its devices have which type.
 * It charges a job that starts there with devices, and writes none into the job's record. */
#include "state/defects/defect.h"

/* The sign: Slurm counts this GRES by device, but the job's record gives it a count and no device,
 * and so contradicts itself. */
static enum match recognise(const struct drift_case *drift, const struct holding *holding)
{
	const struct gres_total held = drift_gres_of(drift, holding);

	if (!drift->balance->by_device || !held.count || held.has_devices || !holding->inconsistent)
		return MATCH_NO;
	return holding->job || drift_met_departure(drift, holding) ? MATCH_POSSIBLE : MATCH_NO;
}

const struct defect defect_empty_gres_record = {
	.name = "empty_gres_record",
	.description = "A job that starts before its node has registered since a restart, or after "
		       "the bug typed_sharing_capacity has hit that node, gets no device in its "
		       "record. Slurm never frees the device that it counted for the job.",
	.steps = "Restart slurmctld, and start a job with a GPU on a node with typed GPUs before "
		 "that node has registered. End the job.",
	.advice = "Keep partitions down until their nodes have registered. 'sledger repair' cures "
		  "it once the job has ended.",
	.cause = CAUSE_MISCOUNTED_AT_START,
	.first_version = 210800,
	.fixed_version = 230200,
	.recognise = recognise,
};
