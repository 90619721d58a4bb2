/* A resume enters the job in the core map (core_map.h). If another job has taken one of its cores
 * meanwhile and no row is free, Slurm logs `job overflow` and counts none of its cores. */
#include "state/defects/core_map.h"
#include "state/defects/defect.h"
#include "state/ledger/nodes/job_log.h"

static enum match recognise(const struct drift_case *drift, const struct holding *holding)
{
	const int64_t resumed = holding->job ? job_record_resume_time(&holding->job->record) : 0;

	/* Ruled out by a rebuild since the resume, which made the core map anew, by a resume that
	 * was only gang scheduling's, and by a log that would have shown `job overflow` and did
	 * not. */
	if (drift->balance->resource != resource_cpu() || !resumed ||
	    drift->live->rebuilds->proved_since > resumed ||
	    job_was_left_to_the_scheduler(drift->live->ledger, holding->job) ||
	    job_did_not_overflow(drift->live->ledger, holding->job))
		return MATCH_NO;
	/* A job that the ledger has forgotten since can have been on those cores too. */
	return drift->live->books->forgotten_until >= resumed ||
			       core_map_was_taken(holding->job, resumed, resumed, UINT32_MAX)
		       ? MATCH_POSSIBLE
		       : MATCH_NO;
}

const struct defect defect_resume_onto_busy_cores = {
	.name = "resume_onto_busy_cores",
	.description = "A job that is resumed onto cores in use is not counted on any of its "
		       "nodes. Its cores look free once the other job ends.",
	.steps = "Suspend a job, start another on its cores, resume the first, and end the second.",
	.advice = "Resume a job only when its cores are free. 'sledger repair' cures it once no "
		  "other job is on them.",
	.cause = CAUSE_LOST_ON_RESUME,
	.recognise = recognise,
};
