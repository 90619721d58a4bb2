#include "auditor/cli/preflight/trial_run.h"

#include "auditor/cli/frame/output.h"
#include "auditor/cli/frame/progress.h"
#include "auditor/common/clock.h"
#include "auditor/rehearsal/obstacle.h"
#include "protocol/json/job_request_json.h"
#include "protocol/rehearsal/job_complaints.h"
#include "state/rehearsal/changes.h"
#include "state/rehearsal/dropouts.h"
#include "state/rehearsal/edited_files.h"
#include "state/rehearsal/job_harms.h"
#include "state/rehearsal/judge.h"
#include "state/rehearsal/stand_ins.h"

enum {
	POLL_MS = 200,
	REGISTRATION_LIMIT_MS = 15000,
	/* A node that registers a second time leaves no sign of it, unless it is refused. */
	SECOND_REGISTRATION_MS = 2500,
};

static void tell_of_wait(void)
{
	print_warning("waiting for another rehearsal to end");
}

static struct inventory *read_inventory(struct trial_run *run)
{
	struct inventory *inventory = live_inventory(run->copy->copy, &run->unread);

	g_prefix_error(&run->unread, "in the test copy, ");
	if (!rehearsal_still_runs(run->copy))
		g_clear_pointer(&inventory, inventory_destroy);
	return inventory;
}

/* Returns whether none is still awaited. */
static bool take_registrations(struct trial_run *run)
{
	struct inventory *inventory = read_inventory(run);
	bool all = true;

	FOR_EACH_POINTER (struct stand_in, stand_in, inventory ? run->stand_ins : NULL) {
		const struct node_setup *node = inventory_node(inventory, stand_in->node);
		stand_in->registered = node && node->registered;
		all &= !node || node->registered || stand_in->last_words;
	}
	inventory_destroy(inventory);
	return all;
}

static void await_stand_ins(struct trial_run *run, int least_ms)
{
	const int64_t limit_ms = clock_now().steady_ms + REGISTRATION_LIMIT_MS;
	bool waiting = trial_run_is_going(run) && run->stand_ins->len &&
		       rehearsal_wake_stand_ins(run->copy) && rehearsal_live(run->copy, least_ms);

	while (waiting)
		waiting = rehearsal_live(run->copy, POLL_MS) && !take_registrations(run) &&
			  clock_now().steady_ms < limit_ms;
	run->registered_ms = clock_now().steady_ms;
}

void trial_run_launch(struct trial_run *run, uint32_t number, const json_t *cache)
{
	static const char *const reconfigure[] = {"scontrol", "reconfigure", NULL};
	struct preflight_view *view = run->view;
	const enum trial_kind kind = run->trial.kind;

	run->copy = rehearsal_launch(&(struct rehearsal_request){
		.config = view->request->config,
		.slurm_conf = view->request->slurm_conf ? view->slurm_conf : NULL,
		.slurmctld = view->request->slurmctld,
		.state_dir = view->live ? audit_facts(view->live)->state_dir : NULL,
		.waiting = tell_of_wait,
		.number = number,
		.command =
			kind == TRIAL_RECONFIGURE ? reconfigure : preflight_scontrol(view->request),
		.command_reconfigures = kind == TRIAL_RECONFIGURE,
		.loaded_root = view->loaded ? view->loaded->root : NULL,
		.cache = cache,
		.stand_ins = run->stand_ins,
		.live = (const struct audit *const *)&view->live,
	});
}

void trial_run_await_start(struct trial_run *run)
{
	rehearsal_await_start(run->copy);
	run->has_started = run->copy->outcome == REHEARSAL_RUNNING;
	run->has_taken_change = run->trial.kind == TRIAL_RESTART;
	run->changed_ms = run->copy->running_since_ms;
}

void trial_run_register_nodes(struct trial_run *run)
{
	if (trial_run_is_going(run) && !run->copy->has_slurmd && run->stand_ins->len) {
		dropouts_do_without_stand_ins(run->stand_ins, REMEDY_SLURMD, run->forecast);
		g_ptr_array_set_size(run->stand_ins, 0);
	}
	await_stand_ins(run, 0);
}

static void take_command(struct trial_run *run)
{
	const int64_t old_start_ms = run->copy->running_since_ms;
	g_autofree char *refusal = NULL;

	if (run->trial.kind == TRIAL_COMMAND && !(run->before_command = read_inventory(run)))
		return;
	run->has_taken_change = true;
	const bool lives = rehearsal_take_command(run->copy, &refusal);

	run->changed_ms = run->registered_ms = clock_now().steady_ms;
	if (lives && refusal)
		forecast_add_hazard(run->forecast, EFFECT_REFUSED, NULL, NULL,
				    "scontrol would fail: %s", refusal);
	/* It has not taken the new files, and the probe may refuse them as scontrol has. */
	if (run->trial.kind == TRIAL_RECONFIGURE && refusal)
		run->running = NULL;
	else if (run->trial.kind == TRIAL_RECONFIGURE)
		await_stand_ins(run, run->copy->running_since_ms == old_start_ms
					     ? SECOND_REGISTRATION_MS
					     : 0);
}

