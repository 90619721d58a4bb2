#include "state/repair/guard_work.h"

#include "state/hazards/hazard.h"

enum {
	/* For a CLI that is alive but never asks to run. Enough to rehearse a large cluster. */
	DRAINED_LIMIT_MS = 900000,
	/* `systemctl reload` returns before slurmctld has begun. */
	REBUILD_GRACE_MS = 10000,
	/* A slurmd registers anew a moment after a reconfigure, and may be invalid only then. */
	QUIET_MS = 3000,
	REGISTRATION_LIMIT_MS = 60000,
	PASSING_HAZARD_LOOK_MS = 500,
	LEAST_PATIENCE_MS = 10000,
	LONGEST_LOOK_GAP_MS = 10000,
	REPORT_KEPT_MS = 600000,
};

static int64_t now_ms(const struct repair_machine *machine)
{
	return machine->situation->now.steady_ms;
}

static int64_t phase_age_ms(const struct repair_machine *machine)
{
	return now_ms(machine) - machine->watch.phase_began_ms;
}

static int64_t timeout_ms(const struct repair_machine *machine)
{
	return machine->memory.guard->timeout_seconds * SECOND_MS;
}

/* Each phase starts with no look pending and no permission to run the command. */
static void enter_phase(struct repair_machine *machine, enum guard_phase phase)
{
	struct guard *guard = machine->memory.guard;

	guard->phase = phase;
	machine->watch.phase_began_ms = now_ms(machine);
	machine->watch.next_look_ms = machine->watch.cleared_ms = 0;
	work_store(machine);
	machine->effects.guard_moved(machine->effects.context, guard);
}

/* Withdraws any permission to run the command, for good. The first reason is kept. */
static void forbid_command(struct repair_machine *machine, const char *why)
{
	struct guard *guard = machine->memory.guard;

	machine->watch.cleared_ms = 0;
	if (!guard->objection)
		guard->objection = g_strdup(why);
	work_store(machine);
}

/* Closes the findings that open_own_hazard() made: they last only until the command is over. */
static void close_own_hazards(const struct repair_machine *machine)
{
	g_autoptr(GPtrArray) hazards = hazards_triggered(machine->audit, ANY_REBUILD);

	FOR_EACH_POINTER (struct finding, hazard, hazards)
		if (hazard_is_of_guard(hazard))
			findings_close(audit_findings(machine->audit), hazard,
				       "the guard is no longer waiting for its command",
				       moment_seconds(machine->situation->now));
}

/* Opens a finding for a drain that only the rehearsal calls for. Every drain needs one, to tell an
 * admin who comes across it why it is there. */
static void open_own_hazard(const struct repair_machine *machine, struct repair_step *step)
{
	const struct guard *guard = machine->memory.guard;
	struct finding *hazard = finding_create(FINDING_HAZARD, step->node, NULL, GUARD_SUBJECT);

	hazard->confirmed = true;
	hazard->hazard.triggers = guard->triggers ? guard->triggers : REBUILD_BIT(REBUILD_OTHER);
	hazard->detail = g_strdup_printf("a rehearsal of '%s' on a test copy of slurmctld shows "
					 "that %s would be miscounted or overcommitted",
					 guard->command, step->node);
	findings_open(audit_findings(machine->audit), hazard,
		      moment_seconds(machine->situation->now));
	g_array_append_val(step->findings, hazard->id);
}

/* Resets what is known of the guard outside the journal, and starts its timers now. The array of
 * results is emptied and used again. */
static void start_watching(struct repair_machine *machine)
{
	g_ptr_array_set_size(machine->watch.results, 0);
	g_free(machine->watch.waiting_for);
	machine->watch = (struct guard_watch){.results = machine->watch.results,
					      .phase_began_ms = now_ms(machine),
					      .heard_ms = now_ms(machine),
					      .rebuilt_ms = now_ms(machine),
					      .known_nodes = UINT32_MAX};
}

