#include "auditor/daemon/wiring/daemon.h"

#include <unistd.h>

#include "auditor/common/clock.h"
#include "auditor/common/sockets.h"
#include "auditor/daemon/threads/report.h"
#include "auditor/daemon/wiring/parts.h"
#include "auditor/daemon/wiring/persistence.h"
#include "auditor/daemon/wiring/repairer.h"
#include "auditor/daemon/wiring/requests.h"
#include "auditor/daemon/wiring/summarizer.h"
#include "protocol/export/metrics.h"
#include "protocol/json/finding_json.h"
#include "protocol/json/job_request_json.h"
#include "protocol/json/witness_json.h"
#include "protocol/text/remark_line.h"
#include "protocol/views/view_json.h"
#include "state/hazards/hazard.h"

#define ID_EPOCH_MS INT64_C(1767225600000) /* 2026-01-01 */

/* The daemon's sockets: control on Unix and TCP, and metrics. */

static char *render_metrics(void *context)
{
	const struct daemon *daemon = context;
	g_autoptr(json_t) stats = requests_stats(daemon);

	return metrics_render(daemon->audit, stats,
			      config_cluster(daemon->config, audit_facts(daemon->audit)->cluster));
}

static bool move_from(struct daemon *daemon, const struct config *present,
		      const struct config *next, struct ports ports, GError **error)
{
	const bool control_moves = g_strcmp0(present->listen, next->listen) != 0;
	const bool metrics_move = g_strcmp0(present->metrics_addr, next->metrics_addr) != 0;
	struct metrics_server *metrics = NULL;

	if (ports.metrics >= 0 &&
	    !(metrics = metrics_server_create(ports.metrics, render_metrics, daemon, error))) {
		if (ports.control >= 0)
			close(ports.control);
		return false;
	}
	if (metrics_move) {
		metrics_server_destroy(daemon->metrics);
		daemon->metrics = metrics;
	}
	if (control_moves && present->listen)
		server_drop_last_listener(daemon->server);
	if (ports.control >= 0)
		server_adopt(daemon->server, ports.control);
	return true;
}

static bool listeners_open(struct daemon *daemon, GError **error)
{
	const int fd = socket_listen_unix(daemon->config->socket, error);
	struct ports ports;

	if (fd < 0) {
		g_prefix_error(error, "Socket: ");
		return false;
	}
	daemon->listening = true;
	server_adopt(daemon->server, fd);
	return ports_open(&ports, NULL, NULL, daemon->config, error) &&
	       move_from(daemon, &(struct config){0}, daemon->config, ports, error);
}

/* Moves to the addresses of `next`, which is not yet in effect, and takes over its ports. On
 * failure nothing has changed. */
static bool listeners_move(struct daemon *daemon, const struct config *next, struct ports ports,
			   GError **error)
{
	return move_from(daemon, daemon->config, next, ports, error);
}

static void listeners_close(struct daemon *daemon)
{
	metrics_server_destroy(g_steal_pointer(&daemon->metrics));
	server_destroy(g_steal_pointer(&daemon->server));
	if (daemon->listening)
		unlink(daemon->config->socket);
}

/* Counting from the clock, in tenths of a second, keeps ids unique even if the journal is lost. */
static uint64_t first_finding_id(struct moment now)
{
	return (uint64_t)MAX((now.wall_ms - ID_EPOCH_MS) / 100, 1);
}

static void on_posting(void *context, const struct posting *posting)
{
	persist_history(context, posting_entry(posting));
}

static void on_job_changed(void *context, const struct ledger_job *job)
{
	persist_job(context, job);
}

static void on_rebuild(void *context, const struct rebuild *rebuild)
{
	persist_history(context, rebuild_entry(rebuild));
}

