/* sledger explain: one finding in plain lines, from the daemon or else from its journal. */
#include <inttypes.h>

#include "auditor/cli/commands.h"
#include "auditor/cli/dossier.h"
#include "auditor/cli/explain.h"
#include "auditor/cli/output.h"
#include "auditor/cli/selection.h"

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
	print_labelled("Cause:", json_get_text(explanation, "cause"));
	print_labelled("Defect:", json_get_text(explanation, "defect"));
	print_labelled("Cleared:", json_get_text(explanation, "cleared"));
	for (size_t i = 0; i < json_array_size(timeline); i++) {
		g_autofree char *time =
			format_time(json_get_number(json_array_get(timeline, i), "time"));
		print_line("%-10s %s %s", i ? "" : "Timeline:", time,
			   json_get_text(json_array_get(timeline, i), "text"));
	}
	print_labelled("At risk:", json_get_text(explanation, "risk"));
	print_labelled("Next:", json_get_text(explanation, "forecast"));
	print_labelled("To do:", json_get_text(explanation, "advice"));
}

static enum outcome explain_finding(const struct invocation *invocation)
{
	g_autoptr(GError) error = NULL;
	uint64_t id = 0;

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

enum outcome command_explain(const struct invocation *invocation)
{
	struct selection selection = {0};
	const bool selected = invocation->word_count && select_entity(invocation, &selection, NULL);
	g_autofree char *entity = selection.entity;

	if (selected && selection.name && names_jobs(entity))
		return explain_job(invocation, selection.name);
	if (selected && selection.name && names_nodes(entity))
		return explain_node(invocation, selection.name);
	if (selected && !selection.name && !names_jobs(entity) && !names_nodes(entity))
		return explain_finding(invocation);
	return complain(invocation, OUTCOME_FAILED,
			"explain needs a finding id, 'job ID' or 'node NAME'; see 'status'");
}
