#include "auditor/daemon/repair_record.h"

#include <inttypes.h>
#include <string.h>

#include "auditor/common/clock.h"
#include "auditor/daemon/persistence.h"
#include "protocol/export/alert.h"
#include "protocol/json/repair_json.h"

json_t *repair_record(struct daemon *daemon, const struct repair_news *news)
{
	const struct repair_step step = {news->action, (char *)news->node, (GArray *)news->findings,
					 NULL, false};
	json_t *entry = repair_step_to_json(&step);

	json_object_del(entry, "why");
	json_set_text(entry, "type", "repair");
	json_set_number(entry, "time", moment_seconds(clock_now()));
	json_set_text(entry, "event", news->outcome);
	json_set_text(entry, "user", news->asked_by);
	json_set_text(entry, "detail", news->detail);
	persist_history(daemon, json_incref(entry));

	const char *action = repair_action_names[news->action];
	if (!json_object_get(daemon->repair_counts, action))
		json_object_set_new(daemon->repair_counts, action, json_object());
	json_t *counts = json_object_get(daemon->repair_counts, action);
	json_set_number(counts, news->outcome, json_get_number(counts, news->outcome) + 1);
	return entry;
}

static char *summarise(const struct repair_news *news)
{
	return g_strdup_printf("%s%s%s, %s: %s", repair_action_names[news->action],
			       news->node ? " " : "", news->node ? news->node : "", news->outcome,
			       news->detail);
}

json_t *repair_announce(struct daemon *daemon, const struct repair_news *news)
{
	g_autofree char *summary = summarise(news);
	json_t *entry = repair_record(daemon, news);
	json_t *alert = NULL;

	for (guint i = 0; i < news->findings->len; i++) {
		struct finding *finding = findings_find_id(
			audit_findings(daemon->audit), g_array_index(news->findings, uint64_t, i));
		if (!finding)
			continue;
		finding_set_text(&finding->repair, g_strdup(summary));
		if (news->action != ACTION_LEAVE)
			finding_note(finding, json_get_number(entry, "time"), "%s (asked by %s)",
				     summary, news->asked_by);
		findings_updated(audit_findings(daemon->audit), finding);
		alert = alert ? alert
			      : alert_create(finding, FINDING_UPDATED,
					     audit_facts(daemon->audit)->cluster);
	}
	/* A drain can outlive our record of its finding. */
	if (!alert)
		alert = json_pack("{sO ss ss ss so so}", "id",
				  json_array_get(json_object_get(entry, "findings"), 0), "kind",
				  "undercount", "severity", "warning", "state", "closed", "node",
				  json_text(news->node), "cluster",
				  json_text(audit_facts(daemon->audit)->cluster));
	json_set_text(alert, "event", "repair");
	json_set_text(alert, "repair", summary);
	json_object_set(alert, "action", entry);
	outbox_post(daemon->outbox, alert);
	return entry;
}

void repair_announce_once(struct daemon *daemon, const struct repair_step *step,
			  const char *outcome)
{
	const struct repair_news news = {step->action,   outcome,    step->node,
					 step->findings, UNATTENDED, step->why};
	const struct finding *finding = findings_find_id(
		audit_findings(daemon->audit), g_array_index(step->findings, uint64_t, 0));
	struct drain *drain =
		step->about_drain ? g_hash_table_lookup(daemon->repair.drains, step->node) : NULL;
	g_autofree char *summary = summarise(&news);

	if (drain ? !finding_set_text(&drain->told, g_strdup(summary))
		  : !finding || g_strcmp0(finding->repair, summary) == 0)
		return;
	json_decref(repair_announce(daemon, &news));
}

static void announce_drain(struct daemon *daemon, const struct drain *drain,
			   enum repair_action action, const char *outcome, const char *detail)
{
	g_autoptr(GArray) findings = g_array_new(FALSE, FALSE, sizeof(uint64_t));

	g_array_append_val(findings, drain->finding);
	json_decref(repair_announce(daemon, &(struct repair_news){action, outcome, drain->node,
								  findings, UNATTENDED, detail}));
}

/* An admin who lifts our drain has overruled us, for as long as those findings last. */
static void note_override(struct daemon *daemon, const struct node_audit *node)
{
	g_autoptr(GPtrArray) findings = subject_audit_findings(&node->subject);

	for (guint i = 0; i < findings->len; i++)
		g_array_append_val(daemon->repair.overridden,
				   ((const struct finding *)findings->pdata[i])->id);
}

