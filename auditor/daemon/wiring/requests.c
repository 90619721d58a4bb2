#include "auditor/daemon/wiring/requests.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "auditor/common/clock.h"
#include "auditor/daemon/wiring/call.h"
#include "auditor/daemon/wiring/listings.h"
#include "auditor/daemon/wiring/persistence.h"
#include "auditor/daemon/wiring/repairer.h"
#include "auditor/daemon/wiring/summarizer.h"
#include "protocol/export/incident_alert.h"
#include "protocol/json/job_request_json.h"
#include "protocol/json/observation_json.h"
#include "protocol/json/repair_json.h"
#include "protocol/json/stored_job.h"
#include "protocol/views/status_json.h"
#include "protocol/views/story_json.h"
#include "protocol/views/summary_json.h"
#include "protocol/views/view_json.h"
#include "state/observation/job_name.h"

enum {
	NOTE_LIMIT = 1000,
};

/* The requests behind `explain`. */

command_handler explain_finding;
command_handler explain_job;
command_handler explain_node;

static void on_old_finding(void *context, const GPtrArray *bodies, const char *error)
{
	g_autoptr(json_t) documents = bodies ? json_parse_objects(bodies) : NULL;
	struct finding *finding = finding_from_json(json_array_get(documents, 0));

	if (finding)
		caller_reply(context, explanation_to_json(finding, NULL, NULL));
	else
		caller_reply(context, bodies ? listings_no_such_finding() : journal_refusal(error));
	finding_destroy(finding);
}

static json_t *incident_of(const struct audit *audit, const struct finding *finding)
{
	g_auto(incident_view) view = incident_view_of(audit_findings(audit), finding->incident);
	json_t *incident = incident_overview(&view);

	status_set_hurt(incident, view.findings);
	return incident;
}

json_t *explain_finding(const struct call *call)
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
	json_t *reply = explanation_to_json(
		finding, finding->node ? audit_find_node(audit, finding->node) : NULL, plan);

	json_object_set_new(reply, "incident", incident_of(audit, finding));
	return reply;
}

json_t *requests_explain_job(const struct audit *audit, const json_t *request,
			     const struct viewer *viewer)
{
	struct job_record fresh = {0};
	const bool given = job_record_from_json(json_object_get(request, "record"), &fresh);
	const struct ledger_job *booked = given ? ledger_find_job(audit_ledger(audit), fresh.id)
						: listings_find_job(audit, request);
	const struct job_record *record =
		booked && booked->record.profile.state ? &booked->record : NULL;

	/* These are its partition's, which a read of the job alone does not tell. */
	fresh.core_rows = booked ? booked->record.core_rows : 0;
	fresh.forced_to_share = booked && booked->record.forced_to_share;
	/* Nor does it tell RequeueExit. */
	fresh.profile.requeues_itself |=
		booked && booked->record.profile.requeues_itself &&
		booked->record.profile.exit_code == fresh.profile.exit_code;
	json_t *reply = given || record
				? job_story_view(audit, given ? &fresh : record, viewer)
				: json_pack("{sn s{} s[]}", "job", "explanation", "findings");
	struct job_name name;

	/* The client goes on to slurmdbd, which does not know all that the log has told. */
	if (!given && !record &&
	    job_name_parse(json_get_text(request, "slurm_id") ? json_get_text(request, "slurm_id")
							      : "",
			   &name, NULL) &&
	    name.form == JOB_NAME_ID)
		json_object_set_new(reply, "remarks", forgotten_job_remarks_view(audit, name.id));
	job_record_clear(&fresh);
	return reply;
}

json_t *explain_job(const struct call *call)
{
	if (caller_access(call->caller) == ACCESS_OWN_JOBS)
		return user_questions_take(call->daemon->user_questions, call->caller,
					   call->request);
	/* Others read the job for themselves, and so wait behind no user. */
	if (json_get_flag(call->request, "unread"))
		return json_pack("{sb}", "as_user", false);
	return requests_explain_job(call->daemon->audit, call->request, VIEWER_ADMIN);
}

json_t *explain_node(const struct call *call)
{
	const struct audit *audit = call->daemon->audit;

	if (!call->nodes || call->nodes->len != 1)
		return control_error("bad_request", "name one node; 'show node' takes a list");
	const struct node_audit *node = audit_find_node(audit, call->nodes->pdata[0]);
	if (!node || !audit_node_exists(node))
		return listings_no_such_node(audit, call->nodes->pdata[0]);

	json_t *reply = node_story_view(audit, node);
	json_object_set_new(reply, "node", listings_node_view(call->daemon, node));
	return reply;
}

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
	g_autoptr(json_t) silences = alerter_silences(daemon->alerter);

	json_set_number(stats, "started", moment_seconds(daemon->started));
	json_set_number(stats, "undelivered_alerts", outbox_undelivered(daemon->outbox));
	json_set_amount(stats, "silences", json_array_size(silences));
	json_set_flag(stats, "munge", gate_has_munge(daemon->gate));
	json_object_set_new(stats, "accounting", accountant_view(daemon->accountant));
	json_object_set_new(stats, "runaways", runaway_watch_view(daemon->runaways));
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

