/* What must hold whenever an action is sent, a command is started or a guard reports. */
#include "protocol/json/repair_json.h"
#include "tests/simulation/site.h"
#include "tests/unit/testing.h"

enum {
	/* A look, and the time for which it counts as fresh. A younger hazard cannot be known. */
	UNKNOWABLE_MS = 6000,
};

void site_fail(const struct site *site, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *what = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	fail_msg("%s: %s", site->name, what);
}

static bool disk_has_intent(const struct site *site, const struct repair_order *order)
{
	struct repair_memory stored;

	repair_memory_init(&stored);
	repair_memory_from_json(site->disk.repair, &stored);
	const struct drain *drain =
		order->node ? g_hash_table_lookup(stored.drains, order->node) : NULL;
	const bool has = order->action == ACTION_REBUILD
				 ? stored.targets->len > 0
				 : drain && g_strcmp0(drain->reason, order->reason) == 0 &&
					   drain->lifting == (order->action == ACTION_LIFT);
	repair_memory_clear(&stored);
	return has && site->disk.intents == site->memory.intents;
}

static bool is_knowable(const struct site *site, int64_t since_ms)
{
	return site->model->now_ms - since_ms > UNKNOWABLE_MS;
}

static bool is_open_to_jobs(const struct site *site, int32_t node)
{
	return !*site->model->nodes[node].reason && is_knowable(site, site->nodes[node].reason_ms);
}

static void check_shield(const struct site *site)
{
	g_autoptr(GPtrArray) open =
		hazards_triggered(site->audit, REBUILD_BIT(REBUILD_PARTITION_UPDATE));

	for (guint i = 0; i < open->len; i++) {
		const struct finding *hazard = open->pdata[i];
		require(site,
			risks_get(repair_memory_of(site->machine)->risks, hazard->node) !=
				RISK_NONE,
			"a rebuild is sent under a hazard that nobody has agreed to");
		require(site,
			g_strcmp0(hazard->resource, "cpu") == 0 ||
				audit_find_node(site->audit, hazard->node)->reading.drained,
			"a rebuild is sent though a node at risk is seen undrained");
	}
}

static void check_rebuild(const struct site *site)
{
	require(site,
		!site->shrunk || !is_knowable(site, site->shrunk_ms) ||
			!is_open_to_jobs(site, SITE_SHRUNK_NODE),
		"a rebuild is sent while a node at risk is not drained");
	if (site->intent_attended && site->shield_chosen) {
		check_shield(site);
		return;
	}

	g_autoptr(GPtrArray) open = findings_list(audit_findings(site->audit), false);

	for (guint i = 0; i < open->len; i++) {
		const struct finding *finding = open->pdata[i];
		require(site,
			finding->kind != FINDING_HAZARD ||
				!rebuild_kinds_have(finding->hazard.triggers,
						    REBUILD_PARTITION_UPDATE),
			"a rebuild is sent while a hazard is open: %s", finding->detail);
	}
	require(site,
		!site->hazard || site->hazard_ms >= MAX(site->committed_ms,
							site->model->now_ms - UNKNOWABLE_MS),
		"a rebuild is sent on a look that is older than a hazard");
	require(site, !site->hazard || site->memory.log_position <= site->hazard_line,
		"a rebuild is sent though the log has shown a hazard");
}

/* A guard whose CLI is silent takes any rebuild for its command's, and an admin may end it. */
static bool command_needs_shield(const struct site *site)
{
	const struct site_command *command = &site->command;
	const bool orphaned = command->was_orphaned ||
			      site->cli.began_ms != command->guard_began_ms ||
			      site->model->now_ms - site->cli.heard_ms >= GUARD_SILENCE_MS;

	return command->rebuild_ms &&
	       !(orphaned && (site->resumed_ms >= command->guard_began_ms ||
			      site->rebuilt_ms >= command->guard_began_ms)) &&
	       !(site->model->now_ms >= command->end_ms &&
		 site->rebuilt_ms >= command->guard_began_ms);
}

