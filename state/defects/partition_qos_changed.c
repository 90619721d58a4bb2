/* Jobs are added to the QOS that their partition has then, and taken off the one that it has at
 * their end. */
#include "state/defects/usage_signs.h"

/* Whether the job has been in a partition that took or left this QOS between the reads. */
static bool is_in_a_moved_partition(const struct usage_case *drift,
				    const struct usage_suspect *suspect, GHashTable *moved)
{
	for (const struct charge *charge = suspect->charges; charge; charge = charge->earlier) {
		g_auto(GStrv) names =
			g_strsplit(charge->partition ? charge->partition : "", ",", -1);
		for (size_t i = 0; names[i]; i++)
			if (GPOINTER_TO_SIZE(g_hash_table_lookup(moved, names[i])) >
			    drift->from.number)
				return true;
	}
	return false;
}

/* The admin's change is at fault and no single job, so this answers only for a NULL suspect. */
static enum match recognise(const struct usage_case *drift, const struct usage_suspect *suspect)
{
	const struct usage_subject *qos = usage_qos_of(drift);

	if (suspect || !qos || !qos->moved_partitions || drift->recounted)
		return MATCH_NO;
	FOR_EACH_STRUCT (const struct usage_suspect, usage_suspect, drift->suspects)
		if (is_in_a_moved_partition(drift, usage_suspect, qos->moved_partitions))
			return MATCH_CERTAIN;
	return MATCH_NO;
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