static json_t *health_of(const struct daemon *daemon, const json_t *stats)
{
	g_autoptr(json_t) repair = repairer_status(daemon->repairer);

	return json_pack("{sO sO sO sO sO so}", "started", json_object_get(stats, "started"),
			 "undelivered_alerts", json_object_get(stats, "undelivered_alerts"),
			 "reloaded", json_object_get(stats, "reloaded"), "follows_log",
			 json_get_path(stats, "log.followed"), "repair",
			 json_object_get(repair, "repair"), "silences",
			 alerter_silences(daemon->alerter));
}

struct pending_reply {
	struct caller *caller;
	json_t *body;
};

static void on_files_compared(void *context, json_t *files)
{
	struct pending_reply *reply = context;

	status_set_files(json_object_get(reply->body, "status"), files);
	caller_reply(reply->caller, reply->body);
	g_free(reply);
}

static json_t *show_status(const struct call *call)
{
	const uint32_t limit = json_get_u32(call->request, "limit");
	g_autoptr(json_t) stats = requests_stats(call->daemon);
	json_t *status =
		status_view(call->daemon->audit, repair_memory_of(call->daemon->repair)->drains,
			    limit ? limit : UINT32_MAX);

	hopeless_jobs_refresh(&call->daemon->hopeless, call->daemon->audit, job_request_from_text);
	json_object_set_new(status, "never_start", hopeless_jobs_view(&call->daemon->hopeless));
	json_set_number(status, "time", moment_seconds(clock_now()));
	json_object_set(status, "cluster", json_object_get(stats, "cluster"));
	json_object_set(status, "slurm_version", json_object_get(stats, "slurm_version"));
	json_object_set_new(status, "coverage",
			    json_pack("{sO sO sO sO sO?}", "slurmds",
				      json_object_get(stats, "slurmds"), "last_round",
				      json_object_get(stats, "last_round"), "nodes",
				      json_object_get(stats, "nodes"), "unverified",
				      json_object_get(stats, "unverified"), "usage",
				      json_object_get(stats, "usage")));
	json_object_set_new(status, "daemon", health_of(call->daemon, stats));
	struct pending_reply *reply = g_new(struct pending_reply, 1);

	*reply = (struct pending_reply){call->caller, json_pack("{so}", "status", status)};
	file_watch_compare(call->daemon->files, on_files_compared, reply);
	return NULL;
}

static json_t *watch(const struct call *call)
{
	caller_subscribe(call->caller);
	return NULL;
}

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

static json_t *acknowledge_one(const struct call *call, struct finding *finding)
{
	const char *note = json_get_text(call->request, "note");

	finding->acknowledged_at = moment_seconds(clock_now());
	finding_set_text(&finding->acknowledged_by, g_strdup(caller_user(call->caller)));
	finding_set_text(&finding->note, g_strdup(note));
	findings_updated(audit_findings(call->daemon->audit), finding);

	json_t *entry = finding_entry(finding, FINDING_UPDATED, finding->acknowledged_at);
	json_set_text(entry, "event", "acknowledged");
	json_set_text(entry, "user", finding->acknowledged_by);
	json_set_text(entry, "detail", note);
	persist_history(call->daemon, entry);
	return finding_to_json(finding);
}

static json_t *acknowledge(const struct call *call)
{
	const struct findings *findings = audit_findings(call->daemon->audit);
	const uint64_t id = json_get_amount(call->request, "id");
	const char *note = json_get_text(call->request, "note");
	struct finding *named = findings_find_id(findings, id);
	g_autoptr(GPtrArray) members =
		findings_of_incident(findings, json_get_flag(call->request, "incident") ? id : 0);

	if (!named && !members->len)
		return control_error("not_found", "there is no finding %" PRIu64, id);
	if (note && strlen(note) > NOTE_LIMIT)
		return control_error("too_large", "a note can have at most %d bytes", NOTE_LIMIT);

	json_t *acknowledged =
		named ? json_pack("[o]", acknowledge_one(call, named)) : json_array();
	FOR_EACH_POINTER (struct finding, member, members)
		if (member->open && !member->acknowledged_at)
			json_array_append_new(acknowledged, acknowledge_one(call, member));
	return reply_once_stored(call, json_pack("{so}", "findings", acknowledged));
}

