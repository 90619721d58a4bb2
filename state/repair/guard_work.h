/* The repair machine's side of `sledger guard`. The CLI runs the command; this keeps the nodes at
 * risk drained for as long as it may.
 *
 *   CLI                         machine
 *   asks, with a plan's digest  drains, as any repair does                 draining, drained
 *   says RUN, again and again   commits "running", looks, and clears it    running
 *   runs the command
 *   says ENDED or CANCELLED     waits for the controller and the nodes     awaiting
 *                               audits, and lifts what is sound            lifting, over
 *
 * Either side can die at any point, and the command outlives both:
 *
 *   CLI      is cleared, starts `deploy && scontrol reconfigure`, and is killed
 *   machine  hears no more of it, and finds every node sound
 *   command  reconfigures
 *
 * So silence ends a guard at once only before "running" is committed. After that the drains stay
 * until a rebuild is seen or the command's time is up. */
#pragma once

#include "state/repair/work.h"

/* Starts the proposed guard with the plan in machine->work, and begins to drain its nodes. */
void guard_begin(struct repair_machine *machine);

/* After the stored memory is loaded. */
void guard_resume(struct repair_machine *machine);

void guard_take_word(struct repair_machine *machine, enum guard_word word);
void guard_take_commit(struct repair_machine *machine, bool landed);

/* For a round in STAGE_CLEARING or STAGE_AWAITING. */
void guard_take_round(struct repair_machine *machine);

/* A wait has reached its limit while no step was on its way. */
void guard_take_timeout(struct repair_machine *machine);

/* An admin says that the command of a silent CLI need not be waited for. */
void guard_release(struct repair_machine *machine);

/* At the end of every event: does whatever has become due. */
void guard_advance(struct repair_machine *machine);

/* How long a round may take to come, or 0 if the guard has no limit of its own for that. */
int64_t guard_patience_ms(const struct repair_machine *machine);

/* Whether the CLI may start the command now. That permission lapses after FRESH_MS. */
bool guard_is_cleared(const struct repair_machine *machine, struct moment now);
bool guard_is_silent(const struct repair_machine *machine, struct moment now);
