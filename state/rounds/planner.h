/* Decides what to read next, and when.
 *
 * A round reads the controller's facts, the jobs known to have changed, the usage of licences,
 * associations and QOS if that is due, all nodes, and then whatever the comparison still needs.
 * Jobs are read one by one or all at once, whichever costs the controller less; reads of all jobs
 * that nothing forces stay within a budget. Last come the cores of jobs whose records lack them:
 * all on a small cluster, else those that are needed, within the budget too. Under
 * Slurm's rate limit, a round waits until the bucket is estimated to be three quarters full.
 *
 * The budget is a share of the controller's time: at 1%, a read of 10 ms is "earned" in 1 s. */
#pragma once

#include "state/diagnosis/judgement.h"

struct planner_settings {
	int64_t interval_ms;
	uint32_t budget_permille; /* of the controller's time, for reads of all jobs */
};

enum round_step {
	STEP_IDLE,
	STEP_FACTS,
	STEP_JOBS_BEFORE,
	STEP_USAGE,
	STEP_NODES,
	STEP_HINTS_AFTER,
	STEP_JOBS_AFTER,
	STEP_CORES,
	STEP_JUDGE,
};

/* How soon a round is wanted. */
enum urgency {
	URGENCY_TIMER,
	URGENCY_NEWS,  /* a job started or ended */
	URGENCY_ALARM, /* the log shows a rebuild or an underflow */
};

struct planner {
	struct planner_settings settings;
	enum round_step step;
	enum urgency urgency;
	int64_t woken_ms;
	bool confirming;           /* a suspicion waits for its second proof */
	bool must_list;            /* the ledger cannot be trusted until all jobs are read */
	bool demanded_since_asked; /* must_list was set after the last listing began */
	bool thorough; /* this round reads all jobs after the nodes, whatever it costs */
	bool thorough_next;
	bool wants_exact_amounts; /* as the last round found */
	bool bracketing;          /* this round lists all jobs on both sides of the nodes */
	bool failed;
	bool jobs_hidden;       /* by PrivateData; none are read, as hidden ones would seem ended */
	GHashTable *hints;      /* ids of jobs that have changed */
	GArray *queue;          /* ids still to read in this step */
	GHashTable *cores_owed; /* ids of jobs whose cores the budget has not yet allowed */
	int64_t cores_paid_ms;  /* the budget up to this time has gone into cores and lookups */
	bool borrowing;         /* this round reads all jobs before the budget has earned it */
	int64_t borrow_after_ms; /* no borrowing before this time */
	int64_t listing_debt_ms; /* the next listing waits this much longer, to pay that back */

	bool skips_usage;   /* the configuration says so */
	bool usage_applies; /* the audit sets these two after the facts */
	bool usage_urgent;
	bool usage_read;    /* in this round */
	bool usage_in_step; /* the probe's last answer about it came whole */
	uint32_t usage_records;
	int64_t usage_cost_us;
	int64_t usage_read_ms;
	int64_t usage_listed_ms;  /* when a read of all jobs last followed it */
	bool usage_wants_listing; /* as the last such round found, and did not get */

	struct rate_meter rate; /* the audit sets its limit after the facts */
	uint32_t round_requests;
	uint32_t last_round_requests;
	uint64_t rounds_held_back; /* by the rate limit */

	int64_t first_round_ms;
	int64_t round_began_ms;
	int64_t round_ended_ms;
	int64_t nodes_read_ms;
	int64_t listed_ms;
	int64_t round_cost_us;
	int64_t last_round_cost_us;
	int64_t listing_cost_us;         /* errs high, for the budget */
	int64_t typical_listing_cost_us; /* errs low, for the choice between kinds of read */
	int64_t single_cost_us;
	int64_t nodes_cost_us;
	uint32_t listing_records;
};

/* Asks what the nodes in doubt need. */
typedef void planner_survey(void *context, struct read_needs *needs);

void planner_init(struct planner *planner, struct planner_settings settings);
void planner_clear(struct planner *planner);

/* Notes that the job has changed and must be read. With too many such jobs, all are read
 * instead. */
void planner_hint(struct planner *planner, uint32_t job);
/* Asks for a read of all jobs, whatever the budget says. One that is under way already does not
 * count. */
void planner_demand_listing(struct planner *planner);
/* Brings the next round forward. Of several calls before it, the first with the highest urgency
 * counts. */
void planner_wake(struct planner *planner, enum urgency urgency, int64_t now_ms);

/* When the next round is due, on the steady clock. */
int64_t planner_due_ms(const struct planner *planner);

/* Fills in the next read. Otherwise the step is STEP_IDLE, or STEP_JUDGE when a round has all
 * that it will get and planner_end_round() is due. */
bool planner_next(struct planner *planner, int64_t now_ms, planner_survey *survey, void *context,
		  struct read_request *request);
/* Learns from a finished read what such reads cost, and charges it to the budget and the rate
 * limit. A failure, except of the usage, ends the round. */
void planner_take_result(struct planner *planner, const struct read_request *request,
			 const struct read_result *result, int64_t now_ms);
/* `confirming`: a suspicion waits for its second proof, so the next round comes early. */
void planner_end_round(struct planner *planner, bool confirming, int64_t now_ms);

/* The longest wait from a drop of a counter to its finding, at the present costs. */
int64_t planner_detection_ms(const struct planner *planner);

/* The longest that the rate limit can add to that read. */
int64_t planner_throttled_ms(const struct planner *planner, const struct read_request *request);

/* The time between reads of all jobs when nothing asks for one. */
int64_t planner_safety_net_ms(const struct planner *planner);

/* The longest that a counter above its known jobs waits for a read of all jobs. */
int64_t planner_leak_wait_ms(const struct planner *planner);

/* The time between reads of the usage, and the longest that a difference in it waits for a read of
 * all jobs. */
int64_t planner_usage_gap_ms(const struct planner *planner);
int64_t planner_usage_listing_gap_ms(const struct planner *planner);

/* The estimated cost of the reads that the probe made on the side and did not time: lookups of
 * allocations, and scontrol's. */
int64_t planner_extra_cost_us(const struct planner *planner, const struct read_result *result);

/* Whether there are so few jobs that they are always read all at once. */
bool planner_listing_is_cheap(const struct planner *planner);