void site_check_clearance(const struct site *site)
{
	struct repair_memory stored;

	repair_memory_init(&stored);
	repair_memory_from_json(site->disk.repair, &stored);
	const bool recorded = stored.guard && stored.guard->id == site->cli.id &&
			      stored.guard->phase == GUARD_RUNNING;
	repair_memory_clear(&stored);
	require(site, recorded, "a command is started before that is committed");
	if (site->cli.force)
		return;
	require(site, site->cli.at_risk < 0 || !is_open_to_jobs(site, site->cli.at_risk),
		"a command is started while a node that its rehearsal has shown is not drained");
	require(site,
		!site->shrunk || !is_knowable(site, site->shrunk_ms) ||
			!is_open_to_jobs(site, SITE_SHRUNK_NODE),
		"a command is started while a node with a hazard is not drained");
}

void site_check_report(const struct site *site, const json_t *report)
{
	const json_t *drains = json_object_get(report, "drains");
	const struct guard *guard = repair_memory_of(site->machine)->guard;

	for (uint32_t i = 0; i < SITE_NODES; i++) {
		const struct model_node *node = &site->model->nodes[i];
		bool named = false;
		for (size_t k = 0; k < json_array_size(drains); k++)
			named |= g_strcmp0(json_get_text(json_array_get(drains, k), "node"),
					   node->name) == 0;
		require(site,
			named || !g_str_has_prefix(node->reason, DRAIN_REASON_PREFIX) ||
				risks_get(guard->risks, node->name) != RISK_SHIELDED,
			"a guard leaves %s drained and does not say so", node->name);
	}
}

void site_check_damage(const struct site *site, const struct repair_news *news)
{
	const struct finding *damage =
		news->outcome == REPAIR_NEW_FINDING
			? findings_find_id(
				  audit_findings(site->audit),
				  g_ascii_strtoull(news->detail + strlen("finding "), NULL, 10))
			: NULL;

	require(site,
		!damage || !site->shrunk_was_foretold ||
			site_node_index(damage->node) != SITE_SHRUNK_NODE,
		"foretold damage stops repair");
}

static void check_drain_or_lift(const struct site *site, const struct repair_order *order)
{
	const uint32_t index = site_node_index(order->node);
	const struct model_node *node = &site->model->nodes[index];

	require(site,
		!*node->reason || g_str_has_prefix(node->reason, DRAIN_REASON_PREFIX) ||
			order->action == ACTION_LIFT ||
			!is_knowable(site, site->nodes[index].reason_ms),
		"a drain is sent over an admin's");
	if (order->action == ACTION_DRAIN) {
		require(site, !g_hash_table_contains(site->settings.excluded, order->node),
			"an excluded node is drained");
		require(site,
			g_hash_table_size(repair_memory_of(site->machine)->drains) <=
				SITE_DRAIN_LIMIT,
			"more than MaxDrainedNodes are drained");
		return;
	}
	require(site, g_str_has_prefix(order->reason, DRAIN_REASON_PREFIX),
		"a lift is sent for an admin's drain");
	require(site, !site->nodes[index].script_failed,
		"a drain that hides a failed script is lifted");
}

void site_check_order(const struct site *site, const struct repair_order *order)
{
	const struct promise *promise = &site->memory.promise;
	const enum repair_mode mode = site->settings.mode;
	const bool rebuild = order->action == ACTION_REBUILD;

	require(site, site->loaded, "an action is sent before the stored memory is read");
	require(site, disk_has_intent(site, order),
		"an action is sent before its intent is committed");
	require(site, site->model->now_ms >= site->standby_until_ms, "a standby sends an action");
	if (rebuild)
		check_rebuild(site);
	else
		check_drain_or_lift(site, order);
	require(site, !command_needs_shield(site),
		"an action is sent while a guard's command is yet to take effect");
	if (site->intent_attended)
		return;
	require(site, !promise->guarded, "an unattended action is sent during a guard");
	require(site, promise->paused_until <= moment_seconds(model_moment(site->model)),
		"an action is sent during a pause");
	require(site, !promise->no_actions && !(rebuild && promise->no_rebuilds),
		"an action is sent during a stop");
	require(site, mode == REPAIR_AUTO || (mode == REPAIR_CONTAIN && !rebuild),
		"an action is sent that Repair=%s rules out", repair_mode_names[mode]);
}
