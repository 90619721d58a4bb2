/* What the parts of a round pass each other. */
#pragma once

#include "state/findings/finding.h"
#include "state/ledger/nodes/rebuilds.h"

/* What is the same for all subjects in one round. */
struct judgement {
	const struct ledger *ledger;
	const struct controller_facts *facts;
	const struct rebuilds *rebuilds;
	struct findings *findings;
	struct read_stamp node_read; /* of the counters */
	struct moment node_read_at;
	int64_t listing_time;     /* of the last read of all jobs */
	int64_t jobs_known_since; /* every job that ended after this has been read */
	bool report_frozen;       /* the memory and CPUs that were read may be old ones */
};

/* The reads that would settle the subjects in doubt. */
struct read_needs {
	GHashTable *jobs;  /* a set of ids */
	GHashTable *cores; /* the jobs whose cores to read */
	bool all_cores;    /* set by the planner: of every holder, not only where they are needed */
	bool nodes_moved;
	bool listing;
	bool listing_overdue; /* for the same subject in the last round too */
	bool exact_amounts; /* for a diagnosis, or on a node that has long been too busy for them */
	bool listing_to_confirm;    /* a leak is proved once and waits only for this */
	bool usage_listing;         /* a counter of a licence, association or QOS differs */
	bool usage_listing_again;   /* and its subject was not verified by the last read of them
				       either */
	bool usage_listing_overdue; /* it differed then too, and counts only what runs */
};
