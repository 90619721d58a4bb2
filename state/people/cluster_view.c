#include "state/people/cluster_view.h"
#include "state/ledger/usage/job_limits.h"
#include <string.h>

bool log_covers_job(const struct audit *audit, const struct job_record *job)
{
	const int64_t since = audit_remarks(audit)->whole_since;

	return since && since <= job->profile.submit_time && !job->restarts && !job->has_siblings;
}

bool job_may_lack_time_limit(const struct inventory *inventory, const struct job_record *job)
{
	g_auto(GStrv) names = g_strsplit(job->partition ? job->partition : "", ",", -1);

	for (char **name = names; *name; name++) {
		const struct partition_setup *partition =
			inventory_partition(inventory, g_intern_string(*name));

		if (partition && partition->max_minutes == job->profile.time_limit)
			return true;
	}
	return false;
}

/* A node_features plugin can give a node features that it does not have now. Only a node's `setup`
 * tells which. */
bool cluster_may_have_features(const struct cluster_view *cluster,
			       const struct job_request *request, const struct node_reading *node)
{
	if (!request->features)
		return true;

	const struct inventory *inventory = cluster->inventory;
	const struct node_setup *setup = inventory ? inventory_node(inventory, node->name) : NULL;
	const char *plugins = inventory && !setup
				      ? settings_get(inventory->settings, "NodeFeaturesPlugins")
				      : NULL;

	return (plugins && *plugins) ||
	       job_request_accepts_features(request, setup ? setup->features : node->features);
}

/* The least that the job has of it on a node, on however many it runs. */
static uint64_t least_on_a_node(const struct job_request *request, const char *resource)
{
	if (resource == resource_cpu())
		return request->cpus_on_each_node;
	if (resource == resource_memory())
		return job_request_memory_mb(request);
	return resource_gres_name(resource)
		       ? gres_list_total(&request->gres_on_each_node, resource_gres_name(resource))
				 .count
		       : 0;
}

void job_limits_spread(GArray *limits, const struct job_request *request)
{
	const uint64_t fewest = MAX(request->min_nodes, 1);

	FOR_EACH_STRUCT (struct job_limit, limit, limits) {
		if (!g_str_has_prefix(limit->resource, RESOURCE_PER_NODE))
			continue;

		const char *resource = g_intern_string(limit->resource + strlen(RESOURCE_PER_NODE));
		const uint64_t spread =
			request->max_nodes ? limit->need * fewest / request->max_nodes : 0;

		limit->need = MIN(limit->need, MAX(spread, least_on_a_node(request, resource)));
	}
}

static void raise_amount(GArray *draft, const char *resource, uint64_t least)
{
	uint64_t present = 0;

	FOR_EACH_STRUCT (const struct amount, amount, draft)
		present += amount->resource == resource ? amount->least : 0;
	if (least > present)
		amounts_draft_add(draft, resource, least - present, least - present);
}

const struct amounts *job_counted_request(struct cluster_view cluster, const struct job_record *job,
					  const struct job_request *request)
{
	const struct amounts *requested = job->profile.requested;
	const uint64_t nodes = MAX(request->min_nodes, 1);
	const char *gpu = g_intern_static_string("gpu");
	uint64_t cpus = UINT64_MAX; /* these three: the least on any node that can serve it */
	uint64_t gpus = UINT64_MAX;
	uint64_t memory_mb = UINT64_MAX;

	const bool whole_nodes = request->whole_nodes && !request->has_other_needs;

	if (!requested || !(whole_nodes || request->all_memory))
		return amounts_keep(requested);
	for (uint32_t i = 0; i < audit_node_count(cluster.audit); i++) {
		const struct node_audit *node = audit_node_at(cluster.audit, i);
		const struct node_reading *reading = &node->reading;

		if (!node->subject.listed ||
		    !job_request_accepts_node(request, job->partition, reading) ||
		    !cluster_may_have_features(&cluster, request, reading))
			continue;
		const struct offer offer = job_request_offer(request, false, node,
							     (struct supposition){.empty = true});

		if (offer.lacks)
			continue;
		cpus = MIN(cpus, offer.cpus);
		gpus = MIN(gpus, gres_list_total(&reading->gres, gpu).count);
		memory_mb = MIN(memory_mb, reading->memory_mb - MIN(reading->memory_reserved_mb,
								    reading->memory_mb));
	}
	if (cpus == UINT64_MAX)
		return amounts_keep(requested);

	g_autoptr(GArray) draft = amounts_draft();

	/* For --mem=0 Slurm shows the memory of some node, which need not be the smallest. */
	for (uint32_t i = 0; i < requested->length; i++)
		if (!request->all_memory || requested->items[i].resource != resource_memory())
			g_array_append_vals(draft, &requested->items[i], 1);
	if (whole_nodes) {
		raise_amount(draft, resource_cpu(), nodes * cpus);
		raise_amount(draft, resource_of_gres(gpu), nodes * gpus);
		raise_amount(draft, resource_memory(), nodes * cpus * request->memory_per_cpu_mb);
	}
	if (request->all_memory)
		raise_amount(draft, resource_memory(), nodes * memory_mb);
	return amounts_share(draft);
}
