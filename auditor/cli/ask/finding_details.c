#include "auditor/cli/ask/finding_details.h"

#include <inttypes.h>

#include "auditor/cli/frame/client.h"
#include "protocol/export/incident_alert.h"
#include "protocol/json/repair_json.h"
#include "state/base/error.h"
#include "state/journal/journal.h"

enum {
	HISTORY_WANTED = 20000
};

static const char *node_of(const json_t *details)
{
	return json_get_text(json_array_get(json_object_get(details, "findings"), 0), "node");
}

static json_t *explain_stored(struct journal *journal, uint64_t id, GError **error)
{
	g_autoptr(GPtrArray) bodies = g_ptr_array_new_with_free_func(g_free);

	if (journal_find(journal, JOURNAL_FINDINGS, (int64_t)id, bodies, error) != JOURNAL_FINE)
		return NULL;
	g_autoptr(json_t) document = bodies->len ? json_parse_object(bodies->pdata[0], NULL) : NULL;
	struct finding *finding = finding_from_json(document);
	if (!finding) {
		fail(error, "it has no finding %" PRIu64, id);
		return NULL;
	}
	json_t *details = explanation_to_json(finding, NULL, NULL);
	json_set_flag(details, "from_journal", true);
	finding_destroy(finding);
	return details;
}

static int compare_ids(const void *a, const void *b)
{
	const uint64_t left = (*(const struct finding *const *)a)->id;
	const uint64_t right = (*(const struct finding *const *)b)->id;

	return (left > right) - (left < right);
}

/* Only the daemon's memory has an index of incidents, so this goes through all stored findings. */
static void add_stored_incident(json_t *details, struct journal *journal)
{
	const uint64_t incident = json_get_amount(
		json_array_get(json_object_get(details, "findings"), 0), "incident");
	g_autoptr(GPtrArray) bodies = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GPtrArray) members = g_ptr_array_new_with_free_func(finding_free);

	if (!incident)
		return;
	journal_load(journal, JOURNAL_FINDINGS, UINT32_MAX, bodies, NULL);
	FOR_EACH_POINTER (const char, body, bodies) {
		g_autoptr(json_t) document = json_parse_object(body, NULL);
		struct finding *member = json_get_amount(document, "incident") == incident
						 ? finding_from_json(document)
						 : NULL;

		if (member)
			g_ptr_array_add(members, member);
	}
	if (!members->len)
		return;
	g_ptr_array_sort(members, compare_ids);

	g_auto(incident_view) view = incident_view_of_some(g_ptr_array_ref(members));

	json_object_set_new(details, "incident", incident_overview(&view));
}

/* The daemon gives no incident for a finding that has left its memory. */
static void add_forgotten_incident(json_t *details, const struct config *config)
{
	g_autofree char *path = config_journal_path(config);
	struct journal *journal = journal_open_to_read(path, NULL);

	if (journal)
		add_stored_incident(details, journal);
	journal_close(journal);
}

static void add_stored_surroundings(json_t *details, struct journal *journal)
{
	g_autoptr(GPtrArray) entries = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GPtrArray) states = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GPtrArray) nodes = g_ptr_array_new();

	add_stored_incident(details, journal);
	g_ptr_array_add(nodes, (void *)node_of(details));
	if (node_of(details))
		journal_history(journal,
				&(struct history_filter){.nodes = nodes, .limit = HISTORY_WANTED},
				entries, NULL);
	json_object_set_new(details, "history", json_parse_objects(entries));
	journal_find(journal, JOURNAL_STATE, STATE_ROW_FACTS, states, NULL);
	g_autoptr(json_t) rows = json_parse_objects(states);
	json_object_set(details, "facts", json_object_get(json_array_get(rows, 0), "value"));
}

static json_t *read_journal(const struct config *config, uint64_t id, bool surroundings,
			    GError **error)
{
	g_autofree char *path = config_journal_path(config);
	struct journal *journal = journal_open_to_read(path, error);
	json_t *details = journal ? explain_stored(journal, id, error) : NULL;

	if (details && surroundings)
		add_stored_surroundings(details, journal);
	journal_close(journal);
	g_prefix_error(error, "%s: ", path);
	return details;
}

/* Takes over the request. A daemon whose journal is failing still gives the rest. */
static void add_answer(json_t *details, const struct config *config, json_t *request,
		       const char *key)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(json_t) answer = client_ask(config, request, &error);

	json_object_set(details, key, json_object_get(answer, key));
	json_decref(request);
}

json_t *finding_details_fetch(const struct config *config, uint64_t id, bool surroundings,
			      GError **error)
{
	g_autoptr(json_t) request =
		json_pack("{ss sI}", "command", "explain", "id", (json_int_t)id);
	g_autoptr(GError) unreachable = NULL;
	struct client *client = client_open(config, request, &unreachable);

	if (!client) {
		json_t *stored = read_journal(config, id, surroundings, error);
		g_prefix_error(error, "%s; and ", unreachable->message);
		return stored;
	}
	json_t *details = client_receive(client, CLIENT_PATIENCE_MS, error);
	client_close(client);
	if (details && surroundings)
		add_answer(details, config, json_pack("{ss}", "command", "facts"), "facts");
	if (details && surroundings && !json_object_get(details, "incident"))
		add_forgotten_incident(details, config);
	if (surroundings && node_of(details))
		add_answer(details, config,
			   json_pack("{ss ss si}", "command", "history", "nodes", node_of(details),
				     "limit", HISTORY_WANTED),
			   "history");
	return details;
}
