/* sledger explain: an incident or a finding in plain lines, from the daemon or else from its
 * journal. */
#include <inttypes.h>

#include "auditor/cli/ask/explain.h"
#include "auditor/cli/ask/finding_details.h"
#include "auditor/cli/frame/commands.h"
#include "auditor/cli/frame/output.h"
#include "auditor/cli/frame/selection.h"
#include "protocol/text/time_text.h"
#include "state/base/words.h"
#include "state/observation/job_name.h"

enum {
	NAMES_SHOWN = 8
};

static void print_jobs_of(const char *label, const json_t *finding, const json_t *ids)
{
	const json_t *details = json_object_get(finding, "job_details");
	g_autoptr(GString) line = g_string_new(NULL);

	for (size_t i = 0; word_list_next(line, i, json_array_size(ids), NAMES_SHOWN); i++) {
		const json_t *owner = NULL;
		FOR_EACH_JSON (detail, details)
			if (json_equal(json_object_get(detail, "job"), json_array_get(ids, i)))
				owner = detail;
		if (owner)
			g_string_append_printf(
				line, "%s (%s%s%s)", json_get_text(owner, "slurm_id"),
				json_get_text(owner, "user"),
				json_get_text(owner, "account") ? ", " : "",
				json_get_text(owner, "account") ? json_get_text(owner, "account")
								: "");
		else
			g_string_append_printf(line, "%" JSON_INTEGER_FORMAT,
					       json_integer_value(json_array_get(ids, i)));
	}
	print_labelled(label, line->len ? line->str : NULL);
}

static void print_users(const json_t *incident, const char *key, const char *what)
{
	const json_t *users = json_object_get(incident, key);
	g_autoptr(GString) line = g_string_new(what);

	g_string_append(line, ": ");
	for (size_t i = 0; word_list_next(line, i, json_array_size(users), NAMES_SHOWN); i++)
		g_string_append(line, json_string_value(json_array_get(users, i)));
	print_labelled("Users:", json_array_size(users) ? line->str : NULL);
}

static void print_incident(const json_t *incident)
{
	const json_t *members = json_object_get(incident, "findings");
	const int64_t open = json_get_number(incident, "open");
	const int64_t listed = open ? open : json_get_number(incident, "count");

	print_line("Incident %" PRId64 ", %s, %s: %s.", json_get_number(incident, "id"),
		   json_get_text(incident, "severity"), open ? "open" : "closed",
		   json_get_text(incident, "headline"));
	for (size_t i = 0; i < MIN(json_array_size(members), NAMES_SHOWN); i++)
		print_line("%-10s %" PRId64 " %s",
			   i ? "" : "Findings:", json_get_number(json_array_get(members, i), "id"),
			   json_get_text(json_array_get(members, i), "detail"));
	if (listed > NAMES_SHOWN)
		print_line("%-10s and %" PRId64 " more; see 'sledger show findings'", "",
			   listed - NAMES_SHOWN);
	print_users(incident, "at_risk_users", "with jobs at risk");
	print_users(incident, "waiting_users", "kept waiting");
	print_line("%s", "");
}

static void print_explanation(const json_t *answer)
{
	const json_t *finding = json_array_get(json_object_get(answer, "findings"), 0);
	const json_t *explanation = json_object_get(answer, "explanation");
	const json_t *timeline = json_object_get(explanation, "timeline");
	const bool is_open = g_strcmp0(json_get_text(finding, "state"), "open") == 0;

	print_line("Finding %" PRId64 ", %s %s, %s%s: %s.", json_get_number(finding, "id"),
		   json_get_text(finding, "severity"), json_get_text(finding, "kind"),
		   json_get_text(finding, "state"), is_open ? "" : ". While it was open, it said",
		   json_get_text(finding, "detail"));
	if (json_get_flag(answer, "from_journal"))
		print_line("sledgerd does not answer. This comes from its journal file and may be "
			   "out of date.");
	print_labelled("Cause:", json_get_text(explanation, "cause"));
	g_autoptr(json_t) culprit = json_get_u32(finding, "culprit")
					    ? json_pack("[O]", json_object_get(finding, "culprit"))
					    : NULL;
	print_jobs_of("Culprit:", finding, culprit);
	print_labelled("Slurm bug:", json_get_text(explanation, "defect"));
	print_labelled("Note:", json_get_text(explanation, "cleared"));
	for (size_t i = 0; i < json_array_size(timeline); i++) {
		g_autofree char *time =
			time_text_format(json_get_number(json_array_get(timeline, i), "time"));
		print_line("%-10s %s %s", i ? "" : "Timeline:", time,
			   json_get_text(json_array_get(timeline, i), "text"));
	}
	print_labelled("At risk:", json_get_text(explanation, "risk"));
	if (is_open) {
		print_jobs_of("Its jobs:", finding, json_object_get(finding, "at_risk"));
		print_jobs_of("Waiting:", finding, json_object_get(finding, "waiting"));
	}
	print_labelled("Expect:", json_get_text(explanation, "forecast"));
	print_labelled("To do:", json_get_text(explanation, "advice"));
}

/* An incident has the id of its first finding, which may have closed before the others. */
static void print_details(const struct config *config, const json_t *answer, uint64_t id)
{
	const json_t *incident = json_object_get(answer, "incident");
	const json_t *finding = json_array_get(json_object_get(answer, "findings"), 0);
	const bool whole =
		json_get_amount(incident, "id") == id && json_get_number(incident, "count") > 1;
	const bool outlived = whole && json_get_number(incident, "open") &&
			      g_strcmp0(json_get_text(finding, "state"), "open") != 0;
	const uint64_t leading_id = json_get_amount(incident, "leading");
	g_autoptr(json_t) leading = whole && leading_id != id
					    ? finding_details_fetch(config, leading_id, false, NULL)
					    : NULL;
	const json_t *advice = json_get_path(leading, "explanation.advice");

	if (whole)
		print_incident(incident);
	print_explanation(outlived && leading ? leading : answer);
	if (!outlived && !json_equal(advice, json_get_path(answer, "explanation.advice")))
		print_labelled("Also:", json_string_value(advice));
	if (!whole && json_get_number(incident, "count") > 1)
		print_line("%-10s incident %" PRId64, "Part of:", json_get_number(incident, "id"));
}

/* People who have a job's id at hand often leave out the word "job". */
static enum outcome complain_of_id(const struct invocation *invocation, const GError *error)
{
	const char *word = invocation->words[0];
	struct job_name name;

	if (!job_name_parse(word, &name, NULL))
		return complain(invocation, OUTCOME_FAILED, "%s", error->message);
	return complain(invocation, OUTCOME_FAILED,
			"%s. If %s is a job, use 'sledger explain job %s'", error->message, word,
			word);
}

static enum outcome explain_finding(const struct invocation *invocation)
{
	g_autoptr(GError) error = NULL;
	uint64_t id = 0;

	if (!parse_id(invocation->words[0], "finding id", INT64_MAX, &id, &error))
		return complain_of_id(invocation, error);

	g_autoptr(json_t) answer = finding_details_fetch(invocation->config, id, false, &error);
	if (!answer)
		return complain_of_id(invocation, error);
	if (invocation->options.json)
		print_json(invocation, answer);
	else
		print_details(invocation->config, answer, id);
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
