/* Which keys of slurm.conf were edited, and which of those a copy cannot try. */
#pragma once

#include "state/rehearsal/forecast.h"
#include "state/rehearsal/inventory.h"
#include "state/rounds/audit.h"

/* Lists the keys whose value in the file is not the running one. */
void edits_find_keys(const struct settings *running, const struct settings *file,
		     struct forecast *forecast);

/* Lists NodeName and PartitionName if a node or a partition differs. */
void edits_find_lines(const struct inventory *running, const struct inventory *copy,
		      struct forecast *forecast);

/* The interned names of the partitions that have jobs and are not in the set `configured`, as after
 * `scontrol create`. Reading slurm.conf again undoes them like an edit. */
GPtrArray *edits_find_lost_partitions(const struct audit *live, const struct settings *running,
				      GHashTable *configured);

/* Reports as unchecked a key, or "Key:option", that the copy ran without, if it was or may have
 * been edited. `file` is NULL if slurm.conf could not be read, and `is_set` tells whether it has
 * the key. `harmless` means that no value of the key does harm at a start. */
void edits_take_override(const struct settings *running, const struct settings *file,
			 const char *key, bool is_set, bool harmless, struct forecast *forecast);

/* Names the edited keys that act only on the nodes, or after the controller has started. */
void edits_take_unseen_keys(struct forecast *forecast);

/* A script of the site's that the copy does not run. */
struct rehearsal_script {
	char *key; /* that names it */
	char *path;
	char *problem;  /* NULL if it is there and SlurmUser can run it */
	bool fatal;     /* the copy does not show it, but the real controller would not start */
	bool unchecked; /* the problem is only that we could not tell */
};

/* Reports a script whose `problem` is set: as unchecked, as a hazard, or else in a note. */
void edits_take_script(const struct rehearsal_script *script, struct forecast *forecast);

/* StateSaveLocation has been changed to a folder without saved jobs. */
void edits_take_empty_state_folder(const struct audit *live, const char *folder,
				   struct forecast *forecast);

/* The rehearsal is always a restart. Before 23.11 a reconfigure differs, and is reported as
 * unchecked. */
void edits_note_untried_reconfigure(const struct audit *live, struct forecast *forecast);
