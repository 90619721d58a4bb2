#include "auditor/daemon/wiring/listings.h"

#include "auditor/common/clock.h"
#include "protocol/json/filter_json.h"
#include "protocol/views/usage_subject_json.h"
#include "protocol/views/view_json.h"
#include "state/findings/owners.h"
#include "state/observation/job_name.h"
#include "state/rounds/usage_view.h"

enum {
	HISTORY_DEFAULT = 1000,
	HISTORY_LIMIT = 100000,
};

json_t *listings_no_such_node(const struct audit *audit, const char *name)
{
	return control_error("not_found", "node %s not found%s", name,
			     audit_stats(audit)->rounds ? ""
							: "; the controller has not been read yet");
}

json_t *listings_no_such_finding(void)
{
	return control_error("not_found",
			     "there is no such finding; a closed one is kept for RetentionDays");
}

json_t *listings_node_view(const struct daemon *daemon, const struct node_audit *node)
{
	json_t *view = node_view(daemon->audit, node);

	json_set_flag(view, "contained",
		      g_hash_table_contains(repair_memory_of(daemon->repair)->drains,
					    node->subject.name) &&
			      node_needs_containing(node));
	return view;
}

json_t *list_nodes(const struct call *call)
{
	const struct audit *audit = call->daemon->audit;
	g_autoptr(json_t) views = json_array();

	for (guint i = 0; i < (call->nodes ? call->nodes->len : audit_node_count(audit)); i++) {
		const struct node_audit *node =
			call->nodes ? audit_find_node(audit, call->nodes->pdata[i])
				    : audit_node_at(audit, i);
		if (node && audit_node_exists(node))
			json_array_append_new(views, listings_node_view(call->daemon, node));
		else if (call->nodes)
			return listings_no_such_node(audit, call->nodes->pdata[i]);
	}
	return json_pack("{sO}", "nodes", views);
}

static int compare_job_ids(const void *a, const void *b)
{
	const uint32_t left = ((const struct ledger_job *)a)->record.id;
	const uint32_t right = ((const struct ledger_job *)b)->record.id;

	return (left > right) - (left < right);
}

const struct ledger_job *listings_find_job(const struct audit *audit, const json_t *request)
{
	const struct ledger *ledger = audit_ledger(audit);
	const char *text = json_get_text(request, "slurm_id");
	struct job_name name = {.id = json_get_u32(request, "job")};
	GHashTableIter each;
	void *job = NULL;

	if (text && !job_name_parse(text, &name, NULL))
		return NULL;
	if (name.form == JOB_NAME_ID)
		return ledger_find_job(ledger, name.id);
	for (g_hash_table_iter_init(&each, ledger->jobs);
	     g_hash_table_iter_next(&each, NULL, &job);)
		if (job_name_matches(name, &((const struct ledger_job *)job)->record))
			return job;
	return NULL;
}

static bool has_run(const struct ledger_job *job)
{
	return ledger_job_has_run(job) || job->already_posted;
}

static json_t *list_one_job(const struct call *call)
{
	const struct ledger_job *job = listings_find_job(call->daemon->audit, call->request);
	const char *slurm_id = json_get_text(call->request, "slurm_id");
	g_autofree char *name = slurm_id
					? g_strndup(slurm_id, 60)
					: g_strdup_printf("%u", json_get_u32(call->request, "job"));

	return job && has_run(job)
		       ? json_pack("{s[o]}", "jobs", job_view(job))
		       : control_error("not_found",
				       "job %s is not among the jobs that sledgerd tracks; see "
				       "'explain job %s' or, if it has run, 'history job %s'",
				       name, name, name);
}

json_t *list_jobs(const struct call *call)
{
	const struct ledger *ledger = audit_ledger(call->daemon->audit);

	if (json_object_get(call->request, "job") || json_object_get(call->request, "slurm_id"))
		return list_one_job(call);

	g_autoptr(GList) jobs = g_list_sort(g_hash_table_get_values(ledger->jobs), compare_job_ids);
	json_t *views = json_array();
	for (const GList *link = jobs; link; link = link->next) {
		const struct ledger_job *job = link->data;
		if (job->holdings->len || job->record.phase == JOB_PHASE_COMPLETING ||
		    (json_get_flag(call->request, "all") && has_run(job)))
			json_array_append_new(views, job_view(job));
	}
	return json_pack("{so}", "jobs", views);
}

