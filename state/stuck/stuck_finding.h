/* What a finding about something stuck says: its sentence, its culprit, what it costs, and what to
 * do. */
#pragma once

#include "state/stuck/cases.h"

/* A new finding for the case, which began at `since`. */
struct finding *stuck_finding_create(const struct stuck_scene *scene,
				     const struct stuck_case *stuck, int64_t since);

/* Returns whether anything that a reader would notice has changed. */
bool stuck_finding_update(struct finding *finding, const struct stuck_scene *scene,
			  const struct stuck_case *stuck);

/* Why it closes. `node` may be NULL. For g_free(). */
char *stuck_finding_resolution(const struct finding *finding, const struct stuck_scene *scene,
			       const struct node_audit *node);

/* How much of the resource the finding keeps from other jobs. */
uint64_t stuck_finding_lost(const struct finding *finding, const char *interned_resource);

/* Adds to an array of struct lost_amount. An amount of 0 adds nothing. */
void losses_add(GArray *losses, const char *resource, uint64_t amount);

/* Adds what these findings lose together. Of several that block one node, one counts, and none if
 * the node is among `counted_nodes`, a list of names that may be NULL. */
void stuck_losses_add(GArray *losses, const GPtrArray *findings, const GPtrArray *counted_nodes);