/* Returns whether the drain is gone or no longer ours. */
static gboolean review_drain(void *name, void *value, void *context)
{
	struct daemon *daemon = context;
	struct drain *drain = value;
	const struct node_audit *node = audit_find_node(daemon->audit, name);
	const struct node_reading *reading = node && node->subject.listed ? &node->reading : NULL;

	/* Some releases append to the reason of a node that stops responding. */
	if (reading && node_has_our_drain(reading) &&
	    g_str_has_prefix(reading->reason, drain->reason) &&
	    (!drain->reason_time || drain->reason_time == reading->reason_time)) {
		if (!drain->reason_time && !drain->foreign)
			announce_drain(daemon, drain, ACTION_DRAIN, "done",
				       "found in place after an interruption");
		drain->reason_time = reading->reason_time;
		drain->lifting = false;
		return FALSE;
	}
	/* Its line can come a moment before the node read that shows it. */
	if (drain->foreign && !drain->lifting) {
		if (reading && !reading->drained && drain->reason_time)
			note_override(daemon, node);
		return drain->reason_time || drain->looks++;
	}
	if (!drain->reason_time) {
		announce_drain(daemon, drain, ACTION_DRAIN, "abandoned",
			       "it was interrupted before it took effect");
	} else if (reading && reading->drained) {
		announce_drain(daemon, drain, ACTION_LEAVE, "withheld",
			       "someone else's drain has replaced ours, and stays");
	} else if (drain->lifting) {
		announce_drain(daemon, drain, ACTION_LIFT, "done",
			       "found lifted after an interruption");
	} else if (reading) {
		note_override(daemon, node);
		announce_drain(daemon, drain, ACTION_LEAVE, "withheld",
			       "someone else has lifted our drain");
	}
	return TRUE;
}

static void forget_closed(const struct findings *findings, GArray *ids)
{
	for (guint i = ids->len; i-- > 0;) {
		const struct finding *finding =
			findings_find_id(findings, g_array_index(ids, uint64_t, i));
		if (!finding || !finding->open)
			g_array_remove_index_fast(ids, i);
	}
}

void repair_review_drains(struct daemon *daemon)
{
	struct repair_memory *memory = &daemon->repair;

	g_hash_table_foreach_remove(memory->drains, review_drain, daemon);
	for (guint i = 0; i < audit_node_count(daemon->audit); i++) {
		const struct node_audit *node = audit_node_at(daemon->audit, i);
		if (!node->subject.listed || !node_has_our_drain(&node->reading) ||
		    g_hash_table_contains(memory->drains, node->subject.name))
			continue;
		struct drain *drain = drains_add(
			memory->drains, node->subject.name, node->reading.reason,
			g_ascii_strtoull(node->reading.reason + strlen(DRAIN_REASON_PREFIX), NULL,
					 10));
		drain->reason_time = node->reading.reason_time;
		drain->foreign = true;
		drain->taint =
			g_strdup("this sledgerd has no record of making it, nor of the log since");
	}
	forget_closed(audit_findings(daemon->audit), memory->tried);
	forget_closed(audit_findings(daemon->audit), memory->overridden);
}

void repair_stop(struct daemon *daemon, const char *why)
{
	g_autofree char *detail = g_strdup_printf(
		"unattended repair has stopped, until 'sledger repair resume': %s", why);

	finding_set_text(&daemon->repair.stopped, g_strdup(why));
	persist_repair(daemon);
	audit_set_blind(daemon->audit, "repair", detail, clock_now());
}

void repair_pause(struct daemon *daemon, int64_t until, const char *user)
{
	struct repair_memory *memory = &daemon->repair;

	memory->paused_until = until;
	finding_set_text(&memory->paused_by, until ? g_strdup(user) : NULL);
	if (!until) {
		g_clear_pointer(&memory->stopped, g_free);
		audit_set_blind(daemon->audit, "repair", NULL, clock_now());
	}
	persist_repair(daemon);
	persist_history(daemon, json_pack("{ss sI ss so}", "type", "repair", "time",
					  (json_int_t)moment_seconds(clock_now()), "event",
					  until ? "paused" : "resumed", "user", json_text(user)));
}

json_t *repair_status(const struct daemon *daemon)
{
	const struct repair_memory *memory = &daemon->repair;
	const bool paused = memory->paused_until > moment_seconds(clock_now());
	json_t *status = json_object();
	json_t *drains = json_array();
	GHashTableIter each;
	void *value = NULL;

	for (g_hash_table_iter_init(&each, memory->drains);
	     g_hash_table_iter_next(&each, NULL, &value);) {
		const struct drain *drain = value;
		json_array_append_new(drains,
				      json_pack("{so sI so}", "node", json_text(drain->node),
						"finding", (json_int_t)drain->finding, "objection",
						json_text(drain->taint)));
	}
	json_set_text(status, "mode", daemon->config->repair);
	json_set_flag(status, "paused", paused);
	json_set_nonzero(status, "paused_until",
			 paused && memory->paused_until != INT64_MAX ? memory->paused_until : 0);
	json_set_text(status, "paused_by", paused ? memory->paused_by : NULL);
	json_set_text(status, "standby", heartbeat_objection(daemon->heartbeat));
	json_set_text(status, "stopped", memory->stopped);
	json_set_nonzero(status, "last_rebuild", memory->rebuilt_at);
	json_object_set_new(status, "drains", drains);
	return json_pack("{so}", "repair", status);
}
