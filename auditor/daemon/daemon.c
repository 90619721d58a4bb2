#include "auditor/daemon/daemon.h"

#include <unistd.h>

#include "auditor/common/clock.h"
#include "auditor/common/sockets.h"
#include "auditor/daemon/persistence.h"
#include "auditor/daemon/receivers.h"
#include "auditor/daemon/repairer.h"
#include "auditor/daemon/report.h"
#include "auditor/daemon/requests.h"
#include "protocol/json/alert.h"
#include "protocol/json/view_json.h"
#include "state/audit/hazard.h"

#define ID_EPOCH_MS INT64_C(1767225600000) /* 2026-01-01 */

/* Counting from the clock, in tenths of a second, keeps ids unique even if the journal is lost. */
static uint64_t first_finding_id(struct moment now)
{
	return (uint64_t)MAX((now.wall_ms - ID_EPOCH_MS) / 100, 1);
}

void daemon_record(struct daemon *daemon, json_t *entry)
{
	store_append_history(daemon->store, entry);
	if (daemon->server)
		server_broadcast(daemon->server, entry);
	json_decref(entry);
}

static void on_posting(void *context, const struct posting *posting)
{
	daemon_record(context, posting_entry(posting));
}

static void on_job_changed(void *context, const struct ledger_job *job)
{
	persist_job(context, job);
}

static void on_rebuild(void *context, const struct rebuild *rebuild)
{
	daemon_record(context, rebuild_entry(rebuild));
}

static void on_finding(void *context, const struct finding *finding, enum finding_change change)
{
	struct daemon *daemon = context;
	g_autoptr(json_t) entry = finding_entry(finding, change, moment_seconds(clock_now()));

	persist_finding(daemon, finding);
	if (finding->kind == FINDING_FALSE_RECORD)
		recorder_add(daemon->recorder, RECORDED_FALSE_RECORD, finding_to_json(finding),
			     clock_now());
	if (change != FINDING_UPDATED) {
		store_append_history(daemon->store, entry);
		outbox_post(daemon->outbox,
			    alert_create(finding, change, daemon->audit->facts.cluster));
	}
	if (daemon->server && server_has_subscribers(daemon->server)) {
		json_object_set_new(entry, "finding", finding_to_json(finding));
		server_broadcast(daemon->server, entry);
	}
}

static void follow_log(const struct daemon *daemon)
{
	const char *path =
		daemon->config->log_file ? daemon->config->log_file : daemon->audit->facts.log_file;

	if (!path && daemon->audit->has_facts)
		path = "journal";
	log_follower_follow(daemon->log, g_strcmp0(path, "none") == 0 ? NULL : path);
}

static void on_round_ended(void *context)
{
	struct daemon *daemon = context;
	const struct audit *audit = daemon->audit;

	if (audit->stats.rounds == 1)
		report(LOG_INFO, "auditing %u nodes of cluster %s, Slurm %s", audit->nodes->len,
		       audit->facts.cluster, audit->facts.version);
	recorder_add(daemon->recorder, RECORDED_JUDGE, NULL, audit->now);
	hazards_follow(daemon->audit);
	repairer_take_round(daemon->repairer);
	persist_progress(daemon);
}

/* Lines written before the controller answered must reach the core before the answer does. */
static void on_answering(void *context)
{
	const struct daemon *daemon = context;

	follow_log(daemon);
	log_follower_poll(daemon->log);
}

static void set_blind(void *context, const char *subject, const char *reason)
{
	const struct daemon *daemon = context;
	const struct moment now = clock_now();

	if (reason ||
	    findings_find_open(daemon->audit->findings, FINDING_BLIND, NULL, NULL, subject))
		recorder_add(daemon->recorder, RECORDED_BLIND,
			     json_pack("[so]", subject, json_text(reason)), now);
	audit_set_blind(daemon->audit, subject, reason, now);
}

static void on_told(void *context, enum recorded kind, json_t *value, struct moment now)
{
	recorder_add(((struct daemon *)context)->recorder, kind, json_incref(value), now);
}

static void on_recorder_trouble(void *context, const char *reason)
{
	set_blind(context, "recording", reason);
}

static void on_probe_lost(void *context, const char *reason)
{
	set_blind(context, "probe", reason);
}

static void on_journal_trouble(void *context, const char *reason)
{
	set_blind(context, "journal", reason);
}

static void on_accounting_trouble(void *context, const char *reason)
{
	set_blind(context, "accounting", reason);
}

static void on_accounting_advanced(void *context)
{
	persist_progress(context);
}

static void on_munge_trouble(void *context, const char *reason)
{
	set_blind(context, "munge", reason);
}

static void on_delivery_trouble(void *context, const char *receiver, const char *reason)
{
	g_autofree char *detail =
		reason ? g_strconcat("alerts cannot be delivered: ", reason, NULL) : NULL;

	set_blind(context, receiver, detail);
}

static void on_log_event(void *context, const struct log_event *event, struct moment now)
{
	struct daemon *daemon = context;

	if (event->kind >= LOG_EVENT_SCRIPT_FAILED &&
	    drains_take_log_event(daemon->repair.drains, daemon->audit->ledger, event))
		persist_repair(daemon);
	if (daemon->recorder)
		recorder_add(daemon->recorder, RECORDED_LOG, json_text(event->line), now);
	audit_take_log_event(daemon->audit, event, now);
}