void guard_begin(struct repair_machine *machine)
{
	struct work *work = &machine->work;
	struct guard *guard = g_steal_pointer(&work->proposed);
	const struct guard *last = machine->memory.guard;

	g_assert(!guard_is_active(last));
	/* The clock makes the id unique even when the last guard has been forgotten. */
	guard->id = MAX((uint64_t)machine->situation->now.wall_ms, last ? last->id + 1 : 1);
	guard_destroy(machine->memory.guard);
	machine->memory.guard = guard;
	risks_take_plan(guard->risks, work->plan);
	guard_note_baseline(guard, machine->audit, moment_seconds(machine->situation->now));
	start_watching(machine);
	FOR_EACH_POINTER (struct repair_step, step, work->plan)
		if (step->action == ACTION_DRAIN && !step->findings->len)
			open_own_hazard(machine, step);
	enter_phase(machine, GUARD_DRAINING);
	work_answer(machine, guard->id);
	work_carry_out(machine);
}

void guard_resume(struct repair_machine *machine)
{
	const struct guard *guard = machine->memory.guard;

	start_watching(machine);
	machine->watch.committed = guard && guard->phase == GUARD_RUNNING;
	if (!guard_is_active(guard) || guard->phase == GUARD_LIFTING)
		close_own_hazards(machine);
}

static bool awaits_command(const struct guard *guard)
{
	return guard->phase == GUARD_DRAINING || guard->phase == GUARD_DRAINED ||
	       guard->phase == GUARD_RUNNING;
}

/* `ran` is true if the command ran or may have. Either way the guard goes on to its last phases,
 * which lift the drains. */
static void stop_awaiting_command(struct repair_machine *machine, bool ran)
{
	machine->memory.guard->ran = ran;
	if (!ran)
		forbid_command(machine, "it was cancelled");
	enter_phase(machine, GUARD_AWAITING);
}

void guard_take_word(struct repair_machine *machine, enum guard_word word)
{
	const struct guard *guard = machine->memory.guard;

	machine->watch.heard_ms = now_ms(machine);
	if (!awaits_command(guard))
		return;
	/* A CLI that is cleared now starts the command, so do not check the shield again: that read
	 * could come after the command. */
	if (word == GUARD_WORD_RUN)
		machine->watch.wants_to_run = !guard_is_cleared(machine, machine->situation->now);
	else if (word == GUARD_WORD_ENDED || word == GUARD_WORD_CANCELLED)
		stop_awaiting_command(machine, word == GUARD_WORD_ENDED);
}

bool guard_is_cleared(const struct repair_machine *machine, struct moment now)
{
	return machine->watch.cleared_ms && now.steady_ms - machine->watch.cleared_ms <= FRESH_MS;
}

bool guard_is_silent(const struct repair_machine *machine, struct moment now)
{
	return now.steady_ms - machine->watch.heard_ms >= GUARD_SILENCE_MS;
}

/* Gives up on the CLI. From GUARD_RUNNING on, the command must be assumed to have run. */
static void abandon(struct repair_machine *machine)
{
	struct guard *guard = machine->memory.guard;

	guard->abandoned = true;
	forbid_command(machine, "sledgerd stopped waiting for the command");
	stop_awaiting_command(machine, guard->phase == GUARD_RUNNING);
}

void guard_release(struct repair_machine *machine)
{
	const struct guard *guard = machine->memory.guard;

	if (guard && awaits_command(guard) && guard_is_silent(machine, machine->situation->now))
		abandon(machine);
}

void guard_take_commit(struct repair_machine *machine, bool landed)
{
	machine->watch.committed = landed;
	if (!landed && machine->memory.guard->phase == GUARD_RUNNING)
		forbid_command(machine, "sledgerd cannot write it to its journal");
	work_finish(machine);
}

/* Whether slurmctld has rebuilt its counters since guard_note_baseline(), which is the sign that
 * the command has taken effect. */
static bool rebuild_has_come(const struct repair_machine *machine)
{
	const struct rebuild *last = rebuilds_last(audit_rebuilds(machine->audit));

	/* Neither test is enough alone: times are whole seconds, and the numbers of reads do not
	 * outlive the daemon. */
	return last && (last->latest > machine->memory.guard->rebuilt_before ||
			(machine->watch.cleared_read > 0 &&
			 last->noticed_read > machine->watch.cleared_read));
}

