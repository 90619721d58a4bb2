/* A reconfigure keeps a node's count of suspended jobs, and then counts them again. Slurm neither
 * reboots nor powers down a node while that count is above 0, and uses it for nothing else. */
#include "state/defects/defect.h"

static void foresee(const struct live_case *live, GArray *harms)
{
	if (!live->facts->reboots_nodes && !live->facts->saves_power)
		return;
	FOR_EACH_POINTER (const struct holding, holding, live->books->holders)
		if (holding->job->record.phase == JOB_PHASE_SUSPENDED)
			harms_add(harms, live->books->name, NULL, holding->job, true,
				  "job %u is suspended, so after a reconfigure Slurm never reboots "
				  "%s or powers it down",
				  holding->job_id, live->books->name);
}

static bool recognise(const struct live_case *live, const struct holding *holding)
{
	return holding && !live->node->allocated && !live->node->completing &&
	       (holding->suspended || holding->may_have_been_resumed) &&
	       live_met_reconfigure(live, holding);
}

const struct defect defect_suspended_jobs_doubled = {
	.name = "suspended_jobs_doubled",
	.description = "A reconfigure counts a node's suspended jobs twice, so Slurm never reboots "
		       "the node or powers it down (SchedMD ticket 16725).",
	.steps = "Suspend a job, reconfigure, resume and end the job, and ask for a reboot of its "
		 "node.",
	.advice = "Reconfigure while no job is suspended, or restart slurmctld instead. A restart "
		  "also cures it.",
	.cause = CAUSE_JOB_COUNT_WRONG,
	.trigger = TRIGGER_RECONFIGURE,
	.fixed_version = 230203,
	.of_state = true,
	.is_everyday = true,
	.foresee = foresee,
	.recognise_stuck = recognise,
};
