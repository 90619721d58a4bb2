/* sledger repair: show the plan, ask, act, verify. The daemon does the work. */
#include "auditor/cli/client.h"
#include "auditor/cli/commands.h"
#include "auditor/cli/output.h"

static bool has_actions(const json_t *answer)
{
	const json_t *plan = json_object_get(answer, "plan");

	for (size_t i = 0; i < json_array_size(plan); i++)
		if (g_strcmp0(json_get_text(json_array_get(plan, i), "action"), "leave") != 0)
			return true;
	return false;
}

static void print_steps(const json_t *steps, const char *layout, const char *why_key)
{
	for (size_t i = 0; i < json_array_size(steps); i++) {
		g_autofree char *fields = format_fields(json_array_get(steps, i), layout);
		print_line("   %s", fields);
		print_line("      %s", json_get_text(json_array_get(steps, i), why_key));
	}
}

static void print_plan(const json_t *answer)
{
	const json_t *plan = json_object_get(answer, "plan");

	print_line(json_array_size(plan) ? "Plan:" : "Nothing to repair");
	print_steps(plan, "Action=action NodeName=?node Findings=findings", "why");
}

void print_repair_status(const struct invocation *invocation, const json_t *answer)
{
	const json_t *status = json_object_get(answer, "repair");
	const json_t *drains = json_object_get(status, "drains");
	struct record record = record_begin(invocation);

	record_line(&record, status,
		    "Repair=mode Paused=paused PausedUntil=?@paused_until PausedBy=?paused_by "
		    "LastRebuild=@last_rebuild");
	record_line(&record, status, "Standby=?standby");
	record_line(&record, status, "Stopped=?stopped");
	if (json_is_false(json_object_get(answer, "stored")))
		record_line(&record, answer, "Stored=stored");
	for (size_t i = 0; i < json_array_size(drains); i++)
		record_line(&record, json_array_get(drains, i),
			    "Drained=node FindingId=finding Objection=?objection");
	record_end(&record);
}

static enum outcome pause_or_resume(const struct invocation *invocation)
{
	const bool pause = keyword_matches(invocation->words[0], "pause", 1);
	g_autoptr(GError) error = NULL;
	uint64_t minutes = 0;

	if (!pause &&
	    (!keyword_matches(invocation->words[0], "resume", 1) || invocation->word_count > 1))
		return complain(invocation, OUTCOME_FAILED,
				"usage: repair [--dry-run] [--yes] | pause [MINUTES] | resume");
	if (invocation->options.dry_run)
		return complain(invocation, OUTCOME_FAILED,
				"--dry-run does not go with pause or resume");
	if (invocation->word_count > 1 &&
	    !parse_id(invocation->words[1], "number of minutes", UINT32_MAX, &minutes, &error))
		return complain(invocation, OUTCOME_FAILED, "%s", error->message);
	return ask_and_print(invocation,
			     json_pack("{ss sI}", "command", pause ? "pause" : "resume", "minutes",
				       (json_int_t)minutes),
			     print_repair_status);
}

/* Takes over the request. */
static json_t *ask(const struct invocation *invocation, json_t *request)
{
	g_autoptr(GError) error = NULL;
	json_t *answer = client_ask(invocation->config, request, &error);

	json_decref(request);
	if (!answer)
		complain(invocation, OUTCOME_FAILED, "%s", error->message);
	return answer;
}

static enum outcome report(const struct invocation *invocation, const json_t *answer,
			   bool plan_shown)
{
	const json_t *results = json_object_get(answer, "results");

	if (invocation->options.json) {
		print_json(invocation, answer);
	} else {
		if (!plan_shown)
			print_plan(answer);
		if (json_array_size(results))
			print_line("Result:");
		print_steps(results, "Action=action NodeName=?node Outcome=event Findings=findings",
			    "detail");
	}
	return json_get_flag(answer, "succeeded") ? OUTCOME_OK : OUTCOME_FAILED;
}

enum outcome command_repair(const struct invocation *invocation)
{
	const struct options *options = &invocation->options;

	if (invocation->word_count)
		return pause_or_resume(invocation);
	if (options->json && !options->yes && !options->dry_run)
		return complain(invocation, OUTCOME_FAILED, "with --json, give --dry-run or --yes");

	const bool at_once = options->yes && !options->dry_run;
	g_autoptr(json_t) first =
		ask(invocation, json_pack("{ss}", "command", at_once ? "repair" : "plan"));
	if (!first)
		return OUTCOME_FAILED;
	if (at_once || options->dry_run || !has_actions(first))
		return report(invocation, first, false);

	print_plan(first);
	if (!confirm("Carry this out?"))
		return complain(invocation, OUTCOME_FAILED,
				"nothing was done; answer 'y' or give --yes");
	g_autoptr(json_t) second =
		ask(invocation, json_pack("{ss sO}", "command", "repair", "digest",
					  json_object_get(first, "digest")));
	return second ? report(invocation, second, true) : OUTCOME_FAILED;
}