/* Why a scope has no subjects although the controller may have some, or NULL. */
static const char *why_unlisted(const struct usage_audit *usage, const char *scope)
{
	const enum doubt doubt = usage_audit_scope_doubt(usage, scope);

	if (usage_audit_has_scope(usage, scope))
		return doubt ? doubt_explanations[doubt] : NULL;
	return scope == scope_name_of_licenses()
		       ? "the controller has no licences, or AuditUsage is off"
		       : "the controller enforces no limits, or AuditUsage is off";
}

/* The command is "licenses", "associations" or "qos", and so is the key of the answer. */
json_t *list_usage(const struct call *call)
{
	const struct audit *audit = call->daemon->audit;
	const char *command = json_get_text(call->request, "command");
	const char *name = json_get_text(call->request, "name");
	const char *scope = g_str_equal(command, "licenses") ? scope_name_of_licenses()
			    : g_str_equal(command, "qos")    ? scope_name_of_qos()
							     : scope_name_of_associations();
	g_autoptr(json_t) views = usage_subjects_view(audit, scope, name);
	const char *note = json_array_size(views) ? NULL : why_unlisted(audit_usage(audit), scope);

	if (name && !json_array_size(views))
		return control_error("not_found", "%s %.60s not found%s%s", scope, name,
				     note ? "; " : "", note ? note : "");
	return json_pack("{sO so}", command, views, "note", json_text(note));
}

static void on_finding_found(void *context, const GPtrArray *bodies, const char *error)
{
	if (!bodies)
		caller_reply(context, journal_refusal(error));
	else if (!bodies->len)
		caller_reply(context, listings_no_such_finding());
	else
		caller_reply(context, json_pack("{so}", "findings", json_parse_objects(bodies)));
}

static bool is_known_node(const struct audit *audit, const GPtrArray *findings, const char *name)
{
	if (audit_find_node(audit, name))
		return true;
	FOR_EACH_POINTER (const struct finding, finding, findings)
		if (g_strcmp0(finding->node, name) == 0)
			return true;
	return false;
}

/* Returns a name that means nothing, or NULL. One that is no node's can be a severity or a kind. */
static const char *take_names(const struct call *call, const GPtrArray *findings,
			      struct finding_filter *filter)
{
	FOR_EACH_POINTER (char, name, call->nodes) {
		if (is_known_node(call->daemon->audit, findings, name)) {
			if (!filter->nodes)
				filter->nodes = g_hash_table_new(g_str_hash, g_str_equal);
			g_hash_table_add(filter->nodes, name);
		} else if (!finding_filter_add_severity(filter, name) &&
			   !finding_filter_add_kind(filter, name)) {
			return name;
		}
	}
	return NULL;
}

/* The time before which a finding that has closed may be missing from the register. */
static int64_t closed_findings_since(const struct daemon *daemon)
{
	return MAX(config_retained_since(daemon->config, moment_seconds(clock_now())),
		   findings_complete_since(audit_findings(daemon->audit)));
}

static json_t *select_findings(const struct call *call, struct finding_filter *filter)
{
	const struct audit *audit = call->daemon->audit;
	const bool also_closed =
		json_get_flag(call->request, "all") || filter->since || filter->until;
	g_autoptr(GPtrArray) all = findings_list(audit_findings(audit), also_closed || call->nodes);
	const char *unknown = take_names(call, all, filter);

	if (unknown)
		return listings_no_such_node(audit, unknown);
	json_t *views = json_array();
	FOR_EACH_POINTER (const struct finding, finding, all)
		if ((finding->open || also_closed) && finding_filter_takes(filter, finding))
			json_array_append_new(views, finding_to_json(finding));
	json_t *reply = json_pack("{so}", "findings", views);
	/* Without a window, nobody expects more than RetentionDays. */
	if (filter->since ? filter->since < closed_findings_since(call->daemon)
			  : also_closed && findings_complete_since(audit_findings(audit)))
		json_set_number(reply, "trimmed_before", closed_findings_since(call->daemon));
	return reply;
}

