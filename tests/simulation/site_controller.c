/* What the model controller needs for repair: drains, hazards, and rebuilds that go wrong. */
#include <string.h>

#include "tests/simulation/site.h"

static void write_log(struct site *site, enum log_event_kind kind, uint32_t node)
{
	struct log_event event = {
		.kind = kind,
		.line = g_strconcat("reason set to: ", site->model->nodes[node].reason, NULL)};

	g_strlcpy(event.node, site->model->nodes[node].name, sizeof event.node);
	g_array_append_val(site->log, event);
}

void site_set_reason(struct site *site, uint32_t node, const char *reason)
{
	struct model_node *changed = &site->model->nodes[node];

	g_strlcpy(changed->reason, reason, sizeof changed->reason);
	changed->reason_time = *reason ? moment_seconds(model_moment(site->model)) : 0;
	changed->changed = true;
	site->nodes[node].reason_ms = site->model->now_ms;
	site->nodes[node].script_failed = false;
	if (*reason)
		write_log(site, LOG_EVENT_NODE_REASON, node);
}

void site_fail_script(struct site *site, uint32_t node)
{
	site->nodes[node].script_failed = *site->model->nodes[node].reason;
	write_log(site, LOG_EVENT_SCRIPT_FAILED, node);
}

void site_rebuild(struct site *site, enum rebuild_kind kind, const struct model_job *lost)
{
	model_rebuild(site->model, kind, lost);
	if (site->shrunk)
		model_release_again(site->model, site->shrunk);
	site->rebuilt_ms = site->model->now_ms;
}

void site_restart_controller(struct site *site)
{
	const int64_t up_ms = site->model->now_ms +
			      site_between(site, 0, site_chance(site, 0.3) ? 120 : 10) * SECOND_MS;

	site->unreadable_until_ms = MAX(site->unreadable_until_ms, up_ms);
	for (uint32_t i = 0; i < SITE_NODES; i++) {
		site->model->nodes[i].unregistered = true;
		site->nodes[i].registers_ms =
			up_ms + site_between(site, 1, site_chance(site, 0.1) ? 90 : 8) * SECOND_MS;
	}
}

void site_register_nodes(struct site *site)
{
	for (uint32_t i = 0; i < SITE_NODES; i++) {
		if (!site->nodes[i].registers_ms ||
		    site->model->now_ms < site->nodes[i].registers_ms)
			continue;
		site->nodes[i].registers_ms = 0;
		site->model->nodes[i].unregistered = false;
		site->model->nodes[i].changed = true;
	}
}

static void rebuild(struct site *site)
{
	struct model *model = site->model;
	struct model_amounts before[SITE_NODES];

	for (uint32_t i = 0; i < SITE_NODES; i++)
		before[i] = model->nodes[i].counters;
	site->shrunk_was_foretold = risks_get(repair_memory_of(site->machine)->risks,
					      model->nodes[SITE_SHRUNK_NODE].name) == RISK_SHIELDED;
	tallies[TALLY_SHIELDED_REBUILDS] += site->shrunk_was_foretold;
	site_rebuild(site, REBUILD_PARTITION_UPDATE,
		     site->next_rebuild == NEXT_REBUILD_DAMAGES
			     ? site->nodes[site_between(site, 0, SITE_NODES - 1)].anchor
			     : NULL);
	for (uint32_t i = 0; site->next_rebuild == NEXT_REBUILD_CHANGES_NOTHING && i < SITE_NODES;
	     i++)
		model->nodes[i].counters = before[i];
	site->next_rebuild = NEXT_REBUILD_CURES;
	tallies[TALLY_REBUILDS]++;
}

struct repair_result site_act(struct site *site, const struct repair_order *order)
{
	if (order->action == ACTION_REBUILD) {
		rebuild(site);
		return (struct repair_result){0};
	}
	const bool drain = order->action == ACTION_DRAIN;
	const uint32_t index = site_node_index(order->node);
	const struct model_node *node = &site->model->nodes[index];

	if (drain ? *node->reason != 0
		  : strcmp(node->reason, order->reason) != 0 ||
			    node->reason_time != order->reason_time)
		return (struct repair_result){.declined = "the node is not as it was"};
	site_set_reason(site, index, drain ? order->reason : "");
	tallies[drain ? TALLY_DRAINS : TALLY_LIFTS]++;
	const struct guard *guard = repair_memory_of(site->machine)->guard;
	tallies[TALLY_ORPHAN_LIFTS] += !drain && guard_is_active(guard) && guard->abandoned;
	tallies[TALLY_CONTAINED_AFTER_DAMAGE] +=
		drain && site->memory.promise.contains_damage && !site->intent_attended;
	return (struct repair_result){.reason_time = node->reason_time};
}

void site_open_hazard(struct site *site)
{
	struct model_job *job =
		site->hazard ? NULL
			     : model_start_job(site->model, SITE_NODES - 1, 1, SITE_LONG_LIFE_MS);

	if (!job)
		return;
	/* A rebuild charges the cores of a suspended job that was released. Some of these are
	 * logged as a shrink is, which the model cannot make harmful. */
	model_suspend(site->model, job);
	job->record.has_priority = job->pinned = true;
	site->hazard = job;
	site->hazard_ms = site->model->now_ms;
	site->hazard_line = G_MAXUINT;
	if (site_chance(site, 0.3)) {
		const struct log_event shrink = {.kind = LOG_EVENT_JOB_CHANGED,
						 .happening = HAPPENING_SHRINK};
		site->hazard_line = site->log->len;
		g_array_append_val(site->log, shrink);
	}
	tallies[TALLY_HAZARDS]++;
}

void site_close_hazard(struct site *site)
{
	if (site->hazard)
		model_end_job(site->model, g_steal_pointer(&site->hazard), 1, 20);
}

/* It is first seen after it has lost a node, which makes a hazard that calls for a drain. */
void site_shrink_job(struct site *site)
{
	if (site->shrunk)
		return;
	site->shrunk = model_start_job(site->model, SITE_SHRUNK_NODE, 1, SITE_LONG_LIFE_MS);
	if (!site->shrunk)
		return;
	site->shrunk->pinned = true;
	site->shrunk->record.resize_time = site->shrunk->record.start_time;
	site->shrunk_ms = site->model->now_ms;
}

void site_end_shrunk_job(struct site *site)
{
	if (site->shrunk)
		model_end_job(site->model, g_steal_pointer(&site->shrunk), 1, 20);
}
