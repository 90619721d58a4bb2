/* What preflight has learnt of the running controller and of the files to be tried. */
#pragma once

#include "auditor/cli/live/live_audit.h"
#include "auditor/cli/preflight/preflight_request.h"
#include "protocol/conf/conf_set.h"
#include "state/rehearsal/forecast.h"

struct preflight_view {
	const struct preflight_request *request;
	struct probed_config probed;         /* that reaches the running controller */
	int probe_file;                      /* which that may name; else -1 */
	char *slurm_conf;                    /* to be tried; NULL if there is no file */
	struct conf_set *set;                /* NULL likewise */
	GArray *files;                       /* of struct slurm_file */
	GArray *installed;                   /* the same, unless a candidate is tried */
	struct settings *file;               /* NULL if libslurm refuses it */
	struct settings *installed_settings; /* likewise */

	struct audit *live; /* NULL if it cannot be read, and then so are the rest */
	struct settings *running;
	/* The files that it has read: sledgerd's copies, or the installed ones. NULL if unknown. */
	struct conf_set *loaded;
	GPtrArray *lost_partitions; /* NULL unless the files are as slurmctld read them */
};

/* Reads the files and the controller. Fails if the latter cannot be read; the view must be cleared
 * in either case. */
bool preflight_view_read(struct preflight_view *view, const struct preflight_request *request,
			 GError **error);
void preflight_view_clear(struct preflight_view *view);

/* Of the installed configuration as it is now, to compare with a forecast's. For g_free(). */
char *preflight_fingerprint(const struct config *config);

/* Each of these adds to the forecast, and needs `live`. */
void preflight_take_catalogue(const struct preflight_view *view, struct forecast *forecast);
void preflight_find_edits(struct preflight_view *view, struct forecast *forecast);

/* Starts the copies and adds what they show to the forecast, whose basis then tells how that went.
 * It may replace `live` by a later read. */
void preflight_rehearse(struct preflight_view *view, struct forecast *forecast);
