/* Decides what to do about the open findings. It only plans: nothing here changes anything.
 *
 * The cure is a name-only partition update, which rebuilds every node's counters. It is planned
 * only if it can cure a confirmed finding on a verified node and no hazard anywhere objects.
 * Otherwise nodes that could be oversubscribed are drained. */
#pragma once

#include "state/repair/drains.h"

enum repair_mode {
	REPAIR_OFF,
	REPAIR_DRY_RUN,
	REPAIR_CONTAIN,
	REPAIR_AUTO,
	REPAIR_MODES,
};

enum repair_action {
	ACTION_REBUILD,
	ACTION_DRAIN,
	ACTION_LIFT,
	ACTION_LEAVE, /* nothing is done, and the step says why */
	ACTION_COUNT,
};

extern const char *const repair_mode_names[REPAIR_MODES];
extern const char *const repair_action_names[ACTION_COUNT];

struct repair_policy {
	bool attended; /* an admin has asked, so the stops for unattended work do not apply */
	const char *rebuild_ban; /* why no rebuild may be planned, or NULL */
	bool log_is_current;
	int64_t rebuild_gap_seconds;
	uint32_t drain_limit;
	GHashTable *excluded;      /* a set of node names */
	const GArray *being_cured; /* ids of findings that need no step; may be NULL */
};

/* What outlives a restart. */
struct repair_memory {
	GHashTable *drains;
	GArray *tried;      /* of uint64_t: findings that a rebuild was made for */
	GArray *overridden; /* of uint64_t: findings whose drain an admin has lifted */
	int64_t rebuilt_at;
	int64_t paused_until; /* INT64_MAX until further notice */
	char *paused_by;
	char *stopped;       /* why unattended repair has stopped, or NULL */
	bool still_contains; /* the stop is for damage, and holds back only rebuilds */

	/* A rebuild that is journalled and not yet verified. */
	GArray *targets;        /* of uint64_t; empty if there is none */
	uint64_t first_new_id;  /* findings from this id on came after it */
	int64_t rebuilt_before; /* rebuilt_at before it */
	char *asked_by;
};

struct repair_step {
	enum repair_action action;
	char *node;       /* NULL for a rebuild */
	GArray *findings; /* of uint64_t */
	char *why;
	bool about_drain; /* of ours that is in place, rather than about the findings */
	bool for_now;     /* it leaves a node alone that is judged again in a moment */
};

/* Whether the daemon changes anything by itself. */
bool repair_mode_acts(enum repair_mode mode);

void repair_memory_init(struct repair_memory *memory);
void repair_memory_clear(struct repair_memory *memory);

GArray *finding_ids_create(void);
bool finding_ids_have(const GArray *ids, uint64_t id);

/* An array of struct repair_step that owns them. */
GPtrArray *repair_plan(const struct audit *audit, const struct repair_memory *memory,
		       const struct repair_policy *policy, int64_t now);
bool repair_plan_has(const GPtrArray *plan, enum repair_action action);

/* Equal for plans that do the same, so that a yes applies only to what was shown. */
char *repair_plan_digest(const GPtrArray *plan);
