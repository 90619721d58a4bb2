/* sledger guard: rehearse, have the nodes at risk drained, run the admin's command, and audit.
 *
 * The question can wait at a terminal for an hour, and the cluster and its files move on:
 *
 *   guard  rehearses, shows its plan, and asks
 *   user   submits a job to the partition that the edit removes; or a deployment rewrites a file
 *   admin  says yes
 *
 * So with the nodes drained it rehearses again, then has the daemon look once more, then reads the
 * files once more, and starts the command only while that look is fresh. The daemon's side is in
 * state/repair/guard_work.h. */
#include <stdio.h>

#include "auditor/cli/frame/client.h"
#include "auditor/cli/frame/commands.h"
#include "auditor/cli/frame/output.h"
#include "auditor/cli/frame/steps.h"
#include "auditor/cli/preflight/cluster_watch.h"
#include "auditor/cli/preflight/guard_link.h"
#include "auditor/cli/preflight/guard_report.h"
#include "auditor/cli/preflight/guarded_command.h"
#include "auditor/cli/preflight/preflight.h"
#include "auditor/cli/preflight/preflight_view.h"
#include "auditor/common/clock.h"
#include "state/base/error.h"
#include "state/hazards/hazard.h"
#include "state/rehearsal/judge.h"
#include "state/summary/guarded_changes.h"

#define USAGE "guard [--yes] [--force] [--dry-run] [--timeout=SECONDS] [--watch=SECONDS] -- COMMAND"

enum {
	DEFAULT_TIMEOUT_SECONDS = 180,
	DEFAULT_WATCH_SECONDS = 30, /* slurmctld checks time limits this often */
	FORECAST_LIFE_MS = 60000,   /* after which a second look takes the whole rehearsal again */
	PLAN_TRIES = 6,             /* while a node at risk is silent */
	PLAN_PAUSE_US = 2000000,
	DRAINS_PATIENCE_MS = 600000,
	CLEARANCE_PATIENCE_MS = 60000,
	CLEARANCE_LIFE_MS = 2000,
	CLEARANCE_TRIES = 3,
	/* Beyond the limits of the daemon, which gives up first. */
	AUDIT_MARGIN_MS = 600000,
};

/* docs/reference/guard.md says what each means. */
enum guard_exit {
	GUARD_EXIT_OK,
	GUARD_EXIT_SURPRISE,
	GUARD_EXIT_REFUSED,
	GUARD_EXIT_UNKNOWN,
	GUARD_EXIT_COMMAND_FAILED,
	GUARD_EXIT_COMMAND_HUNG,
	GUARD_EXIT_CONTROLLER_DOWN,
	GUARD_EXIT_UNAUDITED,
};

struct guarding {
	const struct invocation *invocation;
	struct guarded_command command;
	struct guard_request request;
	struct forecast *forecast;
	int64_t forecast_ms; /* when that was made */
	int64_t watch_seconds;
	bool was_declined; /* by the admin, at the question */
	uint64_t id;       /* that sledgerd gave the guard; 0 until then */
	struct guard_link *link;
	struct cluster_watch *watch;
	struct command_result result;
	enum watch_end watch_end;
	struct forecast *aftermath; /* NULL unless the cluster was read after the command */
	json_t *document;           /* for --json */
};

static bool speaks(const struct guarding *guarding)
{
	return !guarding->invocation->options.json && !guarding->invocation->options.quiet;
}

/* The last word, which always says whether the command was run. */
static enum guard_exit G_GNUC_PRINTF(3, 4)
	conclude(const struct guarding *guarding, enum guard_exit status, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *message = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	json_set_text(guarding->document, "message", message);
	if (status == GUARD_EXIT_UNKNOWN)
		json_object_set_new(guarding->document, "error",
				    json_pack("{so}", "message", json_text(message)));
	if (status != GUARD_EXIT_OK)
		print_warning("%s", message);
	else if (speaks(guarding))
		print_line("OK: %s", message);
	return status;
}

static enum guard_exit refrain(const struct guarding *guarding, enum guard_exit status,
			       const char *why)
{
	return conclude(guarding, status, "the command was not run: %s", why);
}

static enum guard_exit refuse(const struct guarding *guarding, const char *why)
{
	const struct forecast *forecast = guarding->forecast;

