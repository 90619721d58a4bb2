/* What one finding has cost over time.
 *
 * It can outlast a time in which sledger saw nothing:
 *
 *   30 GB leaked    the daemon stops    it starts again    20 GB are still leaked
 *
 * The time between then counts with the smaller amount, and is also reported apart. A finding that
 * is not proved again afterwards counts only until sight was lost. */
#pragma once

#include "state/summary/impact.h"
#include "state/summary/spans.h"

/* All that a summary keeps of a finding. */
struct cost_history {
	uint64_t id;
	uint64_t incident;
	enum finding_kind kind;
	enum cause cause;
	enum loss loss;
	uint32_t weight; /* the highest stands for the incident */
	bool critical;
	bool damage; /* the controller's state is wrong, in a counter or in a job's record */
	/* Interned; each may be NULL. */
	const char *defect;
	const char *node;
	const char *resource; /* "license/NAME" for a licence */
	int64_t struck;       /* when its fault happened; 0 if not known */
	int64_t first_seen;
	int64_t opened_at; /* when it became a finding; `first_seen` if not known */
	int64_t last_seen;
	int64_t closed_at;     /* 0 while it is open */
	GArray *impacts;       /* of struct impact, by time */
	GArray *stuck_losses;  /* of struct lost_amount, with mean amounts; NULL for other kinds */
	uint32_t share_holder; /* the job, if those are only its share of the node */
	struct impact last;    /* as the finding was stored */
	int64_t noted_since; /* the journal's first impact, or INT64_MAX; samples fill in before */
	bool thinned;        /* some of those samples may have been dropped */
};

struct cost_history *cost_history_create(const struct finding *finding);
void cost_history_free(void *data);

/* Adds an impact from the journal, and takes it over. Give them oldest first. */
void cost_history_take_impact(struct cost_history *cost_history, struct impact impact);

/* The time for which the finding counts: from its fault, or else from when it was first seen, until
 * it closed. `unseen` is the spans in which nothing was audited, which can cut either end short. */
struct span cost_history_life(const struct cost_history *cost_history, const GArray *unseen,
			      int64_t now);

/* Amount times seconds. */
struct cost {
	double total;
	double unseen; /* a part of the total */
};

/* What the finding cost during `span`. A part that is in `unseen` counts as the top of this file
 * says. */
struct cost cost_history_sum(const struct cost_history *cost_history, struct span span,
			     const GArray *unseen);

/* Adds the users whom it hurt in that time to two sets. False if the journal may lack some. */
bool cost_history_collect_users(const struct cost_history *cost_history, struct span span,
				GHashTable *at_risk, GHashTable *waiting);
