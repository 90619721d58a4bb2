/* A cluster, as it runs or as a change would leave it, and what a request comes to on its nodes. */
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
	/* It is the running cluster, and not the outcome of a change. A partition that is down may
	 * then come up again, and a partition or licence that is not known may be newer than the
	 * view. */
	bool is_live;
};

static inline struct cluster_view cluster_as_it_runs(const struct audit *audit)
{
	return (struct cluster_view){audit, audit_rules(audit), NULL, true};
}

/* Whether all that was logged of the job since its submission is among the remarks. */
bool log_covers_job(const struct audit *audit, const struct job_record *job);

/* For a job without a time limit Slurm shows the MaxTime of the partition that it tried last. So
 * such a job cannot be told from one that has asked for just that. */
bool job_may_lack_time_limit(const struct inventory *inventory, const struct job_record *job);

/* Whether the node has the request's features, or could be given them. */
bool cluster_may_have_features(const struct cluster_view *cluster,
			       const struct job_request *request, const struct node_reading *node);

/* Corrects the needs in `limits`, of struct job_limit, that are for each node: a job that may
 * spread over more nodes than its least has less on each. */
void job_limits_spread(GArray *limits, const struct job_request *request);

/* The least that Slurm holds against the job's limits: its request, with all CPUs and GPUs of a
 * node under --exclusive and all the memory under --mem=0. Pass the result to amounts_release(). */
const struct amounts *job_counted_request(struct cluster_view cluster, const struct job_record *job,
					  const struct job_request *request);
