#include "state/repair/machine.h"

#include <string.h>

#include "state/repair/guard_work.h"

enum {
	CALLER_PATIENCE_MS = 45000,
	/* A last resort: the journal and the probe have shorter time limits of their own. */
	STAGE_PATIENCE_MS = 120000,
	MESSAGES_PER_ACTION = 3,
};

/* Whether an action is on its way: its intent is noted, and its result has not come. */
static bool stage_has_step(enum stage stage)
{
	return stage == STAGE_COMMITTING || stage == STAGE_RECHECKING || stage == STAGE_QUEUED ||
	       stage == STAGE_SENT;
}

static bool stage_is_of_guard(enum stage stage)
{
	return stage == STAGE_RECORDING || stage == STAGE_CLEARING || stage == STAGE_AWAITING;
}

/* The assertion catches an effect's callback that calls back into the machine. */
static void begin_event(struct repair_machine *machine, const struct repair_situation *situation)
{
	g_assert(!machine->situation);
	machine->situation = situation;
}

/* Lets the guard do what is due, then asserts what must hold between any two events. */
static void end_event(struct repair_machine *machine)
{
	const struct work *work = &machine->work;
	const struct repair_memory *memory = &machine->memory;

	guard_advance(machine);
	if (stage_has_step(machine->stage)) {
		g_assert(machine->loaded && work->plan && !work->dry_run);
		g_assert(work->committed == (machine->stage != STAGE_COMMITTING));
	} else if (machine->stage == STAGE_VERIFYING) {
		g_assert(memory->targets->len > 0);
	} else if (machine->stage == STAGE_LOOKING) {
		g_assert(!work->plan && work->attended == (work->caller != NULL));
	} else if (machine->stage == STAGE_CLOSING) {
		g_assert(work->attended && !memory->targets->len);
	} else if (stage_is_of_guard(machine->stage)) {
		g_assert(work->for_guard && !work->plan && !work->caller);
	} else {
		g_assert(!work->plan && !work->caller && !work->attended);
	}
	/* An active guard holds all other repair. */
	g_assert(!guard_is_active(memory->guard) ||
		 (!memory->targets->len && (work->for_guard || repair_is_idle(machine))));
	g_assert(machine->loaded || (!memory->targets->len && !g_hash_table_size(memory->drains)));
	g_assert(memory->stopped || !memory->still_contains);
	machine->situation = NULL;
}

struct repair_machine *repair_machine_create(struct audit *audit, struct repair_settings settings,
					     struct repair_effects effects)
{
	struct repair_machine *machine = g_new0(struct repair_machine, 1);

	machine->audit = audit;
	machine->settings = settings;
	g_hash_table_ref(settings.excluded);
	machine->effects = effects;
	machine->announcer =
		(struct announcer){audit_findings(audit), effects.announce, effects.context};
	machine->work.results = repair_news_list_create();
	machine->watch.results = repair_news_list_create();
	repair_memory_init(&machine->memory);
	return machine;
}

void repair_machine_destroy(struct repair_machine *machine)
{
	if (!machine)
		return;
	g_assert(machine->stage == STAGE_CLOSED);
	repair_memory_clear(&machine->memory);
	g_hash_table_unref(machine->settings.excluded);
	g_ptr_array_unref(machine->work.results);
	g_ptr_array_unref(machine->watch.results);
	g_free(machine->watch.waiting_for);
	g_free(machine);
}

void repair_take_settings(struct repair_machine *machine, struct repair_settings settings)
{
	g_hash_table_ref(settings.excluded);
	g_hash_table_unref(machine->settings.excluded);
	machine->settings = settings;
}

/* Lets unattended repair go on after it stopped itself for failures or damage. */
static void end_stop(struct repair_memory *memory)
{
	g_clear_pointer(&memory->stopped, g_free);
	memory->still_contains = false;
}

