#include "auditor/cli/live/daemon_help.h"

#include "auditor/cli/frame/client.h"
#include "auditor/common/clock.h"
#include "protocol/json/finding_json.h"

/* One audit sees only what is left of a fault. The daemon has watched it happen, so check takes the
 * causes from it. But the daemon can be a round behind:
 *
 *   fault    check proves it    the daemon's timer fires    the daemon proves it, and names the job
 *
 * So check waits that long for a finding that the daemon does not have yet. */

enum {
	ANSWER_WITHIN_MS = 2000,
	CATCH_UP_WITHIN_MS = 8000,
	ASK_EVERY_US = 250000,
};

static json_t *ask_briefly(const struct config *config, const char *command)
{
	g_autoptr(json_t) request = json_pack("{ss}", "command", command);
	g_autoptr(GError) error = NULL;
	struct client *client = client_open(config, request, &error);
	json_t *answer = client ? client_receive(client, ANSWER_WITHIN_MS, &error) : NULL;

	client_close(client);
	return answer;
}

static char *identity_of(const json_t *finding)
{
	g_autoptr(json_t) parts = json_pack(
		"[O?O?O?O?O?]", json_object_get(finding, "kind"), json_object_get(finding, "scope"),
		json_object_get(finding, "node"), json_object_get(finding, "subject"),
		json_object_get(finding, "resource"));

	return json_line(parts);
}

static void borrow(json_t *finding, const json_t *known)
{
	static const char *const keys[] = {"cause",  "culprit",  "defect",     "candidates",
					   "faults", "timeline", "first_seen", "job_details"};

	for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
		if (json_object_set(finding, keys[i], json_object_get(known, keys[i])) != 0)
			json_object_del(finding, keys[i]);
	json_object_set(finding, "daemon_id", json_object_get(known, "id"));
}

/* Returns whether the daemon has each one that is about a counter. */
static bool borrow_all(json_t *findings, const json_t *open)
{
	g_autoptr(GHashTable) known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	bool complete = true;

	for (size_t i = 0; i < json_array_size(open); i++)
		g_hash_table_insert(known, identity_of(json_array_get(open, i)),
				    json_array_get(open, i));
	for (size_t i = 0; i < json_array_size(findings); i++) {
		json_t *finding = json_array_get(findings, i);
		g_autofree char *identity = identity_of(finding);
		if (g_hash_table_contains(known, identity))
			borrow(finding, g_hash_table_lookup(known, identity));
		else
			complete &= !json_get_text(finding, "scope");
	}
	return complete;
}

void daemon_lend_causes(const struct config *config, const char *cluster, json_t *findings)
{
	g_autoptr(json_t) ping = json_array_size(findings) ? ask_briefly(config, "ping") : NULL;
	const int64_t patience_ms =
		json_get_flag(ping, "controller_readable") ? CATCH_UP_WITHIN_MS : 0;
	const int64_t deadline_ms = clock_now().steady_ms + patience_ms;

	while (ping && g_strcmp0(json_get_text(ping, "cluster"), cluster) == 0) {
		g_autoptr(json_t) answer = ask_briefly(config, "findings");
		if (!answer || borrow_all(findings, json_object_get(answer, "findings")) ||
		    clock_now().steady_ms >= deadline_ms)
			return;
		g_usleep(ASK_EVERY_US);
	}
}

/* The daemon's finding takes the place of ours, since it knows what the node has said. */
static void take_stuck_finding(struct audit *audit, const json_t *object)
{
	struct findings *findings = audit_findings(audit);
	struct finding *finding = finding_from_json(object);

	if (!finding || !finding_is_stuck(finding)) {
		finding_destroy(finding);
		return;
	}

	struct finding *own = findings_find_like(findings, finding);

	if (own) {
		finding_set_text(&own->detail, g_steal_pointer(&finding->detail));
		finding_set_text(&own->stuck.pids, g_steal_pointer(&finding->stuck.pids));
		finding_destroy(finding);
		return;
	}
	finding->id = findings->next_id;
	finding->incident = 0;
	audit_restore_finding(audit, finding);
}

json_t *daemon_lend_stuck_findings(const struct config *config, struct audit *audit)
{
	g_autoptr(json_t) stats = ask_briefly(config, "stats");
	const bool is_ours =
		stats && g_strcmp0(json_string_value(json_get_path(stats, "stats.cluster")),
				   audit_facts(audit)->cluster) == 0;
	g_autoptr(json_t) answer = is_ours ? ask_briefly(config, "findings") : NULL;
	json_t *slurmds = json_object_get(json_object_get(stats, "stats"), "slurmds");

	if (!answer || !slurmds)
		return json_pack("{sb ss}", "asked", false, "why_not",
				 "only sledgerd does that, and it does not answer");
	FOR_EACH_JSON (object, json_object_get(answer, "findings"))
		take_stuck_finding(audit, object);
	return json_incref(slurmds);
}
