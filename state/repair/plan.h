/* Decides what to do about the open findings. It only plans: nothing here changes anything.
 *
 * The cure is a name-only partition update, which rebuilds every node's counters. It is planned
 * only if it can cure a confirmed finding on a verified node and no hazard anywhere objects, or a
 * person has chosen a shield. Otherwise nodes that could be oversubscribed are drained. */
#pragma once

#include "state/repair/guard.h"

enum repair_mode {
	REPAIR_OFF,
	REPAIR_DRY_RUN,
	REPAIR_CONTAIN,
	REPAIR_AUTO,
	REPAIR_MODES,
};

/* What a plan is for. */
enum repair_purpose {
	PURPOSE_CURE,
	PURPOSE_SHIELDED_CURE, /* the same as a cure unless a shield makes a rebuild possible */
	PURPOSE_GUARD,         /* only the shield against `threat` */
	PURPOSE_CLOSING,       /* only our drains: each is lifted, or the step tells how it ends */
};

extern const char *const repair_mode_names[REPAIR_MODES];

struct repair_policy {
	enum repair_purpose purpose;
	struct threat threat;
	bool attended; /* an admin has asked, so the stops for unattended work do not apply */
	const char *rebuild_ban; /* why no rebuild may be planned, or NULL */
	bool log_is_current;
	int64_t rebuild_gap_seconds;
	uint32_t drain_limit;
	GHashTable *excluded;      /* a set of node names */
	const GArray *being_cured; /* ids of findings that need no step; may be NULL */
};

/* What repair keeps in the journal, so that it outlives a restart of sledgerd. */
struct repair_memory {
	GHashTable *drains;
	GArray *tried;        /* of uint64_t: findings that a rebuild has failed to cure */
	GArray *overridden;   /* of uint64_t: findings whose drain an admin has lifted */
	int64_t rebuilt_at;   /* the time of our last rebuild */
	int64_t paused_until; /* INT64_MAX until further notice */
	char *paused_by;
	char *stopped;       /* why unattended repair has stopped, or NULL */
	bool still_contains; /* the stop is for damage, and holds back only rebuilds */

	/* A rebuild that is journalled and not yet verified. */
	GArray *targets;        /* of uint64_t; empty if there is none */
	uint64_t first_new_id;  /* findings from this id on came after it */
	int64_t rebuilt_before; /* the previous rebuilt_at, restored if it is not made */
	char *asked_by;
	GHashTable *risks; /* that its shield has accepted */

	struct guard *guard; /* NULL if there has been none lately */
};

/* Whether the daemon changes anything by itself. */
bool repair_mode_acts(enum repair_mode mode);

extern const struct field repair_memory_fields[];

void repair_memory_init(struct repair_memory *memory);
void repair_memory_clear(struct repair_memory *memory);

/* The steps (struct repair_step) that serve the policy's purpose, in the order in which to take
 * them. The caller frees the plan. */
GPtrArray *repair_plan(const struct audit *audit, const struct repair_memory *memory,
		       const struct repair_policy *policy, int64_t now);
