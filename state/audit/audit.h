/* The core: observations in; postings, findings and the next read out.
 *
 * It does no I/O and reads no clock, so the daemon, `sledger check` and the simulation all run
 * it unchanged. One read is under way at a time: ask with audit_next_read(), pass its records to
 * audit_take_*(), and end it with audit_finish_read(). Log events may come at any point. */
#pragma once

#include "state/audit/clock_watch.h"
#include "state/audit/job_audit.h"
#include "state/audit/log_audit.h"
#include "state/audit/planner.h"

/* Any of the functions may be NULL. */
struct audit_listener {
	void *context;
	void (*posted)(void *context, const struct posting *posting);
	void (*job_changed)(void *context, const struct ledger_job *job);
	void (*rebuilt)(void *context, const struct rebuild *rebuild);
	finding_listener *finding_changed;
	void (*round_ended)(void *context);
};

struct audit_stats {
	uint64_t rounds;
	uint64_t comparisons; /* of one node in one round, with every counter verified */
	uint64_t allocations;
	uint64_t log_events;
	uint64_t reads[READ_KINDS];
	uint64_t unchanged_listings;
	uint64_t failed_reads;
	uint64_t single_job_reads;
	int64_t cost_us;
};

struct coverage {
	uint32_t audited;    /* every counter verified */
	uint32_t unverified; /* the others */
	uint32_t partly;     /* of those, with some counter verified */
};

/* The fields are for reading. */
struct audit {
	struct ledger *ledger;
	struct findings *findings;
	GHashTable *nodes_by_name;
	GPtrArray *nodes; /* of struct node_audit, in the order first seen */
	struct controller_facts facts;
	bool has_facts;
	struct rebuilds rebuilds;
	struct clock_watch clock;
	struct planner planner;
	struct job_audit jobs;
	struct log_audit *log;
	struct audit_stats stats;
	struct audit_listener listener;

	struct moment now;
	struct read_request request;
	bool reading;
	struct moment read_began;
	struct read_stamp read; /* the one under way, or the last */
	int64_t controller_clock_offset_ms;
	uint64_t round_first_read;
	struct read_stamp node_read;
	struct moment node_read_at;
	bool node_set_changed;
	int64_t listing_time;
	int64_t jobs_known_since;
	int64_t failing_since_ms; /* 0 while reads succeed */
	int64_t forgot_ms;
	GHashTable *expected_ends; /* jobs that the log says are ending */
};

struct audit *audit_create(struct planner_settings settings, uint64_t first_finding_id,
			   struct audit_listener listener);
void audit_destroy(struct audit *audit);

/* Before the first read. The finding is taken over. */
void audit_restore_finding(struct audit *audit, struct finding *finding);
void audit_restore_facts(struct audit *audit, const struct controller_facts *facts);

/* Lets time pass, and returns the read to make now, if any. Call it at least once a second. */
const struct read_request *audit_next_read(struct audit *audit, struct moment now);

/* The parts of audit_next_read(), for a caller that has its reads already: a recording or files. */
void audit_pass_time(struct audit *audit, struct moment now);
void audit_begin_read(struct audit *audit, const struct read_request *request, struct moment now);
void audit_judge_round(struct audit *audit, struct moment now);

void audit_take_facts(struct audit *audit, const struct controller_facts *facts);
void audit_take_node(struct audit *audit, const struct node_reading *reading);
void audit_take_job(struct audit *audit, const struct job_record *record, struct moment now);
void audit_take_job_gone(struct audit *audit, uint32_t id, struct moment now);

/* From a survey of job states, in the read of the facts. */
void audit_take_job_change(struct audit *audit, uint32_t id);
void audit_finish_read(struct audit *audit, const struct read_result *result, struct moment now);

void audit_take_log_event(struct audit *audit, const struct log_event *event, struct moment now);

/* Lines may have been lost, so the next round reads all jobs. */
void audit_take_log_gap(struct audit *audit, struct moment now);

/* Asks for a round, beginning after this call, that reads all jobs after the nodes. */
void audit_request_thorough_round(struct audit *audit);

/* Opens or refreshes the `blind` finding of a part of sledger; a NULL detail closes it. */
void audit_set_blind(struct audit *audit, const char *subject, const char *detail,
		     struct moment now);

struct node_audit *audit_find_node(const struct audit *audit, const char *name);

/* Whether the node is one that the controller lists or a job holds. */
bool audit_node_exists(const struct node_audit *node);
enum doubt audit_node_doubt(const struct audit *audit, const struct node_audit *node);
struct coverage audit_coverage(const struct audit *audit);