void repair_take_memory(struct repair_machine *machine, struct repair_memory *stored,
			const struct repair_situation *situation)
{
	struct repair_memory *memory = &machine->memory;

	begin_event(machine, situation);
	g_assert(!machine->loaded);
	/* What an admin has said since the start is newer than what was stored. */
	if (machine->paused_unloaded || machine->resumed_unloaded) {
		stored->paused_until = memory->paused_until;
		finding_set_text(&stored->paused_by, g_steal_pointer(&memory->paused_by));
	}
	if (machine->resumed_unloaded)
		end_stop(stored);
	/* The stored drains have missed what the log told before they were loaded. */
	if (machine->log_read_unloaded)
		drains_take_log_gap(stored->drains);
	repair_memory_clear(memory);
	*memory = *stored;
	*stored = (struct repair_memory){0};
	machine->loaded = true;
	review_finding_ids(machine->announcer.findings, memory);
	/* A dry run that began before would take the place of a stored guard's work. */
	if (guard_is_active(memory->guard)) {
		work_refuse(machine, "busy", "'sledger guard' is running; try again in a moment");
		work_finish(machine);
	}
	guard_resume(machine);
	work_store(machine);
	work_show_stop(machine);
	end_event(machine);
}

void repair_take_pause(struct repair_machine *machine, int64_t until, const char *user,
		       const struct repair_situation *situation)
{
	struct repair_memory *memory = &machine->memory;

	begin_event(machine, situation);
	memory->paused_until = until;
	finding_set_text(&memory->paused_by, until ? g_strdup(user) : NULL);
	machine->paused_unloaded |= !machine->loaded && until;
	machine->resumed_unloaded |= !machine->loaded && !until;
	if (!until) {
		end_stop(memory);
		work_show_stop(machine);
		guard_release(machine);
	}
	work_store(machine);
	end_event(machine);
}

const char *repair_objection(const struct repair_machine *machine,
			     const struct repair_situation *situation)
{
	return machine->loaded
		       ? situation->standby
		       : "it has not yet read its journal, which says whether repair is paused";
}

/* Refuses a request without touching the work in hand, which may be another caller's. */
static void turn_away(const struct repair_machine *machine, void *caller, const char *code,
		      const char *message)
{
	machine->effects.answer(machine->effects.context, caller,
				&(struct repair_answer){.refusal = code, .message = message});
}

/* Why a request is refused while a guard is under way. For g_free(). */
static char *word_guard(const struct repair_machine *machine)
{
	const struct guard *guard = machine->memory.guard;

	return g_strdup_printf(
		"%s is running '%s' through 'sledger guard'; %s", guard->user, guard->command,
		guard->phase == GUARD_RUNNING && guard_is_silent(machine, machine->situation->now)
			? "that guard has stopped responding, and if its command is no longer "
			  "running, 'sledger repair resume' ends it"
			: "try again when that is over");
}

/* A guard made from the request. It is only begun and stored once its plan is accepted. */
static struct guard *propose_guard(const struct repair_request *request)
{
	struct guard *guard = guard_create();
	GHashTableIter each;
	void *node = NULL;

	guard->user = g_strdup(request->user);
	guard->command = g_strdup(request->guard->command);
	guard->triggers = request->guard->threat.triggers;
	guard->forced = request->guard->force;
	guard->timeout_seconds = request->guard->timeout_seconds;
	g_hash_table_iter_init(&each, request->guard->threat.rehearsed);
	while (g_hash_table_iter_next(&each, &node, NULL))
		risks_set(guard->risks, node, risks_get(request->guard->threat.rehearsed, node));
	return guard;
}

bool repair_take_guard_word(struct repair_machine *machine, uint64_t id, enum guard_word word,
			    const struct repair_situation *situation)
{
	if (!machine->memory.guard || machine->memory.guard->id != id)
		return false;
	begin_event(machine, situation);
	guard_take_word(machine, word);
	end_event(machine);
	return machine->memory.guard != NULL;
}

