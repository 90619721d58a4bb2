/* Makes the audit, wires its parts together, restores what an earlier run stored, and answers
 * questions about it. */
#include "state/rounds/audit_private.h"

struct node_audit *audit_find_node(const struct audit *audit, const char *name)
{
	return g_hash_table_lookup(audit->nodes_by_name, name);
}

struct node_audit *audit_node_named(struct audit *audit, const char *interned_name)
{
	struct node_audit *node = audit_find_node(audit, interned_name);

	if (!node) {
		node = node_audit_create(ledger_node(audit->ledger, interned_name));
		g_hash_table_insert(audit->nodes_by_name, (void *)interned_name, node);
		g_ptr_array_add(audit->nodes, node);
	}
	return node;
}

static void on_posting(void *context, const struct posting *posting)
{
	struct audit *audit = context;

	audit->stats.allocations += posting->kind == POSTING_ALLOCATE;
	node_audit_take_posting(audit_node_named(audit, posting->share->node), posting,
				audit->findings);
	if (audit->listener.posted)
		audit->listener.posted(audit->listener.context, posting);
}

static void on_job_changed(void *context, const struct ledger_job *job)
{
	struct audit *audit = context;

	job_audit_take_job(&audit->jobs, job, audit->now);
	if (audit->listener.job_changed)
		audit->listener.job_changed(audit->listener.context, job);
}

static void on_finding(void *context, const struct finding *finding, enum finding_change change)
{
	const struct audit *audit = context;

	if (audit->listener.finding_changed)
		audit->listener.finding_changed(audit->listener.context, finding, change);
}

static bool node_is_confirming(const void *context, const char *name)
{
	const struct node_audit *node = audit_find_node(context, name);

	return node && subject_audit_is_confirming(&node->subject);
}

static void node_free(void *node)
{
	node_audit_destroy(node);
}

struct audit *audit_create(struct planner_settings settings, uint64_t first_finding_id,
			   struct audit_listener listener)
{
	struct audit *audit = g_new0(struct audit, 1);

	audit->listener = listener;
	audit->ledger = ledger_create((struct ledger_listener){audit, on_posting, on_job_changed});
	audit->findings = findings_create(first_finding_id, on_finding, audit);
	audit->nodes_by_name = g_hash_table_new(g_str_hash, g_str_equal);
	audit->nodes = g_ptr_array_new_with_free_func(node_free);
	audit->log = log_audit_create(audit->findings, audit->ledger, node_is_confirming, audit);
	audit->usage = usage_audit_create(&audit->facts, audit->ledger, audit->findings);
	audit->stuck = stuck_audit_create(audit->nodes, audit->nodes_by_name, audit->ledger);
	audit->expected_ends = g_hash_table_new(NULL, NULL);
	rebuilds_init(&audit->rebuilds);
	planner_init(&audit->planner, settings);
	job_audit_init(&audit->jobs);
	return audit;
}

void audit_destroy(struct audit *audit)
{
	if (!audit)
		return;
	usage_audit_destroy(audit->usage);
	stuck_audit_destroy(audit->stuck);
	job_audit_clear(&audit->jobs);
	planner_clear(&audit->planner);
	rebuilds_clear(&audit->rebuilds);
	g_hash_table_unref(audit->expected_ends);
	log_audit_destroy(audit->log);
	g_hash_table_unref(audit->nodes_by_name);
	g_ptr_array_unref(audit->nodes);
	findings_destroy(audit->findings);
	ledger_destroy(audit->ledger);
	controller_facts_clear(&audit->facts);
	inventory_destroy(audit->rules);
	remarks_clear(&audit->remarks);
	g_free(audit);
}

void audit_set_pace(struct audit *audit, struct planner_settings settings)
{
	audit->planner.settings = settings;
}

void audit_set_usage(struct audit *audit, bool enabled)
{
	audit->planner.skips_usage = !enabled;
}

void audit_set_stuck_rules(struct audit *audit, struct stuck_rules rules)
{
	stuck_audit_set_rules(audit->stuck, rules);
}

