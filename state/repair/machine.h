/* Repair as a state machine: events in, effects out, no I/O and no clock.
 *
 * It works through one plan at a time, unattended or on request. Each action goes this way:
 *
 *   intent noted -> commit landed -> look -> probe free -> planned again -> sent -> answered
 *
 * A "look" is a round that we ask for and that reads all jobs. The second plan is for this race:
 *
 *   machine  plans a rebuild, since no hazard objects, and commits its intent
 *   disk     stalls
 *   user     shrinks a GPU job, which a rebuild would now corrupt; or an admin pauses repair
 *   disk     lands the commit
 *   machine  reads everything afresh, plans again once the probe is free, and withholds it
 *
 * guard_work.h tells how `sledger guard` uses the same steps for its drains.
 *
 * Nothing is sent or stored before the stored memory is loaded, and every wait has a limit. */
#pragma once

#include "state/repair/effects.h"
#include "state/repair/review.h"

struct repair_machine;

/* Of the audit it changes only the findings' notes, the `blind` finding of a stop, and the hazards
 * that a guard's rehearsal has shown. */
struct repair_machine *repair_machine_create(struct audit *audit, struct repair_settings settings,
					     struct repair_effects effects);
void repair_machine_destroy(struct repair_machine *machine);

/* Events */

void repair_take_settings(struct repair_machine *machine, struct repair_settings settings);

/* Once, after the stored findings are restored. Takes over what `stored` holds. */
void repair_take_memory(struct repair_machine *machine, struct repair_memory *stored,
			const struct repair_situation *situation);

/* An admin asks for a repair, a dry run or a guard. Leads to exactly one call of effects.answer, at
 * once if the request is refused. */
void repair_take_request(struct repair_machine *machine, const struct repair_request *request,
			 const struct repair_situation *situation);

/* Passes on a message from the `sledger guard` process. Returns false, and does nothing, if no
 * guard with that id is known. */
bool repair_take_guard_word(struct repair_machine *machine, uint64_t id, enum guard_word word,
			    const struct repair_situation *situation);

/* Pauses unattended repair. An `until` of 0 is `sledger repair resume`: it ends a pause, a stop
 * after failures or damage, and the wait for the command of a guard that is silent. */
void repair_take_pause(struct repair_machine *machine, int64_t until, const char *user,
		       const struct repair_situation *situation);

/* After each round, once its hazards are up to date. */
void repair_take_round(struct repair_machine *machine, const struct repair_situation *situation);
/* The journal's answer to effects.commit: `landed` if the write is on disk. An answer with an older
 * ticket is ignored, since the machine has stopped waiting for it. */
void repair_take_commit(struct repair_machine *machine, uint64_t ticket, bool landed,
			const struct repair_situation *situation);
/* The answer to effects.await_probe: an action can be sent at once. */
void repair_take_free_probe(struct repair_machine *machine,
			    const struct repair_situation *situation);
/* What came of effects.send. */
void repair_take_result(struct repair_machine *machine, const struct repair_result *result,
			const struct repair_situation *situation);

/* Call about once a second. Ends the waits that have reached their limit. */
void repair_take_time(struct repair_machine *machine, const struct repair_situation *situation);

/* These tell our drains of slurmctld's log, and of a break in it: a drain is not lifted if a Prolog
 * or Epilog failed, or may have, while it lasted. */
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

struct guard_report {
	const struct guard *guard;
	bool cleared;             /* the command may be started, at once */
	const char *waiting_for;  /* a hazard that must pass first, or NULL */
	const GPtrArray *results; /* of struct repair_news, as far as this daemon has seen them */

	/* The rest is filled in only once the guard is over and the books are there to tell. */
	bool complete;
	GPtrArray *drains; /* a plan: what is left of ours, and how each ends */
	bool audited;      /* and the rest only if the command ran and was audited */
	struct rebuild_review review;
	GPtrArray *unregistered; /* names */
	GPtrArray *invalid;      /* of struct node_audit */
};

/* Of the guard in the memory, of which there must be one. */
struct guard_report repair_guard_report(const struct repair_machine *machine,
					const struct repair_situation *situation);
void guard_report_clear(struct guard_report *report);