json_t *list_findings(const struct call *call)
{
	const uint64_t id = json_get_amount(call->request, "id");
	const struct finding *finding = findings_find_id(audit_findings(call->daemon->audit), id);
	g_autoptr(GError) error = NULL;
	struct finding_filter filter;

	if (finding)
		return json_pack("{s[o]}", "findings", finding_to_json(finding));
	if (json_object_get(call->request, "id")) {
		store_find(call->daemon->store, JOURNAL_FINDINGS, (int64_t)id, on_finding_found,
			   call->caller);
		return NULL;
	}
	json_t *reply = finding_filter_from_json(call->request, &filter, &error)
				? select_findings(call, &filter)
				: control_error("bad_request", "%s", error->message);
	finding_filter_clear(&filter);
	return reply;
}

struct history_call {
	struct caller *caller;
	GHashTable *strangers; /* names that were asked for, and are no node's today */
};

static json_t *history_reply(const struct history_call *call, const GPtrArray *bodies)
{
	g_autoptr(json_t) entries = json_parse_objects(bodies);
	GHashTableIter each;
	void *name = NULL;

	FOR_EACH_JSON (entry, entries)
		if (json_get_text(entry, "node"))
			g_hash_table_remove(call->strangers, json_get_text(entry, "node"));
	g_hash_table_iter_init(&each, call->strangers);
	if (g_hash_table_iter_next(&each, &name, NULL))
		return control_error("not_found", "node %s not found, and it has no such history",
				     (const char *)name);
	return json_pack("{sO}", "history", entries);
}

static void on_history(void *context, const GPtrArray *bodies, const char *error)
{
	struct history_call *call = context;

	caller_reply(call->caller, bodies ? history_reply(call, bodies) : journal_refusal(error));
	g_hash_table_unref(call->strangers);
	g_free(call);
}

static struct history_call *history_call_of(const struct call *call)
{
	struct history_call *pending = g_new(struct history_call, 1);

	*pending = (struct history_call){
		call->caller, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
	FOR_EACH_POINTER (const char, node, call->nodes)
		if (!audit_find_node(call->daemon->audit, node))
			g_hash_table_add(pending->strangers, g_strdup(node));
	return pending;
}

/* Their ids. A job that Slurm has purged may be known only by `slurm_id`, and `id` is then 0. */
static GArray *findings_naming_job(const struct audit *audit, uint32_t id, const char *slurm_id)
{
	g_autoptr(GPtrArray) all = findings_list(audit_findings(audit), true);
	GArray *ids = g_array_new(FALSE, FALSE, sizeof(uint64_t));

	FOR_EACH_POINTER (const struct finding, finding, all) {
		g_autoptr(GArray) jobs = finding_named_jobs(finding);
		bool named = job_ids_have(jobs, id);
		FOR_EACH_STRUCT (const struct job_owner, owner, finding->owners)
			named |= slurm_id && g_strcmp0(owner->slurm_id, slurm_id) == 0;
		if (named)
			g_array_append_val(ids, finding->id);
	}
	return ids;
}

json_t *list_history(const struct call *call)
{
	const uint64_t limit = json_get_amount(call->request, "limit");
	const struct ledger_job *job = listings_find_job(call->daemon->audit, call->request);
	g_autoptr(GError) error = NULL;

	if (limit > HISTORY_LIMIT)
		return control_error("too_large", "at most %d entries can be asked for at once",
				     HISTORY_LIMIT);
	struct entry_filter *entries = g_new0(struct entry_filter, 1);
	if (!finding_filter_from_json(call->request, &entries->findings, &error)) {
		entry_filter_free(entries);
		return control_error("bad_request", "%s", error->message);
	}
	/* Only its entries still know what a purged job was called. */
	entries->slurm_id = job ? NULL : g_strdup(json_get_text(call->request, "slurm_id"));
	const uint32_t id = job ? job->record.id : json_get_u32(call->request, "job");
	if (id || entries->slurm_id)
		entries->findings_of_job =
			findings_naming_job(call->daemon->audit, id, entries->slurm_id);
	store_history(call->daemon->store,
		      &(struct history_filter){
			      .nodes = call->nodes,
			      .job = id,
			      .with_rows_of_no_job = id && entries->findings_of_job->len,
			      .since = entries->findings.since,
			      .until = entries->findings.until,
			      .limit = limit ? (uint32_t)limit : HISTORY_DEFAULT,
			      .takes = entry_filter_takes_all(entries) ? NULL : entry_filter_takes,
			      .context = entries,
			      .free_context = entry_filter_free},
		      on_history, history_call_of(call));
	return NULL;
}
