/* Preflight's rehearsal: which copies it takes, and what their ends mean. */
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "auditor/cli/preflight/trial_run.h"
#include "protocol/conf/node_gres.h"
#include "protocol/rehearsal/overrides.h"
#include "protocol/rehearsal/stand_in_files.h"
#include "state/base/version.h"
#include "state/rehearsal/changes.h"
#include "state/rehearsal/dropouts.h"
#include "state/rehearsal/edited_files.h"
#include "state/rehearsal/edits.h"

struct rehearsing {
	struct preflight_view *view;
	struct forecast *forecast;
	struct inventory *running; /* these three may be NULL */
	json_t *cache;
	GHashTable *new_gres;
	struct trial_plan plan;
	struct trial_run runs[TRIAL_LIMIT];
};

static bool runs_with(const struct preflight_view *view, const char *key, const char *word)
{
	const char *value = view->running ? settings_get(view->running, key) : NULL;

	return value && strstr(value, word);
}

static json_t *ask_slurmdbd(const struct preflight_view *view, struct forecast *forecast)
{
	if (!runs_with(view, "AccountingStorageType", "slurmdbd"))
		return NULL;
	json_t *cache =
		live_act(&view->probed.config, inventory_ask_cache(view->running, view->file));

	if (!json_get_text(cache, "associations"))
		forecast_add_note(forecast,
				  g_strdup_printf("slurmdbd could not be read (%s), so the test "
						  "copy used slurmctld's saved list of QOS and "
						  "accounts, which can be five minutes old",
						  json_get_text(cache, "error")
							  ? json_get_text(cache, "error")
							  : "no answer"));
	return cache;
}

static bool has_gres_conf(const GArray *files)
{
	FOR_EACH_STRUCT (const struct slurm_file, file, files)
		if (file->role == FILE_OF_GRES_CONF && file->exists)
			return true;
	return false;
}

static GPtrArray *choose_stand_ins(const struct rehearsing *rehearsing)
{
	const struct preflight_view *view = rehearsing->view;
	const struct conf_set *set = preflight_scontrol(view->request) ? view->loaded : view->set;

	if (!rehearsing->running || !set)
		return g_ptr_array_new();
	g_autoptr(GHashTable) node_gres = node_gres_read(set);
	g_autoptr(GHashTable) lines = node_lines_read(set, node_gres);
	g_autoptr(GPtrArray) left_out = g_ptr_array_new();
	GPtrArray *chosen = stand_ins_choose(
		&(struct stand_in_question){
			view->live, rehearsing->running, lines, has_gres_conf(view->files),
			edited_files_have(view->files, FILE_OF_GRES_CONF, rehearsing->forecast),
			runs_with(view, "SlurmctldParameters", "enable_configless")},
		left_out);

	FOR_EACH_POINTER (const char, node, left_out)
		gap_add_name(forecast_gap(rehearsing->forecast, GAP_STAND_INS,
					  "too many different kinds of node were edited to "
					  "simulate a slurmd for each; edit fewer at a time"),
			     node);
	return chosen;
}

static void launch_run(struct rehearsing *rehearsing, uint32_t number)
{
	rehearsing->runs[number] = (struct trial_run){
		.view = rehearsing->view,
		.forecast = rehearsing->forecast,
		.trial = rehearsing->plan.trials[number],
		.running = rehearsing->running,
		.stand_ins = choose_stand_ins(rehearsing),
		.new_gres = rehearsing->new_gres,
	};
	trial_run_launch(&rehearsing->runs[number], number, rehearsing->cache);
}

/* For a copy that comes after the others have taken their change. */
static void start_late_run(struct rehearsing *rehearsing, uint32_t number)
{
	launch_run(rehearsing, number);
	trial_run_await_start(&rehearsing->runs[number]);
	trial_run_register_nodes(&rehearsing->runs[number]);
	trial_run_change(&rehearsing->runs[number]);
}

