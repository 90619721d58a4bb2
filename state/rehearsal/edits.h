/* Which keys of slurm.conf were edited, and which of those the copy (the sandboxed slurmctld of a
 * rehearsal) cannot try. Those go into the forecast as "gaps": things that were not checked. */
#pragma once

#include "state/observation/inventory.h"
#include "state/rehearsal/forecast.h"
#include "state/rounds/audit.h"

/* Lists the keys behind the forecast's changes as edited. `settings_edited` tells whether
 * slurm.conf was edited; if not, a setting that changes only loses what scontrol has set, and is
 * left out. */
void edits_name_keys(struct forecast *forecast, bool settings_edited);
/* Whether every change is one that cannot do harm later. */
bool edits_are_harmless(const struct forecast *forecast);

/* The interned names of the partitions that have jobs and are not in the set `configured`, as after
 * `scontrol create`. Reading slurm.conf again undoes them like an edit. */
GPtrArray *edits_find_lost_partitions(const struct audit *live, const struct settings *running,
				      GHashTable *configured);

struct override_evidence {
	const struct settings *running;
	const struct settings *file; /* NULL if libslurm cannot read slurm.conf */
	bool knows_loaded_files;
};

/* Reports as unchecked a key that the copy ran without, if it was or may have been edited.
 * `is_set` tells whether the file has the key. */
void edits_take_override(const struct override_evidence *evidence, const char *key, bool is_set,
			 struct forecast *forecast);

/* Names the edited keys that act only on the nodes, or later than the copy lives. */
void edits_take_unseen_keys(struct forecast *forecast);
/* Reports as unchecked an edit that acts only on the real nodes, such as one of Prolog. */
void edits_leave_to_nodes(const char *key_or_file, struct forecast *forecast);

/* A script of the site's that the copy does not run. */
struct rehearsal_script {
	char *key; /* that names it */
	char *path;
	char *problem;  /* NULL if it is there and SlurmUser can run it */
	bool is_output; /* no script, but a log or the like that slurmctld writes */
	bool fatal;     /* the copy does not show it, but the real controller would not start */
	bool unchecked; /* the problem is only that we could not tell */
};

/* Reports a script whose `problem` is set: as unchecked, as a hazard, or else in a note. */
void edits_take_script(const struct rehearsal_script *script, struct forecast *forecast);

/* StateSaveLocation has been changed to a folder without saved jobs. */
void edits_take_empty_state_folder(const struct audit *live, const char *folder,
				   struct forecast *forecast);

/* For a reconfigure that no copy could take: looks for the edits that it is known to refuse. */
void edits_judge_reconfigure_by_catalogue(const struct audit *live, struct forecast *forecast);
