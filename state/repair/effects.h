/* What goes into the repair machine with its events, and what comes out. */
#pragma once

#include "state/repair/news.h"

struct repair_settings {
	enum repair_mode mode;
	int64_t rebuild_gap_seconds;
	int64_t interval_ms; /* between rounds */
	uint32_t drain_limit;
	GHashTable *excluded; /* a set of node names, of which the machine takes a reference */
};

/* How things stand at the moment of an event. */
struct repair_situation {
	struct moment now;
	const char *standby; /* why this sidecar may not repair, or NULL */
	bool log_is_current;
	bool journal_hangs;
};

enum {
	GUARD_SILENCE_MS = 20000, /* after which the CLI of a guard is taken for dead */
};

/* What the `sledger guard` process (the CLI) tells the daemon. Each message may come twice, as
 * after a lost answer. */
enum guard_word {
	GUARD_WORD_ALIVE,
	GUARD_WORD_RUN,       /* it would start the command now, if cleared to */
	GUARD_WORD_ENDED,     /* the command has, in whatever way */
	GUARD_WORD_CANCELLED, /* it has not been started and will not be */
	GUARD_WORDS,
};

struct guard_request {
	const char *command;
	struct threat threat;
	int64_t timeout_seconds;
	bool force; /* go on though nodes at risk cannot be drained */
};

struct repair_request {
	void *caller; /* comes back with the answer */
	const char *user;
	bool dry_run;
	const char *digest; /* of the plan that the caller agreed to, or NULL for any */
	bool shield;
	const struct guard_request *guard; /* NULL for a repair */
};

struct repair_answer {
	const char *refusal; /* an error code of the control protocol, or NULL */
	const char *message; /* of the refusal */
	const GPtrArray *plan;
	const GPtrArray *results; /* of struct repair_news */
	bool succeeded;
	const GPtrArray
		*offer; /* of a dry run: the plan with a shield, if that cures more; or NULL */
	uint64_t guard; /* that has begun, or 0 */
};

struct repair_order {
	enum repair_action action;
	const char *node; /* these three are of a drain or a lift */
	const char *reason;
	int64_t reason_time;
};

struct repair_result {
	const char *error;    /* the action may have happened all the same */
	const char *declined; /* it has not, for this reason */
	int64_t reason_time;  /* of a new drain */
};

/* What the machine asks the daemon to do. Arguments are borrowed. A callback must not call
 * repair_take_*() itself: the machine handles one event at a time. */
struct repair_effects {
	void *context;
	/* Get a round under way: the audit has been asked for a thorough one. */
	void (*look)(void *context);
	/* The memory may have changed: have it written before long. */
	void (*store)(void *context, const struct repair_memory *memory);
	/* Write what was stored now, then call repair_take_commit() with the ticket. */
	void (*commit)(void *context, uint64_t ticket);
	/* Call repair_take_free_probe() between two rounds, when an order could leave at once. */
	void (*await_probe)(void *context);
	/* Only during repair_take_free_probe(). Call repair_take_result() with what came of it. */
	void (*send)(void *context, const struct repair_order *order);
	repair_news_listener *announce;
	void (*answer)(void *context, void *caller, const struct repair_answer *answer);
	/* The guard has entered a new phase. */
	void (*guard_moved)(void *context, const struct guard *guard);
};
