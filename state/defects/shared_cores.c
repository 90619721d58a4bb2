/* A rebuild enters the jobs in the core map (core_map.h) by id. A job whose cores older jobs have
 * taken in every row is left out, and none of its cores are counted. */
#include "state/defects/core_map.h"
#include "state/defects/defect.h"
#include "state/ledger/nodes/job_log.h"

/* For a job that a rebuild would leave out, adds a harm on each of its nodes where other jobs do
 * not cover its cores. That is certain only if the number of rows (`core_rows`) is known. */
static void foresee_for_job(const struct ledger_job *job, bool gang, GArray *harms)
{
	FOR_EACH_POINTER (const struct holding, holding, job->holdings) {
		if (core_map_would_be_wrong(holding->node, gang))
			harms_add(harms, holding->share.node, resource_cpu(), job,
				  job->record.core_rows != 0,
				  "job %u shares cores with an older job, so a reconfigure, "
				  "restart or partition update would stop counting its cores on "
				  "%s, until one of the two jobs is suspended or ends",
				  job->record.id, holding->share.node);
	}
}

static void foresee(const struct live_case *live, GArray *harms)
{
	if (!core_map_has_overlap(live->books))
		return;
	FOR_EACH_POINTER (const struct holding, holding, live->books->holders)
		if (live_keeps_cores(live, holding) && core_map_overlaps(holding) &&
		    core_map_leaves_out(holding->job))
			foresee_for_job(holding->job, live->facts->gang, harms);
}

/* Looks for a rebuild, since the job's start or resume, at which an older job can have been on its
 * cores. Certain if a rebuild can have come in the window and one now would leave it out too. */
static enum match recognise(const struct drift_case *drift, const struct holding *holding)
{
	const GArray *rebuilds = drift->live->rebuilds->recent;

	if (drift->balance->resource != resource_cpu() || !live_keeps_cores(drift->live, holding) ||
	    job_did_not_overflow(drift->live->ledger, holding->job))
		return MATCH_NO;
	const struct job_record *record = &holding->job->record;
	/* Newest first, back to the last proved rebuild: that one undid what earlier ones did. */
	for (guint i = rebuilds->len; i-- > 0;) {
		const struct rebuild *rebuild = &g_array_index(rebuilds, struct rebuild, i);
		if (rebuild->latest < MAX(record->start_time, job_record_resume_time(record)))
			break;
		if (core_map_was_taken(holding->job, rebuild->earliest, rebuild->latest,
				       record->id))
			return drift_met_rebuild(drift, 0) && core_map_leaves_out(holding->job)
				       ? MATCH_CERTAIN
				       : MATCH_POSSIBLE;
		if (rebuild->proved)
			break;
	}
	return MATCH_NO;
}

const struct defect defect_shared_cores = {
	.name = "shared_cores",
	.description =
		"If two jobs are on the same cores, a reconfigure, restart or partition update "
		"forgets the younger job's cores on all its nodes. With OverSubscribe, Slurm "
		"places the jobs again in order of id, and forgets one that no longer fits.",
	.steps = "Suspend a job, start a larger one on its cores, and resume the first. Then "
		 "update any partition.",
	.advice = "Suspend one of the two or let it end; 'sledger repair' then cures it.",
	.cause = CAUSE_LOST_ON_REBUILD,
	.trigger = TRIGGER_ANY_REBUILD,
	.of_jobs_together = true,
	.foresee = foresee,
	.recognise = recognise,
};
