#include "state/rehearsal/unsaved.h"

enum {
	FIRST_RELEASE_KNOWN_TO_CHECK_TYPES = 2411
};

static bool has_a_partition(const struct inventory *inventory, const char *partitions)
{
	g_auto(GStrv) names = g_strsplit(partitions ? partitions : "", ",", -1);

	for (size_t i = 0; names[i]; i++)
		if (g_hash_table_contains(inventory->partitions, g_intern_string(names[i])))
			return true;
	return !names[0];
}

/* A job keeps a bit for each device of its node, so more of them end it as fewer do. */
static bool loses_its_devices(const struct rehearsed *rehearsed, const struct share *share)
{
	const struct node_audit *live = audit_find_node(rehearsed->live, share->node);
	const struct gres_list *after = rehearsed_node_gres(rehearsed, share->node);
	const bool checks_types =
		audit_facts(rehearsed->copy)->release >= FIRST_RELEASE_KNOWN_TO_CHECK_TYPES;

	for (uint32_t i = 0; live && live->reading.gres_readable && after && i < share->gres.length;
	     i++) {
		const struct gres_item *item = &share->gres.items[i];
		const char *name =
			gres_is_shared(item->name) ? g_intern_static_string("gpu") : item->name;
		const struct gres_total total = gres_list_total(after, name);
		/* A GRES that is no longer among GresTypes is dropped from the job too. */
		if (!item->count || !item->has_devices ||
		    (!total.listed && rehearsed->gres_types_edited))
			continue;
		if (total.count != gres_list_total(&live->reading.gres, name).count ||
		    (checks_types && item->type && total.has_types &&
		     !gres_list_count_of_type(after, name, item->type)))
			return true;
	}
	return false;
}

static bool loses_its_node(const struct rehearsed *rehearsed, const struct ledger_job *job,
			   const char *node)
{
	const struct node_setup *before = inventory_node(rehearsed->live_inventory, node);
	const struct node_setup *after = inventory_node(rehearsed->copy_inventory, node);
	const struct node_audit *copy = audit_find_node(rehearsed->copy, node);

	if (!before || !after)
		return before != NULL;
	/* One with several nodes may have --no-kill. */
	if (copy && copy->reading.down && job->holdings->len == 1 &&
	    job->record.phase == JOB_PHASE_RUNNING)
		return true;
	return before->cores != after->cores && !audit_facts(rehearsed->copy)->linear;
}

bool unsaved_job_would_end(const struct rehearsed *rehearsed, const struct ledger_job *live)
{
	FOR_EACH_POINTER (const struct holding, holding, live->holdings) {
		const struct share *share = &holding->share;
		if (loses_its_node(rehearsed, live, share->node) ||
		    loses_its_devices(rehearsed, share))
			return true;
	}
	return !has_a_partition(rehearsed->copy_inventory, live->record.partition);
}