void audit_mute(struct audit *audit)
{
	audit->listener = (struct audit_listener){0};
}

/* `stored` is about to be closed as a duplicate of `heir`, which takes over its start, if earlier,
 * and the admin's acknowledgement, if it has none. */
static void inherit(struct finding *heir, const struct finding *stored)
{
	heir->first_seen = MIN(heir->first_seen, stored->first_seen);
	if (heir->acknowledged_at)
		return;
	heir->acknowledged_at = stored->acknowledged_at;
	finding_set_text(&heir->acknowledged_by, g_strdup(stored->acknowledged_by));
	finding_set_text(&heir->note, g_strdup(stored->note));
}

void audit_restore_finding(struct audit *audit, struct finding *finding)
{
	const bool of_node = finding_is_about_counter(finding) &&
			     finding->counter.scope == scope_name_of_nodes();

	/* A journal that was out of reach for a while can hold the same finding twice. */
	struct finding *twin = finding->open ? findings_find_like(audit->findings, finding) : NULL;
	if (twin) {
		inherit(twin, finding);
		finding->open = false;
		finding->closed_at = finding->last_seen;
		finding->resolution = g_strdup("another finding reports the same");
	}
	/* Hand an open finding to the part that can update and close it. */
	if (finding->open && of_node)
		subject_audit_adopt(
			&audit_node_named(audit, finding_counter_key(finding).subject)->subject,
			finding);
	if (finding->open && finding_is_usage(finding))
		usage_audit_adopt(audit->usage, finding);
	if (finding->open && finding->kind == FINDING_JOB_INCONSISTENT)
		job_audit_adopt(&audit->jobs, finding);
	if (finding->open && finding_is_stuck(finding))
		stuck_audit_adopt(audit->stuck, finding,
				  finding->node
					  ? audit_node_named(audit, g_intern_string(finding->node))
					  : NULL);
	findings_restore(audit->findings, finding);
}

void audit_restore_facts(struct audit *audit, const struct controller_facts *facts)
{
	struct controller_facts copy = controller_facts_copy(facts);

	controller_facts_clear(&audit->facts);
	audit->facts = copy;
	audit->has_facts = true;
}

void audit_restore_proved_rebuild(struct audit *audit, int64_t since)
{
	rebuilds_take_proof(&audit->rebuilds, since);
}

bool audit_node_exists(const struct node_audit *node)
{
	return node->subject.listed || node->subject.hidden || node->subject.books->holders->len;
}

enum doubt audit_node_doubt(const struct audit *audit, const struct node_audit *node)
{
	if (audit->failing_since_ms)
		return DOUBT_NOT_READ;
	return audit->facts.jobs_hidden ? DOUBT_JOBS_HIDDEN : node->subject.doubt;
}

const struct controller_facts *audit_facts(const struct audit *audit)
{
	return &audit->facts;
}

bool audit_has_facts(const struct audit *audit)
{
	return audit->has_facts;
}

const struct inventory *audit_rules(const struct audit *audit)
{
	return audit->rules;
}

const struct remarks *audit_remarks(const struct audit *audit)
{
	return &audit->remarks;
}

struct ledger *audit_ledger(const struct audit *audit)
{
	return audit->ledger;
}

struct findings *audit_findings(const struct audit *audit)
{
	return audit->findings;
}

const struct rebuilds *audit_rebuilds(const struct audit *audit)
{
	return &audit->rebuilds;
}

const struct usage_audit *audit_usage(const struct audit *audit)
{
	return audit->usage;
}

const struct stuck_audit *audit_stuck(const struct audit *audit)
{
	return audit->stuck;
}

const struct audit_stats *audit_stats(const struct audit *audit)
{
	return &audit->stats;
}

struct moment audit_now(const struct audit *audit)
{
	return audit->now;
}

struct moment audit_nodes_read_at(const struct audit *audit)
{
	return audit->node_read_at;
}

struct read_stamp audit_node_read(const struct audit *audit)
{
	return audit->node_read;
}

bool audit_sees_controller(const struct audit *audit)
{
	return audit->stats.rounds && !audit->failing_since_ms;
}