static void on_finding(void *context, const struct finding *finding, enum finding_change change)
{
	struct daemon *daemon = context;

	people_note_owners(daemon->audit,
			   findings_find_id(audit_findings(daemon->audit), finding->id));
	g_autoptr(json_t) entry = finding_entry(finding, change, moment_seconds(clock_now()));
	alerter_take_change(daemon->alerter, finding, change);
	if (change == FINDING_OPENED && daemon->user_questions)
		user_questions_make_way(daemon->user_questions);
	persist_finding(daemon, finding);
	if (finding->kind == FINDING_FALSE_RECORD)
		recorder_add(daemon->recorder, RECORDED_FALSE_RECORD, finding_to_json(finding),
			     clock_now());
	if (change != FINDING_UPDATED)
		store_append_history(daemon->store, entry);
	if (daemon->server && server_has_subscribers(daemon->server)) {
		json_object_set_new(entry, "finding", finding_to_json(finding));
		server_broadcast(daemon->server, entry);
	}
}

static void follow_log(const struct daemon *daemon)
{
	const char *path = daemon->config->log_file ? daemon->config->log_file
						    : audit_facts(daemon->audit)->log_file;

	if (!path && audit_has_facts(daemon->audit))
		path = "journal";
	log_follower_follow(daemon->log, g_strcmp0(path, "none") == 0 ? NULL : path);
}

static void tell_of_rate_limit(struct daemon *daemon)
{
	if (daemon->told_of_rate_limit || !audit_costs(daemon->audit).rounds_held_back)
		return;
	g_autofree char *limit = rate_limit_word(audit_facts(daemon->audit)->rate_limit);
	daemon->told_of_rate_limit = limit != NULL;
	if (limit)
		report(LOG_WARNING, "audits are slowed: %s; SlurmUser is exempt", limit);
}

static void on_round_ended(void *context)
{
	struct daemon *daemon = context;
	const struct audit *audit = daemon->audit;

	if (audit_stats(audit)->rounds == 1)
		report(LOG_INFO, "auditing %u nodes of cluster %s, Slurm %s",
		       audit_node_count(audit), audit_facts(audit)->cluster,
		       audit_facts(audit)->version);
	tell_of_rate_limit(daemon);
	recorder_add(daemon->recorder, RECORDED_JUDGE, NULL, audit_now(audit));
	hazards_follow(daemon->audit);
	file_watch_follow(daemon->files);
	people_follow(&daemon->people, audit);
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
	    findings_find_open(audit_findings(daemon->audit), FINDING_BLIND, NULL, NULL, subject))
		recorder_add(daemon->recorder, RECORDED_BLIND,
			     json_pack("[so]", subject, json_text(reason)), now);
	audit_set_blind(daemon->audit, subject, reason, now);
}

static void on_told(void *context, enum recorded kind, json_t *value, struct moment now)
{
	recorder_add(((struct daemon *)context)->recorder, kind, json_incref(value), now);
}

static void on_witness_line(void *context, json_t *line, struct moment now)
{
	on_told(context, RECORDED_WITNESS, line, now);
}

