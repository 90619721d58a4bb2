/* What preflight has learnt of the running controller and of the files to be tried. */
#pragma once

#include "auditor/cli/preflight/preflight_request.h"
#include "protocol/conf/conf_set.h"
#include "state/rehearsal/registration.h"

enum {
	SAVE_DELAY_SECONDS = 6 /* slurmctld saves at most every five */
};

struct preflight_view {
	const struct preflight_request *request;
	const char *slurm_conf;      /* to be tried; NULL if there is no file */
	const struct config *config; /* that reaches the running controller */
	const struct conf_set *set;  /* NULL likewise */
	GArray *files;               /* of struct slurm_file */
	GArray *installed;           /* the same, unless a candidate is tried */
	enum gres_conf_state gres_conf;
	struct audit *live; /* NULL if it cannot be read */
	struct settings *running;
	struct settings *file;      /* NULL if libslurm refuses it */
	GPtrArray *lost_partitions; /* NULL unless the files are as slurmctld read them */
};

/* Starts the copy and adds what it shows to the forecast, whose basis then tells how that went. It
 * may replace `live` by a later read. */
void preflight_rehearse(struct preflight_view *view, struct forecast *forecast);

/* Until slurmctld has saved its jobs after that time. */
void preflight_await_save(const struct audit *live, int64_t changed);

void preflight_give_up(struct forecast *forecast, const char *obstacle, const char *remedy);