/* Returns whether the command must wait, as for a Prolog, or the Epilog of a job with licences. No
 * drain shields against such a hazard, so one that outlasts the timeout calls the command off. */
static bool await_passing_hazard(struct repair_machine *machine)
{
	const struct guard *guard = machine->memory.guard;
	g_autoptr(GPtrArray) hazards = g_ptr_array_new_with_free_func(finding_free);
	g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
	const char *detail = NULL;

	hazards_add_passing(machine->audit, hazards, notes);
	FOR_EACH_POINTER (const struct finding, hazard, hazards)
		if (hazard_passes(hazard) && (hazard->hazard.triggers & guard->triggers))
			detail = hazard->detail;
	const bool outlasts = detail && phase_age_ms(machine) >= timeout_ms(machine);

	if (outlasts && guard->forced)
		detail = NULL;
	else if (outlasts) {
		g_autofree char *why =
			g_strconcat("this risk did not end within --timeout: ", detail, NULL);
		forbid_command(machine, why);
	}
	finding_set_text(&machine->watch.waiting_for, g_strdup(detail));
	machine->watch.next_look_ms = detail ? now_ms(machine) + PASSING_HAZARD_LOOK_MS : 0;
	return detail != NULL;
}

/* Plans the shield again, and lets the command start unless there is more risk than was agreed to
 * or this sidecar is on standby. */
static void permit_or_forbid_command(struct repair_machine *machine)
{
	struct guard *guard = machine->memory.guard;
	const struct repair_policy policy = work_policy(machine, machine->situation, true);
	g_autoptr(GPtrArray) plan = repair_plan(machine->audit, &machine->memory, &policy,
						moment_seconds(machine->situation->now));
	g_autofree char *breach = shield_breach(plan, guard->risks);

	if (breach || machine->situation->standby) {
		forbid_command(machine, breach ? breach : machine->situation->standby);
		return;
	}
	if (await_passing_hazard(machine))
		return;
	guard_note_baseline(guard, machine->audit, moment_seconds(machine->situation->now));
	machine->watch.known_nodes = audit_node_count(machine->audit);
	machine->watch.cleared_read = audit_node_read(machine->audit).number;
	machine->watch.cleared_ms = now_ms(machine);
	machine->watch.wants_to_run = false;
}

/* Whether to stop waiting after the command: slurmctld has rebuilt its counters and the nodes have
 * had time to register, or no rebuild has come in time. */
static bool cluster_has_settled(struct repair_machine *machine)
{
	struct guard *guard = machine->memory.guard;

	if (!guard->ran)
		return true;
	if (!guard->rebuilt && rebuild_has_come(machine)) {
		guard->rebuilt = true;
		machine->watch.rebuilt_ms = now_ms(machine);
	}
	/* Wait out a standby: after a restart the heartbeat can still name the backup. */
	if (machine->situation->standby && phase_age_ms(machine) < timeout_ms(machine))
		return false;
	if (!guard->rebuilt)
		return phase_age_ms(machine) >= (guard->triggers ? REBUILD_GRACE_MS : QUIET_MS);

	g_autoptr(GPtrArray) missing =
		guard_unregistered_nodes(guard, machine->audit, machine->watch.known_nodes);
	return now_ms(machine) - machine->watch.rebuilt_ms >=
	       (missing->len ? CLAMP(timeout_ms(machine), QUIET_MS, REGISTRATION_LIMIT_MS)
			     : QUIET_MS);
}

void guard_take_round(struct repair_machine *machine)
{
	const struct guard *guard = machine->memory.guard;
	const bool clearing = machine->stage == STAGE_CLEARING;

	if (clearing && guard->phase == GUARD_RUNNING && !guard->objection)
		permit_or_forbid_command(machine);
	else if (!clearing && cluster_has_settled(machine))
		enter_phase(machine, GUARD_LIFTING);
	/* Look less and less often: each look reads all jobs, a burden on a controller that has
	 * just started. */
	else if (!clearing)
		machine->watch.next_look_ms =
			now_ms(machine) +
			CLAMP(phase_age_ms(machine) / 3, SECOND_MS, LONGEST_LOOK_GAP_MS);
	work_finish(machine);
}

