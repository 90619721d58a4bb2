/* To check a new heterogeneous job against the limits, Slurm charges it to a copy of the counters.
 * That charge also reaches the real counters of its partition's QOS. */
#include "state/defects/usage_signs.h"

static enum match recognise(const struct usage_case *drift, const struct usage_suspect *suspect)
{
	if (!usage_leaks_run_minutes(drift) || !usage_qos_of(drift) ||
	    !suspect_leads_a_new_hetjob(suspect))
		return MATCH_NO;
	/* Any partition's QOS may be meant: once the job runs, its records name only one of the
	 * partitions that it asked for. */
	return suspect->belongs || usage_is_of_a_partitions_qos(drift) ? MATCH_POSSIBLE : MATCH_NO;
}

const struct defect defect_hetjob_leaks_run_minutes = {
	.name = "hetjob_leaks_run_minutes",
	.description = "Submitting a heterogeneous job adds its run minutes to the QOS of its "
		       "partition, and they are never taken off again.",
	.steps = "Submit a heterogeneous job to a partition that has a QOS.",
	.advice = "A reconfigure cures it, until the next such job is submitted.",
	.cause = CAUSE_MISSED_RELEASE,
	.first_version = 260500,
	.of_foreign_qos = true,
	.recognise_usage = recognise,
};
