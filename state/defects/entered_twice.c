/* The core map of a partition has a row for each job that may share a core (`core_rows`). A resume
 * enters a job in the map without looking whether it is there. With a second row it then is in
 * both, and its next suspend or its end takes it out of only one, so its cores leak. */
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

/* Whether the job can have been entered twice, and then suspended in the window. */
static bool may_have_left_cores_at_suspend(const struct drift_case *drift,
					   const struct ledger_job *job)
{
	const struct job_record *record = &job->record;

	return record->phase == JOB_PHASE_SUSPENDED && record->core_rows > 1 &&
	       job_may_have_been_resumed(drift->live->ledger, job) &&
	       record->suspend_time + 1 >= drift->from.time;
}

/* The same for a holding that has left, unless a rebuild since then has made the map anew. It can
 * have left before the window: other jobs can have been given the cores, so that the leak shows
 * only when those end. */
static bool may_have_left_cores_at_release(const struct drift_case *drift,
					   const struct holding *holding)
{
	return holding->core_rows > 1 && holding->may_have_been_resumed &&
	       drift->live->rebuilds->proved_since <= holding->ended_latest &&
	       !resize_is_likelier(drift, holding);
}

static enum match recognise(const struct drift_case *drift, const struct holding *holding)
{
	const bool fits = holding->job ? may_have_left_cores_at_suspend(drift, holding->job)
				       : may_have_left_cores_at_release(drift, holding);

	return fits && drift->balance->resource == resource_cpu() ? MATCH_POSSIBLE : MATCH_NO;
}

const struct defect defect_entered_twice = {
	.name = "entered_twice",
	.description = "With OverSubscribe, a job that is resumed while its cores still count as "
		       "in use is counted twice, and the cores are not freed when it ends.",
	.steps = "Run 'scontrol suspend' on a job that preemption or gang scheduling has "
		 "suspended. Resume it, and end it.",
	.advice = "Suspend only jobs that are running. 'sledger repair' cures it.",
	.cause = CAUSE_DOUBLE_CHARGE,
	.recognise = recognise,
};
