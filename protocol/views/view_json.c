#include "protocol/views/view_json.h"

#include "protocol/json/finding_json.h"
#include "protocol/json/witness_json.h"
#include "protocol/text/gres_text.h"
#include "protocol/text/hostlist.h"
#include "protocol/views/usage_coverage_json.h"

const char *const agreement_names[] = {"agrees", "undercount", "leak", "wrong_devices",
				       "unverified"};

static void set_indexes(json_t *object, const char *key, const struct index_set *set)
{
	g_autofree char *text = index_set_format(set);

	json_set_text(object, key, text);
}

static void set_share(json_t *object, const struct share *share)
{
	g_autofree char *gres = gres_text_format(&share->gres);

	json_object_set_new(object, "mem",
			    share->memory_known ? json_integer((json_int_t)share->memory_mb)
						: json_null());
	json_set_nonzero(object, "cpus", share->cpus);
	json_set_text(object, "gres", share->gres_known ? gres : NULL);
}

static json_t *balance_view(const struct balance *balance)
{
	json_t *object = json_object();

	json_set_text(object, "resource", balance->resource);
	json_set_text(object, "verdict", agreement_names[balance->agreement]);
	json_set_amount(object, "controller", balance->controller);
	json_set_amount(object, "ledger", CLAMP(balance->controller, balance->low, balance->high));
	json_set_amount(object, "ledger_min", balance->low);
	json_set_amount(object, "ledger_max", balance->high);
	json_set_amount(object, "capacity",
			balance->counts_devices ? balance->device_capacity : balance->capacity);
	json_set_flag(object, "counts_devices", balance->counts_devices);
	if (balance->by_device) {
		set_indexes(object, "controller_devices", &balance->controller_devices);
		set_indexes(object, "ledger_devices", &balance->ledger_devices);
	}
	if (balance->doubt)
		json_set_text(object, "reason", doubt_names[balance->doubt]);
	return object;
}

json_t *node_view(const struct audit *audit, const struct node_audit *node)
{
	g_autoptr(GPtrArray) findings = node_audit_findings(node);
	const enum doubt doubt = audit_node_doubt(audit, node);
	const GArray *balances = node->subject.comparison.balances;
	const char *state = doubt ? "unverified" : "verified";
	json_t *object = json_object();
	json_t *resources = json_array();
	json_t *holders = json_array();
	json_t *ids = json_array();

	FOR_EACH_STRUCT (const struct balance, balance, balances)
		json_array_append_new(resources, balance_view(balance));
	FOR_EACH_POINTER (const struct holding, holding, node->subject.books->holders) {
		json_t *holder = json_pack("{sI ss}", "job", (json_int_t)holding->job_id, "phase",
					   job_phase_names[holding->job->record.phase]);
		json_set_owner(holder, &holding->job->record);
		set_share(holder, &holding->share);
		json_array_append_new(holders, holder);
	}
	FOR_EACH_POINTER (struct finding, finding, findings)
		json_array_append_new(ids, json_integer((json_int_t)finding->id));
	json_set_text(object, "node", node->subject.name);
	json_set_text(object, "state", findings->len ? "wrong" : state);
	json_set_text(object, "reason", doubt ? doubt_names[doubt] : NULL);
	json_set_text(object, "explanation", doubt ? doubt_explanations[doubt] : NULL);
	json_set_nonzero(object, "verified_at", node->subject.verified_at);
	json_object_set_new(object, "findings", ids);
	json_object_set_new(object, "resources", resources);
	json_object_set_new(object, "holders", holders);
	return object;
}

json_t *job_shares_view(const struct ledger_job *job)
{
	json_t *shares = json_array();

	FOR_EACH_POINTER (const struct holding, holding, job->holdings) {
		const struct share *share = &holding->share;
		json_t *entry = json_object();
		json_set_text(entry, "node", share->node);
		set_share(entry, share);
		json_array_append_new(shares, entry);
	}
	return shares;
}

json_t *job_record_view(const struct job_record *record)
{
	json_t *object = json_object();

	json_set_number(object, "job", record->id);
	json_set_text(object, "phase", job_phase_names[record->phase]);
	json_set_number(object, "user_id", record->user_id);
	json_set_owner(object, record);
	json_set_number(object, "restarts", record->restarts);
	json_set_nonzero(object, "start_time",
			 record->phase == JOB_PHASE_PENDING ? 0 : record->start_time);
	json_set_nonzero(object, "suspend_time",
			 record->phase == JOB_PHASE_SUSPENDED ? record->suspend_time : 0);
	json_set_nonzero(object, "resize_time",
			 job_record_resized(record) ? record->resize_time : 0);
	json_set_nonzero(object, "end_time",
			 job_phase_is_over(record->phase) ? record->end_time : 0);
	return object;
}