	if (forecast->edited_files->len && speaks(guarding))
		print_line("The edit is still on disk, and the next restart would load it.%s%s",
			   forecast->loaded_folder
				   ? " A copy of the files from before the edit is in "
				   : "",
			   forecast->loaded_folder ? forecast->loaded_folder : "");
	return conclude(guarding, GUARD_EXIT_REFUSED,
			"the command was not run: %s; --force overrides this", why);
}

static struct forecast *rehearse(const struct guarding *guarding, GError **error)
{
	return preflight_run(
		&(struct preflight_request){
			.config = guarding->invocation->config,
			.when = REHEARSE_IF_POSSIBLE,
			.slurmctld = guarding->command.scontrol
					     ? NULL
					     : guarding->invocation->options.slurmctld,
			.command = &guarding->command,
			.is_second_look =
				guarding->forecast &&
				clock_now().steady_ms - guarding->forecast_ms < FORECAST_LIFE_MS,
			.is_quiet = !speaks(guarding)},
		error);
}

/* sledgerd waits for a hazard that passes by itself, and the guard's own are only its drains. */
static bool must_be_agreed_to(const struct finding *hazard)
{
	return !hazard_is_of_guard(hazard) && !hazard_passes(hazard);
}

static void note_risks(const struct guarding *guarding)
{
	GHashTable *risks = guarding->request.threat.rehearsed;

	FOR_EACH_POINTER (const struct finding, hazard, guarding->forecast->hazards) {
		const enum hazard_effect effect = hazard->hazard.effect;
		if (must_be_agreed_to(hazard) &&
		    (effect == EFFECT_MISCOUNTS || effect == EFFECT_OVERCOMMITS) &&
		    risks_get(risks, hazard->node) != RISK_SHIELDED)
			risks_set(risks, hazard->node,
				  hazard_needs_drain(hazard) ? RISK_SHIELDED : RISK_ACCEPTED);
	}
}

static const struct finding *find_new_hazard(const struct guarding *guarding,
					     const struct forecast *now)
{
	FOR_EACH_POINTER (const struct finding, hazard, now->hazards)
		if (must_be_agreed_to(hazard) && !forecast_covers(guarding->forecast, hazard))
			return hazard;
	return NULL;
}

static bool files_are_unchanged(const struct guarding *guarding, GError **error)
{
	g_autofree char *fingerprint = preflight_fingerprint(guarding->invocation->config);

	return g_strcmp0(fingerprint, guarding->forecast->fingerprint) == 0 ||
	       fail(error, "the configuration has been edited since the plan was made");
}

static bool hazards_are_unchanged(const struct guarding *guarding, GError **error)
{
	g_autoptr(owned_forecast) now = rehearse(guarding, error);

	if (!now)
		return false;
	const struct finding *hazard = find_new_hazard(guarding, now);
	const char *objection =
		forecast_objection(guarding->forecast) ? NULL : forecast_objection(now);
	if (hazard)
		fail(error, "a new risk has appeared: %s", hazard->detail);
	else if (objection)
		fail(error, "on a second look, %s; run guard again for the details", objection);
	return !hazard && !objection;
}

static bool is_in_phase(const json_t *report, enum guard_phase phase)
{
	return g_strcmp0(json_get_text(report, "phase"), guard_phase_names[phase]) == 0;
}

static bool has_drained(const json_t *report)
{
	return !is_in_phase(report, GUARD_DRAINING);
}

static bool has_decided(const json_t *report)
{
	return json_get_flag(report, "cleared") || json_get_text(report, "objection");
}

static bool has_decided_or_waits(const json_t *report)
{
	return has_decided(report) || json_get_text(report, "waiting_for");
}

static bool is_complete(const json_t *report)
{
	return json_get_flag(report, "complete");
}

static bool await_drains(const struct guarding *guarding, GError **error)
{
	g_autoptr(json_t) report = guard_link_await(guarding->link, GUARD_WORD_ALIVE, has_drained,
						    DRAINS_PATIENCE_MS, error);

	if (report && speaks(guarding))
		guard_print_results(report, "drain");
	(void)fflush(stdout);
	return report != NULL;
}

