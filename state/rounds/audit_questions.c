/* Answers questions about the audit, and changes nothing. */
#include "state/rounds/audit_private.h"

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

struct node_audit *audit_node_at(const struct audit *audit, uint32_t index)
{
	g_assert(index < audit->nodes->len);
	return audit->nodes->pdata[index];
}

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
