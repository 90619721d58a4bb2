#include "state/defects/defect.h"

/* Whether the resource is shards or MPS of GPUs that have no Type in gres.conf. */
static bool is_untyped_sharing(const struct live_case *live, const char *resource)
{
	const char *name = resource_gres_name(resource);

	/* Look at the GPUs too: shards and MPS show their type only once the node has
	 * registered. */
	return name && gres_is_shared(name) &&
	       !gres_list_total(&live->node->gres, name).has_types &&
	       !gres_list_total(&live->node->gres, g_intern_static_string("gpu")).has_types;
}

static void foresee(const struct live_case *live, GArray *harms)
{
	const GArray *balances = live->comparison->balances;

	FOR_EACH_STRUCT (const struct balance, balance, balances) {
		if (balance->held && is_untyped_sharing(live, balance->resource))
			harms_add(harms, live->books->name, balance->resource, NULL, true,
				  "the GPUs of %s have no Type, so a %s would make Slurm forget "
				  "the %s that jobs hold there, until those jobs end",
				  live->books->name, live_word_for_restart(live),
				  resource_gres_name(balance->resource));
	}
}

static enum match recognise(const struct drift_case *drift, const struct holding *holding)
{
	if (drift->balance->agreement == COUNTER_ABOVE || !drift_gres_of(drift, holding).count ||
	    !is_untyped_sharing(drift->live, drift->balance->resource))
		return MATCH_NO;
	return drift_match_new_process(drift, holding);
}

const struct defect defect_untyped_sharing = {
	.name = "untyped_sharing",
	.description = "Where GPUs have no Type, a restarted slurmctld forgets the shards or MPS "
		       "that jobs hold.",
	.steps = "Run a job with shards or MPS of GPUs that have no Type in gres.conf. Then "
		 "restart, or from 23.11 reconfigure.",
	.advice = "Give the GPUs a Type. A partition update cures it.",
	.cause = CAUSE_LOST_ON_REBUILD,
	.trigger = TRIGGER_NEW_PROCESS,
	.first_version = 210800,
	.foresee = foresee,
	.recognise = recognise,
};
