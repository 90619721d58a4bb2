/* Slurm ends a refused job before it has counted it as submitted, and that end takes it off the
 * count all the same. */
#include "state/defects/usage_signs.h"

/* A refused job leaves such a record: FAILED, with nothing ever allocated. */
static bool failed_without_running(const struct usage_suspect *suspect)
{
	return suspect_ended_as(suspect, "FAILED") && !suspect->record->profile.allocated;
}

static enum match recognise(const struct usage_case *drift, const struct usage_suspect *suspect)
{
	if (!suspect || !usage_falls_short(drift, RESOURCE_SUBMITTED) || !suspect->submitted ||
	    !failed_without_running(suspect))
		return MATCH_NO;
	/* Any partition's QOS may be meant: the record names only one of the partitions that the
	 * job asked for. */
	return suspect->belongs || usage_is_of_a_partitions_qos(drift) ? MATCH_POSSIBLE : MATCH_NO;
}

const struct defect defect_refused_job_uncounted = {
	.name = "refused_job_uncounted",
	.description = "A job that asks to start at once, and is refused for its priority or a "
		       "dependency, makes the count of submitted jobs one too low.",
	.steps = "While another job of the account runs, run 'salloc --immediate' with a"
		 " dependency on it.",
	.advice = "Give --immediate two seconds or more. A reconfigure cures it, and it "
		  "ends once the account has no jobs.",
	.cause = CAUSE_EARLY_RELEASE,
	.of_foreign_qos = true,
	.recognise_usage = recognise,
};
