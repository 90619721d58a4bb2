#include "state/people/never.h"

#include <inttypes.h>
#include <string.h>

#include "state/base/lists.h"
#include "state/base/words.h"
#include "state/ledger/usage/job_limits.h"

#define ASK_FOR_LESS "Submit it again asking for less, or have an admin raise that limit."
#define GO_ELSEWHERE "Move it to another partition, or have an admin change this one."
#define ASK_FOR_OTHER "Submit it again asking for what the nodes have, or in another partition."

enum {
	FIRST_RELEASE_TO_ADMIT_SUBACCOUNTS = 2302
};

struct never_cache {
	struct cluster_view cluster;
	job_request_reader *read;
	GHashTable *answers; /* all that a verdict depends on, as text -> struct never */
	GHashTable *members; /* interned partition -> its nodes, of struct node_audit */
	bool incomplete;     /* Slurm hides a node, or its GRES cannot be read */
};

/* One job in one partition and QOS. */
struct attempt {
	const struct never_cache *cache;
	const struct cluster_view *cluster;
	const struct usage_books *books;
	const struct job_record *job;
	struct job_request request; /* with the partition's default memory; borrows its lists */
	const struct partition_setup *partition;
	struct placement placement;
	struct never verdict;
};

/* Records why the job cannot start in this attempt. Always returns false, so that a check can end
 * with `return refuse(...)`. */
static bool G_GNUC_PRINTF(3, 4)
	refuse(struct attempt *attempt, const char *remedy, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	attempt->verdict = (struct never){g_strdup_vprintf(format, arguments), remedy};
	va_end(arguments);
	return false;
}

/* Whether the list has the job's account. From 23.02 AllowAccounts and DenyAccounts cover
 * subaccounts, so an account above the job's counts too. */
static bool names_its_account(const struct attempt *attempt, const char *list)
{
	const struct job_profile *profile = &attempt->job->profile;
	const struct usage_subject *association =
		audit_facts(attempt->cluster->audit)->release >= FIRST_RELEASE_TO_ADMIT_SUBACCOUNTS
			? usage_subjects_association(attempt->books->subjects, profile->association)
			: NULL;

	for (; association; association = association->parent)
		if (list_has(list, association->reading.account))
			return true;
	return list_has(list, profile->account);
}

static bool is_account_admitted(const struct attempt *attempt)
{
	const struct partition_setup *partition = attempt->partition;
	/* Without the tree of accounts, one above the job's may be what the list means. */
	const bool knows_accounts =
		attempt->books->has_limits ||
		audit_facts(attempt->cluster->audit)->release < FIRST_RELEASE_TO_ADMIT_SUBACCOUNTS;

	if (partition->allowed_accounts)
		return !knows_accounts || names_its_account(attempt, partition->allowed_accounts);
	return !names_its_account(attempt, partition->denied_accounts);
}

/* Whether the partition takes this job at all. Like the checks below, it leaves the reason in
 * `attempt->verdict` when it returns false. */
static bool is_admitted(struct attempt *attempt)
{
	const struct partition_setup *partition = attempt->partition;
	const uint32_t user = attempt->job->user_id;
	const char *qos = attempt->placement.qos;
	const bool is_admin = user == 0 || user == attempt->cluster->inventory->slurm_user_id;

	if (partition->closed_state)
		return refuse(attempt, GO_ELSEWHERE, "partition %s is %s", partition->name,
			      partition->closed_state);
	if ((partition->only_for_root && !is_admin) || (partition->not_for_root && user == 0))
		return refuse(attempt, GO_ELSEWHERE,
			      "partition %s does not take its user's jobs (%s)", partition->name,
			      user ? "RootOnly" : "DisableRootJobs");
	if (partition->needs_reservation && !attempt->request.has_reservation)
		return refuse(attempt, GO_ELSEWHERE,
			      "partition %s takes only jobs in a reservation (ReqResv)",
			      partition->name);
	if (attempt->job->profile.account && !is_account_admitted(attempt))
		return refuse(attempt, GO_ELSEWHERE, "partition %s does not admit account %s",
			      partition->name, attempt->job->profile.account);
	if (qos && (partition->allowed_qos ? !list_has(partition->allowed_qos, qos)
					   : list_has(partition->denied_qos, qos)))
		return refuse(attempt, GO_ELSEWHERE, "partition %s does not admit QOS %s",
			      partition->name, qos);
	return true;
}

/* A limit of 0 is none. The job's QOS can exempt it from the limits on time and nodes (the flags
 * PartitionTimeLimit, PartitionMaxNodes and PartitionMinNodes). */
