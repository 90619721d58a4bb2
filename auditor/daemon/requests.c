#include "auditor/daemon/requests.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "auditor/common/clock.h"
#include "auditor/daemon/persistence.h"
#include "auditor/daemon/repairer.h"
#include "protocol/json/repair_json.h"
#include "protocol/json/stored_job.h"
#include "protocol/json/view_json.h"

enum {
	HISTORY_DEFAULT = 1000,
	HISTORY_LIMIT = 100000,
	NOTE_LIMIT = 1000,
};

struct call {
	struct daemon *daemon;
	struct caller *caller;
	const json_t *request;
	const GPtrArray *nodes; /* the request's host list, or NULL */
};

/* Returns the reply, or NULL if it has seen to one. */
typedef json_t *command_handler(const struct call *call);

static json_t *ping(const struct call *call)
{
	const struct daemon *daemon = call->daemon;
	const struct audit *audit = daemon->audit;
	json_t *reply = json_object();

	json_set_text(reply, "status", "up");
	json_set_text(reply, "version", SLEDGER_VERSION);
	json_set_number(reply, "pid", getpid());
	json_set_number(reply, "started", moment_seconds(daemon->started));
	json_set_text(reply, "cluster", audit_facts(audit)->cluster);
	json_set_flag(reply, "controller_readable", audit_sees_controller(audit));
	json_set_number(reply, "open_findings", g_hash_table_size(audit_findings(audit)->open));
	return reply;
}

static json_t *node_with_containment(const struct daemon *daemon, const struct node_audit *node)
{
	json_t *view = node_view(daemon->audit, node);

	json_set_flag(view, "contained",
		      g_hash_table_contains(repair_memory_of(daemon->repair)->drains,
					    node->subject.name) &&
			      node_needs_containing(node));
	return view;
}

static json_t *show_nodes(const struct call *call)
{
	const struct audit *audit = call->daemon->audit;
	g_autoptr(json_t) views = json_array();

	for (guint i = 0; i < (call->nodes ? call->nodes->len : audit_node_count(audit)); i++) {
		const struct node_audit *node =
			call->nodes ? audit_find_node(audit, call->nodes->pdata[i])
				    : audit_node_at(audit, i);
		if (node && audit_node_exists(node))
			json_array_append_new(views, node_with_containment(call->daemon, node));
		else if (call->nodes)
			return control_error("not_found", "node %s not found%s",
					     (const char *)call->nodes->pdata[i],
					     audit_stats(audit)->rounds
						     ? ""
						     : "; the controller has not been read yet");
	}
	return json_pack("{sO}", "nodes", views);
}

static int compare_job_ids(const void *a, const void *b)
{
	const uint32_t left = ((const struct ledger_job *)a)->record.id;
	const uint32_t right = ((const struct ledger_job *)b)->record.id;

	return (left > right) - (left < right);
}

static json_t *show_jobs(const struct call *call)
{
	const struct ledger *ledger = audit_ledger(call->daemon->audit);
	const uint32_t id = json_get_u32(call->request, "job");

	if (json_object_get(call->request, "job")) {
		const struct ledger_job *job = ledger_find_job(ledger, id);
		return job && ledger_job_has_run(job)
			       ? json_pack("{s[o]}", "jobs", job_view(job))
			       : control_error("not_found",
					       "job %u is not in the ledger; if it has run, see "
					       "'history job %u'",
					       id, id);
	}

	g_autoptr(GList) jobs = g_list_sort(g_hash_table_get_values(ledger->jobs), compare_job_ids);
	json_t *views = json_array();
	for (const GList *link = jobs; link; link = link->next) {
		const struct ledger_job *job = link->data;
		if (job->holdings->len || job->record.phase == JOB_PHASE_COMPLETING ||
		    (json_get_flag(call->request, "all") && ledger_job_has_run(job)))
			json_array_append_new(views, job_view(job));
	}
	return json_pack("{so}", "jobs", views);
}

static json_t *journal_refusal(const char *error)
{
	return control_error("unavailable", "the journal cannot be read: %s", error);
}

static void on_finding_found(void *context, const GPtrArray *bodies, const char *error)
{
	if (!bodies)
		caller_reply(context, journal_refusal(error));
	else if (!bodies->len)
		caller_reply(context, control_error("not_found", "there is no such finding"));
	else
		caller_reply(context, json_pack("{so}", "findings", json_parse_objects(bodies)));
}

static json_t *show_findings(const struct call *call)
{
	const struct findings *findings = audit_findings(call->daemon->audit);
	const uint64_t id = json_get_amount(call->request, "id");

	if (findings_find_id(findings, id))
		return json_pack("{s[o]}", "findings",
				 finding_to_json(findings_find_id(findings, id)));
	if (json_object_get(call->request, "id")) {
		store_find(call->daemon->store, JOURNAL_FINDINGS, (int64_t)id, on_finding_found,
			   call->caller);
		return NULL;
	}

	g_autoptr(GPtrArray) list = findings_list(findings, json_get_flag(call->request, "all"));
	g_autoptr(GHashTable) wanted = g_hash_table_new(g_str_hash, g_str_equal);
	json_t *views = json_array();
	for (guint i = 0; call->nodes && i < call->nodes->len; i++)
		g_hash_table_add(wanted, call->nodes->pdata[i]);
	for (guint i = 0; i < list->len; i++) {
		const struct finding *finding = list->pdata[i];
		if (!call->nodes || (finding->node && g_hash_table_contains(wanted, finding->node)))
			json_array_append_new(views, finding_to_json(finding));
	}
	return json_pack("{so}", "findings", views);
}

