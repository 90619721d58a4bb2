/* A resume enters a job in the core map without looking whether it is there. With a second row it
 * then is in both, and its next suspend or its end takes it out of one. */
#include "state/defects/defect.h"
#include "state/ledger/nodes/job_log.h"

/* Whether the holding left outside the window, while a resize took a job off the node within it.
 * That resize is the likelier reason. */
static bool resize_is_likelier(const struct drift_case *drift, const struct holding *holding)
{
	const GPtrArray *departed = drift->live->books->departed;

	for (guint i = 0; !drift_met_departure(drift, holding) && i < departed->len; i++) {
		const struct holding *other = departed->pdata[i];
		if (other->departure == DEPARTURE_RESIZE && drift_met_departure(drift, other))
			return true;
	}
	return false;
}

static enum match recognise(const struct drift_case *drift, const struct holding *holding)
{
	const struct job_record *record = holding->job ? &holding->job->record : NULL;
	/* The cores can have been given to other jobs since, and show only when those end. */
	const bool fits =
		record ? record->phase == JOB_PHASE_SUSPENDED && record->core_rows > 1 &&
				 job_may_have_been_resumed(drift->live->ledger, holding->job) &&
				 record->suspend_time + 1 >= drift->from.time
		       : holding->core_rows > 1 && holding->may_have_been_resumed &&
				 drift->live->rebuilds->proved_since <= holding->ended_latest &&
				 !resize_is_likelier(drift, holding);

	return fits && drift->balance->resource == resource_cpu() ? MATCH_POSSIBLE : MATCH_NO;
}

const struct defect defect_entered_twice = {
	.name = "entered_twice",
	.description = "With OverSubscribe, a job that is resumed while its cores are still "
		       "charged is charged twice, and they stay charged when it leaves.",
	.steps = "Run 'scontrol suspend' on a job that preemption or gang scheduling has "
		 "suspended. Resume it, and end it.",
	.advice = "Suspend only jobs that are running. A rebuild cures it.",
	.cause = CAUSE_DOUBLE_CHARGE,
	.recognise = recognise,
};
