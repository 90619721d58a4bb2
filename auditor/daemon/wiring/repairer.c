#include "auditor/daemon/wiring/repairer.h"

#include "auditor/common/clock.h"
#include "auditor/common/timer.h"
#include "auditor/daemon/wiring/persistence.h"
#include "protocol/export/alert.h"
#include "protocol/json/guard_json.h"
#include "protocol/text/hostlist.h"
#include "state/base/names.h"

struct repairer {
	struct daemon *daemon;
	json_t *order; /* on its way from the machine to the probe */
	struct timer tick;
};

struct commit {
	struct repairer *repairer;
	uint64_t ticket;
};

static struct repair_situation situation_of(const struct daemon *daemon)
{
	return (struct repair_situation){clock_now(), standby_reason(daemon->standby),
					 log_follower_is_current(daemon->log),
					 store_hangs(daemon->store)};
}

static void look(void *context)
{
	probe_link_poke(((const struct repairer *)context)->daemon->probe);
}

static void store(void *context, const struct repair_memory *memory)
{
	persist_repair(((const struct repairer *)context)->daemon, memory);
}

static void on_committed(void *context, bool landed)
{
	g_autofree struct commit *commit = context;
	const struct daemon *daemon = commit->repairer->daemon;
	const struct repair_situation situation = situation_of(daemon);

	repair_take_commit(daemon->repair, commit->ticket, landed, &situation);
}

static void commit(void *context, uint64_t ticket)
{
	struct commit *commit = g_new(struct commit, 1);

	*commit = (struct commit){context, ticket};
	store_commit(commit->repairer->daemon->store, on_committed, commit);
}

static json_t *on_probe_free(void *context)
{
	struct repairer *repairer = context;

	log_follower_poll(repairer->daemon->log);
	const struct repair_situation situation = situation_of(repairer->daemon);
	repair_take_free_probe(repairer->daemon->repair, &situation);
	return g_steal_pointer(&repairer->order);
}

static void on_acted(void *context, const json_t *result)
{
	const struct daemon *daemon = ((const struct repairer *)context)->daemon;
	const struct repair_situation situation = situation_of(daemon);

	repair_take_result(daemon->repair,
			   &(struct repair_result){json_get_text(result, "error"),
						   json_get_text(result, "declined"),
						   json_get_number(result, "reason_time")},
			   &situation);
}

static void await_probe(void *context)
{
	probe_link_act(((const struct repairer *)context)->daemon->probe, on_probe_free, on_acted,
		       context);
}

static void send_order(void *context, const struct repair_order *order)
{
	((struct repairer *)context)->order =
		json_pack("{ss so so sI}", "act", repair_action_names[order->action], "node",
			  json_text(order->node), "reason", json_text(order->reason), "reason_time",
			  (json_int_t)order->reason_time);
}

static void count_news(json_t *all_counts, const struct repair_news *news)
{
	const char *action = repair_action_names[news->action];
	const char *outcome = repair_outcome_names[news->outcome];

	if (!json_object_get(all_counts, action))
		json_object_set_new(all_counts, action, json_object());
	json_t *counts = json_object_get(all_counts, action);
	json_set_number(counts, outcome, json_get_number(counts, outcome) + 1);
}

static json_t *alert_about(const struct audit *audit, const struct repair_news *news)
{
	const char *cluster = audit_facts(audit)->cluster;

	FOR_EACH_FINDING_ID (id, news->findings) {
		const struct finding *finding = findings_find_id(audit_findings(audit), id);
		if (finding)
			return alert_create(finding, "repair", cluster);
	}
	/* A drain can outlive our record of its finding. */
	return json_pack("{sI ss ss ss so so}", "id",
			 (json_int_t)g_array_index(news->findings, uint64_t, 0), "kind",
			 "undercount", "severity", "warning", "state", "closed", "node",
			 json_text(news->node), "cluster", json_text(cluster));
}

static void publish(void *context, const struct repair_news *news, const char *summary)
{
	struct daemon *daemon = ((const struct repairer *)context)->daemon;
	g_autoptr(json_t) entry = repair_news_to_json(news);

	persist_history(daemon, json_incref(entry));
	count_news(daemon->repair_counts, news);
	if (!summary)
		return;
	json_t *alert = alert_about(daemon->audit, news);
	json_set_text(alert, "event", "repair");
	json_set_text(alert, "repair", summary);
	json_object_set(alert, "action", entry);
	alerter_take_repair(daemon->alerter, news, alert);
}

static void reply(void *context G_GNUC_UNUSED, void *caller, const struct repair_answer *answer)
{
	caller_reply(caller, answer->refusal ? control_error(answer->refusal, "%s", answer->message)
					     : repair_answer_to_json(answer));
}

static void on_guard_moved(void *context, const struct guard *guard)
{
	json_t *entry = guard_entry(guard, moment_seconds(clock_now()));

	if (entry)
		persist_history(((const struct repairer *)context)->daemon, entry);
}

static void on_tick(void *context)
{
	const struct daemon *daemon = ((const struct repairer *)context)->daemon;
	const struct repair_situation situation = situation_of(daemon);

	repair_take_time(daemon->repair, &situation);
}

