/* The core: observations in; postings, findings and the next read out.
 *
 * It does no I/O and reads no clock, so the daemon, `sledger check` and the simulation all run
 * it unchanged. One read is under way at a time: ask with audit_next_read(), pass its records to
 * audit_take_*(), and end it with audit_finish_read(). Log events may come at any point. */
#pragma once

#include "state/observation/inventory.h"
#include "state/observation/remarks.h"
#include "state/proof/node_audit.h"
#include "state/rounds/planner.h"
#include "state/rounds/usage_audit.h"
#include "state/stuck/stuck_audit.h"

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

/* What the reads cost the controller, and the delays that follow. */
struct audit_costs {
	int64_t since_ms; /* the first round, on the steady clock */
	int64_t node_read_us;
	int64_t listing_us;
	int64_t undercount_delay_ms;
	int64_t leak_delay_ms;
	int64_t safety_net_ms;
	int64_t usage_read_us;
	int64_t usage_gap_ms;
	int64_t usage_listing_gap_ms;
	uint64_t rounds_held_back; /* by the rate limit */
};

struct audit;

struct audit *audit_create(struct planner_settings settings, uint64_t first_finding_id,
			   struct audit_listener listener);
void audit_destroy(struct audit *audit);

void audit_set_pace(struct audit *audit, struct planner_settings settings);

/* Whether licences, associations and QOS are audited, from the next round on. At first they are. */
void audit_set_usage(struct audit *audit, bool enabled);

/* What counts as stuck. At first nothing does. */
void audit_set_stuck_rules(struct audit *audit, struct stuck_rules rules);

/* Stops all calls to the listener, for an audit that outlives whoever listened. */
void audit_mute(struct audit *audit);

/* These bring back what an earlier run stored. A finding can be restored at any time, and the audit
 * then owns it; facts only before the first read. */
void audit_restore_finding(struct audit *audit, struct finding *finding);
void audit_restore_facts(struct audit *audit, const struct controller_facts *facts);

/* Notes that the counters were certainly rebuilt at or after `since`, before this audit began. The
 * daemon or an old log has the proof. */
void audit_restore_proved_rebuild(struct audit *audit, int64_t since);

/* Lets time pass, and returns the read to make now, if any. Call it at least once a second. */
const struct read_request *audit_next_read(struct audit *audit, struct moment now);

/* The parts of audit_next_read(), for a caller that has its reads already: a recording or files. */
void audit_pass_time(struct audit *audit, struct moment now);
void audit_begin_read(struct audit *audit, const struct read_request *request, struct moment now);
void audit_judge_round(struct audit *audit, struct moment now);

void audit_take_facts(struct audit *audit, const struct controller_facts *facts);
/* Takes over the partitions and settings that come with the facts when they have changed. */
void audit_take_rules(struct audit *audit, struct inventory *rules);
void audit_take_node(struct audit *audit, const struct node_reading *reading);
void audit_take_usage(struct audit *audit, const struct usage_reading *reading);
void audit_take_job(struct audit *audit, const struct job_record *record, struct moment now);
void audit_take_job_gone(struct audit *audit, uint32_t id, struct moment now);

/* The list of job states that comes with the facts (from 24.05) shows that this job has changed, so
 * it is to be read. */
void audit_take_job_change(struct audit *audit, uint32_t id);

/* Ends the read under way, whether it succeeded or failed, and counts its cost. */
void audit_finish_read(struct audit *audit, const struct read_result *result, struct moment now);

/* Notes a line of slurmctld's log, has the job that it names read, and brings the next round
 * forward. */
void audit_take_log_event(struct audit *audit, const struct log_event *event, struct moment now);

/* A line of the log, which may be from before the audit began; `logged_at` is 0 if it is new. Takes
 * over the texts of its `remark`, which is NULL if it makes none. */
void audit_take_remark(struct audit *audit, const struct log_event *event, struct remark *remark,
		       int64_t logged_at, struct moment now);

