/* The reasons that a plan gives for its steps. plan.c decides; this only finds the words. The
 * functions' results are the caller's to free. */
#pragma once

#include "state/repair/shield.h"

/* What speaks against a rebuild for one finding. */
enum cure_obstacle {
	CURE_POSSIBLE,
	CURE_UNDONE_BY_HAZARD,
	CURE_UNDONE_BY_DEFECT,
	CURE_MEETS_FALSE_RECORD,
	CURE_MEETS_SHARED_CORES,
	CURE_WAS_TRIED,
	CURE_IS_ON_THE_NODE,
	CURE_HELD_BACK_EVERYWHERE,
	CURE_OBSTACLES,
};

/* What speaks against draining a finding's node. */
enum drain_obstacle {
	DRAIN_POSSIBLE,
	DRAIN_NEEDLESS,
	DRAIN_IS_OURS_ALREADY,
	DRAIN_IS_ANOTHERS_ALREADY,
	DRAIN_WAS_LIFTED_BY_ADMIN,
	DRAIN_LIMIT_REACHED,
	DRAIN_OBSTACLES,
};

/* NULL where the words depend on the case. */
extern const char *const cure_obstacle_words[CURE_OBSTACLES];
extern const char *const drain_obstacle_words[DRAIN_OBSTACLES];
extern const char drain_awaits_rebuild_words[];
extern const char drain_lacks_log_words[];

/* Why hazards hold back every rebuild, and whether `shield`, the plan of a shield against them, is
 * a way round. There must be at least one hazard, as with the next. */
char *word_objecting_hazards(const GPtrArray *hazards, const GPtrArray *shield);
/* Why a rebuild is of no use to one counter: these hazards would put it wrong again. */
char *word_recurring_hazards(const GPtrArray *hazards);
char *word_rebuild(bool shielded, bool lifts_drains);

/* Why a node is left alone: it is unverified or, with DOUBT_NONE, in RepairExclude. */
char *word_hands_off(enum doubt doubt);

/* Why our drain stays for a finding that is still open. `uncured` is why no rebuild is made for it
 * now, or NULL. */
char *word_containment(const struct finding *finding, const char *uncured);
char *word_drain_stays(const char *node, const char *objection, bool objection_may_end);
/* Why a drain is lifted. `awaits_recount` adds a warning: Slurm's totals behind the node's GPUs
 * cannot be read, and no rebuild has mended them yet. */
char *word_lift(bool awaits_recount);

/* For a stuck job or node, or a ghost. */
char *word_stuck_step(const struct finding *finding);