bool audit_has_begun(const struct audit *audit)
{
	return audit->read.number != 0;
}

bool audit_is_reading(const struct audit *audit)
{
	return audit->reading;
}

struct moment audit_read_began(const struct audit *audit)
{
	return audit->read_began;
}

bool audit_can_judge(const struct audit *audit)
{
	return !audit->reading && audit->has_facts && audit->node_read.number;
}

bool audit_is_between_rounds(const struct audit *audit)
{
	return audit->planner.step == STEP_IDLE;
}

int64_t audit_next_round_ms(const struct audit *audit)
{
	return planner_due_ms(&audit->planner);
}

bool audit_is_confirming(const struct audit *audit)
{
	return audit->planner.confirming;
}

bool audit_owes_thorough_round(const struct audit *audit)
{
	return audit->planner.thorough_next;
}

bool audit_has_waiting_lines(const struct audit *audit)
{
	return log_audit_has_waiting_lines(audit->log);
}

/* False for a job that only the log has named so far, or that Slurm has purged. */
static bool has_record(const struct ledger_job *job)
{
	return job && (job->last_read || job->holdings->len);
}

const struct job_record *audit_find_job(const struct audit *audit, uint32_t id)
{
	const struct ledger_job *job = ledger_find_job(audit->ledger, id);

	return has_record(job) ? &job->record : NULL;
}

static int compare_job_ids(const void *a, const void *b)
{
	const uint32_t left = (*(const struct job_record *const *)a)->id;
	const uint32_t right = (*(const struct job_record *const *)b)->id;

	return (left > right) - (left < right);
}

GPtrArray *audit_jobs(const struct audit *audit)
{
	GPtrArray *records = g_ptr_array_sized_new(g_hash_table_size(audit->ledger->jobs));
	GHashTableIter each;
	void *job = NULL;

	for (g_hash_table_iter_init(&each, audit->ledger->jobs);
	     g_hash_table_iter_next(&each, NULL, &job);)
		if (has_record(job))
			g_ptr_array_add(records, &((struct ledger_job *)job)->record);
	g_ptr_array_sort(records, compare_job_ids);
	return records;
}

uint32_t audit_node_count(const struct audit *audit)
{
	return audit->nodes->len;
}

/* Nearly every caller walks all nodes, which do not fit the processor's cache. Fetching ahead
 * halves the time of such a walk. */
struct node_audit *audit_node_at(const struct audit *audit, uint32_t index)
{
	enum {
		NODES_AHEAD = 16,
		CACHE_LINE_BYTES = 64,
	};
	struct node_audit **nodes = (struct node_audit **)audit->nodes->pdata;

	g_assert(index < audit->nodes->len);
	if (index + NODES_AHEAD >= audit->nodes->len)
		return nodes[index];
	for (size_t at = 0; at < sizeof(struct node_audit); at += CACHE_LINE_BYTES)
		__builtin_prefetch((const char *)nodes[index + NODES_AHEAD] + at);
	__builtin_prefetch(nodes[index + NODES_AHEAD / 2]->subject.tracks);
	return nodes[index];
}

/* A leak takes longer to find than an undercount: it also waits for the budget to allow a read of
 * all jobs, and needs one such read for each of its two proofs. */
struct audit_costs audit_costs(const struct audit *audit)
{
	const struct planner *planner = &audit->planner;
	const int64_t undercount_ms = planner_detection_ms(planner);

	return (struct audit_costs){
		.since_ms = planner->first_round_ms,
		.node_read_us = planner->nodes_cost_us,
		.listing_us = planner->listing_cost_us,
		.undercount_delay_ms = undercount_ms,
		.leak_delay_ms = undercount_ms + planner_leak_wait_ms(planner) +
				 2 * planner->listing_cost_us / 1000,
		.safety_net_ms = planner_safety_net_ms(planner),
		.usage_read_us = planner->usage_cost_us,
		.usage_gap_ms = planner_usage_gap_ms(planner),
		.usage_listing_gap_ms = planner_usage_listing_gap_ms(planner),
		.rounds_held_back = planner->rounds_held_back,
	};
}
