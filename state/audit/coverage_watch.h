/* Notices lost sight: reads succeed, but most nodes stay unverified. */
#pragma once

#include "state/audit/node_audit.h"

struct coverage_watch {
	GArray *unverified_since_ms; /* for each node; 0 if it is verified or cannot be */
};

void coverage_watch_init(struct coverage_watch *watch);
void coverage_watch_clear(struct coverage_watch *watch);

/* After a round; `nodes` only grows. Returns why sight is lost, for g_free(), or NULL. If it
 * `was_lost`, only nodes that are verified now count as seen, so that a restart clears nothing. */
char *coverage_watch_take_round(struct coverage_watch *watch, const GPtrArray *nodes, bool was_lost,
				int64_t now_ms);

/* Whether a node with this doubt is one that should be verified. An idle node that is down, drained
 * or powered off is not, nor is one whose counters this Slurm never shows. One that merely does not
 * respond is. */
bool node_is_verifiable(const struct node_audit *node, enum doubt doubt);

static inline bool coverage_is_low(uint32_t verified, uint32_t verifiable)
{
	return 2 * (uint64_t)verified < verifiable;
}