void repair_take_request(struct repair_machine *machine, const struct repair_request *request,
			 const struct repair_situation *situation)
{
	const char *objection = repair_objection(machine, situation);
	struct work *work = &machine->work;

	begin_event(machine, situation);
	g_assert(request->caller);
	if (objection && !request->dry_run) {
		g_autofree char *message =
			g_strconcat("this sledgerd does not repair: ", objection, NULL);
		turn_away(machine, request->caller, "standby", message);
	} else if (guard_is_active(machine->memory.guard)) {
		g_autofree char *message = word_guard(machine);
		turn_away(machine, request->caller, "guarded", message);
	} else if (machine->stage != STAGE_IDLE || machine->memory.targets->len > 0) {
		turn_away(machine, request->caller, "busy",
			  "another repair is under way; try again in a moment");
	} else {
		work->attended = true;
		work->caller = request->caller;
		work->asked_ms = situation->now.steady_ms;
		work->asked_by = g_strdup(request->user);
		work->dry_run = request->dry_run;
		work->digest = g_strdup(request->digest);
		work->purpose = request->shield ? PURPOSE_SHIELDED_CURE : PURPOSE_CURE;
		if (request->guard) {
			work->for_guard = true;
			work->proposed = propose_guard(request);
			work->force = request->guard->force;
		}
		work_look(machine, STAGE_LOOKING);
	}
	end_event(machine);
}

static GPtrArray *make_plan(const struct repair_machine *machine,
			    const struct repair_situation *situation, bool attended)
{
	const struct repair_policy policy = work_policy(machine, situation, attended);

	return repair_plan(machine->audit, &machine->memory, &policy,
			   moment_seconds(situation->now));
}

/* The plan that an admin would get for that purpose, whatever the work in hand is for. */
static GPtrArray *plan_as_if_asked(const struct repair_machine *machine,
				   const struct repair_situation *situation,
				   enum repair_purpose purpose)
{
	struct repair_policy policy = work_policy(machine, situation, true);

	policy.purpose = purpose;
	return repair_plan(machine->audit, &machine->memory, &policy,
			   moment_seconds(situation->now));
}

GPtrArray *repair_preview(const struct repair_machine *machine,
			  const struct repair_situation *situation)
{
	return plan_as_if_asked(machine, situation, PURPOSE_CURE);
}

/* For a dry run whose plan has no rebuild: the plan with a shield, if that has one; else NULL. */
static GPtrArray *plan_shielded_alternative(const struct repair_machine *machine)
{
	if (machine->work.for_guard || repair_plan_has(machine->work.plan, ACTION_REBUILD))
		return NULL;
	g_autoptr(GPtrArray) offer =
		plan_as_if_asked(machine, machine->situation, PURPOSE_SHIELDED_CURE);
	return repair_plan_has(offer, ACTION_REBUILD) ? g_steal_pointer(&offer) : NULL;
}

/* Plans for an admin's request, then refuses it, answers a dry run, or starts the work. */
static void work_as_asked(struct repair_machine *machine)
{
	struct work *work = &machine->work;

	work->plan = make_plan(machine, machine->situation, true);
	g_autofree char *digest = repair_plan_digest(work->plan);
	const struct repair_step *exposed = repair_plan_find_risk(work->plan, RISK_EXPOSED);

	if (work->digest && strcmp(work->digest, digest) != 0) {
		work_refuse(machine, "plan_changed",
			    "the cluster has changed since that plan was shown, so nothing was "
			    "done; ask again");
		work_finish(machine);
	} else if (work->dry_run) {
		work->offer = plan_shielded_alternative(machine);
		work_finish(machine);
	} else if (exposed && !work->force) {
		work_refuse(machine, "exposed", exposed->why);
		work_finish(machine);
	} else if (work->for_guard) {
		guard_begin(machine);
	} else {
		work_carry_out(machine);
	}
}

/* After a failed action, unattended repair waits for two intervals between rounds, so that one
 * short outage does not use up the tries after which it stops. */
static bool is_backing_off(const struct repair_machine *machine)
{
	return machine->failures > 0 && machine->situation->now.steady_ms - machine->failed_ms <
						2 * machine->settings.interval_ms;
}

static bool may_work_unattended(const struct repair_machine *machine)
{
	const struct repair_situation *situation = machine->situation;

	/* Not while the journal hangs: each try would fail, and three would stop repair for
	 * good. */
	return machine->settings.mode != REPAIR_OFF && !repair_objection(machine, situation) &&
	       !situation->journal_hangs && !work_hold(machine) && !is_backing_off(machine);
}

/* Does what Repair= calls for. Steps that are not taken, which under dry-run is all of them, are
 * only announced. */
