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

#include "state/repair/effects.h"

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