static bool is_within_partition_limits(struct attempt *attempt)
{
	const struct partition_setup *partition = attempt->partition;
	const struct job_request *request = &attempt->request;
	const struct usage_subject *qos =
		usage_subjects_find(attempt->books->subjects, scope_name_of_qos(),
				    attempt->placement.qos ? attempt->placement.qos : "");
	g_autofree char *asked = word_time_limit(attempt->placement.minutes);
	g_autofree char *allowed = word_time_limit(partition->max_minutes);
	const bool nodes_limited = !qos || !qos->reading.lifts_partition_nodes;

	if (partition->max_minutes && attempt->placement.minutes > partition->max_minutes &&
	    !(qos && qos->reading.lifts_partition_time))
		return refuse(attempt, "Lower its time limit, or move it to another partition.",
			      "it asks for %s, and partition %s allows %s (MaxTime)", asked,
			      partition->name, allowed);
	if (nodes_limited && partition->max_nodes && request->min_nodes > partition->max_nodes)
		return refuse(attempt, ASK_FOR_LESS,
			      "it asks for %u nodes, and partition %s allows %u (MaxNodes)",
			      request->min_nodes, partition->name, partition->max_nodes);
	if (nodes_limited && request->max_nodes && request->max_nodes < partition->min_nodes)
		return refuse(
			attempt, GO_ELSEWHERE,
			"it can use %u node%s at most, and partition %s demands %u (MinNodes)",
			request->max_nodes, request->max_nodes == 1 ? "" : "s", partition->name,
			partition->min_nodes);
	if (partition->max_cpus_per_node &&
	    request->cpus_on_each_node > partition->max_cpus_per_node)
		return refuse(attempt, ASK_FOR_LESS,
			      "it needs %" PRIu64 " CPUs on a node, and partition %s allows %u "
			      "(MaxCPUsPerNode)",
			      request->cpus_on_each_node, partition->name,
			      partition->max_cpus_per_node);
	if (partition->max_memory_per_node_mb && !request->all_memory &&
	    job_request_memory_mb(request) > partition->max_memory_per_node_mb)
		return refuse(attempt, ASK_FOR_LESS,
			      "it needs %" PRIu64 " MB on a node, and partition %s allows %" PRIu64
			      " MB (MaxMemPerNode)",
			      job_request_memory_mb(request), partition->name,
			      partition->max_memory_per_node_mb);
	return true;
}

/* Checks the limits of its association and QOS, as if no other job ran. */
static bool is_within_limits(struct attempt *attempt)
{
	struct placement placement = attempt->placement;

	placement.minutes = placement.minutes ? placement.minutes : attempt->partition->max_minutes;
	g_autoptr(GArray) limits = job_limits_of(attempt->books, attempt->job, placement);

	FOR_EACH_STRUCT (const struct job_limit, limit, limits) {
		if (!job_limit_rules_out(limit))
			continue;
		g_autofree char *owner = job_limit_word_owner(limit);
		g_autofree char *need = limit->need == NEED_WITHOUT_END
						? g_strdup("unlimited time")
						: job_limit_word_amount(limit, limit->need);
		g_autofree char *value = job_limit_word_amount(limit, limit->value);
		return refuse(attempt,
			      limit->is_minimum
				      ? "Submit it again asking for more, or in another QOS."
				      : ASK_FOR_LESS,
			      "it asks for %s, and %s %s %s (%s)", need, owner,
			      limit->is_minimum ? "demands" : "allows", value, limit->name);
	}
	return true;
}

/* Whether the cluster has as many of each licence as the job asks for. It passes if licences have
 * not been read yet, and for a hierarchical (`layered`) one, which cannot be worked out. */
static bool has_its_licenses(struct attempt *attempt)
{
	const struct usage_audit *usage = audit_usage(attempt->cluster->audit);
	const struct amounts *wanted = attempt->job->profile.license_amounts;
	const bool all_were_read = usage_audit_read_at(usage) != 0;

	for (uint32_t i = 0; all_were_read && i < amounts_length(wanted); i++) {
		const struct amount *need = &wanted->items[i];
		const struct usage_subject *license = usage_subjects_find(
			attempt->books->subjects, scope_name_of_licenses(), need->resource);
		const uint64_t total =
			license && license->listed
				? usage_limit_of(license, attempt->books->license).value
				: 0;
		if (need->least > total && !(license && license->reading.layered))
			return refuse(attempt, ASK_FOR_LESS,
				      "it asks for %" PRIu64
				      " of licence %s, and there are %" PRIu64,
				      need->least, need->resource, total);
	}
	return true;
}

/* What the partition's nodes come to for the job. */
struct census {
	struct room room;
	uint32_t accepted; /* by --nodelist and --exclude */
	uint32_t featured; /* of those, with its features */
	const char *lacks; /* what one of those has too little of */
};

