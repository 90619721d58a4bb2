/* A rebuild takes a suspended job that has a priority for one that gang scheduling has suspended,
 * and those keep their cores. */
#include "state/defects/core_map.h"
#include "state/defects/defect.h"

/* Released as by 'scontrol release', which gives back the priority that a suspend takes away. */
static bool was_released(const struct live_case *live, const struct holding *holding)
{
	return holding->job && holding->job->record.phase == JOB_PHASE_SUSPENDED &&
	       holding->job->record.has_priority && !live->facts->gang;
}

static void foresee(const struct live_case *live, GArray *harms)
{
	FOR_EACH_POINTER (const struct holding, holding, live->books->holders) {
		if (was_released(live, holding) && !core_map_leaves_out(holding->job))
			harms_add(harms, live->books->name, resource_cpu(), holding->job, true,
				  "job %u is suspended and was given 'scontrol release', so a "
				  "reconfigure, restart or partition update would count its idle "
				  "cores on %s as in use, until it is held, resumed or ended",
				  holding->job_id, live->books->name);
	}
}

/* Blames a job that has been suspended since before a rebuild and was released in that
 * suspension. */
static enum match recognise(const struct drift_case *drift, const struct holding *holding)
{
	if (drift->balance->resource != resource_cpu() || !holding->job ||
	    holding->job->record.phase != JOB_PHASE_SUSPENDED ||
	    !rebuilds_between(drift->live->rebuilds, holding->job->record.suspend_time,
			      drift->until.time, 0))
		return MATCH_NO;
	if (was_released(drift->live, holding))
		return MATCH_CERTAIN;
	/* It was seen released in this suspension and has been held again, which does not take its
	 * cores off the map. */
	return holding->job->released_from == holding->job->record.suspend_time ? MATCH_POSSIBLE
										: MATCH_NO;
}

const struct defect defect_released_suspended = {
	.name = "released_suspended",
	.description = "After 'scontrol release' on a suspended job, a reconfigure, restart or "
		       "partition update counts its idle cores as in use.",
	.steps = "Without gang scheduling, suspend a job and run 'scontrol release' on it. Then "
		 "update any partition.",
	.advice = "Run 'scontrol hold' on the job; 'sledger repair' then cures it, and so does the "
		  "job's end.",
	.cause = CAUSE_CHARGED_ON_REBUILD,
	.trigger = TRIGGER_ANY_REBUILD,
	.foresee = foresee,
	.recognise = recognise,
};