static json_t *await_decision(const struct guarding *guarding, GError **error)
{
	g_autoptr(json_t) report = guard_link_await(
		guarding->link, GUARD_WORD_RUN, has_decided_or_waits, CLEARANCE_PATIENCE_MS, error);

	if (!report || has_decided(report))
		return g_steal_pointer(&report);
	if (speaks(guarding))
		print_line("Waiting for this risk to end: %s",
			   json_get_text(report, "waiting_for"));
	(void)fflush(stdout);
	return guard_link_await(
		guarding->link, GUARD_WORD_RUN, has_decided,
		guarding->request.timeout_seconds * SECOND_MS + CLEARANCE_PATIENCE_MS, error);
}

/* Nothing that can block may come between this and the start of the command. */
static bool await_clearance(const struct guarding *guarding, GError **error)
{
	for (int i = 0; i < CLEARANCE_TRIES; i++) {
		g_autoptr(json_t) report = await_decision(guarding, error);
		if (!report)
			return false;
		if (json_get_text(report, "objection"))
			return fail(error, "%s", json_get_text(report, "objection"));
		if (!files_are_unchanged(guarding, error))
			return false;
		if (!i && speaks(guarding))
			print_line("Running: %s", guarding->command.text);
		(void)fflush(stdout);
		if (guard_link_report_age_ms(guarding->link) <= CLEARANCE_LIFE_MS)
			return true;
	}
	return fail(error, "sledger could not get a recent enough view of the cluster");
}

/* Tells the daemon, and shows what it has found and done. NULL with the reason if it does not. */
static json_t *finish(const struct guarding *guarding, bool ran, GError **error)
{
	json_t *report = guard_link_await(
		guarding->link, ran ? GUARD_WORD_ENDED : GUARD_WORD_CANCELLED, is_complete,
		3 * guarding->request.timeout_seconds * SECOND_MS + AUDIT_MARGIN_MS, error);

	if (report)
		json_object_set(guarding->document, "guard", report);
	if (report && speaks(guarding))
		guard_print_audit(report);
	if (report && !guarding->invocation->options.json)
		guard_print_drains(report);
	if (!report)
		print_warning("%s; sledgerd finishes the guard by itself, and 'sledger drains' "
			      "shows any node that is still drained",
			      (*error)->message);
	return report;
}

static enum guard_exit judge(const struct guarding *guarding, const json_t *report)
{
	const struct command_result *result = &guarding->result;
	const char *hurt = guarding->aftermath
				   ? judge_aftermath(guarding->aftermath, guarding->forecast)
				   : NULL;
	const char *surprise =
		guard_surprise(guard_report_aftermath(report),
			       guarding->command.recognised && !guarding->command.scontrol);

	if (json_get_flag(report, "controller_lost") && result->end != COMMAND_NOT_STARTED)
		return conclude(guarding, GUARD_EXIT_CONTROLLER_DOWN,
				"the command %s, and the controller has not come back; see its log",
				result->how);
	if (guarding->watch_end == WATCH_CONTROLLER_LOST ||
	    guarding->watch_end == WATCH_CONTROLLER_RESTARTED)
		return conclude(
			guarding, GUARD_EXIT_CONTROLLER_DOWN,
			"the command %s, and then the controller %s; see its log", result->how,
			guarding->aftermath ? "ended and was started again" : "stopped answering");
	if (result->end != COMMAND_SUCCEEDED)
		return conclude(guarding,
				result->end == COMMAND_TIMED_OUT ? GUARD_EXIT_COMMAND_HUNG
								 : GUARD_EXIT_COMMAND_FAILED,
				"the command %s", result->how);
	if (!json_object_get(report, "audit") || !guarding->aftermath)
		return conclude(guarding, GUARD_EXIT_UNAUDITED,
				"the command was run, but its result could not be checked; run "
				"'sledger check'");
	if (surprise || hurt)
		return conclude(guarding, GUARD_EXIT_SURPRISE, "the command was run, but %s",
				surprise ? surprise : hurt);
	if (guarding->watch_end == WATCH_INTERRUPTED)
		return conclude(
			guarding, GUARD_EXIT_UNAUDITED,
			"the command was run, but watching the cluster afterwards was interrupted");
	const size_t drains = json_array_size(json_object_get(report, "drains"));
	g_autofree char *left =
		g_strdup_printf("; %zu node%s drained", drains, drains == 1 ? " stays" : "s stay");
	return conclude(guarding, GUARD_EXIT_OK, "the command was run, and %s%s",
			json_array_size(json_get_path(report, "audit.foretold")) ||
					guarding->aftermath->hazards->len
				? "did harm that was predicted, but no other"
				: "the check afterwards found no new harm",
			drains ? left : "");
}

