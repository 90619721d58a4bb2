/* Which files of a configuration are not what the running controller has read. */
#pragma once

#include "protocol/rehearsal/slurm_files.h"
#include "state/rehearsal/registration.h"

struct edit_evidence {
	const GArray *files;     /* of struct slurm_file; the first is slurm.conf */
	const GArray *installed; /* those in use, if these are yet to replace them; else NULL */
	const struct audit *live;
	const struct settings *running; /* either of these may be NULL */
	const struct settings *file;
};

/* Lists them in the forecast. */
enum gres_conf_state edited_files_find(const struct edit_evidence *evidence,
				       struct forecast *forecast);

/* Names those of them that only slurmd acts on, and the scripts. */
void edited_files_name_untried(const GArray *files, struct forecast *forecast);