/* `free_bytes` of the log's file system is negative if unknown. */
void audit_take_log_growth(struct audit *audit, uint64_t bytes, int64_t free_bytes);

/* Puts every waiting log line into a finding, as before a shutdown. */
void audit_flush_log(struct audit *audit, struct moment now);

/* Lines may have been lost, so the next round reads all jobs. */
void audit_take_log_gap(struct audit *audit, struct moment now);

/* The nodes to ask now what they run, as an array of struct node_question for the caller to free.
 * Questions go on beside the reads. Each must get a testimony, which the audit takes over; `asked`
 * is when the question was put. */
GArray *audit_next_questions(struct audit *audit, struct moment now);
void audit_take_testimony(struct audit *audit, struct testimony *testimony, struct moment asked);

/* Asks for a round, beginning after this call, that reads all jobs after the nodes. */
void audit_request_thorough_round(struct audit *audit);

/* Opens or refreshes the `blind` finding of a part of sledger; a NULL detail closes it. */
void audit_set_blind(struct audit *audit, const char *subject, const char *detail,
		     struct moment now);

/* Questions. The facts are all zero until some are read or restored. */
const struct controller_facts *audit_facts(const struct audit *audit);
bool audit_has_facts(const struct audit *audit);
const struct inventory *audit_rules(const struct audit *audit); /* NULL until they are read */
const struct remarks *audit_remarks(const struct audit *audit);
struct ledger *audit_ledger(const struct audit *audit);
struct findings *audit_findings(const struct audit *audit);
const struct rebuilds *audit_rebuilds(const struct audit *audit);
const struct usage_audit *audit_usage(const struct audit *audit); /* see usage_view.h */
const struct stuck_audit *audit_stuck(const struct audit *audit);
const struct audit_stats *audit_stats(const struct audit *audit);

/* The latest time that a caller has passed in; the audit has no clock of its own. */
struct moment audit_now(const struct audit *audit);
/* When the nodes were last read: on our clocks, and as a read's number and the controller's
 * time. */
struct moment audit_nodes_read_at(const struct audit *audit);
struct read_stamp audit_node_read(const struct audit *audit);

/* Whether a round has been judged, and reads have not been failing since. */
bool audit_sees_controller(const struct audit *audit);

/* Whether any read has been started yet. */
bool audit_has_begun(const struct audit *audit);
bool audit_is_reading(const struct audit *audit);
struct moment audit_read_began(const struct audit *audit);
/* Whether audit_judge_round() may be called: facts and nodes are known, and no read is under
 * way. */
bool audit_can_judge(const struct audit *audit);
bool audit_is_between_rounds(const struct audit *audit);
/* When the next round is due, on the steady clock. */
int64_t audit_next_round_ms(const struct audit *audit);

/* Whether a suspicion waits for its second proof. */
bool audit_is_confirming(const struct audit *audit);

/* Whether audit_request_thorough_round() was called and that round has not begun. */
bool audit_owes_thorough_round(const struct audit *audit);

/* Whether log lines are in no finding yet. */
bool audit_has_waiting_lines(const struct audit *audit);

/* The latest record of a job, pending and ended ones too, without its shares; NULL if none was
 * read or Slurm has purged it. These hold until the audit is next told anything. */
const struct job_record *audit_find_job(const struct audit *audit, uint32_t id);

/* All of them, by id. The caller frees the array only. */
GPtrArray *audit_jobs(const struct audit *audit);

/* Nodes are numbered in the order first seen. */
uint32_t audit_node_count(const struct audit *audit);
struct node_audit *audit_node_at(const struct audit *audit, uint32_t index);
struct node_audit *audit_find_node(const struct audit *audit, const char *name);

/* Whether the node is one that the controller lists or hides, or that a job holds. */
bool audit_node_exists(const struct node_audit *node);
/* Why the node is unverified, or DOUBT_NONE. Failing reads and hidden jobs override the result of
 * its last comparison, which is then out of date. */
enum doubt audit_node_doubt(const struct audit *audit, const struct node_audit *node);
struct audit_costs audit_costs(const struct audit *audit);