static bool begin_watch(struct guarding *guarding, GError **error)
{
	guarding->watch = cluster_watch_begin(
		(struct cluster_watch_plan){guarding->invocation->config, guarding->forecast,
					    guarding->command.recognised, guarding->watch_seconds},
		guarding->request.force ? NULL : error);
	return guarding->watch || guarding->request.force;
}

static void watch_cluster(struct guarding *guarding, int64_t began_at, int64_t ended_at)
{
	if (guarding->watch_seconds && speaks(guarding))
		print_line("Watching jobs and nodes for %" G_GINT64_FORMAT " s",
			   guarding->watch_seconds);
	(void)fflush(stdout);
	guarding->watch_end =
		cluster_watch_finish(guarding->watch, began_at, ended_at, &guarding->aftermath);
	if (!guarding->aftermath)
		return;
	json_object_set_new(guarding->document, "aftermath",
			    aftermath_to_json(guarding->aftermath));
	if (speaks(guarding))
		aftermath_print(guarding->invocation, guarding->aftermath);
}

static enum guard_exit run_shielded(struct guarding *guarding)
{
	g_autoptr(GError) obstacle = NULL;
	g_autoptr(GError) error = NULL;
	const bool ready =
		await_drains(guarding, &obstacle) && files_are_unchanged(guarding, &obstacle) &&
		hazards_are_unchanged(guarding, &obstacle) && begin_watch(guarding, &obstacle);

	if (!ready || !await_clearance(guarding, &obstacle)) {
		json_decref(finish(guarding, false, &error));
		return refrain(guarding, GUARD_EXIT_REFUSED, obstacle->message);
	}
	const int64_t began_at = moment_seconds(clock_now());

	guarding->result =
		guarded_command_run(&guarding->command, guarding->request.timeout_seconds,
				    guarding->invocation->options.json);

	const int64_t ended_at = moment_seconds(clock_now());
	const bool ran = guarding->result.end != COMMAND_NOT_STARTED;
	if (ran && speaks(guarding))
		print_line("The command %s; waiting for the controller and the nodes",
			   guarding->result.how);
	(void)fflush(stdout);
	g_autoptr(json_t) report = finish(guarding, ran, &error);

	if (json_object_get(report, "audit") && guarding->watch)
		watch_cluster(guarding, began_at, ended_at);
	return judge(guarding, report);
}

static enum guard_exit begin(struct guarding *guarding, const char *digest)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(json_t) begun = guard_link_request(guarding->invocation->config,
						     &guarding->request, digest, &error);

	if (!begun)
		return refrain(guarding,
			       client_was_refused(error, "plan_changed") ? GUARD_EXIT_REFUSED
									 : GUARD_EXIT_UNKNOWN,
			       error->message);
	interruptions_catch();
	guarding->id = json_get_amount(begun, "id");
	guarding->link = guard_link_create(guarding->invocation->config, guarding->id);
	const enum guard_exit status = run_shielded(guarding);
	guard_link_destroy(guarding->link);
	interruptions_release();
	return status;
}

static void print_forecast(const struct guarding *guarding)
{
	const struct forecast *forecast = guarding->forecast;

	preflight_print(guarding->invocation, forecast);
	if (forecast->basis != BASIS_REHEARSAL)
		print_line("The command was not tried on a test copy of slurmctld, so only harm "
			   "from known Slurm bugs is predicted");
	else if (!guarding->invocation->options.slurmctld &&
		 rebuild_kinds_have(guarding->command.triggers, REBUILD_RESTART))
		print_line(
			"If the command starts a slurmctld other than %s, name it with --slurmctld",
			forecast->slurmctld);
	if (forecast->hazards->len && !forecast_objection(forecast))
		print_line(
			"No job would end, so you may accept this harm. guard prevents it only on "
			"nodes that the plan below drains.");
	if (!guarding->command.recognised)
		print_line("This command is not recognised as a restart of slurmctld or a plain "
			   "scontrol command. guard treats it as a reconfigure or restart, and "
			   "cannot predict anything else that it does or edits.");
}

