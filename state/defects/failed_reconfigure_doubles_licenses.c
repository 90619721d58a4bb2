/* After a failed reconfigure the old slurmctld carries on and counts the jobs afresh. It first
 * clears associations and QOS, but not licences. */
#include "state/defects/usage_signs.h"

/* The sign is a leak of exactly what the jobs hold, which means that the counter has doubled. */
static enum match recognise(const struct usage_case *drift, const struct usage_suspect *suspect)
{
	if (!suspect || !usage_leaks(drift, RESOURCE_LICENSE) || suspect->charged == 0 ||
	    usage_step_size(drift) != drift->counter->low)
		return MATCH_NO;
	return usage_was_watched(drift) && suspect->released > 0 ? MATCH_NO : MATCH_WEAK;
}

const struct defect defect_failed_reconfigure_doubles_licenses = {
	.name = "failed_reconfigure_doubles_licenses",
	.description = "After a reconfigure that fails, the licences of every running job are "
		       "counted a second time.",
	.steps = "While a job holds licences, put a mistake into slurm.conf and "
		 "reconfigure.",
	.advice = "Fix slurm.conf; 'sledger preflight' tells whether a controller starts with it. "
		  "A reconfigure that succeeds then cures it.",
	.cause = CAUSE_DOUBLE_CHARGE,
	.first_version = 260500,
	.recognise_usage = recognise,
};
