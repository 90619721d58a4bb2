/* Whose doing it is that a sandbox has ended. Only Slurm's own may count as a hazard. */
#pragma once

#include "auditor/rehearsal/sandbox.h"

struct blame_evidence {
	const struct sandbox *sandbox;
	const struct sandbox_plan *plan;
	const GPtrArray *messages;
	const char *state_dir;
	bool has_old_cache; /* the copy uses slurmdbd, which could not be asked */
};

/* Slurm's own words or the signal, if the real controller would end the same way. Otherwise NULL,
 * with the obstacle. For g_free(). */
char *blame_slurm(const struct blame_evidence *evidence, struct obstacle *obstacle);

/* Whether the host has this path and the sandbox does not. */
bool blame_is_hidden(const struct sandbox_plan *plan, const char *path);