json_t *job_view(const struct ledger_job *job)
{
	const struct job_record *record = &job->record;
	json_t *object = job_record_view(record);

	json_set_text(object, "inconsistency",
		      job->contradiction ? job->contradiction : record->inconsistency);
	json_object_set_new(object, "shares", job_shares_view(job));
	return object;
}

/* A row for each reason. */
static json_t *unverified_view(const struct audit *audit)
{
	GPtrArray *by_doubt[DOUBT_COUNT] = {0};
	json_t *view = json_array();

	for (guint i = 0; i < audit_node_count(audit); i++) {
		const struct node_audit *node = audit_node_at(audit, i);
		const enum doubt doubt = coverage_doubt_of_node(audit, node);
		if (!doubt || !audit_node_exists(node))
			continue;
		if (!by_doubt[doubt])
			by_doubt[doubt] = g_ptr_array_new();
		g_ptr_array_add(by_doubt[doubt], (void *)node->subject.name);
	}
	for (enum doubt doubt = DOUBT_NONE; doubt < DOUBT_COUNT; doubt++) {
		g_autoptr(GPtrArray) names = by_doubt[doubt];
		if (!names)
			continue;
		g_ptr_array_sort(names, hostlist_compare_names);
		g_autofree char *hostlist = hostlist_compress(names);
		json_array_append_new(view, json_pack("{ss ss sI so}", "reason", doubt_names[doubt],
						      "explanation", doubt_explanations[doubt],
						      "count", (json_int_t)names->len, "nodes",
						      json_text(hostlist)));
	}
	return view;
}

struct coverage coverage_add_to(json_t *object, const struct audit *audit)
{
	const struct coverage coverage = audit_coverage(audit);

	json_object_set_new(object, "nodes",
			    json_pack("{sI sI sI}", "audited", (json_int_t)coverage.audited,
				      "unverified", (json_int_t)coverage.unverified,
				      "partly_verified", (json_int_t)coverage.partly));
	json_object_set_new(object, "unverified", unverified_view(audit));
	json_set_flag(object, "low_coverage", coverage.low);
	return coverage;
}

static void set_verification_ages(json_t *nodes, const struct audit *audit, struct moment now)
{
	int64_t oldest = moment_seconds(now);
	int64_t never = 0;

	for (guint i = 0; i < audit_node_count(audit); i++) {
		const struct node_audit *node = audit_node_at(audit, i);
		/* A node that sleeps for a month would otherwise look like one that sledger
		 * neglects. */
		if (!audit_node_exists(node) || node->subject.hidden)
			continue;
		never += !node->subject.verified_at;
		if (node->subject.verified_at)
			oldest = MIN(oldest, node->subject.verified_at);
	}
	json_set_number(nodes, "never_verified", never);
	json_set_number(nodes, "oldest_verification_seconds", moment_seconds(now) - oldest);
}

/* The time that the audit's reads take stands in for the time that the controller spends on them.
 */
static json_t *cost_view(const struct audit *audit, struct moment now)
{
	const struct audit_costs costs = audit_costs(audit);
	const int64_t elapsed_ms = MAX(now.steady_ms - costs.since_ms, 1);
	const int64_t hundredths = audit_stats(audit)->cost_us * 10 / elapsed_ms;
	g_autofree char *limit = rate_limit_word(audit_facts(audit)->rate_limit);
	json_t *cost = json_object();

	json_object_set_new(cost, "controller_percent", json_real((double)hundredths / 100));
	json_set_number(cost, "node_read_ms", costs.node_read_us / 1000);
	json_set_number(cost, "all_jobs_read_ms", costs.listing_us / 1000);
	json_set_number(cost, "undercount_delay_seconds",
			(costs.undercount_delay_ms + SECOND_MS - 1) / SECOND_MS);
	json_set_number(cost, "leak_delay_seconds",
			(costs.leak_delay_ms + SECOND_MS - 1) / SECOND_MS);
	json_set_number(cost, "safety_net_seconds", MAX(costs.safety_net_ms / SECOND_MS, 1));
	json_set_number(cost, "usage_read_ms", costs.usage_read_us / 1000);
	json_set_number(cost, "usage_read_seconds", costs.usage_gap_ms / SECOND_MS);
	json_set_number(cost, "usage_listing_seconds", costs.usage_listing_gap_ms / SECOND_MS);
	json_set_flag(cost, "lists_job_states", audit_facts(audit)->lists_job_states);
	json_set_text(cost, "rate_limit", limit);
	json_set_nonzero(cost, "rounds_held_back", (int64_t)costs.rounds_held_back);
	return cost;
}

