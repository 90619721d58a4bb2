#include "state/rounds/snapshot.h"

static void clear_node(void *reading)
{
	node_reading_clear(reading);
}

static void clear_job(void *record)
{
	job_record_clear(record);
}

void snapshot_init(struct snapshot *snapshot)
{
	*snapshot = (struct snapshot){0};
	snapshot->nodes = g_array_new(FALSE, FALSE, sizeof(struct node_reading));
	snapshot->jobs = g_array_new(FALSE, FALSE, sizeof(struct job_record));
	g_array_set_clear_func(snapshot->nodes, clear_node);
	g_array_set_clear_func(snapshot->jobs, clear_job);
}

void snapshot_clear(struct snapshot *snapshot)
{
	g_array_unref(snapshot->nodes);
	g_array_unref(snapshot->jobs);
}

/* Guesses at gang scheduling, under which a suspended job keeps its cores; the files do not tell.
 * It suspends a job only for another on one of its nodes, so the sign is a node with both. */
static bool may_be_gang(const struct snapshot *snapshot)
{
	g_autoptr(GHashTable) of_running = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) of_suspended = g_hash_table_new(NULL, NULL);

	FOR_EACH_STRUCT (const struct job_record, record, snapshot->jobs) {
		const bool suspended = record->phase == JOB_PHASE_SUSPENDED;
		for (uint32_t k = 0; k < record->share_count; k++) {
			void *node = (void *)record->shares[k].node;
			if (g_hash_table_contains(suspended ? of_running : of_suspended, node))
				return true;
			g_hash_table_add(suspended ? of_suspended : of_running, node);
		}
	}
	return false;
}

/* Plays one read of that kind to the audit, from the snapshot. Saved output has no facts, so they
 * are made up, with timestamps that never move and so show no rebuild. */
static void answer(struct audit *audit, const struct snapshot *snapshot, enum read_kind kind,
		   struct moment now)
{
	const struct controller_facts facts = {.counts_memory = true,
					       .gang = kind == READ_CONTROLLER &&
						       may_be_gang(snapshot),
					       .boot_time = 1,
					       .config_time = 1,
					       .partition_time = 1};

	audit_begin_read(audit, &(struct read_request){.kind = kind}, now);
	for (guint i = 0; kind == READ_ALL_JOBS && i < snapshot->jobs->len; i++)
		audit_take_job(audit, &g_array_index(snapshot->jobs, struct job_record, i), now);
	for (guint i = 0; kind == READ_NODES && i < snapshot->nodes->len; i++)
		audit_take_node(audit, &g_array_index(snapshot->nodes, struct node_reading, i));
	if (kind == READ_CONTROLLER)
		audit_take_facts(audit, &facts);
	audit_finish_read(audit,
			  &(struct read_result){.controller_time = snapshot->saved_at
									   ? snapshot->saved_at
									   : moment_seconds(now)},
			  now);
}

struct audit *snapshot_audit(const struct snapshot *snapshot, int64_t now)
{
	static const enum read_kind round[] = {READ_CONTROLLER, READ_ALL_JOBS, READ_NODES,
					       READ_ALL_JOBS};
	struct audit *audit =
		audit_create((struct planner_settings){0}, 1, (struct audit_listener){0});

	audit_set_stuck_rules(
		audit, (struct stuck_rules){snapshot->stuck_seconds, false, VIEW_OF_FILES, NULL});
	/* Two rounds a second apart, since a finding needs two such proofs. */
	for (int64_t second = now - 1; second <= now; second++) {
		const struct moment moment = {second * SECOND_MS, second * SECOND_MS};
		for (size_t i = 0; i < G_N_ELEMENTS(round); i++)
			answer(audit, snapshot, round[i], moment);
		audit_judge_round(audit, moment);
	}

	g_autoptr(GPtrArray) findings = findings_list(audit_findings(audit), false);
	FOR_EACH_POINTER (struct finding, finding, findings) {
		finding->confirmed = false;
		if (finding_is_stuck(finding))
			continue;
		finding->cause = CAUSE_UNKNOWN;
		finding->culprit = 0;
		g_clear_pointer(&finding->defect, g_free);
		g_array_set_size(finding->candidates, 0);
		g_array_set_size(finding->faults, 0);
		g_array_set_size(finding->timeline, 0);
		if (finding_is_about_counter(finding))
			g_array_set_size(finding->counter.samples, 0);
	}
	return audit;
}
