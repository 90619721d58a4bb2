/* What must hold whenever an action is sent. */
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

static void check_rebuild(const struct site *site)
{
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
	else if (order->action == ACTION_DRAIN)
		require(site, !g_hash_table_contains(site->settings.excluded, order->node),
			"an excluded node is drained");
	else
		require(site, !site->nodes[site_node_index(order->node)].script_failed,
			"a drain that hides a failed script is lifted");
	if (site->intent_attended)
		return;
	require(site, promise->paused_until <= moment_seconds(model_moment(site->model)),
		"an action is sent during a pause");
	require(site, !promise->no_actions && !(rebuild && promise->no_rebuilds),
		"an action is sent during a stop");
	require(site, mode == REPAIR_AUTO || (mode == REPAIR_CONTAIN && !rebuild),
		"an action is sent that Repair=%s rules out", repair_mode_names[mode]);
}
