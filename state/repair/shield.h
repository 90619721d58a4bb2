/* A shield lets a rebuild go ahead in spite of hazards: the nodes that it could oversubscribe are
 * drained first, and the damage that then comes is foretold. Only a person may choose one. */
#pragma once

#include "state/repair/drains.h"
#include "state/repair/step.h"

/* In a table of risks, it stands for every licence, association and QOS. No node has this name. */
#define RISK_OF_USAGE "(usage)"

/* What is about to happen. */
struct threat {
	uint32_t triggers;     /* a bit for each enum rebuild_kind that it may be */
	GHashTable *rehearsed; /* risks that a rehearsal has shown; may be NULL */
};

struct drain_rules {
	uint32_t limit;
	GHashTable *excluded; /* a set of node names */
};

/* A table of risks gives the enum risk of each node that has one. A NULL node means
 * RISK_OF_USAGE. */
GHashTable *risks_create(void);
void risks_set(GHashTable *risks, const char *node, enum risk risk);
enum risk risks_get(GHashTable *risks, const char *node);
/* Replaces the table's contents with the risks of the plan's steps. */
void risks_take_plan(GHashTable *risks, const GPtrArray *plan);
/* Whether the plan warned of this damage. An accepted risk left its node undrained, so it covers
 * only damage that cannot oversubscribe the node. */
bool risks_foretell(GHashTable *risks, const struct finding *damage);

/* The open hazards that one of those kinds of rebuild sets off. The caller frees the array only. */
GPtrArray *hazards_triggered(const struct audit *audit, uint32_t triggers);

/* Whether it may let memory or GRES be oversubscribed. A wrong CPU count or lost capacity
 * cannot. */
bool hazard_needs_drain(const struct finding *hazard);

/* "until job 7 ends, by its time limit at ...", for one or more hazards. For g_free(). */
char *hazards_word_end(const GPtrArray *hazards);

/* A plan with a step for each node at risk. `drains` are ours. */
GPtrArray *shield_plan(const struct audit *audit, GHashTable *drains, struct drain_rules rules,
		       const struct threat *threat);

/* Why a plan that is made anew shows more risk than the admin `agreed` to, or NULL. The shield
 * should be in place by then, so a node that has yet to be drained counts too. For g_free(). */
char *shield_breach(const GPtrArray *plan, GHashTable *agreed);
