/* sledger repair: show the plan, ask, act, verify. The daemon does the work. */
#include <unistd.h>

#include "auditor/cli/frame/client.h"
#include "auditor/cli/frame/commands.h"
#include "auditor/cli/frame/output.h"
#include "auditor/cli/frame/steps.h"

static void print_plan(const json_t *answer)
{
	const json_t *plan = json_object_get(answer, "plan");

	print_line(json_array_size(plan) ? "Plan:" : "Nothing to repair");
	print_planned_steps(plan);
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
	record_line(&record, status,
		    "Guard=?guard.phase GuardedBy=?guard.user Command=?guard.text");
	if (json_is_false(json_object_get(answer, "stored")))
		record_line(&record, answer, "Stored=stored");
	FOR_EACH_JSON (drain, drains)
		record_line(&record, drain, "Drained=node FindingId=finding Objection=?objection");
	record_end(&record);
}

static enum outcome pause_or_resume(const struct invocation *invocation)
{
	const bool pause = keyword_matches(invocation->words[0], "pause", 1);
	g_autoptr(GError) error = NULL;
	uint64_t minutes = 0;

	if (!pause &&
	    (!keyword_matches(invocation->words[0], "resume", 1) || invocation->word_count > 1))
		return complain(
			invocation, OUTCOME_FAILED,
			"usage: repair [--dry-run] [--shield] [--yes] | pause [MINUTES] | resume");
	if (invocation->options.dry_run || invocation->options.shield)
		return complain(invocation, OUTCOME_FAILED, "--%s does not go with pause or resume",
				invocation->options.dry_run ? "dry-run" : "shield");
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
		print_results(results, json_object_get(answer, "plan"));
	}
	return json_get_flag(answer, "succeeded") ? OUTCOME_OK : OUTCOME_FAILED;
}

static enum outcome carry_out(const struct invocation *invocation, const json_t *agreed,
			      bool shield)
{
	g_autoptr(json_t) answer =
		ask(invocation, json_pack("{ss sO sb}", "command", "repair", "digest",
					  json_object_get(agreed, "digest"), "shield", shield));

	return answer ? report(invocation, answer, true) : OUTCOME_FAILED;
}

/* A shield does harm knowingly, so a "y" that a script pipes in must not choose it. */
static bool person_takes_shield(const json_t *offer)
{
	if (!offer || !isatty(STDIN_FILENO))
		return false;
	print_line("Or, to repair now despite the risk (as with --shield):");
	print_planned_steps(json_object_get(offer, "plan"));
	return confirm("Carry out this second plan?");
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
		ask(invocation, json_pack("{ss sb}", "command", at_once ? "repair" : "plan",
					  "shield", options->shield));
	if (!first)
		return OUTCOME_FAILED;
	if (at_once || options->dry_run)
		return report(invocation, first, false);

	const json_t *offer = json_object_get(first, "shielded");
	print_plan(first);
	if (person_takes_shield(offer))
		return carry_out(invocation, offer, true);
	if (!steps_have_actions(json_object_get(first, "plan")))
		return OUTCOME_OK;
	if (!confirm(offer && isatty(STDIN_FILENO) ? "Carry out the first plan?"
						   : "Carry this out?"))
		return complain(invocation, OUTCOME_FAILED,
				"nothing was done; answer 'y' or give --yes");
	return carry_out(invocation, first, options->shield);
}
