/* If the first job that a new slurmctld charges with a node's shards or MPS had asked for one type,
 * the node is left with none of them to give out. */
#include "state/defects/defect.h"

/* The shards or MPS that the job holds here and had asked for by type, or NULL. */
static const struct gres_item *typed_request(const struct holding *holding)
{
	for (uint32_t i = 0; i < holding->share.gres.length; i++)
		if (holding->share.gres.items[i].type_asked && holding->share.gres.items[i].count)
			return &holding->share.gres.items[i];
	return NULL;
}

/* Whether no older job holds that GRES here. Only the first job that a new slurmctld charges does
 * the harm. */
static bool is_oldest_holder(const struct live_case *live, const struct holding *holding,
			     const char *name)
{
	for (guint i = 0; i < live->books->holders->len; i++)
		if (live_holder(live, i)->job_id < holding->job_id &&
		    gres_list_total(&live_holder(live, i)->share.gres, name).count)
			return false;
	return true;
}

static void foresee(const struct live_case *live, GArray *harms)
{
	FOR_EACH_POINTER (const struct holding, holding, live->books->holders) {
		const struct gres_item *item = typed_request(holding);
		if (item && is_oldest_holder(live, holding, item->name))
			harms_add(harms, live->books->name, resource_of_gres(item->name),
				  holding->job, true,
				  "job %u asked for %s of one type, so until it ends a %s leaves "
				  "%s with no %s to give out",
				  holding->job_id, item->name, live_word_for_restart(live),
				  live->books->name, item->name);
	}
}

static enum match recognise(const struct drift_case *drift, const struct holding *holding)
{
	const struct gres_item *item = typed_request(holding);

	return item && resource_of_gres(item->name) == drift->balance->resource &&
			       is_oldest_holder(drift->live, holding, item->name)
		       ? drift_match_new_process(drift, holding)
		       : MATCH_NO;
}

const struct defect defect_typed_sharing_capacity = {
	.name = "typed_sharing_capacity",
	.description = "If slurmctld restarts while a job runs that asked for shards or MPS of one "
		       "type, the job's node has none left to give out.",
	.steps = "Run a job with --gres=shard:TYPE:N, and no older one with shards on its node. "
		 "Then restart slurmctld.",
	.advice = "Ask for shards without a type. Restart slurmctld again once no such job runs; "
		  "'sledger repair' does not cure it.",
	.cause = CAUSE_LOST_ON_REBUILD,
	.trigger = TRIGGER_NEW_PROCESS,
	.first_version = 210800,
	.fixed_version = 230200,
	.of_capacity = true,
	.foresee = foresee,
	.recognise = recognise,
};
