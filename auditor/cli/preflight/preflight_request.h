/* What preflight is asked to try. */
#pragma once

#include "auditor/cli/preflight/guarded_command.h"
#include "auditor/common/config.h"

enum rehearse_when {
	REHEARSE_IF_EDITED, /* or if a file, a binary or an scontrol command is given */
	REHEARSE_IF_POSSIBLE,
	REHEARSE_OR_FAIL,
	REHEARSE_NEVER,
};

struct preflight_request {
	const struct config *config;
	enum rehearse_when when; /* Rehearse=no in sledger.conf turns the first two off */
	const char *slurm_conf;  /* NULL for the installed one */
	const char *slurmctld;   /* NULL for the installed one */
	const struct guarded_command *command; /* NULL for a reconfigure or a restart */
	bool is_second_look; /* a copy has just lived through the same change, so need not again */
	bool is_quiet;
};

/* The words of an scontrol command that reads no files, or NULL. */
static inline const char *const *preflight_scontrol(const struct preflight_request *request)
{
	return request->command ? request->command->scontrol : NULL;
}