static void end_guard(struct repair_machine *machine)
{
	close_own_hazards(machine);
	enter_phase(machine, GUARD_OVER);
}

void guard_take_timeout(struct repair_machine *machine)
{
	struct guard *guard = machine->memory.guard;

	if (machine->stage == STAGE_AWAITING || machine->stage == STAGE_CLOSING) {
		guard->controller_lost = true;
		work_tell_of_drains_left(machine);
		end_guard(machine);
	} else if (guard->phase == GUARD_RUNNING) {
		forbid_command(machine, machine->stage == STAGE_RECORDING
						? "sledgerd cannot write it to its journal"
						: "the controller could not be read in time");
	}
	work_finish(machine);
}

int64_t guard_patience_ms(const struct repair_machine *machine)
{
	return machine->work.for_guard &&
			       (machine->stage == STAGE_AWAITING || machine->stage == STAGE_CLOSING)
		       ? MAX(timeout_ms(machine), LEAST_PATIENCE_MS)
		       : 0;
}

/* Once the command may be running, silence is not enough: the command can outlive the CLI. */
static bool should_give_up_on_cli(const struct repair_machine *machine)
{
	const bool silent = guard_is_silent(machine, machine->situation->now);

	if (machine->memory.guard->phase != GUARD_RUNNING)
		return silent || (machine->memory.guard->phase == GUARD_DRAINED &&
				  phase_age_ms(machine) >= DRAINED_LIMIT_MS);
	return (silent && rebuild_has_come(machine)) ||
	       now_ms(machine) - MAX(machine->watch.phase_began_ms, machine->watch.cleared_ms) >=
		       timeout_ms(machine) + GUARD_SILENCE_MS;
}

/* Marks the coming work as asked for by the guard's admin, so that neither a pause nor Repair=
 * holds it back. */
static void start_work_for_guard(struct repair_machine *machine)
{
	machine->work.attended = machine->work.for_guard = true;
	machine->work.asked_by = g_strdup(machine->memory.guard->user);
}

/* When the CLI asks to run: first get "running" into the journal, so that a restarted daemon keeps
 * the drains; on the next call, read the controller to check the shield. */
static void prepare_command(struct repair_machine *machine)
{
	struct guard *guard = machine->memory.guard;

	if (!machine->watch.wants_to_run || guard->objection ||
	    now_ms(machine) < machine->watch.next_look_ms)
		return;
	start_work_for_guard(machine);
	if (machine->watch.committed) {
		work_look(machine, STAGE_CLEARING);
		return;
	}
	enter_phase(machine, GUARD_RUNNING);
	work_commit(machine, STAGE_RECORDING);
}

/* The first call starts the work that lifts the drains; the second, after that work, ends the
 * guard. */
static void advance_lifting(struct repair_machine *machine)
{
	if (machine->watch.lifted) {
		end_guard(machine);
		return;
	}
	machine->watch.lifted = true;
	close_own_hazards(machine);
	start_work_for_guard(machine);
	work_look(machine, STAGE_CLOSING);
}

void guard_advance(struct repair_machine *machine)
{
	struct guard *guard = machine->memory.guard;

	if (!guard || machine->stage == STAGE_CLOSED)
		return;
	if (awaits_command(guard) && should_give_up_on_cli(machine))
		abandon(machine);
	if (machine->stage != STAGE_IDLE)
		return;
	if (guard->phase == GUARD_DRAINING)
		enter_phase(machine, GUARD_DRAINED);
	if (awaits_command(guard)) {
		prepare_command(machine);
	} else if (guard->phase == GUARD_AWAITING) {
		if (now_ms(machine) < machine->watch.next_look_ms)
			return;
		start_work_for_guard(machine);
		work_look(machine, STAGE_AWAITING);
	} else if (guard->phase == GUARD_LIFTING) {
		advance_lifting(machine);
	} else if (phase_age_ms(machine) >= REPORT_KEPT_MS) {
		guard_destroy(g_steal_pointer(&machine->memory.guard));
		work_store(machine);
	}
}