static void work_unattended(struct repair_machine *machine)
{
	g_autoptr(GPtrArray) plan = make_plan(machine, machine->situation, false);
	const bool acts = repair_mode_acts(machine->settings.mode);

	/* Read everything afresh before a rebuild, so that most hazards show before anything is
	 * journalled or announced. */
	if (acts && machine->stage != STAGE_LOOKING && repair_plan_has(plan, ACTION_REBUILD)) {
		work_look(machine, STAGE_LOOKING);
		return;
	}
	FOR_EACH_POINTER (const struct repair_step, step, plan) {
		if (step->action == ACTION_LEAVE || !acts)
			announce_once(&machine->announcer, machine->memory.drains, step,
				      step->action == ACTION_LEAVE ? REPAIR_WITHHELD
								   : REPAIR_REHEARSED,
				      moment_seconds(machine->situation->now));
	}
	machine->work.plan = g_steal_pointer(&plan);
	if (acts)
		work_carry_out(machine);
	else
		work_finish(machine);
}

/* Decides what follows a round that ends while no action is on its way. Work in hand goes on first;
 * then a rebuild that was left unverified; only then new unattended work. */
static void choose_work(struct repair_machine *machine)
{
	const bool looking = machine->stage == STAGE_LOOKING;

	if (machine->loaded)
		review_drains(machine->audit, &machine->memory, &machine->announcer,
			      moment_seconds(machine->situation->now));
	if (machine->stage == STAGE_VERIFYING)
		work_verify(machine);
	else if (machine->stage == STAGE_CLOSING)
		work_close(machine);
	else if (stage_is_of_guard(machine->stage))
		guard_take_round(machine);
	else if (looking && audit_is_confirming(machine->audit) && machine->work.looks < LOOK_LIMIT)
		work_look(machine, STAGE_LOOKING);
	else if (machine->work.attended)
		work_as_asked(machine);
	else if (machine->memory.targets->len)
		work_take_up_rebuild(machine);
	else if (may_work_unattended(machine))
		work_unattended(machine);
	else
		work_finish(machine);
	work_store(machine);
}

void repair_take_round(struct repair_machine *machine, const struct repair_situation *situation)
{
	/* Ignore a round that began before our request for a thorough one: it proves nothing. */
	if (machine->stage == STAGE_CLOSED || audit_owes_thorough_round(machine->audit))
		return;
	begin_event(machine, situation);
	machine->judged_ms = situation->now.steady_ms;
	if (machine->stage == STAGE_RECHECKING)
		work_take_recheck(machine);
	else if (!stage_has_step(machine->stage) && machine->stage != STAGE_RECORDING)
		choose_work(machine);
	/* This round may not have read all jobs, so a queued rebuild must ask for one that does. */
	else if (machine->stage == STAGE_QUEUED)
		machine->work.look_outdated = true;
	end_event(machine);
}

void repair_take_commit(struct repair_machine *machine, uint64_t ticket, bool landed,
			const struct repair_situation *situation)
{
	begin_event(machine, situation);
	if (machine->stage == STAGE_COMMITTING && ticket == machine->ticket)
		work_take_commit(machine, landed);
	else if (machine->stage == STAGE_RECORDING && ticket == machine->ticket)
		guard_take_commit(machine, landed);
	end_event(machine);
}

void repair_take_free_probe(struct repair_machine *machine,
			    const struct repair_situation *situation)
{
	begin_event(machine, situation);
	if (machine->stage == STAGE_QUEUED)
		work_send(machine);
	end_event(machine);
}

/* A late result is dropped. It cannot be mistaken for the next action's, which is not sent until
 * the probe has answered and is free again. */
void repair_take_result(struct repair_machine *machine, const struct repair_result *result,
			const struct repair_situation *situation)
{
	begin_event(machine, situation);
	if (machine->stage == STAGE_SENT)
		work_take_result(machine, result);
	end_event(machine);
}

