/* Whether a waiting job can ever start, as it is and as the cluster is configured.
 *
 * The job is tried in each of its partitions and QOS, on nodes that are empty and in service. So
 * other jobs, drains, reservations, holds and dependencies play no part. What cannot be worked out
 * counts in the job's favour: "never" is certain, and its absence promises nothing. */
#pragma once

#include "state/observation/inventory.h"
#include "state/people/job_request.h"
#include "state/rounds/audit.h"

struct cluster_view {
	const struct audit *audit;
	const struct inventory *inventory;
	/* Interned name -> struct gres_list, for nodes that are about to have other GRES than the
	 * controller shows. May be NULL. */
	GHashTable *new_gres;
};

/* Both are NULL if the job may start some day. The texts name no job, so that jobs can share one.
 */
struct never {
	char *why; /* a clause: "it asks for 5 nodes, and partition main allows 2 (MaxNodes)" */
	const char *remedy; /* a sentence */
};

/* Judges many jobs, of which most ask for the same as another. */
struct never_cache;
struct never_cache *never_cache_create(struct cluster_view cluster, job_request_reader *read);
void never_cache_destroy(struct never_cache *cache);
/* The verdict on a pending job, which the cache owns. */
const struct never *never_of(struct never_cache *cache, const struct job_record *job);

/* Whether Slurm's own reason says that the job cannot start as it is. `reason` may be NULL. */
bool reason_means_never(const char *reason);
