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

/* Takes a key, or "Key:option", that the copy ran without. `file` is NULL if the file could not be
 * read, and `is_set` tells whether it has the key. No value of a harmless one acts at a start. */
void edits_take_override(const struct settings *running, const struct settings *file,
			 const char *key, bool is_set, bool harmless, struct forecast *forecast);

/* Names the edited keys that act only on the nodes, or after the controller has started. */
void edits_take_unseen_keys(struct forecast *forecast);
