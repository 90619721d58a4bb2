/* Jobs are added to the QOS that their partition has then, and taken off the one that it has at
 * their end. */
#include "state/defects/usage_signs.h"

static enum match recognise(const struct usage_case *drift, const struct usage_suspect *suspect)
{
	return !suspect && usage_qos_of(drift) && !drift->recounted &&
			       drift->books->subjects->partitions_changed_read > drift->from.number
		       ? MATCH_CERTAIN
		       : MATCH_NO;
}

const struct defect defect_partition_qos_changed = {
	.name = "partition_qos_changed",
	.description = "When a partition is given another QOS, its jobs stay counted in the "
		       "old one and are missing from the new.",
	.steps = "While a partition has jobs, run 'scontrol update PartitionName=P "
		 "QOS=Q'.",
	.advice = "Change the partition in slurm.conf and reconfigure, which also cures "
		  "it.",
	.cause = CAUSE_CHANGED_UNDER_JOB,
	.recognise_usage = recognise,
};
