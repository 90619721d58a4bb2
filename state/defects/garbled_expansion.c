/* Merging lays the two jobs' lists of cores over each other by position, not by node. The job can
 * so come to have no CPU on a node, and there it is not charged at all. */
#include "state/defects/core_map.h"
#include "state/defects/defect.h"

/* A rebuild charges the cores in the job's record. The harm is certain only if the cores that the
 * job was really given are known, so that the two can be compared. */
static void foresee(const struct live_case *live, GArray *harms)
{
	FOR_EACH_POINTER (const struct holding, holding, live->books->holders) {
		if (core_map_is_garbled(holding) &&
		    core_map_would_be_wrong(live->books, live->facts->gang))
			harms_add(harms, live->books->name, resource_cpu(), holding->job,
				  holding->share.cores_known,
				  "job %u has absorbed another, and until it ends a reconfigure, "
				  "restart or partition update %s the wrong cores as in use on %s",
				  holding->job_id,
				  holding->share.cores_known ? "would count" : "may count",
				  live->books->name);
	}
}

/* Whether the job's record contradicts itself and gives it no CPU on this node. */
static bool is_left_without_cpus(const struct job_record *record, const struct holding *holding)
{
	return record->inconsistency && index_set_is_empty(core_map_cores(holding)) &&
	       (record->inconsistent_node == holding->share.node || holding->share.cpus == 0);
}

/* For memory and CPUs only. Certain if the counter is too low on a node where the job has no CPU,
 * since Slurm charges it nothing there. */
static enum match recognise(const struct drift_case *drift, const struct holding *holding)
{
	const struct job_record *record = holding->job ? &holding->job->record : NULL;

	if (!record || !job_record_may_have_changed_nodes(record) ||
	    resource_gres_name(drift->balance->resource))
		return MATCH_NO;
	if (drift->balance->agreement == COUNTER_BELOW && is_left_without_cpus(record, holding))
		return MATCH_CERTAIN;
	/* With the wrong cores on one node, it can have found no room in the core map. */
	return holding->job->expanded && drift->balance->resource == resource_cpu() ? MATCH_POSSIBLE
										    : MATCH_NO;
}

const struct defect defect_garbled_expansion = {
	.name = "garbled_expansion",
	.description = "After two jobs are merged, Slurm counts the wrong cores, and the job can "
		       "be left without its memory on a node that both had.",
	.steps = "With permit_job_expansion, merge a job into one that has other nodes.",
	.advice = "Merge only jobs on the same nodes. It lasts until the job ends.",
	.cause = CAUSE_LOST_ON_RESIZE,
	.first_version = 220500,
	.trigger = TRIGGER_ANY_REBUILD,
	.foresee = foresee,
	.recognise = recognise,
};
