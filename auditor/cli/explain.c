/* sledger explain: one finding in plain lines, from the daemon or else from its journal. */
#include <inttypes.h>

#include "auditor/cli/client.h"
#include "auditor/cli/commands.h"
#include "auditor/cli/output.h"
#include "protocol/json/repair_json.h"
#include "state/base/error.h"
#include "state/journal/journal.h"

/* Takes over the document. */
static json_t *explain_document(json_t *document)
{
	struct finding *finding = finding_from_json(document);
	json_t *answer = finding ? explanation_to_json(finding, NULL, NULL) : NULL;

	finding_destroy(finding);
	json_decref(document);
	return answer;
}

static json_t *explain_from_journal(const struct config *config, uint64_t id, GError **error)
{
	g_autofree char *path = config_journal_path(config);
	g_autoptr(GPtrArray) bodies = g_ptr_array_new_with_free_func(g_free);
	struct journal *journal = journal_open_to_read(path, error);
	json_t *answer = NULL;

	if (journal &&
	    journal_find(journal, JOURNAL_FINDINGS, (int64_t)id, bodies, error) == JOURNAL_FINE) {
		answer = bodies->len ? explain_document(json_parse_object(bodies->pdata[0], NULL))
				     : NULL;
		if (answer)
			json_set_flag(answer, "from_journal", true);
		else
			fail(error, "it has no finding %" PRIu64, id);
	}
	journal_close(journal);
	g_prefix_error(error, "%s: ", path);
	return answer;
}

static void print_part(const json_t *explanation, const char *label, const char *key)
{
	if (json_get_text(explanation, key))
		print_line("%-10s %s", label, json_get_text(explanation, key));
}

static void print_explanation(const json_t *answer)
{
	const json_t *finding = json_array_get(json_object_get(answer, "findings"), 0);
	const json_t *explanation = json_object_get(answer, "explanation");
	const json_t *timeline = json_object_get(explanation, "timeline");

	print_line("Finding %" PRId64 ", %s %s, %s: %s.", json_get_number(finding, "id"),
		   json_get_text(finding, "severity"), json_get_text(finding, "kind"),
		   json_get_text(finding, "state"), json_get_text(finding, "detail"));
	if (json_get_flag(answer, "from_journal"))
		print_line("sledgerd does not answer; this is as its journal last had it.");
	print_part(explanation, "Cause:", "cause");
	print_part(explanation, "Cleared:", "cleared");
	for (size_t i = 0; i < json_array_size(timeline); i++) {
		g_autofree char *time =
			format_time(json_get_number(json_array_get(timeline, i), "time"));
		print_line("%-10s %s %s", i ? "" : "Timeline:", time,
			   json_get_text(json_array_get(timeline, i), "text"));
	}
	print_part(explanation, "At risk:", "risk");
	print_part(explanation, "Next:", "forecast");
	print_part(explanation, "To do:", "advice");
}

enum outcome command_explain(const struct invocation *invocation)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(GError) journal_error = NULL;
	uint64_t id = 0;

	if (!invocation->word_count)
		return complain(invocation, OUTCOME_FAILED,
				"explain needs a finding id; see 'show findings'");
	if (!parse_id(invocation->words[0], "finding id", INT64_MAX, &id, &error))
		return complain(invocation, OUTCOME_FAILED, "%s", error->message);

	g_autoptr(json_t) request =
		json_pack("{ss sI}", "command", "explain", "id", (json_int_t)id);
	struct client *client = client_open(invocation->config, request, &error);
	g_autoptr(json_t) answer =
		client ? client_receive(client, CLIENT_PATIENCE_MS, &error)
		       : explain_from_journal(invocation->config, id, &journal_error);
	client_close(client);
	if (!answer)
		return complain(invocation, OUTCOME_FAILED, "%s%s%s", error->message,
				journal_error ? "; and " : "",
				journal_error ? journal_error->message : "");
	if (invocation->options.json)
		print_json(invocation, answer);
	else
		print_explanation(answer);
	return OUTCOME_OK;
}
