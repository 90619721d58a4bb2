/* The kinds of finding, and one table of all that is true of a kind whatever the finding. Whoever
 * shows, counts or ranks findings reads that table. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum finding_kind {
	FINDING_UNDERCOUNT,
	FINDING_LEAK,
	FINDING_WRONG_DEVICES,
	FINDING_DOUBLE_BOOKED,
	FINDING_OVERCOMMIT,
	FINDING_JOB_INCONSISTENT,
	FINDING_LOGGED_UNDERFLOW,
	FINDING_LOG_FLOOD,
	FINDING_HAZARD,
	FINDING_BLIND,
	FINDING_FALSE_RECORD,
	FINDING_LOST_CAPACITY,
	FINDING_USAGE_UNDERCOUNT, /* of a licence, an association or a QOS */
	FINDING_USAGE_LEAK,
	FINDING_STUCK_JOB,
	FINDING_GHOST_JOB,
	FINDING_ORPHAN_STEP,
	FINDING_STUCK_NODE,
	FINDING_KINDS,
};

enum severity {
	SEVERITY_INFO, /* listed, and nothing more: no alert, and no effect on a verdict */
	SEVERITY_WARNING,
	SEVERITY_CRITICAL,
	SEVERITIES,
};

extern const char *const severity_names[SEVERITIES];

enum counter_sort {
	OF_NO_COUNTER,
	OF_NODE_COUNTER,
	OF_USAGE_COUNTER, /* of a licence, an association or a QOS */
};

/* Where the controller's counter stands beside what the jobs hold. */
enum side {
	SIDE_NONE, /* the finding is no drift */
	SIDE_BELOW,
	SIDE_ABOVE,
	SIDE_OTHER_DEVICES,
};

/* What it does to the cluster's capacity. */
enum loss {
	LOSS_NONE,
	LOSS_LOST,           /* no job can have it */
	LOSS_UNDERCOUNTED,   /* jobs hold it, and Slurm would give it out again */
	LOSS_OVERSUBSCRIBED, /* Slurm has done so */
	LOSSES,
};

struct kind_traits {
	const char *name;
	enum severity mildest; /* finding_severity() chooses between these two */
	enum severity gravest;
	enum counter_sort counter;
	enum side side;
	enum loss loss;
	bool is_damage; /* the controller's state is wrong, in a counter or a job's record */
	bool is_stuck;  /* a job or a node is not what its state says; see state/stuck/ */
	uint8_t danger_to_jobs; /* 0 if its jobs are not at risk; otherwise the higher, the worse */

	const char *headline;         /* of an incident that it leads; without a full stop */
	const char *license_headline; /* the same about a licence, if that differs */
	/* For `explain`. NULL where the sentence depends on the finding; see explanation.c. */
	const char *risk;
	const char *advice;
};

extern const struct kind_traits finding_kinds[FINDING_KINDS];

/* The kind of that name, or -1. */
int finding_kind_find(const char *name);

/* Whether the counter is above its jobs. A bound on the ledger is then "at most". */
static inline bool finding_kind_is_leak(enum finding_kind kind)
{
	return finding_kinds[kind].side == SIDE_ABOVE;
}