/* Adds the node to the census as if it were empty. It works on a copy of `shown`, so that it can
 * put in the GRES that the node is about to have. */
static void count_node(const struct attempt *attempt, const struct node_audit *shown,
		       struct census *census)
{
	const struct job_request *request = &attempt->request;
	const struct cluster_view *cluster = attempt->cluster;
	const struct node_setup *setup = inventory_node(cluster->inventory, shown->subject.name);
	const struct gres_list *new_gres =
		cluster->new_gres ? g_hash_table_lookup(cluster->new_gres, shown->subject.name)
				  : NULL;
	struct node_audit node = *shown;

	if (!job_request_accepts_node(request, attempt->partition->name, &node.reading))
		return;
	census->accepted++;
	if (!job_request_accepts_features(request, setup ? setup->features : node.reading.features))
		return;
	census->featured++;
	if (new_gres)
		node.reading.gres = *new_gres;
	const struct offer offer =
		job_request_offer(request, false, &node, (struct supposition){.empty = true});

	census->lacks = offer.lacks ? offer.lacks : census->lacks;
	room_add(&census->room, offer, g_hash_table_contains(request->required, node.subject.name));
}

/* Whether the partition's nodes could run the job with no other job there. If a node is hidden or
 * its GRES unreadable, the job passes, since that node might serve it. */
static bool fits_on_empty_nodes(struct attempt *attempt)
{
	const GPtrArray *members =
		g_hash_table_lookup(attempt->cache->members, attempt->placement.partition);
	const struct job_request *request = &attempt->request;
	const char *partition = attempt->partition->name;
	const uint32_t wanted = MAX(request->min_nodes, 1);
	struct census census = {.room = room_create()};

	FOR_EACH_POINTER (const struct node_audit, node, members)
		count_node(attempt, node, &census);
	const guint large_enough = census.room.cpus->len;
	const bool has_required = census.room.required == g_hash_table_size(request->required);

	if (room_suffices(census.room, request) || attempt->cache->incomplete)
		return true;
	if (census.accepted < wanted)
		return refuse(attempt, ASK_FOR_OTHER,
			      "it needs %u node%s, and partition %s has %u that it may use", wanted,
			      wanted == 1 ? "" : "s", partition, census.accepted);
	if (census.featured < wanted)
		return refuse(attempt, ASK_FOR_OTHER,
			      "it needs %u node%s with the features %s, and partition %s has %u",
			      wanted, wanted == 1 ? "" : "s", request->features, partition,
			      census.featured);
	if (census.lacks && (large_enough < wanted || !has_required)) {
		g_autofree char *need = job_request_word_need(request, census.lacks);
		return refuse(
			attempt, ASK_FOR_OTHER,
			"it needs %s on a node, and %s of its nodes in partition %s have that much",
			need, large_enough ? "too few" : "none", partition);
	}
	return refuse(attempt, ASK_FOR_OTHER,
		      has_required
			      ? "it asks for more than the nodes of partition %s have together"
			      : "a node that it asks for by name cannot serve it in partition %s",
		      partition);
}

/* A job that named no memory gets the partition's present default, not the one from when it was
 * submitted: Slurm applies the default anew each time that it tries the job. */
static void apply_default_memory(struct attempt *attempt)
{
	struct job_request *request = &attempt->request;

	if (request->memory_by_default && !request->memory_per_gpu_mb) {
		request->memory_per_cpu_mb = attempt->partition->default_memory_per_cpu_mb;
		request->memory_on_each_node_mb = attempt->partition->default_memory_per_node_mb;
		request->all_memory = false;
	}
	/* Where memory is not a consumable resource, it is not multiplied by the CPUs. */
	if (!audit_facts(attempt->cluster->audit)->counts_memory)
		request->memory_per_cpu_mb = 0;
}

/* Slurm drops a request for a GRES that is no longer among GresTypes, and starts the job without.
 */
static bool asks_for_dropped_gres(const struct attempt *attempt)
{
	const char *types = settings_get(attempt->cluster->inventory->settings, "GresTypes");
	const struct gres_list *const lists[] = {&attempt->request.gres_on_each_node,
						 &attempt->request.gres_in_all};

	for (size_t k = 0; types && k < G_N_ELEMENTS(lists); k++)
		for (uint32_t i = 0; i < lists[k]->length; i++)
			if (!list_has(types, lists[k]->items[i].name))
				return true;
	return false;
}

static bool may_start(struct attempt *attempt)
{
	if (!attempt->partition)
		return refuse(attempt, GO_ELSEWHERE, "there is no partition %s",
			      attempt->placement.partition);
	apply_default_memory(attempt);
	return is_admitted(attempt) && is_within_partition_limits(attempt) &&
	       is_within_limits(attempt) && has_its_licenses(attempt) &&
	       (asks_for_dropped_gres(attempt) || fits_on_empty_nodes(attempt));
}

