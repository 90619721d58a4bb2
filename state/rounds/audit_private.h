/* What the files behind audit.h share. Nothing else includes it. */
#pragma once

#include "state/proof/job_audit.h"
#include "state/proof/log_audit.h"
#include "state/rounds/audit.h"
#include "state/rounds/clock_watch.h"
#include "state/rounds/coverage.h"

struct audit {
	struct ledger *ledger;
	struct findings *findings;
	GHashTable *nodes_by_name;
	GPtrArray *nodes; /* of struct node_audit, in the order first seen */
	struct controller_facts facts;
	bool has_facts;
	struct inventory *rules;
	struct remarks remarks;
	struct rebuilds rebuilds;
	struct clock_watch clock;
	int64_t coverage_low_since_ms; /* 0 while it is not */
	struct planner planner;
	struct job_audit jobs;
	struct stuck_audit *stuck;
	struct usage_audit *usage;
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
	bool node_set_changed; /* a node has come or gone in this read, which hints at a rebuild */
	int64_t listing_time;  /* of the last read of all jobs */
	int64_t jobs_known_since; /* every job that ended after this has been read */
	int64_t failing_since_ms; /* 0 while reads succeed */
	int64_t forgot_ms;
	GHashTable *expected_ends; /* jobs that the log says are ending */
};

/* Creates the node if it is new. */
struct node_audit *audit_node_named(struct audit *audit, const char *interned_name);

/* That moment in seconds on the controller's clock, which stamps the job records. */
int64_t audit_controller_time(const struct audit *audit, struct moment now);

/* Counts a failed read, and opens `blind` once reads have been failing for longer than a restart
 * explains. */
void audit_take_failure(struct audit *audit, const char *error);
