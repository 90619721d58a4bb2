#include "state/repair/drains.h"

#include <string.h>

const struct field drain_fields[] = {
	FIELD(drain, node, TEXT, .required = true, .empty = EMPTY_WRITTEN),
	FIELD(drain, reason, TEXT, .required = true, .empty = EMPTY_WRITTEN),
	FIELD(drain, reason_time, NUMBER, .empty = EMPTY_WRITTEN),
	FIELD(drain, finding, AMOUNT, .empty = EMPTY_WRITTEN),
	FIELD(drain, logged, FLAG, .empty = EMPTY_WRITTEN),
	FIELD(drain, foreign, FLAG, .empty = EMPTY_WRITTEN),
	FIELD(drain, lifting, FLAG, .empty = EMPTY_WRITTEN),
	FIELD(drain, looks, BY_HAND),
	FIELD(drain, taint, TEXT, .empty = EMPTY_WRITTEN),
	FIELD(drain, told, TEXT, .empty = EMPTY_WRITTEN),
	FIELD(drain, device_finding, AMOUNT, .empty = EMPTY_WRITTEN),
	FIELD(drain, recount_from, NUMBER, .empty = EMPTY_WRITTEN),
	{0},
};

void drain_free(void *drain)
{
	fields_clear(drain, drain_fields);
	g_free(drain);
}

GHashTable *drains_create(void)
{
	return g_hash_table_new_full(g_str_hash, g_str_equal, NULL, drain_free);
}

struct drain *drains_add(GHashTable *drains, const char *node, const char *reason, uint64_t finding)
{
	struct drain *drain = g_new0(struct drain, 1);

	drain->node = g_strdup(node);
	drain->reason = g_strdup(reason);
	drain->finding = finding;
	g_hash_table_replace(drains, drain->node, drain);
	return drain;
}

/* Keeps only the first reason. Returns whether the drain has changed; it may be NULL. */
static bool forbid_unattended_lift(struct drain *drain, const char *why)
{
	if (!drain || drain->taint)
		return false;
	drain->taint = g_strdup(why);
	return true;
}

static bool forbid_all_unattended_lifts(GHashTable *drains, const char *why)
{
	bool changed = false;

	FOR_EACH_VALUE (struct drain, drain, drains)
		changed |= forbid_unattended_lift(drain, why);
	return changed;
}

bool drains_take_log_event(GHashTable *drains, const struct ledger *ledger,
			   const struct log_event *event)
{
	static const char failed[] = "a prolog or epilog failed during the drain";
	struct drain *drain = g_hash_table_lookup(drains, event->node);

	const char *reason = event->kind == LOG_EVENT_NODE_REASON
				     ? strstr(event->line, ": " DRAIN_REASON_PREFIX)
				     : NULL;

	/* Adopt a drain that the other sidecar has made: where both controllers write one log, it
	 * is as well known as ours. */
	if (reason && !drain) {
		reason += strlen(": ");
		drain = drains_add(
			drains, event->node, reason,
			g_ascii_strtoull(reason + strlen(DRAIN_REASON_PREFIX), NULL, 10));
		drain->foreign = true;
	}
	if (reason && drain && !drain->logged && strstr(event->line, drain->reason)) {
		drain->logged = true;
		return true;
	}
	if (event->kind != LOG_EVENT_SCRIPT_FAILED)
		return false;
	if (*event->node)
		return forbid_unattended_lift(drain, failed);

	/* The line names no node, so the script may have failed on any node of the job. */
	const struct ledger_job *job = ledger_find_job(ledger, event->job);
	bool changed = false;
	if (!job || !job->holdings->len)
		return forbid_all_unattended_lifts(
			drains, "a prolog or epilog failed during the drain, on a node "
				"that the log does not name");
	FOR_EACH_POINTER (const struct holding, holding, job->holdings)
		changed |= forbid_unattended_lift(g_hash_table_lookup(drains, holding->share.node),
						  failed);
	return changed;
}

bool drains_take_log_gap(GHashTable *drains)
{
	return forbid_all_unattended_lifts(drains,
					   "sledger has missed part of slurmctld's log since the "
					   "drain, so a prolog or epilog may have failed unseen");
}

bool finding_needs_containing(const struct finding *finding)
{
	return (finding_is_drift(finding) && finding_is_critical(finding)) ||
	       finding->kind == FINDING_ORPHAN_STEP;
}

bool node_needs_containing(const struct node_audit *node)
{
	g_autoptr(GPtrArray) findings = node_audit_findings(node);

	FOR_EACH_POINTER (const struct finding, finding, findings)
		if (finding_needs_containing(finding))
			return true;
	return false;
}

void drain_note_device_findings(struct drain *drain, const struct audit *audit,
				const struct node_audit *node)
{
	g_autoptr(GPtrArray) findings = subject_audit_findings(&node->subject);
	const int64_t rebuilt = rebuilds_last(audit_rebuilds(audit))->latest;

	FOR_EACH_POINTER (const struct finding, finding, findings) {
		const struct balance *balance =
			finding_is_drift(finding)
				? comparison_find(&node->subject.comparison,
						  g_intern_string(finding->resource))
				: NULL;
		/* The rebuild that is awaited must be later than the last one, which came before
		 * the finding was last seen and so did not mend it. */
		if (balance && balance->by_device && finding->last_seen > rebuilt) {
			drain->device_finding = finding->id;
			drain->recount_from = rebuilt + 1;
		}
	}
}

bool drain_awaits_recount(const struct drain *drain, const struct audit *audit, int64_t rebuilt_at)
{
	const struct rebuild *last = rebuilds_last(audit_rebuilds(audit));

	return drain->device_finding && last && MAX(last->latest, rebuilt_at) < drain->recount_from;
}

enum doubt node_doubt_beyond_cores(const struct audit *audit, const struct node_audit *node)
{
	const enum doubt doubt = audit_node_doubt(audit, node);
	const GArray *balances = node->subject.comparison.balances;

	if (doubt != DOUBT_CORES_UNKNOWN)
		return doubt;
	FOR_EACH_STRUCT (const struct balance, balance, balances)
		if (balance->doubt && balance->doubt != DOUBT_CORES_UNKNOWN)
			return balance->doubt;
	return DOUBT_NONE;
}

const char *drain_node_objection(const struct audit *audit, const struct node_audit *node)
{
	g_autoptr(GPtrArray) findings = subject_audit_findings(&node->subject);

	if (node->reading.out_of_service)
		return "the node is down, not responding, rebooting or powering down";
	if (node_audit_stuck(node, FINDING_ORPHAN_STEP))
		return "it still runs a step that Slurm has taken off it";
	/* The undrain makes the node register, and Slurm then ends each job whose script it lacks.
	 */
	if (node->may_have_ghost || node_audit_stuck(node, FINDING_GHOST_JOB))
		return "a job's batch script is missing on the node, and undraining it would make "
		       "Slurm end that job even if it is still alive";
	FOR_EACH_POINTER (const struct finding, finding, findings)
		/* A wrong CPU count is no reason to drain a node, so it is none to keep the
		 * drain. */
		if (g_strcmp0(finding->resource, "cpu") != 0)
			return "Slurm's counters do not match its jobs yet";
	return node_doubt_beyond_cores(audit, node) ? "its counters cannot be verified" : NULL;
}
