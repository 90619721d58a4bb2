/* The sandbox has neither DNS nor a user directory, so their answers go in as files. A name that is
 * unknown outside stays unknown inside; one that gets no answer is an obstacle. */
#pragma once

#include "auditor/rehearsal/workspace.h"

/* Of sets of names. `own_name` is that of the sandbox's host. The deadline is on the steady clock.
 */
bool lookups_write_hosts(const struct workspace *workspace, GHashTable *names, const char *own_name,
			 int64_t deadline_ms, struct obstacle *obstacle);

/* Each name is tried as a user and as a group, and a group brings its members. */
bool lookups_write_people(const struct workspace *workspace, GHashTable *names, int64_t deadline_ms,
			  struct obstacle *obstacle);
