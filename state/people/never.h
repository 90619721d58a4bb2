/* Whether a waiting job can ever start, as it is and as the cluster is configured.
 *
 * The job is tried in each of its partitions and QOS, on nodes that are empty and in service. So
 * other jobs, drains, reservations, holds and dependencies play no part. What cannot be worked out
 * counts in the job's favour: "never" is certain, and its absence promises nothing. */
#pragma once

#include "state/people/cluster_view.h"

/* What the verdict rests on, and so gives away. */
enum never_ground {
	NEVER_BY_PARTITION,
	NEVER_BY_RIGHTS, /* to its account or QOS, in whichever partition */
	NEVER_BY_LIMIT,  /* or by a licence's total */
	/* The limit is that of its partition's QOS, or the job's need comes from the size of its
	 * nodes or from its partition's MaxTime. */
	NEVER_BY_LIMIT_AND_SETUP,
	NEVER_BY_NODES,
};

/* Both texts are NULL if the job may start some day. The texts name no job, so that jobs can share
 * one.
 */
struct never {
	char *why; /* a clause: "it asks for 5 nodes, and partition main allows 2 (MaxNodes)" */
	const char *remedy; /* a sentence */
	enum never_ground ground;
	/* Whether that is so in any of its partitions and QOS. */
	bool by_time_limit;
	bool by_accounting_limit;
	/* Whether the job's reason names the accounting limit, in each of them. */
	bool is_slurms_reason;
};

/* Judges many jobs, of which most ask for the same as another. */
struct never_cache;
struct never_cache *never_cache_create(struct cluster_view cluster, job_request_reader *read);
void never_cache_destroy(struct never_cache *cache);
/* The verdict on a pending job, which the cache owns. */
const struct never *never_of(struct never_cache *cache, const struct job_record *job);

/* To how many nodes it has fitted jobs so far, which is what takes the time. */
uint64_t never_cache_fits(const struct never_cache *cache);

/* A size or time limit that an admin has set exempts a job from the limits on that, and its record
 * does not show it. So for a live job such a verdict is certain only if the log shows that there
 * was no change, or once Slurm's reason bears it out. */
bool never_is_certain(const struct never *never, const struct job_record *job,
		      const struct audit *audit);

/* Whether Slurm's own reason says that the job cannot start as it is. `reason` may be NULL. */
bool reason_means_never(const char *reason);