static json_t *take_files_verdict(const struct call *call)
{
	const char *fingerprint = json_get_text(call->request, "fingerprint");
	const char *words = json_get_text(call->request, "verdict");

	if (!fingerprint || !words || strlen(fingerprint) + strlen(words) > NOTE_LIMIT)
		return control_error(
			"bad_request",
			"give a \"fingerprint\" and a \"verdict\", of at most %d bytes",
			NOTE_LIMIT);
	g_autoptr(json_t) verdict =
		json_pack("{ss ss sb sI}", "fingerprint", fingerprint, "verdict", words, "critical",
			  json_get_flag(call->request, "critical"), "time",
			  (json_int_t)moment_seconds(clock_now()));

	file_watch_set_verdict(call->daemon->files, verdict);
	persist_files_verdict(call->daemon);
	return json_object();
}

static json_t *show_silences(const struct call *call)
{
	return json_pack("{so}", "silences", alerter_silences(call->daemon->alerter));
}

static json_t *reply_to_change(const struct call *call, json_t *body)
{
	return json_object_get(body, "error") ? body : reply_once_stored(call, body);
}

static json_t *silence(const struct call *call)
{
	return reply_to_change(call, alerter_silence(call->daemon->alerter, call->request,
						     call->nodes, caller_user(call->caller)));
}

static json_t *unsilence(const struct call *call)
{
	return reply_to_change(call, alerter_unsilence(call->daemon->alerter, call->request,
						       call->nodes, caller_user(call->caller)));
}

static json_t *summarize(const struct call *call)
{
	summarizer_request(call->daemon->summarizer, call->caller, call->request);
	return NULL;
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

/* Most refusals are decided by the rehearsal, of which the daemon would otherwise hear nothing. */
static json_t *take_guard_outcome(const struct call *call)
{
	json_t *entry =
		change_entry(call->request, caller_user(call->caller), moment_seconds(clock_now()));

	if (!entry)
		return control_error(
			"bad_request",
			"give the \"text\" of the command, its \"outcome\" and a \"message\"");
	persist_history(call->daemon, entry);
	return json_object();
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
	{"nodes", ACCESS_READ, list_nodes},
	{"jobs", ACCESS_READ, list_jobs},
	{"licenses", ACCESS_READ, list_usage},
	{"associations", ACCESS_READ, list_usage},
	{"qos", ACCESS_READ, list_usage},
	{"status", ACCESS_READ, show_status},
	{"findings", ACCESS_READ, list_findings},
	{"config", ACCESS_READ, show_config},
	{"stats", ACCESS_READ, show_stats},
	{"facts", ACCESS_READ, show_facts},
	{"history", ACCESS_READ, list_history},
	{"watch", ACCESS_READ, watch},
	{"ack", ACCESS_READ, acknowledge},
	{"explain", ACCESS_READ, explain_finding},
	{"explain_job", ACCESS_OWN_JOBS, explain_job},
	{"explain_node", ACCESS_READ, explain_node},
	{"first_shares", ACCESS_READ, first_shares},
	{"repair_status", ACCESS_READ, show_repair},
	{"silences", ACCESS_READ, show_silences},
	{"summary", ACCESS_READ, summarize},
	{"silence", ACCESS_ADMIN, silence},
	{"unsilence", ACCESS_ADMIN, unsilence},
	{"alert_test", ACCESS_ADMIN, test_alerts},
	{"plan", ACCESS_ADMIN, plan_repair},
	{"repair", ACCESS_ADMIN, repair},
	{"guard_plan", ACCESS_ADMIN, plan_guard},
	{"guard_begin", ACCESS_ADMIN, begin_guard},
	{"guard_word", ACCESS_ADMIN, hear_guard},
	{"guard_outcome", ACCESS_ADMIN, take_guard_outcome},
	{"files_verdict", ACCESS_ADMIN, take_files_verdict},
	{"pause", ACCESS_ADMIN, pause_repair},
	{"resume", ACCESS_ADMIN, resume_repair},
};

static json_t *denial_for(const struct caller *caller)
{
	if (caller_access(caller) == ACCESS_OWN_JOBS)
		return control_error("denied",
				     "access denied: %s is not root, SlurmUser or in AllowGroup, "
				     "and may only explain their own jobs",
				     caller_user(caller));
	return control_error(
		"denied",
		"access denied: only root and SlurmUser may repair, guard, silence or send alerts");
}

static json_t *dispatch(struct daemon *daemon, struct caller *caller, const struct request *request)
{
	const char *name = request->command;

	for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
		if (g_strcmp0(name, commands[i].name) != 0)
			continue;
		if (!access_allows(caller_access(caller), commands[i].needs))
			return denial_for(caller);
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