static void on_restrained(void *context, json_t *restraints)
{
	persist_restraints(context, restraints);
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

static void on_writing(void *context)
{
	outbox_store_gathered(((struct daemon *)context)->outbox);
}

static void on_loaded(void *context)
{
	struct daemon *daemon = context;
	g_autoptr(json_t) repair = persistence_finish_restoring(daemon);
	const struct finding *recording = findings_find_open(
		audit_findings(daemon->audit), FINDING_BLIND, NULL, NULL, "recording");

	outbox_start(daemon->outbox, daemon->store);
	alerter_take_loaded(daemon->alerter);
	repairer_load(daemon->repairer, repair);
	witness_link_start(daemon->witnesses);
	if (recording && recording->last_seen <= moment_seconds(daemon->started))
		set_blind(daemon, "recording", NULL); /* that was the last run's */
	/* A journal that came late may have brought jobs that have ended. */
	if (audit_has_begun(daemon->audit))
		audit_request_thorough_round(daemon->audit);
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

static void on_alert_held(void *context, const struct finding *finding)
{
	persist_finding(context, finding);
}

static void on_silences_changed(void *context)
{
	persist_silences(context);
}

static void on_silence_event(void *context, json_t *entry)
{
	persist_history(context, entry);
}

static GHashTable *drains_of(void *context)
{
	return repair_memory_of(((const struct daemon *)context)->repair)->drains;
}

static void on_log_event(void *context, const struct log_event *event, struct moment now)
{
	struct daemon *daemon = context;

	repair_take_log_event(daemon->repair, event);
	if (daemon->recorder)
		recorder_add(daemon->recorder, RECORDED_LOG, json_text(event->line), now);
	audit_take_log_event(daemon->audit, event, now);
}

static void on_log_remark(void *context, const struct log_event *event, int64_t logged_at)
{
	const struct daemon *daemon = context;
	struct remark remark;

	audit_take_remark(daemon->audit, event,
			  remark_from_log_event(event, &remark) ? &remark : NULL, logged_at,
			  clock_now());
}

static void on_log_growth(void *context, uint64_t bytes, int64_t free_bytes)
{
	const struct daemon *daemon = context;

	recorder_add(daemon->recorder, RECORDED_GROWTH,
		     json_pack("[II]", (json_int_t)bytes, (json_int_t)free_bytes), clock_now());
	audit_take_log_growth(daemon->audit, bytes, free_bytes);
	probe_link_poke(daemon->probe);
}

static void on_log_gap(void *context)
{
	struct daemon *daemon = context;

	const struct moment now = clock_now();

	repair_take_log_gap(daemon->repair);
	recorder_add(daemon->recorder, RECORDED_GAP, NULL, now);
	audit_take_log_gap(daemon->audit, now);
	probe_link_poke(daemon->probe);
}

/* Without a LogFile, nobody was promised a log: the timer does. */
static void on_log_trouble(void *context, const char *reason)
{
	set_blind(context, "log",
		  ((const struct daemon *)context)->config->log_file ? reason : NULL);
}

static void record_lifecycle(struct daemon *daemon, const char *event)
{
	persist_history(daemon, json_pack("{ss sI ss}", "type", "daemon", "time",
					  (json_int_t)moment_seconds(clock_now()), "event", event));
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

static struct planner_settings planner_settings_of(const struct config *config)
{
	return (struct planner_settings){config->interval_ms,
					 (uint32_t)config->budget_percent * 10};
}

static void keep_setting(const char *key, char **next, const char *present)
{
	if (finding_set_text(next, g_strdup(present)))
		report(LOG_WARNING, "%s changes only at the next start", key);
}

static void on_reloaded(void *context, struct config *next, struct ports ports, const char *problem)
{
	struct daemon *daemon = context;
	struct config *config = daemon->config;
	g_autoptr(GError) error = NULL;

	daemon->reloaded = next && listeners_move(daemon, next, ports, &error);
	if (!daemon->reloaded) {
		report(LOG_ERR, "the configuration is not reloaded, and the old one stays: %s",
		       next ? error->message : problem);
		config_destroy(next);
		return;
	}
	keep_setting("StateDir", &next->state_dir, config->state_dir);
	keep_setting("Socket", &next->socket, config->socket);
	keep_setting("RecordFile", &next->record_file, config->record_file);

	/* Every part holds the address of the configuration, so its content is exchanged. */
	const struct config old = *config;
	*config = *next;
	*next = old;
	config_destroy(next);
	audit_set_pace(daemon->audit, planner_settings_of(config));
	repairer_take_config(daemon->repairer);
	outbox_take_config(daemon->outbox);
	alerter_take_config(daemon->alerter);
	follow_log(daemon);
	probe_link_poke(daemon->probe);
	record_lifecycle(daemon, "reloaded");
	report(LOG_INFO, "the configuration is reloaded");
}

struct daemon *daemon_start(struct config *config, GError **error)
{
	struct daemon *daemon = g_new0(struct daemon, 1);

	daemon->config = config;
	daemon->started = clock_now();
	daemon->stored_state = json_object();
	daemon->repair_counts = json_object();
	daemon->reloaded = true;
	daemon->people.read_request = job_request_from_text;
	daemon->displaced = g_ptr_array_new();
	daemon->audit =
		audit_create(planner_settings_of(config), first_finding_id(daemon->started),
			     (struct audit_listener){daemon, on_posting, on_job_changed, on_rebuild,
						     on_finding, on_round_ended});
	daemon->repairer = repairer_create(daemon);
	daemon->log = log_follower_create(config->slurm_user,
					  (struct log_listener){daemon, on_log_event, on_log_remark,
								on_log_growth, on_log_gap,
								on_log_trouble});
	daemon->standby = standby_create(config, audit_facts(daemon->audit));
	daemon->files = file_watch_create(config, audit_facts(daemon->audit));
	daemon->accountant =
		accountant_create(config, audit_findings(daemon->audit),
				  (struct accountant_listener){daemon, on_accounting_advanced,
							       on_accounting_trouble});
	daemon->runaways = runaway_watch_create(config, audit_findings(daemon->audit));
	daemon->outbox = outbox_create(config, daemon->audit, on_delivery_trouble, daemon);
	daemon->alerter =
		alerter_create(config, daemon->audit, daemon->outbox,
			       (struct alerter_listener){daemon, on_alert_held, on_silences_changed,
							 on_silence_event, drains_of});
	daemon->summarizer = summarizer_create(
		daemon, (struct summarizer_storage){persist_runs, persist_open_findings});
	daemon->reloader = reloader_create(config, on_reloaded, daemon);
	daemon->gate = gate_create(config, on_munge_trouble, daemon);
	daemon->server = server_create(daemon->gate, requests_handle, daemon);
	daemon->user_questions = user_questions_create(config, daemon->audit, requests_explain_job);
	daemon->probe = probe_link_create(
		daemon->audit, config,
		(struct probe_link_listener){daemon, on_answering, NULL, on_probe_lost, on_told});
	daemon->witnesses = witness_link_create(
		daemon->audit, config,
		(struct witness_listener){daemon, on_witness_line, on_restrained});
	/* The store comes last: what it loads can set any other part to work at once. */
	if (listeners_open(daemon, error) && start_recording(daemon, error))
		daemon->store = store_create(
			config, (struct store_listener){daemon, persistence_restore, on_loaded,
							on_journal_trouble, persist_everything,
							on_writing});
	if (!daemon->store || !store_open(daemon->store, error)) {
		daemon_stop(daemon);
		return NULL;
	}
	if (!store_is_loaded(daemon->store))
		outbox_start(daemon->outbox, daemon->store);
	daemon->running = true;
	record_lifecycle(daemon, "started");
	follow_log(daemon);
	return daemon;
}

void daemon_reload(struct daemon *daemon)
{
	reloader_start(daemon->reloader);
}

void daemon_stop(struct daemon *daemon)
{
	reloader_destroy(daemon->reloader);
	repairer_stop(daemon->repairer);
	requests_stop(daemon);
	user_questions_destroy(g_steal_pointer(&daemon->user_questions));
	file_watch_stop(daemon->files);
	listeners_close(daemon);
	if (daemon->running) {
		const struct moment now = clock_now();
		recorder_add(daemon->recorder, RECORDED_STOP, NULL, now);
		audit_flush_log(daemon->audit, now);
		persist_progress(daemon);
		persist_open_findings(daemon);
		persist_runs(daemon);
		if (store_is_loaded(daemon->store))
			persist_restraints(daemon, restraints_to_json(daemon->audit, now));
		record_lifecycle(daemon, "stopped");
	}
	outbox_stop(daemon->outbox);
	/* The store goes first: its last commit is still answered, which can reach any other part.
	 */
	store_close(daemon->store);
	probe_link_destroy(daemon->probe);
	witness_link_destroy(daemon->witnesses);
	log_follower_destroy(daemon->log);
	summarizer_destroy(daemon->summarizer);
	gate_destroy(daemon->gate);
	alerter_destroy(daemon->alerter);
	outbox_destroy(daemon->outbox);
	accountant_destroy(daemon->accountant);
	runaway_watch_destroy(daemon->runaways);
	recorder_close(daemon->recorder);
	standby_destroy(daemon->standby);
	file_watch_destroy(daemon->files);
	repairer_destroy(daemon->repairer);
	g_ptr_array_unref(daemon->displaced);
	audit_destroy(daemon->audit);
	json_decref(daemon->stored_state);
	json_decref(daemon->repair_counts);
	g_free(daemon);
}
