/* All that surrounds the repair machine: the model controller, the production audit, and a journal
 * and a probe that can be slow, fail or lose an answer. It checks each effect as it comes.
 *
 * A step is an effect, or an event that the machine has waited for. A run has a twist at one of
 * them. After a crash, the next daemon has only what the disk had committed. */
#pragma once

#include <jansson.h>

#include "state/repair/machine.h"
#include "tests/simulation/model.h"

enum {
	SITE_NODES = 4,
	SITE_INTERVAL_MS = 5000,
	SITE_DRAIN_LIMIT = 2,
	SITE_GAP_SECONDS = 20,
	SITE_CALLERS = 8,
	SITE_TIMEOUT_SECONDS = 40,
	SITE_SHRUNK_NODE = 1,
	SITE_LONG_LIFE_MS = 100000000,
};

enum tally {
	TALLY_STEPS,
	TALLY_CRASHES,
	TALLY_LATE_LOADS,
	TALLY_HAZARDS,
	TALLY_SLOW_COMMITS,
	TALLY_FAILED_COMMITS,
	TALLY_LOST_COMMITS,
	TALLY_SLOW_ANSWERS,
	TALLY_FAILED_ANSWERS,
	TALLY_LOST_ANSWERS,
	TALLY_REBUILDS,
	TALLY_DRAINS,
	TALLY_LIFTS,
	TALLY_HELD_BY_HAZARD,
	TALLY_HELD_BY_PAUSE,
	TALLY_CONTAINED_AFTER_DAMAGE,
	TALLY_FIRST_OF_SHIELDS,
	TALLY_COMMANDS = TALLY_FIRST_OF_SHIELDS,
	TALLY_KILLED_GUARDS,
	TALLY_HUNG_GUARDS,
	TALLY_CALLED_OFF,
	TALLY_EXPOSED,
	TALLY_CONTROLLER_LOST,
	TALLY_FORETOLD_BY_GUARD,
	TALLY_ORPHAN_LIFTS,
	TALLY_SHIELDED_REBUILDS,
	TALLY_FORETOLD_BY_REPAIR,
	TALLIES,
};

extern uint64_t tallies[TALLIES];

/* What the admin may rely on. It is kept apart from the machine's memory, to judge that by. */
struct promise {
	int64_t paused_until;
	bool no_rebuilds;
	bool no_actions;
	bool contains_damage;
	bool guarded;
};

struct snapshot {
	json_t *repair;
	json_t *findings; /* by id */
	json_t *facts;
	guint log_position;
	uint64_t intents; /* announced so far */
	struct promise promise;
};

enum next_rebuild {
	NEXT_REBUILD_CURES,
	NEXT_REBUILD_DAMAGES,
	NEXT_REBUILD_CHANGES_NOTHING,
};

enum twist {
	TWIST_CRASH,
	TWIST_HAZARD,
	TWIST_PAUSE,
	TWIST_SHRINK,
	TWIST_ADMIN_DRAINS,
	TWIST_CLI_DIES,
	TWIST_CLI_HANGS,
	TWISTS,
};

struct site_node {
	struct model_job *anchor;
	bool script_failed;   /* since our drain */
	bool overruled;       /* an admin has lifted our drain at some time */
	int64_t reason_ms;    /* when it was last drained or undrained */
	int64_t registers_ms; /* 0 unless it has yet to */
};

enum cli_state {
	CLI_NONE,
	CLI_BEGINNING,
	CLI_DRAINING,
	CLI_REHEARSING,
	CLI_ASKING_TO_RUN,
	CLI_CLEARED,
	CLI_WAITING, /* for its command */
	CLI_ENDED,
	CLI_CANCELLED,
};

struct site_cli {
	enum cli_state state;
	uint64_t id;
	bool force;
	int32_t at_risk;  /* the node that its rehearsal has shown, or -1 */
	int64_t asked_ms; /* 0 unless the machine owes it an answer */
	int64_t began_ms;
	int64_t since_ms; /* in this state */
	int64_t polled_ms;
	int64_t heard_ms;
	int64_t rehearsed_ms;
	int64_t hung_until_ms;
};

