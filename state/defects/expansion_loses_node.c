/* Merging scales the two jobs' CPUs on a common node by a count of cores that comes out as 0, and
 * a node where a job has no CPU is not charged at all. */
#include "state/defects/defect.h"

static enum match recognise(const struct drift_case *drift, const struct holding *holding)
{
	const struct job_record *record = holding->job ? &holding->job->record : NULL;

	return record && job_record_may_have_changed_nodes(record) && record->inconsistency &&
			       !holding->share.cpus &&
			       !resource_gres_name(drift->balance->resource) &&
			       drift->balance->verdict == VERDICT_BELOW
		       ? MATCH_CERTAIN
		       : MATCH_NO;
}

const struct defect defect_expansion_loses_node = {
	.name = "expansion_loses_node",
	.description = "A job that absorbs another can end up with no CPU on a node that both had, "
		       "and its memory there is then not charged.",
	.steps = "With permit_job_expansion, merge a job into one with which it has a node in "
		 "common.",
	.advice = "Expand onto other nodes only. No rebuild cures it; the job's end does.",
	.cause = CAUSE_LOST_ON_RESIZE,
	.first_version = 210800,
	.recognise = recognise,
};