static void on_log_growth(void *context, uint64_t bytes, int64_t free_bytes)
{
	const struct daemon *daemon = context;

	recorder_add(daemon->recorder, RECORDED_GROWTH,
		     json_pack("[II]", (json_int_t)bytes, (json_int_t)free_bytes), clock_now());
	log_audit_take_growth(daemon->audit->log, bytes, free_bytes);
	probe_link_poke(daemon->probe);
}

static void on_log_gap(void *context)
{
	struct daemon *daemon = context;

	if (drains_take_log_gap(daemon->repair.drains))
		persist_repair(daemon);
	audit_take_log_gap(daemon->audit, clock_now());
	probe_link_poke(daemon->probe);
}

static void record_lifecycle(struct daemon *daemon, const char *event)
{
	daemon_record(daemon, json_pack("{ss sI ss}", "type", "daemon", "time",
					(json_int_t)moment_seconds(clock_now()), "event", event));
}

static bool open_tcp_socket(const struct daemon *daemon, GError **error)
{
	g_autofree char *host = NULL;
	uint16_t port = 0;
	const int fd = socket_parse_address(daemon->config->listen, &host, &port, error)
			       ? socket_listen_tcp(host, port, error)
			       : -1;

	if (fd < 0)
		g_prefix_error(error, "Listen: ");
	else
		server_adopt(daemon->server, fd);
	return fd >= 0;
}

static bool open_sockets(struct daemon *daemon, GError **error)
{
	const int fd = socket_listen_unix(daemon->config->socket, error);

	if (fd < 0) {
		g_prefix_error(error, "Socket: ");
		return false;
	}
	daemon->listening = true;
	server_adopt(daemon->server, fd);
	return !daemon->config->listen || open_tcp_socket(daemon, error);
}

static bool start_recording(struct daemon *daemon, GError **error)
{
	if (!daemon->config->record_file)
		return true;
	daemon->recorder = recorder_open(daemon->config, on_recorder_trouble, daemon, error);
	recorder_add(daemon->recorder, RECORDED_START,
		     json_pack("{si ss sI}", "format", RECORDING_FORMAT, "version", SLEDGER_VERSION,
			       "first_id", (json_int_t)first_finding_id(daemon->started)),
		     daemon->started);
	return daemon->recorder != NULL;
}

struct daemon *daemon_start(const struct config *config, GError **error)
{
	struct daemon *daemon = g_new0(struct daemon, 1);

	daemon->config = config;
	daemon->started = clock_now();
	daemon->stored_state = json_object();
	repair_memory_init(&daemon->repair);
	daemon->repairer = repairer_create(daemon);
	daemon->audit =
		audit_create((struct planner_settings){config->interval_ms,
						       (uint32_t)config->budget_percent * 10},
			     first_finding_id(daemon->started),
			     (struct audit_listener){daemon, on_posting, on_job_changed, on_rebuild,
						     on_finding, on_round_ended});
	daemon->log = log_follower_create(
		config->slurm_user,
		(struct log_listener){daemon, on_log_event, on_log_growth, on_log_gap});
	daemon->heartbeat = heartbeat_create(config, &daemon->audit->facts);
	daemon->accountant =
		accountant_create(config, daemon->audit->findings,
				  (struct accountant_listener){daemon, on_accounting_advanced,
							       on_accounting_trouble});
	daemon->outbox = outbox_create(on_delivery_trouble, daemon);
	receivers_add(daemon->outbox, config);
	daemon->gate = gate_create(config, on_munge_trouble, daemon);
	daemon->server = server_create(daemon->gate, requests_handle, daemon);
	if (open_sockets(daemon, error) && start_recording(daemon, error))
		daemon->store = store_open(
			config,
			(struct store_listener){daemon, on_journal_trouble, persist_everything},
			persistence_restore, error);
	if (!daemon->store) {
		daemon_stop(daemon);
		return NULL;
	}
	outbox_start(daemon->outbox, daemon->store);
	if (!config->alert_program)
		set_blind(daemon, PROGRAM_RECEIVER, NULL);
	set_blind(daemon, "recording", NULL);
	record_lifecycle(daemon, "started");
	daemon->probe = probe_link_create(
		daemon->audit, config,
		(struct probe_link_listener){daemon, on_answering, NULL, on_probe_lost, on_told});
	follow_log(daemon);
	return daemon;
}

void daemon_stop(struct daemon *daemon)
{
	repairer_stop(daemon->repairer);
	server_destroy(g_steal_pointer(&daemon->server));
	if (daemon->listening)
		unlink(daemon->config->socket);
	if (daemon->store) {
		const struct moment now = clock_now();
		recorder_add(daemon->recorder, RECORDED_STOP, NULL, now);
		log_audit_flush(daemon->audit->log, now);
		persist_progress(daemon);
		persist_open_findings(daemon);
		record_lifecycle(daemon, "stopped");
	}
	probe_link_destroy(daemon->probe);
	log_follower_destroy(daemon->log);
	outbox_stop(daemon->outbox);
	store_close(daemon->store);
	gate_destroy(daemon->gate);
	outbox_destroy(daemon->outbox);
	accountant_destroy(daemon->accountant);
	recorder_close(daemon->recorder);
	heartbeat_destroy(daemon->heartbeat);
	repairer_destroy(daemon->repairer);
	repair_memory_clear(&daemon->repair);
	audit_destroy(daemon->audit);
	json_decref(daemon->stored_state);
	g_free(daemon);
}