static void print_plan(const struct guarding *guarding, const json_t *plan)
{
	print_line("Plan:");
	print_planned_steps(plan);
	print_line("   Action=run TimeLimitSeconds=%" G_GINT64_FORMAT,
		   guarding->request.timeout_seconds);
	print_line("      %s", guarding->command.text);
	print_line("   Action=audit");
	print_line("      wait for slurmctld and the nodes, check all counters, and lift any drain "
		   "of sledger's that is no longer needed");
	print_line("   Action=watch TimeLimitSeconds=%" G_GINT64_FORMAT, guarding->watch_seconds);
	print_line("      compare jobs and nodes with how they were before");
}

static const json_t *find_exposure(const json_t *answer)
{
	const json_t *plan = json_object_get(answer, "plan");

	FOR_EACH_JSON (item, plan)
		if (g_strcmp0(json_get_text(item, "risk"), risk_names[RISK_EXPOSED]) == 0)
			return item;
	return NULL;
}

static json_t *ask_for_plan(const struct guarding *guarding, GError **error)
{
	for (int tries = 1;; tries++, g_usleep(PLAN_PAUSE_US)) {
		json_t *answer = guard_link_request(guarding->invocation->config,
						    &guarding->request, NULL, error);
		if (tries == PLAN_TRIES || !json_get_flag(find_exposure(answer), "for_now"))
			return answer;
		json_decref(answer);
	}
}

static enum guard_exit plan_and_ask(struct guarding *guarding)
{
	const struct options *options = &guarding->invocation->options;
	g_autoptr(GError) error = NULL;

	note_risks(guarding);
	g_autoptr(json_t) answer = ask_for_plan(guarding, &error);
	if (!answer)
		return refrain(guarding, GUARD_EXIT_UNKNOWN, error->message);

	json_t *plan = json_object_get(answer, "plan");
	const char *objection = forecast_objection(guarding->forecast);
	objection = objection ? objection : json_get_text(find_exposure(answer), "why");
	json_object_set(guarding->document, "plan", plan);
	if (speaks(guarding) || (!options->json && !options->yes))
		print_plan(guarding, plan);
	if (objection && !options->force)
		return refuse(guarding, objection);
	if (objection)
		print_warning("--force is given, though %s", objection);
	if (options->dry_run)
		return conclude(guarding, GUARD_EXIT_OK, "this was a dry run, so nothing was done");
	guarding->was_declined = !options->yes && !confirm("Carry this out?");
	if (guarding->was_declined)
		return refrain(guarding, GUARD_EXIT_REFUSED, "answer 'y' or give --yes");
	return begin(guarding, json_get_text(answer, "digest"));
}

static bool read_arguments(struct guarding *guarding, GError **error)
{
	const struct invocation *invocation = guarding->invocation;
	const struct options *options = &invocation->options;
	guint64 timeout = DEFAULT_TIMEOUT_SECONDS;
	guint64 watch = DEFAULT_WATCH_SECONDS;

	/* Without the dashes, the command's options would be taken for ours. */
	if (!invocation->word_count || invocation->word_count != invocation->words_after_dashes)
		return fail(error, "usage: " USAGE);
	if (options->json && !options->yes && !options->dry_run)
		return fail(error, "with --json, give --dry-run or --yes");
	if (options->timeout && !g_ascii_string_to_unsigned(options->timeout, 10, 1,
							    GUARD_TIMEOUT_LIMIT, &timeout, NULL))
		return fail(error, "--timeout takes from 1 to %d seconds, not '%.60s'",
			    GUARD_TIMEOUT_LIMIT, options->timeout);
	if (options->watch &&
	    !g_ascii_string_to_unsigned(options->watch, 10, 0, GUARD_TIMEOUT_LIMIT, &watch, NULL))
		return fail(error, "--watch takes from 0 to %d seconds, not '%.60s'",
			    GUARD_TIMEOUT_LIMIT, options->watch);
	if (!guarded_command_init(&guarding->command, invocation->words, error))
		return false;
	guarding->request.command = guarding->command.text;
	guarding->request.threat.triggers = guarding->command.triggers;
	guarding->request.timeout_seconds = (int64_t)timeout;
	guarding->request.force = options->force;
	guarding->watch_seconds = (int64_t)watch;
	return true;
}

