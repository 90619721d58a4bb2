/* A second slurmctld, started on a copy of the saved state and of a configuration, in a sandbox
 * where it can reach nothing. Stand-ins for nodes register with it, and it schedules.
 *
 * These calls block, and are for the CLI. docs/reference/rehearsal.md has the method. */
#pragma once

#include "auditor/common/config.h"
#include "auditor/rehearsal/site_copy.h"
#include "protocol/rehearsal/overrides.h"
#include "protocol/text/json_fields.h"

enum rehearsal_outcome {
	REHEARSAL_RUNNING,    /* the copy answers */
	REHEARSAL_WOULD_END,  /* it ended by its own doing, so the real one would too */
	REHEARSAL_IMPOSSIBLE, /* says nothing about the real controller */
};

struct rehearsal_request {
	const struct config *config;
	const char *slurm_conf; /* NULL for the installed one */
	const char *slurmctld;  /* NULL for the installed one */
	/* The running controller's StateSaveLocation. NULL goes by the installed slurm.conf. */
	const char *state_dir;
	void (*waiting)(void); /* told once if another rehearsal must end first; may be NULL */
	uint32_t number;       /* among those that the caller holds at once, from 0 */

	/* The copy starts on the files that the real controller has loaded, for a later
	 * rehearsal_take_command(), if that is given: "scontrol", and its arguments. */
	const char *const *command;
	bool command_reconfigures;
	const char *loaded_root; /* where they are kept; NULL if they are the installed ones */

	/* Each may be NULL, and must last as long as the rehearsal. */
	const json_t *cache; /* the answer to inventory_ask_cache() */
	GPtrArray *stand_ins;
	const struct audit *const *live;
};

struct rehearsal {
	enum rehearsal_outcome outcome;
	char *reason; /* unless it runs: Slurm's own line or the signal, or why it is impossible */
	char *remedy; /* if it is impossible */
	char *slurmctld; /* the binary's path; NULL if none was found */
	char *version;   /* of that binary, as "24.11.5"; NULL if unknown */
	/* While it runs: for live_audit_run() and probe_link_create(), which then read the copy
	 * with the probe for its release. Not for client_ask(). */
	const struct config *copy;
	bool has_slurmd;    /* for stand-ins */
	GArray *overrides;  /* of struct rehearsal_override, set or not */
	GPtrArray *scripts; /* of struct rehearsal_script */

	int64_t saved_at; /* when the controller saved the jobs, in Unix seconds; 0 if unknown */
	int64_t began_at; /* in Unix seconds */
	int64_t running_since_ms; /* on the steady clock: its timers count from here */

	struct rehearsal_request request; /* these two are private */
	struct rehearsal_parts *parts;
};

/* Never NULL. The copy is then on its way, so that two can start side by side. */
struct rehearsal *rehearsal_launch(const struct rehearsal_request *request);
/* The next call after that. Returns once the copy has loaded its state and answers, or cannot. */
void rehearsal_await_start(struct rehearsal *self);

/* Starts the stand-ins for the copy's present files, and has those that run read theirs again. */
bool rehearsal_wake_stand_ins(struct rehearsal *self);
/* Runs the request's command, for a reconfigure on the new files. Returns whether the copy still
 * runs. `refusal` gets what scontrol has said if it has failed. */
bool rehearsal_take_command(struct rehearsal *self, char **refusal);
/* Lets it live for that long, unless it ends, and tells the stand-ins' last words. */
bool rehearsal_live(struct rehearsal *self, int milliseconds);

/* Call it after reading the copy, whether or not that worked. If the copy has since crashed or met
 * a limit, this changes the outcome and returns false. */
bool rehearsal_still_runs(struct rehearsal *rehearsal);

/* What the copy has logged so far, without times, and with the site's paths. Owns its lines. */
GPtrArray *rehearsal_log(const struct rehearsal *self);

/* Ends the copy, removes its files and lets the next caller in. */
void rehearsal_destroy(struct rehearsal *self);

typedef struct rehearsal rehearsal;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rehearsal, rehearsal_destroy)
