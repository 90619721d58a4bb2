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

/* One way in which a finding costs capacity. Something stuck has one for each resource. */
struct measure {
	const char *resource; /* interned; "license/NAME" for a licence */
	enum loss loss;
};

/* All that a summary keeps of a finding. */
struct cost_history {
	uint64_t id;
	uint64_t incident;
	enum finding_kind kind;
	enum cause cause;
	uint32_t weight; /* the highest stands for the incident */
	bool critical;
	bool can_be_cured; /* the controller's state is wrong, or something is stuck */
	/* Interned; each may be NULL. */
	const char *defect;
	const char *node;
	int64_t struck; /* when its fault happened; 0 if not known */
	int64_t first_seen;
	int64_t opened_at; /* when it became a finding; `first_seen` if not known */
	int64_t last_seen;
	int64_t closed_at;   /* 0 while it is open */
	GArray *impacts;     /* of struct impact, by time */
	GArray *measures;    /* of struct measure */
	bool blocks_node;    /* something stuck keeps all that is free there from other jobs */
	struct impact last;  /* as the finding was stored */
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
struct cost cost_history_sum(const struct cost_history *cost_history, struct measure measure,
			     struct span span, const GArray *unseen);

/* Adds the users whom it hurt in that time to two sets. False if the journal may lack some. */
bool cost_history_collect_users(const struct cost_history *cost_history, struct span span,
				GHashTable *at_risk, GHashTable *waiting);
