/* `sledger guard` runs an admin's command, such as a reconfigure, while the nodes that it could
 * harm are drained. This is what sledgerd remembers of the one guard that is under way, or has just
 * ended. guard_work.h moves it through its phases. "The CLI" is the `sledger guard` process, and
 * harm is "foretold" if the plan that the admin agreed to warned of it. */
#pragma once

#include "state/repair/shield.h"

enum guard_phase {
	GUARD_DRAINING,
	GUARD_DRAINED,  /* the CLI checks its files and rehearses again */
	GUARD_RUNNING,  /* the command may have been started */
	GUARD_AWAITING, /* the controller, and the nodes' registration */
	GUARD_LIFTING,
	GUARD_OVER,
	GUARD_PHASES,
};

extern const char *const guard_phase_names[GUARD_PHASES];

struct guard {
	uint64_t id;
	enum guard_phase phase;
	char *user;
	char *command;           /* only ever shown */
	uint32_t triggers;       /* the kinds of rebuild that the command may cause */
	int64_t timeout_seconds; /* for the command, and again for the controller */
	GHashTable *risks;       /* of the plan that the admin agreed to */
	bool forced;             /* it may run even if a passing hazard outlasts the timeout */
	char *objection;         /* why the command may not be run, or NULL */
	bool ran;                /* the command ran, or may have */
	bool rebuilt;            /* a rebuild has been seen since the command */
	bool abandoned;          /* its CLI fell silent */
	bool controller_lost;

	/* How things stood before the command. */
	int64_t began_at;
	int64_t rebuilt_before;
	uint64_t first_new_id;
	GArray *drifts;     /* of uint64_t: the findings that a rebuild might cure */
	GHashTable *absent; /* a set of the nodes that were unregistered or out of service */
};

/* What is shown of a guard, and all that is stored. */
extern const struct field guard_summary_fields[];
extern const struct field guard_fields[];

struct guard *guard_create(void);
void guard_destroy(struct guard *guard);

/* Whether the guard is under way, during which no other repair may run. `guard` may be NULL. */
static inline bool guard_is_active(const struct guard *guard)
{
	return guard && guard->phase != GUARD_OVER;
}

/* How things stand after the command. */
struct guard_aftermath {
	bool has_unforetold_harm;
	bool has_invalid_nodes;
	bool has_unregistered_nodes;
	bool rebuilt;
	/* A drain stays on a node that has neither a foretold finding nor an uncured one. */
	bool has_unexplained_drain;
};

/* What an admin has yet to look into, in a few words; NULL if all went as foretold.
 * `expects_rebuild` is true if the command is known to be a reconfigure or a restart. */
const char *guard_surprise(struct guard_aftermath aftermath, bool expects_rebuild);

/* Records how things stand before the command, to tell afterwards what it changed. */
void guard_note_baseline(struct guard *guard, const struct audit *audit, int64_t now);

/* The names of the nodes that were in service before the command and have not registered since.
 * Only the audit's first `count` nodes are looked at, since later ones were added by the command.
 * The caller frees the array only, as with the next. */
GPtrArray *guard_unregistered_nodes(const struct guard *guard, const struct audit *audit,
				    uint32_t count);

/* The nodes (struct node_audit) whose registration slurmctld has refused as invalid since the
 * command. */
GPtrArray *guard_invalid_nodes(const struct guard *guard, const struct audit *audit);
