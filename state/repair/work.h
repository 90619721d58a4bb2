/* The inside of the repair machine. machine.c decides when work begins; this carries a plan through
 * its steps and the audit after a rebuild.
 *
 * A "look" is a round that we ask for and that reads all jobs. An "intent" is the record of an
 * action, which is in the journal before the action is sent. To "lift" a drain is to undrain the
 * node. A "guard" is an admin's command that `sledger guard` runs with the nodes at risk drained.
 */
#pragma once

#include "state/repair/effects.h"

enum {
	LOOK_LIMIT = 8,  /* rounds in a row to wait for a busy cluster to give a clear answer */
	FRESH_MS = 2000, /* most time from the end of a round to an action that rests on it */
};

/* What the machine waits for. */
enum stage {
	STAGE_IDLE,
	STAGE_LOOKING,    /* a round to plan on */
	STAGE_COMMITTING, /* the commit of a step's intent */
	STAGE_RECHECKING, /* a round to plan that step again on */
	STAGE_QUEUED,     /* the probe */
	STAGE_SENT,       /* the action's result */
	STAGE_VERIFYING,  /* a round after a rebuild */
	STAGE_CLOSING,    /* a round that shows which of our drains can be lifted now */
	STAGE_RECORDING,  /* the commit of GUARD_RUNNING, before a guard's command */
	STAGE_CLEARING,   /* a round to check that guard's shield on */
	STAGE_AWAITING,   /* a round after its command */
	STAGE_CLOSED,     /* nothing: sledgerd is stopping */
};

struct work {
	bool attended;
	void *caller; /* NULL if nobody waits */
	int64_t asked_ms;
	char *asked_by;
	bool dry_run;
	char *digest;
	enum repair_purpose purpose;
	bool for_guard;
	struct guard *proposed; /* until its plan is accepted; its risks are the rehearsal's */
	bool force;
	GPtrArray *plan;
	GPtrArray *first_plan; /* the plan that was asked for, once `plan` holds the final lifts */
	GPtrArray *offer;
	guint next_step;
	uint32_t looks;     /* for the present plan, step or verification */
	bool committed;     /* the present step's intent */
	bool look_outdated; /* the log shows a new hazard since the last look was asked for */
	GPtrArray *results;
	bool failed;
};

/* What is known of memory.guard and need not outlive a restart. */
struct guard_watch {
	int64_t phase_began_ms;
	int64_t heard_ms;
	int64_t cleared_ms; /* 0 unless the shield was last seen whole */
	int64_t rebuilt_ms;
	int64_t next_look_ms;
	uint64_t cleared_read; /* the read of the nodes that it was last cleared on, or 0 */
	uint32_t known_nodes;  /* later ones were added by the command */
	char *waiting_for; /* the words of a hazard that must pass before the command, or NULL */
	bool wants_to_run;
	bool committed; /* GUARD_RUNNING is on disk */
	bool lifted;
	GPtrArray *results; /* of struct repair_news */
};

struct repair_machine {
	struct audit *audit;
	struct repair_settings settings;
	struct repair_effects effects;
	struct announcer announcer;
	struct repair_memory memory;
	bool loaded;
	bool paused_unloaded; /* these three happened before the memory was loaded */
	bool resumed_unloaded;
	bool log_read_unloaded;

	const struct repair_situation *situation; /* during an event */
	enum stage stage;
	int64_t stage_began_ms;
	int64_t judged_ms; /* when the last round ended */
	uint64_t ticket;   /* of the last commit */
	uint32_t failures; /* of unattended actions, in a row */
	int64_t failed_ms;
	struct work work;
	struct guard_watch watch;
};

/* The planner's rules for the present work. */
struct repair_policy work_policy(const struct repair_machine *machine,
				 const struct repair_situation *situation, bool attended);

/* Why no unattended action is to be taken, or NULL. */
const char *work_hold(const struct repair_machine *machine);

/* Has the memory written to the journal soon. Not before it is loaded, since that would overwrite
 * what is stored. */
void work_store(const struct repair_machine *machine);
/* These ask for a round that reads all jobs, or for a commit, and wait for it in `stage`. */
void work_look(struct repair_machine *machine, enum stage stage);
void work_commit(struct repair_machine *machine, enum stage stage);

/* Keeps a `blind` finding open for as long as unattended repair has stopped. */
void work_show_stop(const struct repair_machine *machine);

/* These answer the caller, if one waits, and let the work go on. `guard` is the id of a guard that
 * has just begun, or 0. `code` is an error code of the control protocol. */
void work_answer(struct repair_machine *machine, uint64_t guard);
void work_refuse(struct repair_machine *machine, const char *code, const char *message);

/* Answers the caller, if one waits, and becomes idle. */
void work_finish(struct repair_machine *machine);

/* Starts on work.plan. The functions after it each handle the event that ends one stage. */
void work_carry_out(struct repair_machine *machine);
void work_take_commit(struct repair_machine *machine, bool landed);
void work_take_recheck(struct repair_machine *machine);
/* The probe is free. Plans once more, since the cluster may have changed while the step waited, and
 * then sends it, looks again, or withholds it. */
void work_send(struct repair_machine *machine);
void work_take_result(struct repair_machine *machine, const struct repair_result *result);
/* After a rebuild: looks again until the result is clear or LOOK_LIMIT is reached, and announces
 * it. */
void work_verify(struct repair_machine *machine);

/* The last part of a repair or a guard: lifts our drains of the nodes that are sound now. */
void work_close(struct repair_machine *machine);

/* What the end of a repair or a guard does with our drains, on the books as they are. `guard` is
 * NULL for a repair. The caller frees the plan. */
GPtrArray *work_plan_closing(const struct repair_machine *machine,
			     const struct repair_situation *situation, const struct guard *guard);
/* Announces each drain of ours that stays, and why. */
void work_tell_of_drains_left(struct repair_machine *machine);

/* Fails the present step, which is known not to have been sent, and withdraws its intent. */
void work_fail_unsent(struct repair_machine *machine, const char *why);

/* For a journalled rebuild whose result a crash or an error hid: verifies it if the controller
 * shows that it happened, and otherwise abandons it. */
void work_take_up_rebuild(struct repair_machine *machine);