static json_t *show_config(const struct call *call)
{
	return json_pack("{so}", "config", config_view(call->daemon->config));
}

static json_t *show_facts(const struct call *call)
{
	return json_pack("{so}", "facts",
			 controller_facts_to_json(audit_facts(call->daemon->audit)));
}

json_t *requests_stats(const struct daemon *daemon)
{
	json_t *stats = stats_view(daemon->audit, clock_now());

	json_set_number(stats, "started", moment_seconds(daemon->started));
	json_set_number(stats, "undelivered_alerts", outbox_undelivered(daemon->outbox));
	json_set_flag(stats, "munge", gate_has_munge(daemon->gate));
	json_object_set_new(stats, "accounting", accountant_view(daemon->accountant));
	json_object_set_new(stats, "log", log_follower_view(daemon->log));
	json_object_set_new(stats, "interval_seconds",
			    json_real(clock_seconds(daemon->config->interval_ms)));
	json_object_set(stats, "repairs", daemon->repair_counts);
	json_set_number(stats, "drained_nodes",
			g_hash_table_size(repair_memory_of(daemon->repair)->drains));
	json_set_flag(stats, "reloaded", daemon->reloaded);
	return stats;
}

static json_t *show_stats(const struct call *call)
{
	return json_pack("{so}", "stats", requests_stats(call->daemon));
}

static void on_history(void *context, const GPtrArray *bodies, const char *error)
{
	caller_reply(context, bodies ? json_pack("{so}", "history", json_parse_objects(bodies))
				     : journal_refusal(error));
}

static json_t *history(const struct call *call)
{
	const uint64_t limit = json_get_amount(call->request, "limit");
	const struct history_filter filter = {call->nodes, json_get_u32(call->request, "job"),
					      json_get_number(call->request, "since"),
					      limit ? (uint32_t)limit : HISTORY_DEFAULT};

	if (limit > HISTORY_LIMIT)
		return control_error("too_large", "at most %d entries can be asked for at once",
				     HISTORY_LIMIT);
	store_history(call->daemon->store, &filter, on_history, call->caller);
	return NULL;
}

static json_t *watch(const struct call *call)
{
	caller_subscribe(call->caller);
	return NULL;
}

struct pending_reply {
	struct caller *caller;
	json_t *body;
};

static void on_stored(void *context, bool landed)
{
	struct pending_reply *reply = context;

	json_set_flag(reply->body, "stored", landed);
	caller_reply(reply->caller, reply->body);
	g_free(reply);
}

/* Takes over the body. */
static json_t *reply_once_stored(const struct call *call, json_t *body)
{
	struct pending_reply *reply = g_new(struct pending_reply, 1);

	*reply = (struct pending_reply){call->caller, body};
	store_commit(call->daemon->store, on_stored, reply);
	return NULL;
}

static json_t *acknowledge(const struct call *call)
{
	const struct findings *findings = audit_findings(call->daemon->audit);
	const uint64_t id = json_get_amount(call->request, "id");
	const char *note = json_get_text(call->request, "note");
	struct finding *finding = findings_find_id(findings, id);

	if (!finding)
		return control_error("not_found", "there is no finding %" PRIu64, id);
	if (note && strlen(note) > NOTE_LIMIT)
		return control_error("too_large", "a note can have at most %d bytes", NOTE_LIMIT);
	finding->acknowledged_at = moment_seconds(clock_now());
	finding_set_text(&finding->acknowledged_by, g_strdup(caller_user(call->caller)));
	finding_set_text(&finding->note, g_strdup(note));
	findings_updated(findings, finding);

	json_t *entry = finding_entry(finding, FINDING_UPDATED, finding->acknowledged_at);
	json_set_text(entry, "event", "acknowledged");
	json_set_text(entry, "user", finding->acknowledged_by);
	json_set_text(entry, "detail", note);
	persist_history(call->daemon, entry);

	return reply_once_stored(call, json_pack("{s[o]}", "findings", finding_to_json(finding)));
}

static void on_old_finding(void *context, const GPtrArray *bodies, const char *error)
{
	g_autoptr(json_t) documents = bodies ? json_parse_objects(bodies) : NULL;
	struct finding *finding = finding_from_json(json_array_get(documents, 0));

	if (finding)
		caller_reply(context, explanation_to_json(finding, NULL, NULL));
	else
		caller_reply(context,
			     bodies ? control_error("not_found", "there is no such finding")
				    : journal_refusal(error));
	finding_destroy(finding);
}