/* Treats a wait that has reached its limit as a failure of what it waited for. */
static void time_out_stage(struct repair_machine *machine)
{
	switch (machine->stage) {
	case STAGE_COMMITTING:
		work_take_commit(machine, false);
		break;
	case STAGE_RECHECKING:
	case STAGE_QUEUED:
		work_fail_unsent(machine,
				 "the controller could not be read in time, so it was not done");
		break;
	case STAGE_SENT:
		work_take_result(machine, &(struct repair_result){.error = "no answer came"});
		break;
	default:
		if (machine->work.for_guard && !machine->work.proposed)
			guard_take_timeout(machine);
		else
			work_finish(machine); /* the next round takes up an unverified rebuild */
		break;
	}
}

void repair_take_time(struct repair_machine *machine, const struct repair_situation *situation)
{
	const int64_t now_ms = situation->now.steady_ms;
	const int64_t patience_ms =
		guard_patience_ms(machine)
			? guard_patience_ms(machine)
			: STAGE_PATIENCE_MS + MESSAGES_PER_ACTION * SECOND_MS *
						      audit_facts(machine->audit)->message_timeout;

	begin_event(machine, situation);
	if (machine->work.caller && now_ms - machine->work.asked_ms >= CALLER_PATIENCE_MS) {
		const bool begun = machine->stage != STAGE_LOOKING;
		work_refuse(
			machine, "timeout",
			begun ? "the repair is still under way; 'sledger history' will show its "
				"outcome"
			      : "the controller could not be read in time, so nothing was done");
		if (!begun)
			work_finish(machine);
	}
	if (!repair_is_idle(machine) && now_ms - machine->stage_began_ms >= patience_ms)
		time_out_stage(machine);
	end_event(machine);
}

void repair_take_log_event(struct repair_machine *machine, const struct log_event *event)
{
	/* A job that shrinks can be a new hazard, so a waiting rebuild must read all jobs again. */
	machine->work.look_outdated |= event->happening == HAPPENING_SHRINK;
	if (event->kind != LOG_EVENT_SCRIPT_FAILED && event->kind != LOG_EVENT_NODE_REASON)
		return;
	if (!machine->loaded)
		machine->log_read_unloaded = true;
	else if (drains_take_log_event(machine->memory.drains, audit_ledger(machine->audit), event))
		work_store(machine);
}

void repair_take_log_gap(struct repair_machine *machine)
{
	if (!machine->loaded)
		machine->log_read_unloaded = true;
	else if (drains_take_log_gap(machine->memory.drains))
		work_store(machine);
}

void repair_take_shutdown(struct repair_machine *machine)
{
	work_refuse(machine, "unavailable", "sledgerd is stopping");
	work_finish(machine);
	machine->stage = STAGE_CLOSED;
}

const struct repair_memory *repair_memory_of(const struct repair_machine *machine)
{
	return &machine->memory;
}

bool repair_is_loaded(const struct repair_machine *machine)
{
	return machine->loaded;
}

bool repair_is_idle(const struct repair_machine *machine)
{
	return machine->stage == STAGE_IDLE || machine->stage == STAGE_CLOSED;
}

struct guard_report repair_guard_report(const struct repair_machine *machine,
					const struct repair_situation *situation)
{
	const struct guard *guard = machine->memory.guard;
	struct guard_report report = {.guard = guard,
				      .cleared = guard_is_cleared(machine, situation->now),
				      .waiting_for = machine->watch.waiting_for,
				      .results = machine->watch.results};

	/* A daemon that has just started has no books. */
	report.complete = guard->phase == GUARD_OVER &&
			  (guard->controller_lost || audit_stats(machine->audit)->rounds);
	if (!report.complete)
		return report;
	report.drains = work_plan_closing(machine, situation, guard);
	report.audited = guard->ran && !guard->controller_lost;
	if (!report.audited)
		return report;
	report.review = review_rebuild(machine->audit,
				       &(struct rebuild_case){guard->drifts, guard->first_new_id,
							      guard->began_at, guard->risks, true});
	report.unregistered =
		guard_unregistered_nodes(guard, machine->audit, machine->watch.known_nodes);
	report.invalid = guard_invalid_nodes(guard, machine->audit);
	return report;
}

void guard_report_clear(struct guard_report *report)
{
	if (report->complete)
		g_ptr_array_unref(report->drains);
	if (!report->audited)
		return;
	rebuild_review_clear(&report->review);
	g_ptr_array_unref(report->unregistered);
	g_ptr_array_unref(report->invalid);
}