struct site_command {
	bool running;
	bool was_orphaned; /* its CLI has been silent for long enough to be given up */
	int32_t at_risk;
	int64_t guard_began_ms;
	int64_t rebuild_ms; /* 0 if none is to come */
	int64_t end_ms;
	int64_t limit_ms;
};

struct site {
	char *name; /* of the run, for a failure */
	GRand *random;
	struct model *model;
	struct site_node nodes[SITE_NODES];
	GArray *log;      /* of struct log_event: drains, failed scripts and hazards */
	double mischance; /* that a commit, a load or an action goes other than promptly and well */
	enum next_rebuild next_rebuild;
	bool rebuild_went_wrong;
	struct model_job *hazard; /* NULL if there is none */
	int64_t hazard_ms;
	guint hazard_line;        /* in the log, or G_MAXUINT if the log does not show it */
	struct model_job *shrunk; /* which every rebuild leaves out; NULL if there is none */
	int64_t shrunk_ms;
	bool shrunk_was_foretold; /* to the last rebuild of ours */
	int64_t rebuilt_ms;
	int64_t resumed_ms;
	struct site_cli cli;
	struct site_command command;
	int64_t unreadable_until_ms;
	int64_t standby_until_ms;
	struct repair_settings settings;

	uint32_t steps;
	enum twist twist;
	uint32_t twist_step; /* 0 for none */
	bool pause_due;

	struct snapshot disk;
	uint32_t failures; /* announced in the whole run */

	/* The daemon. All of this is lost in a crash. */
	struct audit *audit;
	struct repair_machine *machine;
	bool dead;
	bool loaded;
	int64_t load_ms;
	struct snapshot memory;
	GQueue writes;
	int64_t flushed_ms;
	int64_t ticked_ms;
	int64_t progress_ms;
	int64_t committed_ms;
	bool intent_attended;
	bool shield_chosen;    /* by the last request that was taken up */
	int64_t probe_free_ms; /* 0 unless the machine waits for it */
	int64_t result_ms;     /* 0 unless the probe is acting */
	bool result_lost;
	struct repair_result result;
	int64_t asked_ms[SITE_CALLERS]; /* 0 where nobody waits */
};

#define require(site, condition, ...)                                                              \
	do {                                                                                       \
		if (!(condition))                                                                  \
			site_fail(site, __VA_ARGS__);                                              \
	} while (0)

void site_fail(const struct site *site, const char *format, ...) G_GNUC_PRINTF(2, 3);

struct site *site_create(uint32_t seed, enum twist twist, uint32_t twist_step);
void site_destroy(struct site *site);

bool site_chance(const struct site *site, double probability);
int32_t site_between(const struct site *site, int32_t least, int32_t most);
struct repair_situation site_situation(const struct site *site);

/* Returns whether the daemon lives to take the step. */
bool site_step(struct site *site);
void site_run(struct site *site, int64_t milliseconds);

static inline uint32_t site_node_index(const char *name)
{
	return (uint32_t)g_ascii_strtoull(name + 1, NULL, 10);
}

void site_check_order(const struct site *site, const struct repair_order *order);
void site_check_clearance(const struct site *site);
void site_check_report(const struct site *site, const json_t *report);
void site_check_damage(const struct site *site, const struct repair_news *news);

/* As the probe does it. */
struct repair_result site_act(struct site *site, const struct repair_order *order);

void site_crash(struct site *site);
void site_open_hazard(struct site *site);
void site_close_hazard(struct site *site);
void site_shrink_job(struct site *site);
void site_end_shrunk_job(struct site *site);

/* `lost` is a job that it leaves out, or NULL. */
void site_rebuild(struct site *site, enum rebuild_kind kind, const struct model_job *lost);
void site_restart_controller(struct site *site);
void site_register_nodes(struct site *site);
void site_set_reason(struct site *site, uint32_t node, const char *reason);
void site_fail_script(struct site *site, uint32_t node);

/* What an admin can do. */
void site_pause(struct site *site, int64_t until);
void site_ask(struct site *site, bool dry_run, const char *digest, bool shield);
void site_start_guard(struct site *site);

/* The guard's CLI and its command. */
void site_run_guard(struct site *site);
void site_take_guard_answer(struct site *site, const struct repair_answer *answer, bool arrives);
void site_kill_cli(struct site *site);
void site_hang_cli(struct site *site);