static json_t *explain_finding(const struct call *call)
{
	const struct audit *audit = call->daemon->audit;
	const uint64_t id = json_get_amount(call->request, "id");
	const struct finding *finding = findings_find_id(audit_findings(audit), id);

	if (!finding) {
		store_find(call->daemon->store, JOURNAL_FINDINGS, (int64_t)id, on_old_finding,
			   call->caller);
		return NULL;
	}
	g_autoptr(GPtrArray) plan = repairer_preview(call->daemon->repairer);
	return explanation_to_json(
		finding, finding->node ? audit_find_node(audit, finding->node) : NULL, plan);
}

static json_t *first_shares(const struct call *call)
{
	const struct ledger_job *job = ledger_find_job(audit_ledger(call->daemon->audit),
						       json_get_u32(call->request, "job"));

	return json_pack("{so so}", "job", job ? stored_job_first_shares(job) : json_null(),
			 "booked", job ? stored_job_to_json(job) : json_null());
}

static json_t *show_repair(const struct call *call)
{
	return repairer_status(call->daemon->repairer);
}

static json_t *plan_repair(const struct call *call)
{
	repairer_request(call->daemon->repairer, call->caller, true, call->request);
	return NULL;
}

static json_t *repair(const struct call *call)
{
	repairer_request(call->daemon->repairer, call->caller, false, call->request);
	return NULL;
}

static json_t *plan_guard(const struct call *call)
{
	return repairer_request_guard(call->daemon->repairer, call->caller, true, call->request);
}

static json_t *begin_guard(const struct call *call)
{
	return repairer_request_guard(call->daemon->repairer, call->caller, false, call->request);
}

static json_t *hear_guard(const struct call *call)
{
	return repairer_take_guard_word(call->daemon->repairer, call->request);
}

static json_t *pause_repair(const struct call *call)
{
	const int64_t minutes = json_get_u32(call->request, "minutes");

	repairer_pause(call->daemon->repairer,
		       minutes ? moment_seconds(clock_now()) + minutes * 60 : INT64_MAX,
		       caller_user(call->caller));
	return reply_once_stored(call, repairer_status(call->daemon->repairer));
}

static json_t *resume_repair(const struct call *call)
{
	repairer_pause(call->daemon->repairer, 0, caller_user(call->caller));
	return reply_once_stored(call, repairer_status(call->daemon->repairer));
}

static void on_receiver_test_finished(void *context, json_t *result)
{
	struct daemon *daemon = context;

	receiver_test_destroy(g_steal_pointer(&daemon->receiver_test));
	caller_reply(daemon->receiver_test_caller, result);
}

static json_t *test_alerts(const struct call *call)
{
	struct daemon *daemon = call->daemon;

	if (daemon->receiver_test)
		return control_error("busy", "another test of the alerts is under way");
	daemon->receiver_test_caller = call->caller;
	daemon->receiver_test =
		receiver_test_start(daemon->config, audit_facts(daemon->audit)->cluster,
				    caller_user(call->caller), on_receiver_test_finished, daemon);
	return NULL;
}

void requests_stop(struct daemon *daemon)
{
	if (daemon->receiver_test)
		on_receiver_test_finished(daemon,
					  control_error("unavailable", "sledgerd is stopping"));
}

static const struct {
	const char *name;
	enum access needs;
	command_handler *handle;
} commands[] = {
	{"ping", ACCESS_READ, ping},
	{"nodes", ACCESS_READ, show_nodes},
	{"jobs", ACCESS_READ, show_jobs},
	{"findings", ACCESS_READ, show_findings},
	{"config", ACCESS_READ, show_config},
	{"stats", ACCESS_READ, show_stats},
	{"facts", ACCESS_READ, show_facts},
	{"history", ACCESS_READ, history},
	{"watch", ACCESS_READ, watch},
	{"ack", ACCESS_READ, acknowledge},
	{"explain", ACCESS_READ, explain_finding},
	{"first_shares", ACCESS_READ, first_shares},
	{"repair_status", ACCESS_READ, show_repair},
	{"alert_test", ACCESS_ADMIN, test_alerts},
	{"plan", ACCESS_ADMIN, plan_repair},
	{"repair", ACCESS_ADMIN, repair},
	{"guard_plan", ACCESS_ADMIN, plan_guard},
	{"guard_begin", ACCESS_ADMIN, begin_guard},
	{"guard_word", ACCESS_ADMIN, hear_guard},
	{"pause", ACCESS_ADMIN, pause_repair},
	{"resume", ACCESS_ADMIN, resume_repair},
};

static json_t *dispatch(struct daemon *daemon, struct caller *caller, const struct request *request)
{
	const char *name = request->command;

	for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
		if (g_strcmp0(name, commands[i].name) != 0)
			continue;
		if (!access_allows(caller_access(caller), commands[i].needs))
			return control_error("denied", "access denied: only root and SlurmUser may "
						       "repair, guard or send alerts");
		return commands[i].handle(
			&(struct call){daemon, caller, request->body, request->nodes});
	}
	return control_error("unknown_command", "this sledgerd has no command '%.60s'",
			     name ? name : "");
}

void requests_handle(void *context, struct caller *caller, const struct request *request)
{
	json_t *reply = dispatch(context, caller, request);

	if (reply)
		caller_reply(caller, reply);
}
