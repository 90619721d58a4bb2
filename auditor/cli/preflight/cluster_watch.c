#include "auditor/cli/preflight/cluster_watch.h"

#include "auditor/cli/frame/progress.h"
#include "auditor/cli/preflight/guarded_command.h"
#include "auditor/common/clock.h"
#include "auditor/common/sockets.h"
#include "protocol/json/job_request_json.h"
#include "state/base/version.h"
#include "state/rehearsal/dropouts.h"
#include "state/rehearsal/judge.h"

enum {
	PAUSE_MS = 200,
	SILENT_NODE_PATIENCE_MS = 15000, /* one whose drain was just lifted has to answer a ping */
	SILENT_NODE_PAUSE_MS = 2000,
	KNOCKING_THREADS = 64,
	KNOCKING_LIMIT_MS = 10000,
};

struct cluster_watch {
	struct cluster_watch_plan plan;
	struct audit *audit;
	struct inventory *inventory;
};

/* The command may have been an upgrade, so the probe is chosen anew for each read. */
static bool read_cluster(const struct config *config, struct audit **audit,
			 struct inventory **inventory, GError **error)
{
	struct probed_config probed;

	live_choose_probe(&probed, config);
	*audit = live_audit_run(&probed.config, error);
	*inventory = *audit ? live_inventory(&probed.config, error) : NULL;
	if (!*inventory)
		g_clear_pointer(audit, audit_destroy);
	return *inventory != NULL;
}

struct cluster_watch *cluster_watch_begin(struct cluster_watch_plan plan, GError **error)
{
	struct cluster_watch watch = {.plan = plan};

	return read_cluster(plan.config, &watch.audit, &watch.inventory, error)
		       ? g_memdup(&watch, sizeof watch)
		       : NULL;
}

void cluster_watch_destroy(struct cluster_watch *watch)
{
	if (!watch)
		return;
	audit_destroy(watch->audit);
	inventory_destroy(watch->inventory);
	g_free(watch);
}

struct knocking {
	int64_t limit_ms;
	GAsyncQueue *refusing;
};

static void knock(void *data, void *context)
{
	const struct node_setup *node = data;
	const struct knocking *knocking = context;

	if (clock_now().steady_ms < knocking->limit_ms &&
	    socket_is_refused(node->address, (uint16_t)node->port))
		g_async_queue_push(knocking->refusing, (void *)node->name);
}

/* Opens and closes a connection to each slurmd that slurmctld takes to be there. */
static GHashTable *find_refusing_nodes(const struct audit *audit, const struct inventory *inventory)
{
	g_autoptr(GAsyncQueue) queue = g_async_queue_new();
	struct knocking knocking = {clock_now().steady_ms + KNOCKING_LIMIT_MS, queue};
	GThreadPool *pool = g_thread_pool_new(knock, &knocking, KNOCKING_THREADS, FALSE, NULL);
	GHashTable *refusing = g_hash_table_new(NULL, NULL);

	FOR_EACH_VALUE (struct node_setup, setup, inventory->nodes) {
		const struct node_audit *node = audit_find_node(audit, setup->name);
		if (node && setup->address && node->reading.registered &&
		    !node->reading.out_of_service && !node->reading.power_saving)
			g_thread_pool_push(pool, setup, NULL);
	}
	g_thread_pool_free(pool, FALSE, TRUE);
	for (void *name = NULL; (name = g_async_queue_try_pop(queue));)
		g_hash_table_add(refusing, name);
	return refusing;
}

/* NULL if the controller cannot be read. */
static struct forecast *compare(const struct cluster_watch *watch, int64_t began_at,
				int64_t ended_at, int64_t *boot_time)
{
	struct audit *audit = NULL;
	struct inventory *inventory = NULL;

	if (!read_cluster(watch->plan.config, &audit, &inventory, NULL))
		return NULL;
	g_autoptr(GHashTable) refusing = find_refusing_nodes(audit, inventory);
	const struct real_command command = {ended_at, watch->plan.knows_command,
					     watch->plan.foretold, refusing};
	const struct rehearsed rehearsed = {
		.before = {watch->audit, watch->inventory, NULL, false},
		.after = {audit, inventory, NULL, false},
		.began_at = began_at,
		.read_request = job_request_from_text,
		.real = &command,
	};
	struct forecast *aftermath = forecast_create(watch->plan.foretold->asked);

	judge_change(&rehearsed, aftermath);
	judge_harm(&rehearsed, NULL, aftermath);
	forecast_finish(aftermath, moment_seconds(clock_now()));
	*boot_time = audit_facts(audit)->boot_time;
	audit_destroy(audit);
	inventory_destroy(inventory);
	return aftermath;
}

static bool has_harm_that_may_pass(const struct forecast *aftermath)
{
	FOR_EACH_POINTER (const struct finding, harm, aftermath->hazards)
		if (dropout_may_pass(harm))
			return true;
	return false;
}

/* Returns false if it is interrupted. */
static bool pass_time(int64_t milliseconds)
{
	struct progress progress = progress_begin("Watching", (uint64_t)milliseconds);
	bool interrupted = false;

	for (int64_t left = milliseconds; left > 0 && !(interrupted = interruption_take());
	     left -= PAUSE_MS) {
		g_usleep(PAUSE_MS * G_TIME_SPAN_MILLISECOND);
		progress_advance(&progress, (uint64_t)MIN(left, PAUSE_MS));
	}
	progress_end(&progress);
	return !interrupted;
}

enum watch_end cluster_watch_finish(struct cluster_watch *watch, int64_t began_at, int64_t ended_at,
				    struct forecast **aftermath)
{
	const int64_t watched_from = moment_seconds(clock_now());
	const int64_t limit_ms =
		clock_now().steady_ms + watch->plan.seconds * SECOND_MS + SILENT_NODE_PATIENCE_MS;
	bool whole = pass_time(watch->plan.seconds * SECOND_MS);
	int64_t boot_time = 0;

	*aftermath = compare(watch, began_at, ended_at, &boot_time);
	while (whole && *aftermath && has_harm_that_may_pass(*aftermath) &&
	       clock_now().steady_ms < limit_ms) {
		whole = pass_time(SILENT_NODE_PAUSE_MS);
		forecast_destroy(*aftermath);
		*aftermath = compare(watch, began_at, ended_at, &boot_time);
	}
	if (!*aftermath)
		return WATCH_CONTROLLER_LOST;
	/* A command that starts no slurmctld explains no start since it began. */
	const uint32_t restarts =
		rebuild_kinds_that_restart(version_number(audit_facts(watch->audit)->version));

	if (boot_time > (watch->plan.foretold->asked & restarts
				 ? watched_from
				 : audit_facts(watch->audit)->boot_time))
		return WATCH_CONTROLLER_RESTARTED;
	return whole ? WATCH_COMPLETE : WATCH_INTERRUPTED;
}
