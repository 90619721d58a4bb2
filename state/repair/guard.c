#include "state/repair/guard.h"

const char *const guard_phase_names[] = {"draining", "drained", "running",
					 "awaiting", "lifting", "over"};

const struct field guard_summary_fields[] = {
	FIELD(guard, id, AMOUNT, .empty = EMPTY_WRITTEN),
	FIELD(guard, phase, ENUM, FIELD_NAMES(guard_phase_names), .required = true,
	      .empty = EMPTY_WRITTEN),
	FIELD(guard, user, TEXT, .required = true, .empty = EMPTY_WRITTEN),
	FIELD_AS("text", guard, command, TEXT, .required = true, .empty = EMPTY_WRITTEN),
	FIELD(guard, objection, TEXT, .empty = EMPTY_WRITTEN),
	FIELD(guard, abandoned, FLAG, .empty = EMPTY_WRITTEN),
	FIELD(guard, controller_lost, FLAG, .empty = EMPTY_WRITTEN),
	{0},
};

const struct field guard_fields[] = {
	{.key = "summary", .type = FIELD_PART, .table = guard_summary_fields},
	FIELD(guard, triggers, U32, .empty = EMPTY_WRITTEN),
	FIELD_AS("timeout", guard, timeout_seconds, NUMBER, .empty = EMPTY_WRITTEN),
	FIELD(guard, risks, BY_HAND),
	FIELD(guard, forced, FLAG),
	FIELD(guard, ran, FLAG, .empty = EMPTY_WRITTEN),
	FIELD(guard, rebuilt, FLAG, .empty = EMPTY_WRITTEN),
	FIELD(guard, began_at, NUMBER, .empty = EMPTY_WRITTEN),
	FIELD(guard, rebuilt_before, NUMBER, .empty = EMPTY_WRITTEN),
	FIELD(guard, first_new_id, AMOUNT, .empty = EMPTY_WRITTEN),
	FIELD(guard, drifts, FINDING_IDS, .empty = EMPTY_WRITTEN),
	FIELD(guard, absent, BY_HAND),
	{0},
};

struct guard *guard_create(void)
{
	struct guard *guard = g_new0(struct guard, 1);

	guard->risks = risks_create();
	fields_init(guard, guard_fields);
	guard->absent = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	return guard;
}

void guard_destroy(struct guard *guard)
{
	if (!guard)
		return;
	fields_clear(guard, guard_fields);
	g_hash_table_unref(guard->risks);
	g_hash_table_unref(guard->absent);
	g_free(guard);
}

/* A node that Slurm no longer lists, or that is in power saving, need not register. */
static bool expects_slurmd(const struct node_audit *node)
{
	return node->subject.listed && !node->reading.power_saving;
}

void guard_note_baseline(struct guard *guard, const struct audit *audit, int64_t now)
{
	g_autoptr(GPtrArray) open = findings_list(audit_findings(audit), false);

	guard->began_at = now;
	guard->rebuilt_before = MAX(rebuilds_last(audit_rebuilds(audit))->latest,
				    audit_facts(audit)->partition_time);
	guard->first_new_id = audit_findings(audit)->next_id;
	g_array_set_size(guard->drifts, 0);
	FOR_EACH_POINTER (const struct finding, finding, open)
		if (finding_is_drift(finding) || finding_is_usage(finding) ||
		    finding->kind == FINDING_LOST_CAPACITY)
			g_array_append_val(guard->drifts, finding->id);
	g_hash_table_remove_all(guard->absent);
	for (guint i = 0; i < audit_node_count(audit); i++) {
		const struct node_audit *node = audit_node_at(audit, i);
		if (expects_slurmd(node) &&
		    (!node->reading.registered || node->reading.out_of_service))
			g_hash_table_add(guard->absent, g_strdup(node->subject.name));
	}
}

GPtrArray *guard_unregistered_nodes(const struct guard *guard, const struct audit *audit,
				    uint32_t count)
{
	GPtrArray *names = g_ptr_array_new();

	for (guint i = 0; i < MIN(count, audit_node_count(audit)); i++) {
		const struct node_audit *node = audit_node_at(audit, i);
		const bool yet_to_register =
			expects_slurmd(node) && !node->reading.registered && !node->reading.invalid;
		if (yet_to_register && !g_hash_table_contains(guard->absent, node->subject.name))
			g_ptr_array_add(names, (void *)node->subject.name);
	}
	return names;
}

GPtrArray *guard_invalid_nodes(const struct guard *guard, const struct audit *audit)
{
	GPtrArray *nodes = g_ptr_array_new();

	for (guint i = 0; i < audit_node_count(audit); i++) {
		struct node_audit *node = audit_node_at(audit, i);
		/* One that was invalid before has an older reason. */
		if (node->subject.listed && node->reading.invalid &&
		    (!g_hash_table_contains(guard->absent, node->subject.name) ||
		     node->reading.reason_time >= guard->began_at))
			g_ptr_array_add(nodes, node);
	}
	return nodes;
}

const char *guard_surprise(struct guard_aftermath aftermath, bool expects_rebuild)
{
	if (aftermath.has_unforetold_harm)
		return "there are new findings that were not predicted";
	if (aftermath.has_invalid_nodes)
		return "nodes came back invalid";
	if (aftermath.has_unregistered_nodes)
		return "nodes have not registered again";
	if (expects_rebuild && !aftermath.rebuilt)
		return "slurmctld shows no sign that the command took effect";
	return aftermath.has_unexplained_drain ? "a node could not be undrained" : NULL;
}
