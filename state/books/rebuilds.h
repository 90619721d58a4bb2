/* Notices when the controller has recomputed its counters.
 *
 * Its timestamps tell a restart, a reconfigure, a partition update and a change of debug flags
 * apart. Creating or deleting a node moves none of them, and shows in the node list or the log. */
#pragma once

#include "state/books/ledger.h"

enum rebuild_kind {
	REBUILD_RESTART, /* also a takeover, and from 23.11 a reconfigure */
	REBUILD_RECONFIGURE,
	REBUILD_PARTITION_UPDATE,
	REBUILD_DEBUG_FLAGS,
	REBUILD_NODE_CHANGE,
	REBUILD_OTHER, /* the log shows one and nothing else does */
	REBUILD_KINDS,
};

extern const char *const rebuild_kind_names[REBUILD_KINDS];
extern const char *const rebuild_kind_phrases[REBUILD_KINDS];

/* Sets of kinds have a bit for each. */
#define REBUILD_BIT(kind) (UINT32_C(1) << (kind))
#define ANY_REBUILD (REBUILD_BIT(REBUILD_KINDS) - 1)

static inline bool rebuild_kinds_have(uint32_t kinds, enum rebuild_kind kind)
{
	return kinds & REBUILD_BIT(kind);
}

struct rebuild {
	enum rebuild_kind kind;
	int64_t earliest; /* controller seconds */
	int64_t latest;
	uint64_t noticed_read; /* it came before the end of this read */
};

struct rebuilds {
	GArray *recent; /* of struct rebuild, oldest first; never empty after the first facts */
	uint64_t count;
	uint64_t logged_during_read; /* the read under way when the log last showed one, plus one */
	int64_t logged_after;
};

void rebuilds_init(struct rebuilds *rebuilds);
void rebuilds_clear(struct rebuilds *rebuilds);
const struct rebuild *rebuilds_last(const struct rebuilds *rebuilds);

void rebuilds_take_log_line(struct rebuilds *rebuilds, struct read_stamp last_read);

/* These return the rebuild that they noticed, or NULL. `before` is NULL for the first facts. */
const struct rebuild *rebuilds_take_facts(struct rebuilds *rebuilds,
					  const struct controller_facts *before,
					  const struct controller_facts *now, uint64_t read);
const struct rebuild *rebuilds_take_nodes(struct rebuilds *rebuilds, bool nodes_changed,
					  uint64_t facts_read, struct read_stamp previous_read,
					  struct read_stamp read);