/* Before a rehearsal, which takes a while on a large cluster. */
static bool daemon_answers(const struct config *config, GError **error)
{
	g_autoptr(json_t) request = json_pack("{ss}", "command", "ping");
	g_autoptr(json_t) answer = client_ask(config, request, error);

	return answer != NULL;
}

static enum guard_exit guard(struct guarding *guarding)
{
	const struct invocation *invocation = guarding->invocation;
	g_autoptr(GError) error = NULL;

	if (!read_arguments(guarding, &error))
		return conclude(guarding, GUARD_EXIT_UNKNOWN, "%s", error->message);
	if (!daemon_answers(invocation->config, &error) ||
	    !(guarding->forecast = rehearse(guarding, &error)))
		return refrain(guarding, GUARD_EXIT_UNKNOWN, error->message);
	guarding->forecast_ms = clock_now().steady_ms;
	if (!guarding->forecast->catalogue_was_chosen && !invocation->options.slurmctld)
		preflight_leave_verdict(invocation->config, guarding->forecast);
	json_object_set_new(guarding->document, "preflight", preflight_to_json(guarding->forecast));
	if (speaks(guarding))
		print_forecast(guarding);

	const char *objection = forecast_objection(guarding->forecast);
	return objection && !invocation->options.force ? refuse(guarding, objection)
						       : plan_and_ask(guarding);
}

static json_t *command_to_json(const struct guarding *guarding)
{
	const struct command_result *result = &guarding->result;

	return json_pack("{so sb ss so}", "text", json_text(guarding->command.text), "recognised",
			 guarding->command.recognised, "end", command_end_names[result->end],
			 "exit_status",
			 result->exit_status < 0 ? json_null() : json_integer(result->exit_status));
}

/* For `sledger summary`. The exit status does not depend on whether sledgerd takes it. */
static void record_outcome(const struct guarding *guarding, enum guard_exit status)
{
	enum change_outcome outcome = CHANGE_FAILED;

	if (status == GUARD_EXIT_UNKNOWN || guarding->invocation->options.dry_run ||
	    guarding->was_declined)
		return;
	if (guarding->result.end == COMMAND_NOT_RUN)
		outcome = CHANGE_REFUSED;
	else if (guarding->result.end == COMMAND_SUCCEEDED)
		outcome = CHANGE_MADE;

	g_autoptr(json_t) request = json_pack(
		"{ss sI ss so sO}", "command", "guard_outcome", "id", (json_int_t)guarding->id,
		"outcome", change_outcome_names[outcome], "text", json_text(guarding->command.text),
		"message", json_object_get(guarding->document, "message"));

	json_decref(client_ask(guarding->invocation->config, request, NULL));
}

enum outcome command_guard(const struct invocation *invocation)
{
	g_autoptr(json_t) document = json_object();
	g_autoptr(GHashTable) risks = risks_create();
	struct guarding guarding = {.invocation = invocation,
				    .request = {.threat = {.rehearsed = risks}},
				    .result = {.exit_status = -1},
				    .document = document};
	const enum guard_exit status = guard(&guarding);

	record_outcome(&guarding, status);
	json_object_set_new(document, "command", command_to_json(&guarding));
	json_set_number(document, "status", status);
	if (invocation->options.json)
		print_json(invocation, document);
	/* An output that has broken must not turn the status into one that says "not run". */
	if (guarding.result.end != COMMAND_NOT_RUN && (fflush(stdout) != 0 || ferror(stdout))) {
		perror("sledger: standard output");
		clearerr(stdout);
	}
	g_free(guarding.result.how);
	forecast_destroy(guarding.forecast);
	forecast_destroy(guarding.aftermath);
	cluster_watch_destroy(guarding.watch);
	guarded_command_clear(&guarding.command);
	return (enum outcome)status;
}
