/* What one line of slurmctld's log says. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* What it means for the books. */
enum log_event_kind {
	LOG_EVENT_NONE,
	LOG_EVENT_JOB_ENDED, /* or is about to */
	LOG_EVENT_JOB_CHANGED,
	LOG_EVENT_REBUILD,
	LOG_EVENT_UNDERFLOW,
	LOG_EVENT_UNPLACED_UNDERFLOW, /* of a step's counter, or of a node that is not named */
	LOG_EVENT_OVERALLOCATED,
	LOG_EVENT_CONTROLLER,    /* a start or a reconfigure, ahead of its rebuild */
	LOG_EVENT_SCRIPT_FAILED, /* a node's prolog or epilog; the node may be unnamed */
	LOG_EVENT_NODE_REASON,
	LOG_EVENT_CORE_OVERFLOW, /* the job found no room in the core map */
	LOG_EVENT_NODE_IDLE,     /* an admin has resumed or undrained it */
};

/* What exactly happened, for a reader that has no controller to ask. */
enum happening {
	HAPPENING_UNTOLD,
	HAPPENING_START,
	HAPPENING_SUSPEND,
	HAPPENING_RESUME,
	HAPPENING_SHRINK,
	HAPPENING_HEALTH_CHECK_HUNG,
	HAPPENING_EXIT,
	HAPPENING_CANCEL,
	HAPPENING_TIME_LIMIT,
	HAPPENING_EVICTION,       /* preempted, requeued, or its node failed */
	HAPPENING_CLEANUP,        /* reported complete, which can be long after a kill */
	HAPPENING_KILL_REPEATED,  /* it is completing, and a node has not reported its end */
	HAPPENING_COMPLETED_LATE, /* after `amount` seconds */
	HAPPENING_EPILOG_FAILED,  /* so the job has finished on `node` */
	HAPPENING_RECONFIGURE,
	HAPPENING_RESTART,
	HAPPENING_REBUILD,

	/* Kinds of underflow and overallocation */
	HAPPENING_DEVICE_UNDERFLOW, /* of one device's or type's counter, not the node's total */
	HAPPENING_STEP_UNDERFLOW,
	HAPPENING_REFUSAL, /* the job found the node overallocated, and holds nothing there */
	HAPPENINGS,
};

enum {
	LOG_NAME_SIZE = 128
};

/* Names from a log are copied, not interned: anything can be there. */
struct log_event {
	enum log_event_kind kind;
	enum happening happening;
	uint32_t job; /* 0 if the line names none */
	bool has_amounts;
	uint64_t counter; /* before an underflow; after an overallocation */
	uint64_t amount;  /* that was to be subtracted; the capacity, or 0 */
	/* These two are borrowed for the call. */
	const char *line;
	const char *word; /* up to a space: the job's nodes, or Slurm's version; may be NULL */
	char node[LOG_NAME_SIZE];
	char resource[LOG_NAME_SIZE];
};

static inline bool happening_ends_job(enum happening happening)
{
	return happening == HAPPENING_EXIT || happening == HAPPENING_CANCEL ||
	       happening == HAPPENING_TIME_LIMIT || happening == HAPPENING_EVICTION ||
	       happening == HAPPENING_CLEANUP;
}