static uint32_t count_jobs_that_have_run(const struct ledger *ledger)
{
	uint32_t count = 0;

	FOR_EACH_VALUE (const struct ledger_job, job, ledger->jobs)
		count += ledger_job_has_run(job);
	return count;
}

json_t *stats_view(const struct audit *audit, struct moment now)
{
	const struct audit_stats *stats = audit_stats(audit);
	json_t *object = json_object();
	json_t *reads = json_object();

	json_set_text(object, "cluster", audit_facts(audit)->cluster);
	json_set_text(object, "slurm_version", audit_facts(audit)->version);
	coverage_add_to(object, audit);
	set_verification_ages(json_object_get(object, "nodes"), audit, now);
	json_object_set_new(object, "usage",
			    usage_coverage_to_json(audit_usage(audit), moment_seconds(now)));
	json_object_set_new(object, "slurmds", witness_coverage_to_json(audit));
	json_set_number(object, "jobs", count_jobs_that_have_run(audit_ledger(audit)));
	json_set_number(object, "open_findings", g_hash_table_size(audit_findings(audit)->open));
	json_set_amount(object, "rounds", stats->rounds);
	json_set_nonzero(object, "last_round", moment_seconds(audit_nodes_read_at(audit)));
	json_set_nonzero(object, "rebuilt_since", audit_rebuilds(audit)->proved_since);
	json_set_amount(object, "comparisons", stats->comparisons);
	json_set_amount(object, "allocations", stats->allocations);
	json_set_amount(object, "log_events", stats->log_events);
	json_set_amount(reads, "controller", stats->reads[READ_CONTROLLER]);
	json_set_amount(reads, "nodes", stats->reads[READ_NODES]);
	json_set_amount(reads, "all_jobs", stats->reads[READ_ALL_JOBS]);
	json_set_amount(reads, "all_jobs_unchanged", stats->unchanged_listings);
	json_set_amount(reads, "single_jobs", stats->single_job_reads);
	json_set_amount(reads, "cores", stats->reads[READ_CORES]);
	json_set_amount(reads, "usage", stats->reads[READ_USAGE]);
	json_set_amount(reads, "failed", stats->failed_reads);
	json_set_number(reads, "waited_ms", stats->cost_us / 1000);
	json_object_set_new(object, "reads", reads);
	json_object_set_new(object, "cost", cost_view(audit, now));
	return object;
}

static json_t *entry(const char *type, int64_t time, const char *event)
{
	return json_pack("{ss sI ss}", "type", type, "time", (json_int_t)time, "event", event);
}

json_t *posting_entry(const struct posting *posting)
{
	json_t *object = entry("posting", posting->time, posting_kind_names[posting->kind]);

	json_set_number(object, "job", posting->job);
	json_set_owner(object, posting->record);
	json_set_text(object, "node", posting->share->node);
	set_share(object, posting->share);
	return object;
}

json_t *rebuild_entry(const struct rebuild *rebuild)
{
	json_t *object = entry("rebuild", rebuild->latest, rebuild_kind_names[rebuild->kind]);

	json_set_flag(object, "proved", rebuild->proved);
	return object;
}

json_t *finding_entry(const struct finding *finding, enum finding_change change, int64_t now)
{
	json_t *object = entry("finding", now, finding_change_names[change]);

	json_set_amount(object, "id", finding->id);
	json_set_text(object, "kind", finding_traits(finding)->name);
	json_set_text(object, "severity", severity_names[finding_severity(finding)]);
	json_set_nonzero(object, "incident", (int64_t)finding->incident);
	json_set_text(object, "node", finding->node);
	json_set_text(object, "resource", finding->resource);
	if (finding->usage)
		json_set_text(object, "subject", finding->subject);
	json_object_set_new(object, "users", finding_users_to_json(finding));
	json_set_text(object, "detail",
		      change == FINDING_CLOSED ? finding->resolution : finding->detail);
	return object;
}