/* One read of the copy. Its `after.inventory` is NULL if that has failed. */
static struct rehearsed read_copy(struct trial_run *run)
{
	if (!run->reader)
		run->reader = live_reader_open(run->copy->copy);

	const struct audit *audit = live_reader_read(run->reader, &run->unread);

	g_prefix_error(&run->unread, "in the test copy, ");
	const struct inventory *inventory =
		rehearsal_still_runs(run->copy) && audit ? read_inventory(run) : NULL;
	g_autoptr(GPtrArray) log = rehearsal_log(run->copy);

	return (struct rehearsed){
		.before = {run->view->live,
			   run->before_command ? run->before_command : run->running, NULL, false},
		.after = {audit, inventory, run->new_gres, false},
		.began_at = run->copy->began_at,
		.read_request = job_request_from_text,
		.saved_at = run->copy->saved_at,
		.gres_types_edited = forecast_edits_key(run->forecast, "GresTypes"),
		.started = job_starts_find(log),
		.started_down = down_nodes_find(log),
	};
}

static void forget_read(const struct rehearsed *rehearsed)
{

	inventory_destroy((struct inventory *)rehearsed->after.inventory);
	g_hash_table_unref(rehearsed->started);
	g_hash_table_unref(rehearsed->started_down);
}

void trial_run_change(struct trial_run *run)
{
	run->forecast->triggers = run->trial.triggers;
	if (trial_run_is_going(run) && !run->has_taken_change)
		take_command(run);
	if (!trial_run_is_going(run))
		return;
	const struct rehearsed rehearsed = read_copy(run);

	if (rehearsed.after.inventory) {
		if (run->before_command)
			changes_of_settings(run->before_command->settings,
					    rehearsed.after.inventory->settings, run->forecast);
		judge_change(&rehearsed, run->forecast);
	}
	forget_read(&rehearsed);
}

void trial_run_keep_time(struct trial_run *run)
{
	const int64_t ends_ms =
		trial_ends_ms(run->copy->running_since_ms, run->changed_ms, run->registered_ms);
	const int64_t left_ms = ends_ms - clock_now().steady_ms;
	struct progress progress = progress_begin("Rehearsing", (uint64_t)MAX(left_ms, 0));

	if (trial_run_is_going(run) && !run->forecast->kept_time && !run->view->request->is_quiet)
		print_warning("rehearsing on a test copy of slurmctld; it takes about %d s until "
			      "its scheduler and its check of time limits have run",
			      (int)(MAX(left_ms, 0) / SECOND_MS));
	while (trial_run_is_going(run) && clock_now().steady_ms < ends_ms &&
	       rehearsal_live(run->copy, POLL_MS))
		progress_advance(&progress, MIN(POLL_MS, progress.total - progress.done));
	progress_end(&progress);
	run->forecast->kept_time |= trial_run_is_going(run);
}

static bool read_live_again(struct trial_run *run, struct rehearsed *rehearsed)
{
	struct audit *later = live_audit_run(&run->view->probed.config, &run->unread);

	if (!later)
		return false;
	audit_destroy(run->view->live);
	rehearsed->before.audit = run->view->live = later;
	return true;
}

void trial_run_judge(struct trial_run *run)
{
	struct forecast *forecast = run->forecast;
	uint32_t registered = 0;

	forecast->triggers = run->trial.triggers;
	if (!trial_run_is_going(run) || !rehearsal_live(run->copy, 0))
		return;
	struct rehearsed rehearsed = read_copy(run);

	if (rehearsed.after.inventory && (!job_harms_need_later_read(&rehearsed, forecast) ||
					  read_live_again(run, &rehearsed))) {
		g_autoptr(GPtrArray) log = rehearsal_log(run->copy);
		g_autoptr(GHashTable) complaints = job_complaints_find(log);
		rehearsed.complaints = complaints;
		if (edited_files_have(run->view->files, FILE_OF_TOPOLOGY, forecast))
			rehearsed.topology_complaint = topology_complaint_find(log);
		judge_harm(&rehearsed, run->stand_ins, forecast);
	}
	forget_read(&rehearsed);
	FOR_EACH_POINTER (const struct stand_in, stand_in, run->stand_ins)
		registered += stand_in->registered;
	forecast->stand_ins = MAX(forecast->stand_ins, registered);
}

void trial_run_clear(struct trial_run *run)
{
	g_clear_pointer(&run->reader, live_reader_close);
	g_clear_pointer(&run->copy, rehearsal_destroy);
	g_clear_pointer(&run->stand_ins, g_ptr_array_unref);
	g_clear_pointer(&run->before_command, inventory_destroy);
	g_clear_error(&run->unread);
}
