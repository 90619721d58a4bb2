/* A rebuild goes through the jobs by age. It gives one that asked for no type the first types with
 * room. Then, for each type that the job has on any node, it sets the node's count to the job's
 * total over all nodes, if that count is still 0. */
#include "state/defects/defect.h"

static uint64_t total_of_type(const struct ledger_job *job, const struct gres_item *type)
{
	uint64_t total = 0;

	FOR_EACH_POINTER (const struct holding, holding, job->holdings)
		total += gres_list_count_of_type(&holding->share.gres, type->name, type->type);
	return total;
}

/* Whether the job asked for the GRES `name` without naming a type. Not so with a whole node: Slurm
 * then charges it each of the node's types by name. */
static bool asked_for_any_type(const struct holding *holding, const char *name)
{
	const struct gres_list *gres = &holding->share.gres;

	for (uint32_t i = 0; !holding->job->record.whole_node && i < gres->length; i++)
		if (gres->items[i].name == name && gres->items[i].type_unasked)
			return true;
	return false;
}

/* Adds the holding to `charged`, which has a count for each of the node's GRES. Returns whether it
 * is charged other than it holds. */
static bool charge_as_rebuild_would(const struct gres_list *node, const char *name,
				    const struct holding *holding, uint64_t *charged)
{
	const bool any_type = asked_for_any_type(holding, name);
	uint64_t left = gres_list_total(&holding->share.gres, name).count;
	bool wrong = false;

	for (uint32_t i = 0; i < node->length; i++) {
		const struct gres_item *type = &node->items[i];
		if (type->name != name)
			continue;
		const uint64_t held =
			gres_list_count_of_type(&holding->share.gres, name, type->type);
		uint64_t taken =
			any_type ? MIN(left, type->count - MIN(charged[i], type->count)) : held;
		left -= taken;
		/* The second step at the top of this file: a count that is still 0 gets the job's
		 * total. */
		if (!charged[i] && !taken)
			taken = total_of_type(holding->job, type);
		charged[i] += taken;
		wrong |= taken != held;
	}
	return wrong;
}

/* The holdings that a rebuild would charge wrongly; none if the errors make up for each other. The
 * caller frees the array only. */
static GPtrArray *mischarged_holdings(const struct live_case *live, const char *name)
{
	const struct gres_list *node = &live->node->gres;
	g_autoptr(GPtrArray) holders = live_holders_by_age(live);
	g_autofree uint64_t *charged = g_new0(uint64_t, node->length);
	GPtrArray *wrong = g_ptr_array_new();

	FOR_EACH_POINTER (struct holding, holding, holders)
		if (charge_as_rebuild_would(node, name, holding, charged) &&
		    asked_for_any_type(holding, name))
			g_ptr_array_add(wrong, holding);
	/* Take off what the jobs really hold of each type. Anything left is an error that would
	 * show. */
	for (uint32_t k = 0; k < node->length; k++) {
		for (guint i = 0; node->items[k].name == name && i < holders->len; i++)
			charged[k] -= gres_list_count_of_type(&live_holder(live, i)->share.gres,
							      name, node->items[k].type);
		if (charged[k])
			return wrong;
	}
	g_ptr_array_set_size(wrong, 0);
	return wrong;
}

/* The GRES for which some holder asked without a type, or NULL. The caller frees the array only. */
static GPtrArray *names_asked_without_type(const struct live_case *live)
{
	GPtrArray *names = NULL;

	for (guint i = 0; i < live->books->holders->len; i++) {
		const struct gres_list *gres = &live_holder(live, i)->share.gres;
		for (uint32_t k = 0; k < gres->length; k++) {
			if (!gres->items[k].type_unasked)
				continue;
			names = names ? names : g_ptr_array_new();
			if (!g_ptr_array_find(names, gres->items[k].name, NULL))
				g_ptr_array_add(names, (void *)gres->items[k].name);
		}
	}
	return names;
}

static void foresee(const struct live_case *live, GArray *harms)
{
	g_autoptr(GPtrArray) names = names_asked_without_type(live);

	FOR_EACH_POINTER (const char, name, names) {
		g_autoptr(GPtrArray) wrong = mischarged_holdings(live, name);
		FOR_EACH_POINTER (const struct holding, holding, wrong) {
			harms_add(harms, live->books->name, resource_of_gres(name), holding->job,
				  true,
				  "job %u asked for any type of %s, so until it ends a "
				  "reconfigure, restart or partition update would count the wrong "
				  "type as in use on %s",
				  holding->job_id, name, live->books->name);
		}
	}
}

static enum match recognise(const struct drift_case *drift, const struct holding *holding)
{
	const char *name = resource_gres_name(drift->balance->resource);

	if (!name || !holding->job || !asked_for_any_type(holding, name) ||
	    !drift_met_rebuild(drift, holding->began))
		return MATCH_NO;
	g_autoptr(GPtrArray) wrong = mischarged_holdings(drift->live, name);
	return g_ptr_array_find(wrong, holding, NULL) ? MATCH_CERTAIN : MATCH_NO;
}

const struct defect defect_type_not_requested = {
	.name = "type_not_requested",
	.description = "If a job asked for any type of a count-only GRES, a reconfigure, restart "
		       "or partition update counts it under the first type that has room, not the "
		       "type that it holds.",
	.steps = "Fill a node's first type, start a job that asks for no type, and end the first "
		 "job. Then update any partition.",
	.advice = "Ask for a type. 'sledger repair' cures it once the job has ended.",
	.cause = CAUSE_CHARGED_ON_REBUILD,
	.trigger = TRIGGER_ANY_REBUILD,
	.first_version = 210800,
	.foresee = foresee,
	.recognise = recognise,
};
