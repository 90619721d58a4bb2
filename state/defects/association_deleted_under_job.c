/* When a job ends, Slurm does not take it off the counters if its association has been deleted. */
#include "state/defects/usage_signs.h"

/* Blames a leak on a job whose association is gone (`orphaned`). In a QOS the leak shows when the
 * job ends; in an account, when the tree of associations changes. */
static enum match recognise(const struct usage_case *drift, const struct usage_suspect *suspect)
{
	if (!suspect || drift->step < 0 || usage_is_of_license(drift) || !suspect->orphaned)
		return MATCH_NO;
	if (usage_qos_of(drift))
		return suspect->ended && suspect->released > 0 ? MATCH_POSSIBLE : MATCH_NO;
	/* The accounts above it keep what the job had when it was deleted. */
	return drift->tree_changed && suspect_has_run(suspect) ? MATCH_POSSIBLE : MATCH_NO;
}

const struct defect defect_association_deleted_under_job = {
	.name = "association_deleted_under_job",
	.description = "A job whose association is deleted stays counted in its QOS after it "
		       "has ended, and can stay counted in the accounts above. slurmdbd refuses "
		       "the deletion only for jobs that it knows "
		       "to be active.",
	.steps = "Submit a job, delete its account before slurmdbd has heard of the job,"
		 " and cancel it.",
	.advice = "Cancel a user's jobs before deleting the user. A reconfigure cures it.",
	.cause = CAUSE_CHANGED_UNDER_JOB,
	.recognise_usage = recognise,
};
