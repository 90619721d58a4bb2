/* What wrong counters and stuck jobs have cost in a window of time, from what the journal holds. */
#pragma once

#include "state/repair/news.h"
#include "state/summary/cost_history.h"
#include "state/summary/guarded_changes.h"

/* The incidents that have one cause and one defect. */
struct summary_cause {
	/* As cause_names has it; for incidents that are about no counter, their kind. */
	const char *cause;
	const char *defect; /* may be NULL */
	uint32_t incidents;
	uint32_t critical;
	uint32_t open;
	uint32_t findings;
	GHashTable *nodes; /* a set of names */
	uint64_t latest;   /* the id of the last incident */
};

enum {
	SUMMARY_PERIOD_LIMIT = 100
};

/* The window in parts of one round length, for a chart. It leaves out the time before anything is
 * known. The first and the last part can be shorter. */
struct summary_periods {
	uint32_t count;
	struct span spans[SUMMARY_PERIOD_LIMIT];
	int64_t unseen_seconds[SUMMARY_PERIOD_LIMIT];
};

struct summary_resource {
	const char *name;
	struct cost costs[LOSSES];
	double lost_by_period[SUMMARY_PERIOD_LIMIT]; /* amount times seconds */
};

/* Seconds that incidents took to be detected, or to be cured. */
struct summary_delay {
	uint32_t incidents; /* of which it is known */
	int64_t median;
	int64_t longest;
};

struct summary {
	struct span window;
	int64_t now;
	GArray *runs;           /* of the daemon; for the caller to add to */
	int64_t trimmed_before; /* the journal has lost what came earlier; 0 if nothing */
	uint32_t repairs[ACTION_COUNT][REPAIR_OUTCOMES];
	GArray *changes; /* of struct guarded_change; for the caller to add to, also outside the
			    window */

	/* These are set by summary_finish(). */
	uint32_t incidents;
	uint32_t open;       /* at the window's end */
	GArray *causes;      /* of struct summary_cause, the most frequent first */
	GArray *resources;   /* of struct summary_resource, by name */
	bool approximate;    /* some amounts were not stored */
	GHashTable *at_risk; /* sets of users' names */
	GHashTable *waiting;
	bool users_missing;
	struct summary_delay detection;
	struct summary_delay cure;
	struct summary_periods periods;
	int64_t not_running_seconds;
	int64_t blind_seconds; /* while running */

	/* Private to summary.c. */
	GHashTable *cost_histories; /* by id */
	GArray *blindness;
	struct findings *ungrouped;
};

struct summary *summary_create(struct span window, int64_t now);
void summary_destroy(struct summary *summary);

/* Give all findings first: what is told of an unknown one is dropped. These two take over the
 * finding or the impact. */
void summary_take_finding(struct summary *summary, struct finding *finding);
void summary_take_impact(struct summary *summary, uint64_t finding, struct impact impact);

/* `time` is that of the journal's "opened" entry. The times to detect and to cure go by it. */
void summary_take_opening(struct summary *summary, uint64_t finding, int64_t time);
void summary_take_repair(struct summary *summary, enum repair_action action,
			 enum repair_outcome outcome, int64_t time);

/* Works out the totals, and drops the changes outside the window. Call it once, after everything
 * has been given. */
void summary_finish(struct summary *summary);
