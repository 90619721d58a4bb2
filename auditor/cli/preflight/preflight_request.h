/* What preflight is asked to try. */
#pragma once

#include "auditor/common/config.h"

enum rehearse_when {
	REHEARSE_IF_EDITED, /* or if a file or a binary is given */
	REHEARSE_IF_POSSIBLE,
	REHEARSE_OR_FAIL,
	REHEARSE_NEVER,
};

struct preflight_request {
	const struct config *config;
	enum rehearse_when when; /* Rehearse=no in sledger.conf turns the first two off */
	const char *slurm_conf;  /* NULL for the installed one */
	const char *slurmctld;   /* NULL for the installed one */
};
