/* Puts the core's questions to the nodes, through a probe of its own, so that a slow node never
 * delays a round. */
#pragma once

#include "auditor/common/config.h"
#include "state/rounds/audit.h"

struct witness_listener {
	void *context;
	/* What the core is told, for the recording. The line is borrowed. */
	void (*told)(void *context, json_t *line, struct moment now);
	/* The nodes to leave alone have changed. Takes over the list. */
	void (*restrained)(void *context, json_t *restraints);
};

struct witness_link;

struct witness_link *witness_link_create(struct audit *audit, const struct config *config,
					 struct witness_listener listener);
void witness_link_destroy(struct witness_link *link);

/* Brings back the list that was last given to `restrained`. */
void witness_link_restore(struct witness_link *link, json_t *restraints);

/* Call it once the journal is read. Until then no node is asked, since any may be one to leave
 * alone. */
void witness_link_start(struct witness_link *link);
