/* What differs between before and after: settings, partitions, nodes and reservations. */
#pragma once

#include "state/rehearsal/rehearsed.h"

/* Of settings as Slurm prints them. Leaves out those that slurmctld works out for itself. */
void changes_of_settings(const struct settings *before, const struct settings *after,
			 struct forecast *forecast);
/* Adds what changes_of_settings() cannot see: keys that slurmctld works out for itself, or does not
 * print. These are compared by the files' own text. `running` is what the controller prints,
 * `written` what the files say now, and `loaded` what they said when it read them, or NULL if that
 * is not known. */
void changes_of_written_settings(const struct settings *running, const struct settings *loaded,
				 const struct settings *written, struct forecast *forecast);
/* Adds the partitions, nodes and reservations that come, go or differ. */
void changes_of_layout(const struct rehearsed *rehearsed, struct forecast *forecast);

/* Whether slurm.conf gives a node other GRES than it has now. */
bool gres_is_edited(const struct gres_list *running, const struct gres_list *configured);
/* Leaves in a table of configured GRES, by node, only those that differ from the running ones. */
void gres_keep_edited(GHashTable *configured, const struct audit *live);

/* Whether the forecast has a change in that scope whose key begins with `key`, ignoring case. */
bool changes_have(const struct forecast *forecast, enum change_scope scope, const char *key);
