/* What the copy's log says of harm to jobs. */
#pragma once

#include <glib.h>

/* Job id -> the first line in which it gives the job up, borrowed from `lines`, which have no
 * times. */
GHashTable *job_complaints_find(const GPtrArray *lines);
/* The set of the ids of the jobs that it has started, without those that it had first
 * killed and requeued. */
GHashTable *job_starts_find(const GPtrArray *lines);

/* The set of the interned nodes that were down when it read its files. */
GHashTable *down_nodes_find(const GPtrArray *lines);

/* The last line that says that the topology does not join all nodes, borrowed; or NULL. */
const char *topology_complaint_find(const GPtrArray *lines);
