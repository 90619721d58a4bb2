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

/* Takes up a guard that was under way when sledgerd stopped; its waits start afresh. Call it after
 * the stored memory is loaded. */
void guard_resume(struct repair_machine *machine);

/* Handles a message from the CLI. Any message shows that the CLI is still alive. */
void guard_take_word(struct repair_machine *machine, enum guard_word word);
/* The journal has written GUARD_RUNNING (`landed`), or failed to. Without that record a restarted
 * daemon could lift the drains while the command runs, so a failure forbids the command. */
void guard_take_commit(struct repair_machine *machine, bool landed);

/* Handles the end of a round. In STAGE_CLEARING it decides whether the command may start; in
 * STAGE_AWAITING, whether the cluster has settled after it. */
void guard_take_round(struct repair_machine *machine);

/* A wait has reached its limit while no drain or lift was on its way. Before the command, that
 * forbids it. After the command, the guard ends and its drains stay. */
void guard_take_timeout(struct repair_machine *machine);

/* An admin says that the command of a silent CLI need not be waited for. */
void guard_release(struct repair_machine *machine);

/* At the end of every event: does whatever has become due. */
void guard_advance(struct repair_machine *machine);

/* How long a round may take to come, or 0 if the guard has no limit of its own for that. */
int64_t guard_patience_ms(const struct repair_machine *machine);

/* Whether the CLI may start the command now. That permission lapses after FRESH_MS. */
bool guard_is_cleared(const struct repair_machine *machine, struct moment now);
/* Whether the CLI has sent nothing for so long that it is taken for dead. */
bool guard_is_silent(const struct repair_machine *machine, struct moment now);