static void start_runs(struct rehearsing *rehearsing, bool with_loaded_files)
{
	const struct preflight_view *view = rehearsing->view;

	for (uint32_t i = 0; i < rehearsing->plan.count; i++)
		trial_run_clear(&rehearsing->runs[i]);
	rehearsing->plan = trials_plan((struct trial_question){
		.asked = rehearsing->forecast->asked,
		.version = view->live ? version_number(audit_facts(view->live)->version) : 0,
		.knows_loaded_files = with_loaded_files,
		.has_reconfig_flags = runs_with(view, "ReconfigFlags", "Keep"),
		.has_edits = rehearsing->forecast->edited_files->len > 0,
		.is_upgrade = view->request->slurmctld != NULL,
	});
	for (uint32_t i = 0; i < rehearsing->plan.count; i++)
		launch_run(rehearsing, i);
	for (uint32_t i = 0; i < rehearsing->plan.count; i++)
		trial_run_await_start(&rehearsing->runs[i]);
	for (uint32_t i = 0; i < rehearsing->plan.count; i++)
		trial_run_register_nodes(&rehearsing->runs[i]);
}

/* Slurm's words if a copy has ended before it took the change, as when the loaded files name a QOS
 * that has since been deleted. Otherwise NULL. */
static char *why_old_files_fail(const struct rehearsing *rehearsing)
{
	for (uint32_t i = 0; i < rehearsing->plan.count; i++) {
		const struct trial_run *run = &rehearsing->runs[i];
		if (!run->has_taken_change && run->copy->outcome == REHEARSAL_WOULD_END)
			return g_strconcat(
				"slurmctld would not start on the files that it has loaded: ",
				run->copy->reason, NULL);
	}
	return NULL;
}

static bool must_keep_time(const struct rehearsing *rehearsing)
{
	const struct preflight_view *view = rehearsing->view;
	const struct preflight_request *request = view->request;

	/* Once slurmctld would not start on these files, nothing else can change the verdict. */
	return !request->is_second_look &&
	       !forecast_has_effect(rehearsing->forecast, EFFECT_STOPS_CONTROLLER) &&
	       (preflight_scontrol(request) || request->slurmctld || !view->file ||
		!edited_files_spare_the_wait(view->files, rehearsing->forecast));
}

static void take_end(const struct trial_run *run, struct forecast *forecast)
{
	const struct rehearsal *copy = run->copy;

	forecast->triggers = run->trial.triggers;
	if (copy->outcome == REHEARSAL_IMPOSSIBLE)
		forecast_give_up(forecast, copy->reason, copy->remedy);

	else if (copy->outcome == REHEARSAL_WOULD_END && !run->has_started)
		forecast_no_start(forecast, copy->reason);
	else if (copy->outcome == REHEARSAL_WOULD_END)
		forecast_add_hazard(
			forecast, EFFECT_STOPS_CONTROLLER, NULL, NULL, "slurmctld would %s: %s",
			run->trial.kind == TRIAL_RESTART ? "start, and then die" : "die",
			copy->reason);
	else if (run->unread)
		forecast_give_up(forecast, run->unread->message,
				 "try again, and then 'sledger doctor'");
	else if (run->running)
		forecast->rehearsed |= run->trial.triggers;
}

/* The copy always gets the running controller's state, where the real one would look elsewhere. */
static void check_state_folder(const struct preflight_view *view, struct forecast *forecast)
{
	if (!forecast_edits_key(forecast, "StateSaveLocation"))
		return;
	const char *folder = settings_get(view->file, "StateSaveLocation");
	g_autofree char *path = g_build_filename(folder ? folder : "", "job_state", NULL);
	struct stat status;

	if (stat(path, &status) != 0 && errno == ENOENT)
		edits_take_empty_state_folder(view->live, folder, forecast);
}

/* What no copy can show, and what is checked without one. */
static void take_untried(const struct preflight_view *view, const struct trial_run *run,
			 struct forecast *forecast)
{
	const struct override_evidence evidence = {view->running, view->file, view->loaded != NULL};

	FOR_EACH_POINTER (const struct rehearsal_script, script, run->copy->scripts)
		if (script->problem)
			edits_take_script(script, forecast);
	if (!view->live)
		return;
	FOR_EACH_STRUCT (const struct rehearsal_override, override, run->copy->overrides)
		edits_take_override(&evidence, override->key, override->is_set, forecast);
	edits_take_unseen_keys(forecast);
	edited_files_name_untried(view->files, forecast);
	dropouts_name_unchecked(run->stand_ins,
				edited_files_have(view->files, FILE_OF_GRES_CONF, forecast),
				forecast);
	check_state_folder(view, forecast);
}

