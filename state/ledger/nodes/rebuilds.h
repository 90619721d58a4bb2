/* Notices when the controller has recomputed its counters, and whether that is proved.
 *
 * A new process, a change of debug flags, a line in the log and the answer to our own request each
 * prove a rebuild. The partitions' timestamp and the node list only hint at one: a rejected update,
 * a change in an AllowGroups group and a resumed FUTURE node move them too.
 *
 * A line and the hint that it explains can come in different rounds:
 *
 *   we read the facts    a node is deleted    we read the nodes    the log is read up to the line
 *                                             one is gone
 *
 * So each waits for the other, and a proof is dated from before the hint, not from its line. */
#pragma once

#include "state/ledger/nodes/ledger.h"

enum rebuild_kind {
	REBUILD_RESTART, /* also a takeover, and from 23.11 a reconfigure that no log tells of */
	REBUILD_RECONFIGURE,
	REBUILD_PARTITION_UPDATE,
	REBUILD_DEBUG_FLAGS,
	REBUILD_NODE_CHANGE,
	REBUILD_OTHER, /* the log shows one and nothing else does */
	REBUILD_KINDS,
};

extern const char *const rebuild_kind_names[REBUILD_KINDS];

/* Sets of kinds have a bit for each. */
#define REBUILD_BIT(kind) (UINT32_C(1) << (kind))
#define ANY_REBUILD (REBUILD_BIT(REBUILD_KINDS) - 1)

static inline bool rebuild_kinds_have(uint32_t kinds, enum rebuild_kind kind)
{
	return kinds & REBUILD_BIT(kind);
}

/* The kinds that start a new slurmctld process in that version. */
uint32_t rebuild_kinds_that_restart(uint32_t version);

/* Times are controller seconds. */
struct rebuild {
	enum rebuild_kind kind;
	int64_t earliest;
	int64_t latest;
	uint64_t noticed_read; /* it came before the end of this read */
	bool proved;           /* otherwise it may not have happened */
	bool new_process;
	bool maybe_reconfigure; /* a restart as far as can be seen */
};

struct rebuilds {
	GArray *recent; /* of struct rebuild, oldest first; never empty after the first facts */
	int64_t proved_since; /* the counters were certainly recomputed at or after this time */

	GArray *lines;           /* the reads during which unexplained lines came */
	bool reconfigure_logged; /* since the last new process */
	bool log_grew;           /* in this round or since the last one */
	bool log_tells;          /* it logs each rebuild, so a hint without a line is none */
	struct read_stamp facts_read;
	struct read_stamp earlier_facts_read;
	struct rebuild hint; /* the last that lacked a line; `latest` is 0 if there is none */
	int64_t hint_after;  /* when the controller was last seen without that change */
};

void rebuilds_init(struct rebuilds *rebuilds);
void rebuilds_clear(struct rebuilds *rebuilds);

/* The newest rebuild, proved or not. NULL before the first facts. */
const struct rebuild *rebuilds_last(const struct rebuilds *rebuilds);

/* Whether a rebuild, proved or not, can have come in that time and was noticed after that read. */
bool rebuilds_between(const struct rebuilds *rebuilds, int64_t from, int64_t until,
		      uint64_t after_read);

/* "a reconfigure recomputes the counters", with any doubt. The caller frees it. */
char *rebuild_sentence(const struct rebuild *rebuild);

void rebuilds_take_log_event(struct rebuilds *rebuilds, const struct log_event *event,
			     struct read_stamp last_read);

/* Notes that the log is being written. Only then does a hint of a rebuild wait for the line that
 * would prove it: a silent log may never bring one. */
void rebuilds_take_log_growth(struct rebuilds *rebuilds);

/* Notes that the counters were certainly recomputed at or after that time. The latest wins. */
void rebuilds_take_proof(struct rebuilds *rebuilds, int64_t proved_since);

/* These return the rebuild that they noticed, or NULL. `before` is NULL for the first facts. */
const struct rebuild *rebuilds_take_facts(struct rebuilds *rebuilds,
					  const struct controller_facts *before,
					  const struct controller_facts *now,
					  struct read_stamp read);
/* `nodes_changed`: a node has come or gone since `previous_read`, the last read of the nodes. */
const struct rebuild *rebuilds_take_nodes(struct rebuilds *rebuilds, bool nodes_changed,
					  struct read_stamp previous_read, struct read_stamp read);
