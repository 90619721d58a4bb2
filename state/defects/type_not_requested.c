#include "state/defects/defect.h"

static bool later_job_holds(const struct live_case *live, uint32_t job,
			    const struct gres_item *item)
{
	for (guint i = 0; i < live->books->holders->len; i++) {
		const struct holding *holding = live->books->holders->pdata[i];
		if (holding->job_id > job &&
		    gres_list_count_of_type(&holding->share.gres, item->name, item->type))
			return true;
	}
	return false;
}

/* A rebuild goes through the jobs in order, and gives each the first type that has room. */
static const char *earlier_type_with_room(const struct live_case *live, uint32_t job,
					  const struct gres_item *held)
{
	for (uint32_t i = 0; i < live->node->gres.length; i++) {
		const struct gres_item *item = &live->node->gres.items[i];
		if (item->name != held->name)
			continue;
		if (item->type == held->type)
			break;
		if (gres_list_count_of_type(&live->node->gres_used, item->name, item->type) <
			    item->count ||
		    later_job_holds(live, job, item))
			return item->type;
	}
	return NULL;
}

static void foresee(const struct live_case *live, GArray *harms)
{
	for (guint i = 0; i < live->books->holders->len; i++) {
		const struct holding *holding = live_holder(live, i);
		const struct gres_list *gres = &holding->share.gres;
		for (uint32_t k = 0; k < gres->length && !holding->job->record.whole_node; k++) {
			const struct gres_item *item = &gres->items[k];
			const char *other =
				item->type_unasked && item->count
					? earlier_type_with_room(live, holding->job_id, item)
					: NULL;
			if (!other)
				continue;
			harms_add(harms, live->books->name, resource_of_gres(item->name),
				  holding->job, true,
				  "job %u asked for any %s and holds type %s on %s, so until it "
				  "ends a rebuild charges it with type %s",
				  holding->job_id, item->name, item->type, live->books->name,
				  other);
			break;
		}
	}
}

static bool is_first_type(const struct gres_list *node, const struct gres_item *held)
{
	for (uint32_t i = 0; i < node->length; i++)
		if (node->items[i].name == held->name)
			return node->items[i].type == held->type;
	return true;
}

static enum match recognise(const struct drift_case *drift, const struct holding *holding)
{
	const struct gres_list *gres = &holding->share.gres;

	for (uint32_t i = 0; holding->job && i < gres->length; i++) {
		const struct gres_item *item = &gres->items[i];
		if (item->type_unasked && item->count &&
		    resource_of_gres(item->name) == drift->balance->resource &&
		    !is_first_type(&drift->live->node->gres, item) &&
		    drift_met_rebuild(drift, holding->began))
			return MATCH_POSSIBLE;
	}
	return MATCH_NO;
}

const struct defect defect_type_not_requested = {
	.name = "type_not_requested",
	.description = "A rebuild charges a job that asked for any type of a count-only GRES with "
		       "the first type that has room, not the one that it holds.",
	.steps = "Fill a node's first type, start a job that asks for no type, and end the first "
		 "job. Then rebuild.",
	.advice = "Ask for a type. A rebuild cures it once the job has ended.",
	.cause = CAUSE_CHARGED_ON_REBUILD,
	.trigger = TRIGGER_ANY_REBUILD,
	.first_version = 210800,
	.foresee = foresee,
	.recognise = recognise,
};
