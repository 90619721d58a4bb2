#include "state/people/never.h"

#include <inttypes.h>
#include <string.h>

#include "state/base/lists.h"
#include "state/base/words.h"
#include "state/ledger/usage/job_limits.h"
#include "state/people/pending_reason.h"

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
	GHashTable *members; /* interned partition -> the indexes of its nodes, of uint32_t */
	uint64_t fits;
	bool incomplete; /* Slurm hides a node, or its GRES cannot be read */
};

/* One job in one partition and QOS. */
struct attempt {
	struct never_cache *cache;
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
	attempt->verdict.why = g_strdup_vprintf(format, arguments);
	attempt->verdict.remedy = remedy;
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

/* Who may use which account and QOS is taken from Slurm's reason. Slurm also gives those reasons
 * while it has no accounts at all, as after a start without slurmdbd, and that passes. */
static bool has_its_rights(struct attempt *attempt)
{
	const struct job_profile *profile = &attempt->job->profile;
	const bool lost_account = g_strcmp0(profile->reason, "InvalidAccount") == 0;
	const bool lost_qos = g_strcmp0(profile->reason, "InvalidQOS") == 0 &&
			      profile->qos == attempt->placement.qos;

	if (!(lost_account || lost_qos) || !attempt->cluster->is_live || !profile->account ||
	    !g_hash_table_size(attempt->books->subjects->by_id))
		return true;
	attempt->verdict.ground = NEVER_BY_RIGHTS;
	if (lost_account)
		return refuse(attempt, pending_reason_advice(profile->reason),
			      "its user is no longer in account %s", profile->account);
	/* The record of a job whose QOS was deleted names none. */
	if (!profile->qos)
		return refuse(attempt,
			      "Give it another QOS with 'scontrol update'. Making the old one "
			      "again does not help.",
			      "its QOS has been deleted");
	return refuse(attempt, pending_reason_advice(profile->reason),
		      "its user may no longer use QOS %s in account %s", profile->qos,
		      profile->account);
}

/* Whether the partition takes this job at all. Like the checks below, it leaves the reason in
 * `attempt->verdict` when it returns false. */
static bool is_admitted(struct attempt *attempt)
{
	const struct partition_setup *partition = attempt->partition;
	const uint32_t user = attempt->job->user_id;
	const char *qos = attempt->placement.qos;
	const bool is_admin = user == 0 || user == attempt->cluster->inventory->slurm_user_id;

	if (partition->closed_state && !attempt->cluster->is_live)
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

/* Slurm also refuses a range of nodes that only partly fits the partition. A record shows the range
 * too loosely to foretell that, so it counts only once it is Slurm's reason. */
static bool has_allowed_range_of_nodes(struct attempt *attempt)
{
	const struct partition_setup *partition = attempt->partition;
	const struct job_request *request = &attempt->request;

	if (!attempt->cluster->is_live || attempt->job->partition != partition->name ||
	    g_strcmp0(attempt->job->profile.reason, "PartitionNodeLimit") != 0)
		return true;
	if (request->min_nodes < partition->min_nodes)
		return refuse(attempt,
			      "Submit it again with that many nodes, or in another partition.",
			      "it would do with %u node%s, and partition %s demands %u (MinNodes)",
			      request->min_nodes, request->min_nodes == 1 ? "" : "s",
			      partition->name, partition->min_nodes);
	return !partition->max_nodes || request->max_nodes <= partition->max_nodes ||
	       refuse(attempt, ASK_FOR_LESS,
		      "it asks for up to %u nodes, and partition %s allows %u (MaxNodes)",
		      request->max_nodes, partition->name, partition->max_nodes);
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

	attempt->verdict.by_time_limit = partition->max_minutes &&
					 attempt->placement.minutes > partition->max_minutes &&
					 !(qos && qos->reading.lifts_partition_time);
	if (attempt->verdict.by_time_limit)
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
	if (nodes_limited && !has_allowed_range_of_nodes(attempt))
		return false;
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

/* The partition's nodes, so that a job is not fitted to all the others. */
static const GArray *members_of(struct never_cache *cache, const char *partition)
{
	GArray *members = g_hash_table_lookup(cache->members, partition);

	if (members)
		return members;
	members = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	for (uint32_t i = 0; i < audit_node_count(cache->cluster.audit); i++) {
		const struct node_audit *node = audit_node_at(cache->cluster.audit, i);

		cache->incomplete |= node->reading.hidden ||
				     (node->subject.listed && !node->reading.gres_readable);
		if (node->subject.listed && list_has(node->reading.partitions, partition))
			g_array_append_val(members, i);
	}
	g_hash_table_insert(cache->members, (void *)partition, members);
	return members;
}

/* A request is the least that a job gets, and Slurm holds what it really gets against a minimum. */
static bool may_reach_minimum(const struct attempt *attempt, const struct job_limit *limit)
{
	const struct job_request *request = &attempt->request;
	const char *reason = attempt->job->profile.reason;

	if (request->whole_nodes || request->all_memory || request->has_other_needs)
		return true;
	if (!limit->need)
		return false;
	if (request->min_nodes != request->max_nodes)
		return true;
	if (resource_gres_name(limit->resource))
		return false;
	/* CPUs come in whole cores or even sockets, and memory can go with them. */
	const GArray *members = members_of(attempt->cache, attempt->placement.partition);

	FOR_EACH_STRUCT (const uint32_t, index, members)
		if (audit_node_at(attempt->cluster->audit, *index)->reading.cpus_per_core > 1)
			return true;
	return !reason || !g_str_has_prefix(reason, "QOSMin");
}

static GArray *limits_of(const struct attempt *attempt)
{
	struct placement placement = attempt->placement;
	struct job_record job = *attempt->job;
	struct job_request request = attempt->request;

	placement.minutes = placement.minutes ? placement.minutes : attempt->partition->max_minutes;
	/* MaxCPUsPerNode can leave an exclusive job fewer CPUs than its node has. */
	request.whole_nodes &= !attempt->partition->max_cpus_per_node;
	job.partition = placement.partition;
	job.profile.requested = attempt->books->has_limits
					? job_counted_request(*attempt->cluster, &job, &request)
					: NULL;

	GArray *limits = job_limits_of(attempt->books, &job, placement);

	job_limits_spread(limits, &request);
	amounts_release(job.profile.requested);
	return limits;
}

static bool limit_rests_on_setup(const struct attempt *attempt, const struct job_limit *limit)
{
	const struct usage_reading *owner = &limit->owner->reading;
	const bool counts_time = limit->is_budget || usage_run_minutes_of(limit->resource) ||
				 strcmp(limit->resource, RESOURCE_WALL) == 0;

	return (owner->kind == USAGE_QOS && owner->qos != attempt->placement.qos) ||
	       attempt->request.whole_nodes || attempt->request.all_memory ||
	       (counts_time && !attempt->placement.minutes);
}

/* Checks the limits of its association and QOS, as if no other job ran. */
static bool is_within_limits(struct attempt *attempt)
{
	g_autoptr(GArray) limits = limits_of(attempt);

	attempt->verdict.ground = NEVER_BY_LIMIT;
	FOR_EACH_STRUCT (const struct job_limit, limit, limits) {
		/* MaxMemPerNode cuts --mem=0 down to less than the node has. */
		const bool may_get_less = attempt->request.all_memory &&
					  attempt->partition->max_memory_per_node_mb &&
					  g_str_has_suffix(limit->resource, resource_memory());

		if (!job_limit_rules_out(limit) || may_get_less ||
		    (limit->is_minimum && may_reach_minimum(attempt, limit)))
			continue;
		g_autofree char *owner = job_limit_word_owner(limit);
		const char *verb = limit->is_minimum            ? "demands"
				   : limit->owner->reading.user ? "may have"
								: "allows";
		g_autofree char *need = job_limit_word_amount(limit, limit->need);
		g_autofree char *value = job_limit_word_amount(limit, limit->value);
		const bool is_per_node = g_str_has_prefix(limit->resource, RESOURCE_PER_NODE);
		const char *tres = g_intern_string(limit->resource +
						   (is_per_node ? strlen(RESOURCE_PER_NODE) : 0));
		const struct amount *asked = amounts_find(attempt->job->profile.requested, tres);
		const bool is_widened = attempt->request.whole_nodes && !limit->is_budget &&
					(tres == resource_cpu() || tres == resource_memory() ||
					 resource_gres_name(tres)) &&
					limit->need > (asked ? asked->least : 0);

		if (limit_rests_on_setup(attempt, limit))
			attempt->verdict.ground = NEVER_BY_LIMIT_AND_SETUP;
		attempt->verdict.by_accounting_limit = limit->resource != attempt->books->jobs;
		attempt->verdict.is_slurms_reason =
			limit_is_named_by(limit, limit_reason_of(attempt->job->profile.reason));
		attempt->verdict.by_time_limit = strcmp(limit->resource, RESOURCE_WALL) == 0 ||
						 limit->need == NEED_WITHOUT_END;
		if (limit->resource == attempt->books->jobs)
			return refuse(attempt, "Have an admin raise that limit.",
				      "%s may run no job at all (%s)", owner, limit->name);
		if (limit->need == NEED_WITHOUT_END)
			return refuse(attempt,
				      "Give it a time limit, with --time or 'scontrol update'.",
				      "it has no time limit, and %s %s %s (%s)", owner, verb, value,
				      limit->name);
		return refuse(
			attempt,
			limit->is_minimum ? "Submit it again asking for more, or in another QOS."
			: is_widened      ? "Submit it again without --exclusive, or have an "
					    "admin raise that limit."
			: is_per_node ? "Submit it again with less on each node, perhaps on more "
					"nodes (--nodes), or have an admin raise that limit."
				      : ASK_FOR_LESS,
			"it asks for %s%s, and %s %s %s (%s%s)", need,
			is_widened ? " with its whole nodes" : "", owner, verb, value, limit->name,
			limit->is_scaled ? ", times the LimitFactor of the job's QOS" : "");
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
		if (need->least > total &&
		    (license ? !license->reading.layered : !attempt->cluster->is_live))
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
	uint64_t most;     /* of that, on such a node */
};

/* Adds the node to the census as if it were empty, and with the GRES that it is about to have. */
static void count_node(const struct attempt *attempt, const struct node_audit *node,
		       struct census *census)
{
	const struct job_request *request = &attempt->request;
	const struct cluster_view *cluster = attempt->cluster;
	const struct gres_list *new_gres =
		cluster->new_gres ? g_hash_table_lookup(cluster->new_gres, node->subject.name)
				  : NULL;
	struct node_audit changed;

	/* A node that has registered with too little may be mended. */
	if (cluster->is_live && node->reading.gres_configured.length)
		new_gres = &node->reading.gres_configured;
	if (!job_request_accepts_node(request, attempt->partition->name, &node->reading))
		return;
	census->accepted++;
	if (!cluster_may_have_features(cluster, request, &node->reading))
		return;
	census->featured++;
	if (new_gres) {
		changed = *node;
		changed.reading.gres = *new_gres;
		node = &changed;
	}

	struct offer offer =
		job_request_offer(request, false, node, (struct supposition){.empty = true});

	if (attempt->partition->max_cpus_per_node)
		offer.cpus = MIN(offer.cpus, attempt->partition->max_cpus_per_node);

	if (offer.lacks && (!census->lacks || offer.lacks == census->lacks)) {
		census->lacks = offer.lacks;
		census->most =
			MAX(census->most, node_capacity(request, &node->reading, offer.lacks));
	}
	room_add(&census->room, offer,
		 g_hash_table_contains(request->required, node->subject.name));
}

/* Whether the partition's nodes could run the job with no other job there. If a node is hidden or
 * its GRES unreadable, the job passes, since that node might serve it. */
static bool fits_on_empty_nodes(struct attempt *attempt)
{
	const GArray *members = members_of(attempt->cache, attempt->placement.partition);
	const struct job_request *request = &attempt->request;
	const char *partition = attempt->partition->name;
	const uint32_t wanted = MAX(request->min_nodes, 1);
	struct census census = {.room = room_create(request)};

	attempt->verdict.ground = NEVER_BY_NODES;
	attempt->cache->fits += members->len;
	FOR_EACH_STRUCT (const uint32_t, index, members)
		count_node(attempt, audit_node_at(attempt->cluster->audit, *index), &census);
	const struct shortfall shortfall = room_shortfall(&census.room);
	const guint large_enough = census.room.nodes;
	const bool has_required = census.room.required == g_hash_table_size(request->required);

	/* On a running cluster, a partition without nodes is one whose nodes have yet to be read.
	 */
	if (room_suffices(census.room) || attempt->cache->incomplete ||
	    (attempt->cluster->is_live && !members->len))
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
		g_autofree char *most = word_amount(census.lacks, census.most);
		return refuse(attempt, ASK_FOR_OTHER,
			      "it needs %s on a node, and %s of its nodes in partition %s have "
			      "that much (%s has %s)",
			      need, large_enough ? "too few" : "none", partition,
			      large_enough ? "the next largest" : "the largest", most);
	}
	if (!has_required || !shortfall.resource)
		return refuse(attempt, ASK_FOR_OTHER,
			      "a node that it asks for by name cannot serve it in partition %s",
			      partition);

	g_autofree char *in_all = word_amount(shortfall.resource, shortfall.wanted);

	return refuse(attempt, ASK_FOR_OTHER,
		      "it asks for %s in all, and the nodes that it may use in partition %s can "
		      "give it %" PRIu64 "%s",
		      in_all, partition, shortfall.offered,
		      shortfall.resource == resource_cpu() && attempt->partition->max_cpus_per_node
			      ? " (MaxCPUsPerNode)"
			      : "");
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
		return attempt->cluster->is_live ||
		       refuse(attempt, GO_ELSEWHERE, "there is no partition %s",
			      attempt->placement.partition);
	apply_default_memory(attempt);
	return has_its_rights(attempt) && is_admitted(attempt) &&
	       is_within_partition_limits(attempt) && is_within_limits(attempt) &&
	       has_its_licenses(attempt) &&
	       (asks_for_dropped_gres(attempt) || fits_on_empty_nodes(attempt));
}

/* The job may start if any pair of its partitions and QOS allows it. Otherwise this gives the
 * reason of the first pair. */
static struct never judge(struct never_cache *cache, const struct job_record *job,
			  const struct job_request *request)
{
	const struct cluster_view *cluster = &cache->cluster;
	g_autoptr(GArray) placements = job_placements(
		job, request->least_minutes ? request->least_minutes : job->profile.time_limit);
	const bool may_lack_time_limit = job_may_lack_time_limit(cluster->inventory, job);
	struct never first = {0};

	FOR_EACH_STRUCT (const struct placement, placement, placements) {
		struct attempt attempt = {
			.cache = cache,
			.cluster = cluster,
			.books = usage_audit_books(audit_usage(cluster->audit)),
			.job = job,
			.request = *request,
			.partition = inventory_partition(cluster->inventory, placement->partition),
			.placement = *placement,
		};
		if (may_lack_time_limit && attempt.partition && attempt.partition->max_minutes)
			attempt.placement.minutes =
				MIN(placement->minutes, attempt.partition->max_minutes);
		if (may_start(&attempt)) {
			g_free(first.why);
			return (struct never){0};
		}
		if (first.why)
			g_free(attempt.verdict.why);
		else
			first = attempt.verdict;
		first.by_time_limit |= attempt.verdict.by_time_limit;
		first.by_accounting_limit |= attempt.verdict.by_accounting_limit;
		first.is_slurms_reason &= attempt.verdict.is_slurms_reason;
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
	g_array_unref(nodes);
}

struct never_cache *never_cache_create(struct cluster_view cluster, job_request_reader *read)
{
	struct never_cache *cache = g_new(struct never_cache, 1);

	*cache = (struct never_cache){
		cluster,
		read,
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, never_free),
		g_hash_table_new_full(NULL, NULL, NULL, members_free),
		0,
		false};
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
	g_autofree char *shape = g_strdup_printf(
		"%p %p %p %p %p %p %p %u %u %u", (const void *)job->partition,
		(const void *)profile->reason, (const void *)profile->qos,
		(const void *)profile->account, (const void *)profile->needs,
		(const void *)profile->requested, (const void *)profile->license_amounts,
		profile->association, profile->time_limit, job->user_id);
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

uint64_t never_cache_fits(const struct never_cache *cache)
{
	return cache->fits;
}

bool never_is_certain(const struct never *never, const struct job_record *job,
		      const struct audit *audit)
{
	if (!never->why || reason_means_never(job->profile.reason))
		return never->why != NULL;
	if (!never->by_time_limit && !never->by_accounting_limit)
		return true;
	if (remarks_show_resize(audit_remarks(audit), job))
		return false;
	if (never->is_slurms_reason)
		return true;
	/* A job that shows no time limit may yet be given the partition's. */
	if (never->by_time_limit && !job->profile.time_limit && !job_waits_for_a_limit(job))
		return false;
	return log_covers_job(audit, job);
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
