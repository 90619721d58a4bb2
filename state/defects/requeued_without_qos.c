/* A new slurmctld does not look up the QOS of a job that has ended. */
#include "state/defects/usage_signs.h"

static enum match recognise(const struct usage_case *drift, const struct usage_suspect *suspect)
{
	if (!suspect || !usage_falls_short(drift, RESOURCE_SUBMITTED) || !usage_qos_of(drift) ||
	    !suspect->requeued || !suspect_had_a_part(suspect))
		return MATCH_NO;
	return suspect_changed(drift, suspect, charge_follows_an_end) ? MATCH_CERTAIN
								      : MATCH_POSSIBLE;
}

const struct defect defect_requeued_without_qos = {
	.name = "requeued_without_qos",
	.description = "A job that had ended before the last reconfigure or restart is not "
		       "counted as submitted in its QOS when it is requeued.",
	.steps = "Let a batch job end, reconfigure, and requeue it.",
	.advice = "Submit such a job anew. A reconfigure cures it.",
	.cause = CAUSE_MISCOUNTED_AT_START,
	.first_version = 241100,
	.recognise_usage = recognise,
};