/* The job may start if any pair of its partitions and QOS allows it. Otherwise this gives the
 * reason of the first pair. */
static struct never judge(const struct never_cache *cache, const struct job_record *job,
			  const struct job_request *request)
{
	const struct cluster_view *cluster = &cache->cluster;
	g_auto(GStrv) partitions = g_strsplit(job->partition ? job->partition : "", ",", -1);
	g_auto(GStrv) all_qos = g_strsplit(job->profile.qos ? job->profile.qos : "", ",", -1);
	const guint qos_count = MAX(g_strv_length(all_qos), 1);
	const uint32_t minutes =
		request->least_minutes ? request->least_minutes : job->profile.time_limit;
	struct never first = {0};

	for (guint i = 0; i < g_strv_length(partitions) * qos_count; i++) {
		const char *partition = g_intern_string(partitions[i / qos_count]);
		struct attempt attempt = {
			.cache = cache,
			.cluster = cluster,
			.books = usage_audit_books(audit_usage(cluster->audit)),
			.job = job,
			.request = *request,
			.partition = inventory_partition(cluster->inventory, partition),
			.placement = {partition, g_intern_string(all_qos[i % qos_count]), minutes},
		};
		if (may_start(&attempt)) {
			g_free(first.why);
			return (struct never){0};
		}
		if (first.why)
			g_free(attempt.verdict.why);
		else
			first = attempt.verdict;
	}
	return first;
}

static void never_free(void *never)
{
	g_free(((struct never *)never)->why);
	g_free(never);
}

static void members_free(void *nodes)
{
	g_ptr_array_unref(nodes);
}

/* Files the node under each of its partitions, so that a job is not fitted to all the others. */
static void index_node(struct never_cache *cache, struct node_audit *node)
{
	const struct node_reading *reading = &node->reading;
	const bool is_member = node->subject.listed && reading->partitions;
	g_auto(GStrv) partitions = g_strsplit(is_member ? reading->partitions : "", ",", -1);

	cache->incomplete |= reading->hidden || (node->subject.listed && !reading->gres_readable);
	for (char **name = partitions; *name; name++) {
		void *partition = (void *)g_intern_string(*name);

		if (!g_hash_table_contains(cache->members, partition))
			g_hash_table_insert(cache->members, partition, g_ptr_array_new());
		g_ptr_array_add(g_hash_table_lookup(cache->members, partition), node);
	}
}

struct never_cache *never_cache_create(struct cluster_view cluster, job_request_reader *read)
{
	struct never_cache *cache = g_new(struct never_cache, 1);

	*cache = (struct never_cache){
		cluster, read, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, never_free),
		g_hash_table_new_full(NULL, NULL, NULL, members_free), false};
	for (uint32_t i = 0; i < audit_node_count(cluster.audit); i++)
		index_node(cache, audit_node_at(cluster.audit, i));
	return cache;
}

void never_cache_destroy(struct never_cache *cache)
{
	g_hash_table_unref(cache->answers);
	g_hash_table_unref(cache->members);
	g_free(cache);
}

const struct never *never_of(struct never_cache *cache, const struct job_record *job)
{
	const struct job_profile *profile = &job->profile;
	/* These texts and amounts are shared among jobs, so their addresses can stand for them. */
	g_autofree char *shape =
		g_strdup_printf("%p %p %p %p %p %p %u %u %u", (const void *)job->partition,
				(const void *)profile->qos, (const void *)profile->account,
				(const void *)profile->needs, (const void *)profile->requested,
				(const void *)profile->license_amounts, profile->association,
				profile->time_limit, job->user_id);
	struct never *never = g_hash_table_lookup(cache->answers, shape);

	if (never)
		return never;

	struct job_request *request = profile->needs ? cache->read(profile->needs) : NULL;

	never = g_new0(struct never, 1);
	if (request)
		*never = judge(cache, job, request);
	g_hash_table_insert(cache->answers, g_steal_pointer(&shape), never);
	job_request_destroy(request);
	return never;
}

bool reason_means_never(const char *reason)
{
	static const char *const reasons[] = {"AccountNotAllowed",  "BadConstraints",
					      "InvalidAccount",     "InvalidQOS",
					      "MaxMemPerLimit",     "PartitionConfig",
					      "PartitionNodeLimit", "PartitionTimeLimit",
					      "QOSNotAllowed",      NULL};

	return reason && (g_strv_contains(reasons, reason) || strstr(reason, "PerJob") ||
			  strstr(reason, "PerNode") || g_str_has_prefix(reason, "QOSMin"));
}