/* Has the second copy read at the same time as the first, once both have lived long enough. */
static void begin_to_read_second_copy(struct rehearsing *rehearsing)
{
	struct trial_run *second = &rehearsing->runs[1];

	if (rehearsing->plan.count < 2 || !trial_run_is_going(&rehearsing->runs[0]) ||
	    !second->reader)
		return;
	trial_run_keep_time(second);
	if (trial_run_is_going(second))
		live_reader_begin(second->reader);
}

static void finish_run(struct rehearsing *rehearsing, struct trial_run *run)
{
	const struct preflight_view *view = rehearsing->view;
	struct forecast *forecast = rehearsing->forecast;
	const bool reads_files = run->trial.kind != TRIAL_COMMAND;

	if (must_keep_time(rehearsing)) {
		trial_run_keep_time(run);
		if (run == &rehearsing->runs[0])
			begin_to_read_second_copy(rehearsing);
	}
	if (reads_files)
		edits_name_keys(forecast,
				edited_files_have(view->files, FILE_OF_SLURM_CONF, forecast));
	trial_run_judge(run);
	take_end(run, forecast);
	if (reads_files && run->copy->outcome == REHEARSAL_RUNNING && !run->unread &&
	    (run->running || !view->live))
		take_untried(view, run, forecast);
	finding_set_text(&forecast->slurmctld, g_strdup(run->copy->slurmctld));
	finding_set_text(&forecast->version, g_strdup(run->copy->version));
	forecast->saved_at = run->copy->saved_at;
}

static void hold_trials(struct rehearsing *rehearsing)
{
	struct forecast *forecast = rehearsing->forecast;

	start_runs(rehearsing, rehearsing->view->loaded != NULL);
	g_autofree char *failure = why_old_files_fail(rehearsing);

	if (failure)
		start_runs(rehearsing, false);
	if (!rehearsing->plan.count)
		forecast_give_up(
			forecast,
			failure ? failure
				: "the configuration that slurmctld last loaded is not known",
			failure ? "see 'sledger preflight --rehearse=yes'"
				: "undo the edit, or keep sledgerd running: from the next "
				  "reconfigure on, it saves the loaded files");
	for (uint32_t i = 0; i < rehearsing->plan.count; i++)
		trial_run_change(&rehearsing->runs[i]);
	if (forecast_has_effect(forecast, EFFECT_REFUSED) && trials_add_restart(&rehearsing->plan))
		start_late_run(rehearsing, 1);
	for (uint32_t i = 0; i < rehearsing->plan.count; i++) {
		struct trial_run *run = &rehearsing->runs[i];
		/* There may have been no room for a second copy beside the first. */
		if (i && forecast->basis == BASIS_REHEARSAL &&
		    run->copy->outcome == REHEARSAL_IMPOSSIBLE) {
			trial_run_clear(run);
			start_late_run(rehearsing, i);
		}
		finish_run(rehearsing, run);
		trial_run_clear(run);
	}
	if (rehearsing->plan.left_to_catalogue && forecast->rehearsed) {
		forecast->rehearsed &= ~rehearsing->plan.left_to_catalogue;
		edits_judge_reconfigure_by_catalogue(rehearsing->view->live, forecast);
	}
}

void preflight_rehearse(struct preflight_view *view, struct forecast *forecast)
{
	struct rehearsing rehearsing = {.view = view, .forecast = forecast};
	g_autoptr(GError) error = NULL;

	if (view->live && !(rehearsing.running = live_inventory(&view->probed.config, &error))) {
		forecast_give_up(forecast, error->message, "try again, and then 'sledger doctor'");
		return;
	}
	g_autoptr(json_t) cache = ask_slurmdbd(view, forecast);
	g_autoptr(GHashTable) new_gres = node_gres_read(view->set);

	rehearsing.cache = cache;
	if (view->live && !preflight_scontrol(view->request)) {
		gres_keep_edited(new_gres, view->live);
		rehearsing.new_gres = new_gres;
	}
	forecast->basis = BASIS_REHEARSAL;
	hold_trials(&rehearsing);
	inventory_destroy(rehearsing.running);
}
