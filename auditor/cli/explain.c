/* sledger explain: one finding in plain lines, from the daemon or else from its journal. */
#include <inttypes.h>

#include "auditor/cli/commands.h"
#include "auditor/cli/dossier.h"
#include "auditor/cli/output.h"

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
	print_part(explanation, "Defect:", "defect");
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
	uint64_t id = 0;

	if (!invocation->word_count)
		return complain(invocation, OUTCOME_FAILED,
				"explain needs a finding id; see 'show findings'");
	if (!parse_id(invocation->words[0], "finding id", INT64_MAX, &id, &error))
		return complain(invocation, OUTCOME_FAILED, "%s", error->message);

	g_autoptr(json_t) answer = dossier_fetch(invocation->config, id, false, &error);
	if (!answer)
		return complain(invocation, OUTCOME_FAILED, "%s", error->message);
	if (invocation->options.json)
		print_json(invocation, answer);
	else
		print_explanation(answer);
	return OUTCOME_OK;
}