/* The caller releases the set of excluded nodes. */
static struct repair_settings settings_of(const struct config *config)
{
	g_autoptr(GPtrArray) names = hostlist_expand(config->repair_exclude, NULL);
	GHashTable *excluded = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	for (guint i = 0; i < names->len; i++)
		g_hash_table_add(excluded, g_steal_pointer(&names->pdata[i]));
	return (struct repair_settings){
		.mode = (enum repair_mode)NAME_INDEX(repair_mode_names, config->repair),
		.rebuild_gap_seconds = config->repair_interval_ms / SECOND_MS,
		.interval_ms = config->interval_ms,
		.drain_limit = (uint32_t)config->max_drained_nodes,
		.excluded = excluded,
	};
}

struct repairer *repairer_create(struct daemon *daemon)
{
	struct repairer *repairer = g_new0(struct repairer, 1);
	const struct repair_settings settings = settings_of(daemon->config);

	repairer->daemon = daemon;
	daemon->repair = repair_machine_create(
		daemon->audit, settings,
		(struct repair_effects){repairer, look, store, commit, await_probe, send_order,
					publish, reply, on_guard_moved});
	g_hash_table_unref(settings.excluded);
	timer_init(&repairer->tick, on_tick, repairer);
	timer_repeat(&repairer->tick, SECOND_MS, SECOND_MS);
	return repairer;
}

void repairer_stop(struct repairer *repairer)
{
	timer_stop(&repairer->tick);
	repair_take_shutdown(repairer->daemon->repair);
}

void repairer_destroy(struct repairer *repairer)
{
	repair_machine_destroy(g_steal_pointer(&repairer->daemon->repair));
	g_free(repairer);
}

void repairer_take_config(struct repairer *repairer)
{
	const struct repair_settings settings = settings_of(repairer->daemon->config);

	repair_take_settings(repairer->daemon->repair, settings);
	g_hash_table_unref(settings.excluded);
}

void repairer_take_round(struct repairer *repairer)
{
	const struct repair_situation situation = situation_of(repairer->daemon);

	repair_take_round(repairer->daemon->repair, &situation);
}

void repairer_load(struct repairer *repairer, const json_t *document)
{
	const struct repair_situation situation = situation_of(repairer->daemon);
	struct repair_memory stored;

	repair_memory_init(&stored);
	repair_memory_from_json(document, &stored);
	repair_take_memory(repairer->daemon->repair, &stored, &situation);
}

static void pass_request(struct repairer *repairer, struct caller *caller, bool dry_run,
			 const json_t *request, const struct guard_request *guard)
{
	const struct repair_situation situation = situation_of(repairer->daemon);

	repair_take_request(
		repairer->daemon->repair,
		&(struct repair_request){caller, caller_user(caller), dry_run,
					 dry_run ? NULL : json_get_text(request, "digest"),
					 json_get_flag(request, "shield"), guard},
		&situation);
}

void repairer_request(struct repairer *repairer, struct caller *caller, bool dry_run,
		      const json_t *request)
{
	pass_request(repairer, caller, dry_run, request, NULL);
}

json_t *repairer_request_guard(struct repairer *repairer, struct caller *caller, bool dry_run,
			       const json_t *request)
{
	g_autoptr(GError) error = NULL;
	struct guard_request guard;

	if (guard_request_from_json(request, &guard, &error))
		pass_request(repairer, caller, dry_run, request, &guard);
	g_hash_table_unref(guard.threat.rehearsed);
	return error ? control_error("bad_request", "%s", error->message) : NULL;
}

json_t *repairer_take_guard_word(struct repairer *repairer, const json_t *request)
{
	const struct daemon *daemon = repairer->daemon;
	const struct repair_situation situation = situation_of(daemon);
	const int word = NAME_INDEX(guard_word_names, json_get_text(request, "word"));

	if (word < 0)
		return control_error("bad_request",
				     "\"word\" must be alive, run, ended or cancelled");
	if (!repair_is_loaded(daemon->repair))
		return control_error("unavailable", "sledgerd has not read its journal yet");
	if (!repair_take_guard_word(daemon->repair, json_get_amount(request, "id"),
				    (enum guard_word)word, &situation))
		return control_error("not_found", "sledgerd no longer knows of this guard");

	struct guard_report report = repair_guard_report(daemon->repair, &situation);
	json_t *answer = guard_report_to_json(&report, daemon->audit);
	guard_report_clear(&report);
	return answer;
}

void repairer_pause(struct repairer *repairer, int64_t until, const char *user)
{
	const struct repair_situation situation = situation_of(repairer->daemon);

	repair_take_pause(repairer->daemon->repair, until, user, &situation);
	persist_history(repairer->daemon,
			json_pack("{ss sI ss so}", "type", "repair", "time",
				  (json_int_t)moment_seconds(situation.now), "event",
				  until ? "paused" : "resumed", "user", json_text(user)));
}

json_t *repairer_status(const struct repairer *repairer)
{
	const struct daemon *daemon = repairer->daemon;
	const struct repair_situation situation = situation_of(daemon);

	return repair_status_to_json(repair_memory_of(daemon->repair), daemon->config->repair,
				     repair_objection(daemon->repair, &situation),
				     moment_seconds(situation.now));
}

GPtrArray *repairer_preview(const struct repairer *repairer)
{
	const struct repair_situation situation = situation_of(repairer->daemon);

	return repair_preview(repairer->daemon->repair, &situation);
}
