/* Which copies of the controller it takes to tell what the admin has asked about. A "trial" is one
 * run of a sandboxed copy of slurmctld. The "loaded" files are those that the running controller
 * last read, and the "new" ones those that it would read next. */
#pragma once

#include "state/ledger/nodes/rebuilds.h"

#define RECONFIGURE_OR_RESTART (REBUILD_BIT(REBUILD_RECONFIGURE) | REBUILD_BIT(REBUILD_RESTART))

enum trial_kind {
	TRIAL_RESTART,     /* the copy starts on the new files */
	TRIAL_RECONFIGURE, /* it starts on the loaded files, and is reconfigured with the new */
	TRIAL_COMMAND,     /* it starts on the loaded files, and takes an scontrol command */
};

struct trial {
	enum trial_kind kind;
	uint32_t triggers; /* the kinds of rebuild that it speaks for */
};

enum {
	TRIAL_LIMIT = 2
};

struct trial_plan {
	uint32_t count; /* 0 if an scontrol command cannot be tried */
	struct trial trials[TRIAL_LIMIT];
	uint32_t left_to_catalogue; /* what none of them speaks for */
};

struct trial_question {
	uint32_t asked;   /* a bit for each enum rebuild_kind; neither of the two for scontrol */
	uint32_t version; /* of the running controller; 0 if it cannot be read */
	bool knows_loaded_files;
	bool has_reconfig_flags; /* with which a reconfigure keeps what a restart drops */
	bool has_edits;
	bool is_upgrade;
};

/* A reconfigure or an scontrol command can be tried only if the loaded files are known, since the
 * copy must start on them. Otherwise a restart has to speak for the reconfigure. */
struct trial_plan trials_plan(struct trial_question question);
/* After a reconfigure was refused: the files may be fatal to the next start, so that is tried too.
 * Returns false unless the plan had only a reconfigure. */
bool trials_add_restart(struct trial_plan *plan);

/* The steady time until which a copy must live, to get through one check of time limits after it
 * took the change (`changed_ms`), and one scheduling pass after its nodes registered
 * (`registered_ms`). Its timers count from `running_since_ms`. */
int64_t trial_ends_ms(int64_t running_since_ms, int64_t changed_ms, int64_t registered_ms);
