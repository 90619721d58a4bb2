/* A second slurmctld, started on a copy of the saved state and of a configuration, in a sandbox
 * where it can reach nothing. It starts no job, and no slurmd registers with it.
 *
 * These calls block, and are for the CLI. docs/rehearsal.md has the method. */
#pragma once

#include "auditor/common/config.h"
#include "auditor/rehearsal/site_copy.h"
#include "protocol/rehearsal/overrides.h"

enum rehearsal_outcome {
	REHEARSAL_RUNNING,         /* the copy answers */
	REHEARSAL_WOULD_NOT_START, /* it ended by its own doing, so the real one would too */
	REHEARSAL_IMPOSSIBLE,      /* says nothing about the real controller */
};

struct rehearsal_request {
	const struct config *config;
	const char *slurm_conf; /* NULL for the installed one */
	const char *slurmctld;  /* NULL for the installed one */
	/* The running controller's StateSaveLocation. NULL goes by the installed slurm.conf. */
	const char *state_dir;
	void (*waiting)(void); /* told once if another rehearsal must end first; may be NULL */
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
	GPtrArray *overrides; /* of struct rehearsal_override, set or not */
	GPtrArray *scripts;   /* of struct rehearsal_script */
	GPtrArray *files;     /* paths of those that the configuration was read from */
	int64_t saved_at; /* when the controller saved the jobs, in Unix seconds; 0 if unknown */
	struct rehearsal_parts *parts; /* private */
};

/* Never NULL. Returns once the copy has loaded its state and answers, or cannot. */
struct rehearsal *rehearsal_start(const struct rehearsal_request *request);

/* Call it after reading the copy, whether or not that worked. If the copy has since crashed or met
 * a limit, this changes the outcome and returns false. */
bool rehearsal_still_runs(struct rehearsal *rehearsal);

/* What the copy has logged so far, without times, and with the site's paths. Owns its lines. */
GPtrArray *rehearsal_log(const struct rehearsal *self);

/* Ends the copy, removes its files and lets the next caller in. */
void rehearsal_destroy(struct rehearsal *self);

typedef struct rehearsal rehearsal;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rehearsal, rehearsal_destroy)
