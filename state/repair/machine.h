/* Repair as a state machine: events in, effects out, no I/O and no clock.
 *
 * It works through one plan at a time, unattended or on request. Each action goes this way:
 *
 *   intent noted -> commit landed -> look -> probe free -> planned again -> sent -> answered
 *
 * The second plan is there for this race:
 *
 *   machine  plans a rebuild, since no hazard objects, and commits its intent
 *   disk     stalls
 *   user     shrinks a GPU job, which a rebuild would now corrupt; or an admin pauses repair
 *   disk     lands the commit
 *   machine  reads everything afresh, plans again once the probe is free, and withholds it
 *
 * Nothing is sent or stored before the stored memory is loaded, and every wait has a limit. */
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

struct repair_request {
	void *caller; /* comes back with the answer */
	const char *user;
	bool dry_run;
	const char *digest; /* of the plan that the caller agreed to, or NULL for any */
};

struct repair_answer {
	const char *refusal; /* an error code of the control protocol, or NULL */
	const char *message; /* of the refusal */
	const GPtrArray *plan;
	const GPtrArray *results; /* of struct repair_news */
	bool succeeded;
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

/* Arguments are borrowed. An effect must not pass an event before it has returned. */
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
};

struct repair_machine;

/* Of the audit it changes only the findings' notes and the `blind` finding of a stop. */
struct repair_machine *repair_machine_create(struct audit *audit, struct repair_settings settings,
					     struct repair_effects effects);
void repair_machine_destroy(struct repair_machine *machine);

/* Events */

void repair_take_settings(struct repair_machine *machine, struct repair_settings settings);

/* Once, after the stored findings are restored. Takes over what `stored` holds. */
void repair_take_memory(struct repair_machine *machine, struct repair_memory *stored,
			const struct repair_situation *situation);

/* Leads to exactly one answer. */
void repair_take_request(struct repair_machine *machine, const struct repair_request *request,
			 const struct repair_situation *situation);

/* `until` 0 ends a pause, and a stop too. */
void repair_take_pause(struct repair_machine *machine, int64_t until, const char *user,
		       const struct repair_situation *situation);

/* After each round, once its hazards are up to date. */
void repair_take_round(struct repair_machine *machine, const struct repair_situation *situation);
void repair_take_commit(struct repair_machine *machine, uint64_t ticket, bool landed,
			const struct repair_situation *situation);
void repair_take_free_probe(struct repair_machine *machine,
			    const struct repair_situation *situation);
void repair_take_result(struct repair_machine *machine, const struct repair_result *result,
			const struct repair_situation *situation);

/* About once a second. */
void repair_take_time(struct repair_machine *machine, const struct repair_situation *situation);

void repair_take_log_event(struct repair_machine *machine, const struct log_event *event);
void repair_take_log_gap(struct repair_machine *machine);

/* Ends the work in hand for good; what is journalled is taken up at the next start. */
void repair_take_shutdown(struct repair_machine *machine);

/* Questions */

const struct repair_memory *repair_memory_of(const struct repair_machine *machine);
bool repair_is_loaded(const struct repair_machine *machine);
bool repair_is_idle(const struct repair_machine *machine);

/* Why not even an admin can have anything repaired at present, or NULL. */
const char *repair_objection(const struct repair_machine *machine,
			     const struct repair_situation *situation);

/* What an admin's `sledger repair` would do now, without a fresh read. */
GPtrArray *repair_preview(const struct repair_machine *machine,
			  const struct repair_situation *situation);
