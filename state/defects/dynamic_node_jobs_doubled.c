/* A reconfigure keeps a dynamic node's count of running jobs, and then counts them again. */
#include "state/defects/defect.h"

static void foresee(const struct live_case *live, GArray *harms)
{
	FOR_EACH_POINTER (const struct holding, holding,
			  live->node->dynamic ? live->books->holders : NULL)
		if (holding->job->record.phase == JOB_PHASE_RUNNING)
			harms_add(harms, live->books->name, NULL, holding->job, true,
				  "job %u runs on the dynamic node %s, which after a reconfigure "
				  "stays ALLOCATED when the job has ended",
				  holding->job_id, live->books->name);
}

static bool recognise(const struct live_case *live, const struct holding *holding)
{
	return live->node->dynamic && live->node->allocated &&
	       (!holding || live_met_reconfigure(live, holding));
}

const struct defect defect_dynamic_node_jobs_doubled = {
	.name = "dynamic_node_jobs_doubled",
	.description = "A reconfigure counts the jobs of a dynamic node twice, so the node stays "
		       "ALLOCATED after they have ended (SchedMD ticket 16434).",
	.steps = "Run a job on a node that was started with slurmd -Z, reconfigure, and end the "
		 "job.",
	.advice = "Restart slurmctld instead of reconfiguring it. A restart also cures it.",
	.cause = CAUSE_JOB_COUNT_WRONG,
	.trigger = TRIGGER_RECONFIGURE,
	.first_version = 220500,
	.fixed_version = 230203,
	.of_state = true,
	.is_everyday = true,
	.foresee = foresee,
	.recognise_stuck = recognise,
};
