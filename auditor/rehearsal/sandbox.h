/* One run of bubblewrap on a workspace, with our keeper as its first process. */
#pragma once

#include "auditor/rehearsal/programs.h"
#include "auditor/rehearsal/workspace.h"

struct sandbox_plan {
	const struct workspace *workspace;
	const struct programs *programs;
	const char *host_name;
	const char *slurm_conf;
	GHashTable *mirrored;       /* paths at which the workspace must hide what the host has */
	const GPtrArray *secrets;   /* paths of the host; the keeper refuses if it can see one */
	const GPtrArray *stand_ins; /* of struct stand_in; may be NULL */
	const char *const *command; /* scontrol's words, for when it is asked for; may be NULL */
	bool as_running;            /* the copy starts with all that was set with scontrol */
	uint64_t memory_mb;
	int64_t deadline_ms; /* on the steady clock */
};

enum sandbox_state {
	SANDBOX_RUNS,
	SANDBOX_FAILED, /* bubblewrap or the keeper did */
	SANDBOX_REFUSED,
	SANDBOX_EXPIRED,
	SANDBOX_COPY_ENDED,
};

struct sandbox {
	enum sandbox_state state;
	char *why;       /* if it refused or failed; may be NULL */
	int copy_status; /* as from wait() */
	uint64_t copy_peak_mb;

	GPid pid;
	int lifeline;
	int report;
	int64_t deadline_ms;
};

struct sandbox *sandbox_start(const struct sandbox_plan *plan, struct obstacle *obstacle);

/* Waits at most that long for it to end, and updates the state. */
void sandbox_watch(struct sandbox *sandbox, int wait_ms);

/* Has it start the stand-ins that have files, and those that run read theirs again. */
void sandbox_wake_stand_ins(const struct sandbox *sandbox);
/* Returns once no process of it is left. */
void sandbox_destroy(struct sandbox *sandbox);
