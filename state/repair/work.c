#include "state/repair/work.h"

#include <inttypes.h>
#include <string.h>

#include "state/repair/intent.h"
#include "state/repair/review.h"

enum {
	FAILURES_BEFORE_STOP = 3,
};

static int64_t seconds_now(const struct repair_machine *machine)
{
	return moment_seconds(machine->situation->now);
}

/* Why unattended repair may not rebuild, or NULL. Only a stop for damage needs naming here: any
 * other holds all unattended work, by work_hold(). */
static const char *rebuild_ban(const struct repair_machine *machine)
{
	if (machine->settings.mode == REPAIR_CONTAIN)
		return "Repair=contain only drains nodes, and leaves correcting counters to "
		       "'sledger repair'";
	return machine->memory.stopped ? "sledgerd has stopped correcting counters by itself, "
					 "because an earlier repair did damage"
				       : NULL;
}

struct repair_policy work_policy(const struct repair_machine *machine,
				 const struct repair_situation *situation, bool attended)
{
	const struct work *work = &machine->work;
	const struct guard *guard = work->proposed ? work->proposed : machine->memory.guard;
	const bool shields = work->for_guard && work->purpose != PURPOSE_CLOSING;

	return (struct repair_policy){
		.purpose = shields ? PURPOSE_GUARD : work->purpose,
		.threat = {shields ? guard->triggers : 0, shields ? guard->risks : NULL},
		.attended = attended,
		.rebuild_ban = attended ? NULL : rebuild_ban(machine),
		.log_is_current = situation->log_is_current,
		.rebuild_gap_seconds = machine->settings.rebuild_gap_seconds,
		.drain_limit = machine->settings.drain_limit,
		.excluded = machine->settings.excluded,
	};
}

const char *work_hold(const struct repair_machine *machine)
{
	const struct repair_memory *memory = &machine->memory;

	if (guard_is_active(memory->guard))
		return "'sledger guard' is running";
	if (memory->paused_until > seconds_now(machine))
		return "automatic repair is paused";
	return memory->stopped && !memory->still_contains ? "automatic repair has stopped" : NULL;
}

void work_store(const struct repair_machine *machine)
{
	if (machine->loaded)
		machine->effects.store(machine->effects.context, &machine->memory);
}

static void enter_stage(struct repair_machine *machine, enum stage stage)
{
	machine->stage = stage;
	machine->stage_began_ms = machine->situation->now.steady_ms;
}

void work_look(struct repair_machine *machine, enum stage stage)
{
	enter_stage(machine, stage);
	machine->work.looks++;
	machine->work.look_outdated = false;
	audit_request_thorough_round(machine->audit);
	machine->effects.look(machine->effects.context);
}

void work_commit(struct repair_machine *machine, enum stage stage)
{
	enter_stage(machine, stage);
	machine->effects.commit(machine->effects.context, ++machine->ticket);
}

void work_show_stop(const struct repair_machine *machine)
{
	const struct repair_memory *memory = &machine->memory;
	g_autofree char *detail =
		memory->stopped
			? g_strdup_printf("automatic repair has stopped%s, until 'sledger repair "
					  "resume': %s",
					  memory->still_contains ? " correcting counters" : "",
					  memory->stopped)
			: NULL;

	audit_set_blind(machine->audit, "repair", detail, machine->situation->now);
}

/* Stops it until `sledger repair resume`. With `still_contains`, only rebuilds stop, and nodes are
 * still drained and lifted. */
static void stop_unattended_repair(struct repair_machine *machine, const char *why,
				   bool still_contains)
{
	finding_set_text(&machine->memory.stopped, g_strdup(why));
	machine->memory.still_contains = still_contains;
	work_store(machine);
	work_show_stop(machine);
}

/* Forgets the caller as it answers, so that nobody is answered twice. */
static void answer_caller(struct repair_machine *machine, const struct repair_answer *answer)
{
	if (machine->work.caller)
		machine->effects.answer(machine->effects.context,
					g_steal_pointer(&machine->work.caller), answer);
}

void work_refuse(struct repair_machine *machine, const char *code, const char *message)
{
	answer_caller(machine, &(struct repair_answer){.refusal = code, .message = message});
}

void work_answer(struct repair_machine *machine, uint64_t guard)
{
	const struct work *work = &machine->work;

	g_assert(work->plan || !work->caller);
	answer_caller(machine, &(struct repair_answer){.plan = work->first_plan ? work->first_plan
										: work->plan,
						       .results = work->results,
						       .succeeded = !work->failed,
						       .offer = work->offer,
						       .guard = guard});
}

void work_finish(struct repair_machine *machine)
{
	struct work *work = &machine->work;

	work_answer(machine, 0);
	g_clear_pointer(&work->plan, g_ptr_array_unref);
	g_clear_pointer(&work->first_plan, g_ptr_array_unref);
	g_clear_pointer(&work->offer, g_ptr_array_unref);
	guard_destroy(work->proposed);
	g_free(work->asked_by);
	g_free(work->digest);
	g_ptr_array_set_size(work->results, 0);
	*work = (struct work){.results = work->results};
	machine->stage = STAGE_IDLE;
}

static const char *asker(const struct repair_machine *machine)
{
	return machine->work.asked_by ? machine->work.asked_by : UNATTENDED;
}

/* Also keeps the news, unless it is only an intent, for the guard's report or the waiting admin's
 * answer. */
static void announce_step(struct repair_machine *machine, const struct repair_step *step,
			  enum repair_outcome outcome, const char *detail)
{
	const struct repair_news news = {step->action,        outcome,        step->node,
					 step->findings,      asker(machine), detail,
					 seconds_now(machine)};

	announce(&machine->announcer, &news);
	if (outcome == REPAIR_INTENDED)
		return;
	if (machine->work.for_guard)
		repair_news_list_add(machine->watch.results, &news);
	else if (machine->work.caller)
		repair_news_list_add(machine->work.results, &news);
}

static void announce_rebuild(struct repair_machine *machine, GArray *ids,
			     enum repair_outcome outcome, const char *detail)
{
	if (ids->len)
		announce_step(machine,
			      &(struct repair_step){.action = ACTION_REBUILD, .findings = ids},
			      outcome, detail);
}

static struct repair_step *present_step(const struct repair_machine *machine)
{
	g_assert(machine->work.next_step < machine->work.plan->len);
	return machine->work.plan->pdata[machine->work.next_step];
}

/* Why the work in hand may send nothing more, or NULL. */
static const char *hold_on_work(const struct repair_machine *machine)
{
	if (machine->work.for_guard && machine->work.purpose != PURPOSE_CLOSING)
		return machine->memory.guard->objection;
	if (machine->work.attended)
		return NULL;
	return repair_mode_acts(machine->settings.mode) ? work_hold(machine)
							: "Repair= has been changed";
}

/* Ends the work. After a rebuild that a person asked for, it first goes on to lift the drains that
 * are now needless, so that they need not ask again. */
static void end_plan(struct repair_machine *machine)
{
	struct work *work = &machine->work;
	const bool asked_for_rebuild =
		work->attended && work->plan && repair_plan_has(work->plan, ACTION_REBUILD);
	const bool awaits_verification = machine->memory.targets->len > 0;

	if (asked_for_rebuild && !awaits_verification &&
	    g_hash_table_size(machine->memory.drains) > 0) {
		work->looks = 0;
		work_look(machine, STAGE_CLOSING);
	} else {
		work_finish(machine);
	}
}

/* Journals the intent of the next step that can still be taken. After the last step, verifies the
 * rebuild if there was one, and otherwise ends the plan. */
static void take_next_step(struct repair_machine *machine)
{
	struct work *work = &machine->work;

	while (work->next_step < work->plan->len &&
	       (hold_on_work(machine) ||
		!intent_is_possible(machine->audit, &machine->memory, present_step(machine))))
		work->next_step++;
	work->looks = 0;
	work->committed = false;
	if (work->next_step < work->plan->len) {
		const struct repair_step *step = present_step(machine);
		intent_note(machine->audit, &machine->memory, step, asker(machine),
			    seconds_now(machine));
		work_store(machine);
		announce_step(machine, step, REPAIR_INTENDED, step->why);
		work_commit(machine, STAGE_COMMITTING);
	} else if (machine->memory.targets->len) {
		work_look(machine, STAGE_VERIFYING);
	} else {
		end_plan(machine);
	}
}

void work_carry_out(struct repair_machine *machine)
{
	g_assert(machine->loaded && !machine->memory.targets->len && !machine->work.next_step);
	if (!machine->work.for_guard)
		risks_take_plan(machine->memory.risks, machine->work.plan);
	take_next_step(machine);
}

static void end_step(struct repair_machine *machine, enum repair_outcome outcome,
		     const char *detail)
{
	announce_step(machine, present_step(machine), outcome, detail);
	work_store(machine);
	machine->work.next_step++;
	take_next_step(machine);
}

static void withdraw_intent(struct repair_machine *machine)
{
	const struct repair_step *step = present_step(machine);

	intent_withdraw(&machine->memory, step->action, step->node);
}

/* Drops the present step, which has not taken effect, and goes on with the next. */
static void withhold_step(struct repair_machine *machine, const char *why)
{
	withdraw_intent(machine);
	end_step(machine, REPAIR_WITHHELD, why);
}

/* Too many unattended failures in a row stop unattended repair. */
static void fail_step_and_end_plan(struct repair_machine *machine, const char *why)
{
	announce_step(machine, present_step(machine), REPAIR_FAILED, why);
	machine->work.failed = true;
	machine->failed_ms = machine->situation->now.steady_ms;
	if (!machine->work.attended && ++machine->failures >= FAILURES_BEFORE_STOP)
		stop_unattended_repair(machine, why, false);
	work_store(machine);
	/* A shield is not left standing for a rebuild that was not made. */
	if (machine->work.purpose == PURPOSE_SHIELDED_CURE)
		end_plan(machine);
	else
		work_finish(machine);
}

void work_fail_unsent(struct repair_machine *machine, const char *why)
{
	withdraw_intent(machine);
	fail_step_and_end_plan(machine, why);
}

static void await_probe(struct repair_machine *machine)
{
	enter_stage(machine, STAGE_QUEUED);
	machine->effects.await_probe(machine->effects.context);
}

void work_take_commit(struct repair_machine *machine, bool landed)
{
	g_assert(machine->stage == STAGE_COMMITTING);
	machine->work.committed = landed;
	if (!landed)
		work_fail_unsent(machine,
				 "sledgerd cannot write it to its journal, so it was not done");
	else if (present_step(machine)->action == ACTION_REBUILD)
		work_look(machine,
			  STAGE_RECHECKING); /* only a read of all jobs shows all hazards */
	else
		await_probe(machine);
}

void work_take_recheck(struct repair_machine *machine)
{
	g_assert(machine->stage == STAGE_RECHECKING);
	if (audit_is_confirming(machine->audit) && machine->work.looks < LOOK_LIMIT)
		work_look(machine, STAGE_RECHECKING);
	else
		await_probe(machine);
}

/* Whether the last round is recent enough to act on. A rebuild also needs that no hazard may have
 * come since the last read of all jobs. */
static bool look_is_fresh(const struct repair_machine *machine)
{
	return machine->situation->now.steady_ms - machine->judged_ms <= FRESH_MS &&
	       !(present_step(machine)->action == ACTION_REBUILD && machine->work.look_outdated);
}

/* Whether the present step should still be sent. Unless it is STANDING_PLANNED, `why` gets the
 * reason, which the caller frees. */
static enum standing reconsider(struct repair_machine *machine, char **why)
{
	const struct repair_policy policy =
		work_policy(machine, machine->situation, machine->work.attended);

	if (hold_on_work(machine)) {
		*why = g_strdup(hold_on_work(machine));
		return STANDING_OPPOSED;
	}
	if (!look_is_fresh(machine)) {
		*why = g_strdup("sledger could not get a recent enough view of the cluster");
		return STANDING_UNCLEAR;
	}
	return intent_reconsider(machine->audit, &machine->memory, &policy, present_step(machine),
				 seconds_now(machine), why);
}

static void send_step(struct repair_machine *machine)
{
	struct repair_step *step = present_step(machine);
	struct repair_order order = {step->action, step->node, NULL, 0};

	g_assert(machine->loaded && machine->work.committed);
	if (step->action == ACTION_REBUILD) {
		intent_date_rebuild(machine->audit, &machine->memory, step, seconds_now(machine));
		work_store(machine);
	} else if (step->action != ACTION_POWER_DOWN) {
		const struct drain *drain = g_hash_table_lookup(machine->memory.drains, step->node);
		g_assert(drain &&
			 (step->action == ACTION_DRAIN || (drain->lifting && !drain->taint)));
		/* For a lift, these let the probe check that the drain is still ours. */
		order.reason = drain->reason;
		order.reason_time = drain->reason_time;
	}
	enter_stage(machine, STAGE_SENT);
	machine->effects.send(machine->effects.context, &order);
}

void work_send(struct repair_machine *machine)
{
	g_autofree char *why = NULL;

	g_assert(machine->stage == STAGE_QUEUED);
	if (machine->situation->standby) {
		work_fail_unsent(machine, machine->situation->standby);
		return;
	}
	const enum standing standing = reconsider(machine, &why);
	if (standing == STANDING_PLANNED) {
		send_step(machine);
	} else if (standing == STANDING_UNCLEAR && machine->work.looks < LOOK_LIMIT) {
		work_look(machine, STAGE_RECHECKING);
	} else {
		/* A withheld lift is no failure: a drain that stays harms no job. */
		machine->work.failed |= standing != STANDING_NEEDLESS &&
					present_step(machine)->action != ACTION_LIFT;
		withhold_step(machine, why);
	}
}

void work_take_result(struct repair_machine *machine, const struct repair_result *result)
{
	const struct repair_step *step = present_step(machine);
	GHashTable *drains = machine->memory.drains;

	g_assert(machine->stage == STAGE_SENT);
	/* The action may still have happened, so its intent stands until the next read. */
	if (result->error) {
		fail_step_and_end_plan(machine, result->error);
		return;
	}
	machine->failures = 0;
	if (result->declined) {
		withhold_step(machine, result->declined);
		return;
	}
	if (step->action == ACTION_DRAIN)
		((struct drain *)g_hash_table_lookup(drains, step->node))->reason_time =
			result->reason_time;
	else if (step->action == ACTION_LIFT)
		g_hash_table_remove(drains, step->node);
	end_step(machine, REPAIR_DONE, step->why);
}

/* Announces what the rebuild did. If it did damage or left a finding uncured, unattended repair
 * stops; after damage it may still drain. */
static void conclude_rebuild(struct repair_machine *machine, const struct rebuild_review *review)
{
	struct repair_memory *memory = &machine->memory;
	const struct finding *damage =
		review->damage->len ? findings_find_id(audit_findings(machine->audit),
						       g_array_index(review->damage, uint64_t, 0))
				    : NULL;
	g_autofree char *harm =
		damage ? g_strdup_printf("finding %" PRIu64
					 " appeared after Slurm rebuilt its counters: %s",
					 damage->id, damage->detail)
		       : NULL;
	const bool fell_short = harm || review->remaining->len;

	announce_rebuild(machine, review->cured, REPAIR_CURED,
			 "a check of all nodes shows that these counters are now right");
	announce_rebuild(machine, review->unconfirmed, REPAIR_UNCONFIRMED,
			 "Slurm does not refresh GresUsed until the next job with this GRES starts "
			 "on the node, so the repair cannot be confirmed yet; it is not repeated");
	announce_rebuild(machine, review->remaining, REPAIR_NO_HELP,
			 "the counters are still wrong");
	announce_rebuild(machine, review->foretold, REPAIR_FORETOLD,
			 "these findings appeared afterwards, as the plan predicted");
	if (harm)
		announce_rebuild(machine, memory->targets, REPAIR_NEW_FINDING, harm);
	g_array_append_vals(memory->tried, review->remaining->data, review->remaining->len);
	g_array_set_size(memory->targets, 0);
	machine->work.failed |= fell_short;
	/* An admin's rebuild during a stop neither loosens that stop nor ends containment. */
	if (fell_short && repair_mode_acts(machine->settings.mode))
		stop_unattended_repair(
			machine,
			harm ? harm : "a repair did not correct the counters that it was meant to",
			memory->stopped ? memory->still_contains : harm != NULL);
	g_hash_table_remove_all(memory->risks);
	work_store(machine);
	end_plan(machine);
}

void work_verify(struct repair_machine *machine)
{
	const struct repair_memory *memory = &machine->memory;
	struct rebuild_review review = review_rebuild(
		machine->audit, &(struct rebuild_case){memory->targets, memory->first_new_id,
						       memory->rebuilt_at, memory->risks, false});

	g_assert(machine->stage == STAGE_VERIFYING && machine->memory.targets->len);
	if (!review.settled && machine->work.looks < LOOK_LIMIT)
		work_look(machine, STAGE_VERIFYING);
	else
		conclude_rebuild(machine, &review);
	rebuild_review_clear(&review);
}

static int compare_nodes(const void *a, const void *b)
{
	return strverscmp(a, b);
}

/* For when the controller cannot be read, so that no node is known to be sound. */
static GPtrArray *plan_keeping_all_drains(GHashTable *drains)
{
	g_autoptr(GList) nodes = g_list_sort(g_hash_table_get_keys(drains), compare_nodes);
	GPtrArray *plan = repair_plan_create();

	for (const GList *link = nodes; link; link = link->next) {
		const struct drain *drain = g_hash_table_lookup(drains, link->data);
		repair_plan_add(plan, ACTION_LEAVE, drain->node, drain->finding,
				g_strdup("the node stays drained: the controller cannot be read; "
					 "once it can, 'sledger repair' undrains the node if its "
					 "counters are right"))
			->about_drain = true;
	}
	return plan;
}

GPtrArray *work_plan_closing(const struct repair_machine *machine,
			     const struct repair_situation *situation, const struct guard *guard)
{
	struct repair_policy policy = work_policy(machine, situation, true);

	policy.purpose = PURPOSE_CLOSING;
	GPtrArray *plan = guard && guard->controller_lost
				  ? plan_keeping_all_drains(machine->memory.drains)
				  : repair_plan(machine->audit, &machine->memory, &policy,
						moment_seconds(situation->now));
	/* If a guard's command rebuilt nothing, keep only the steps for the nodes of its shield:
	 * older drains are not its business. */
	for (guint i = plan->len; guard && !guard->rebuilt && i-- > 0;)
		if (risks_get(guard->risks, ((const struct repair_step *)plan->pdata[i])->node) !=
		    RISK_SHIELDED)
			g_ptr_array_remove_index(plan, i);
	return plan;
}

static GPtrArray *plan_own_closing(const struct repair_machine *machine)
{
	return work_plan_closing(machine, machine->situation,
				 machine->work.for_guard ? machine->memory.guard : NULL);
}

void work_tell_of_drains_left(struct repair_machine *machine)
{
	g_autoptr(GPtrArray) plan = plan_own_closing(machine);

	FOR_EACH_POINTER (const struct repair_step, step, plan)
		if (step->action == ACTION_LEAVE)
			announce_step(machine, step, REPAIR_WITHHELD, step->why);
}

void work_close(struct repair_machine *machine)
{
	struct work *work = &machine->work;
	g_autoptr(GPtrArray) plan = plan_own_closing(machine);
	bool unsettled = audit_is_confirming(machine->audit);

	g_assert(machine->stage == STAGE_CLOSING && !work->first_plan);
	FOR_EACH_POINTER (const struct repair_step, step, plan)
		unsettled |= step->for_now;
	if (unsettled && work->looks < LOOK_LIMIT) {
		work_look(machine, STAGE_CLOSING);
		return;
	}
	work_tell_of_drains_left(machine);
	work->first_plan = work->plan;
	work->plan = g_steal_pointer(&plan);
	work->purpose = PURPOSE_CLOSING;
	work->next_step = 0;
	work_carry_out(machine);
}

void work_take_up_rebuild(struct repair_machine *machine)
{
	struct repair_memory *memory = &machine->memory;

	g_assert(machine->stage == STAGE_IDLE);
	machine->work.asked_by = g_strdup(memory->asked_by);
	/* Take any sign of a rebuild since the intent as ours. A hint is enough, since the audit
	 * that follows is what tells a cure from damage. */
	if (audit_facts(machine->audit)->partition_time >= memory->rebuilt_at ||
	    rebuilds_last(audit_rebuilds(machine->audit))->latest >= memory->rebuilt_at) {
		work_look(machine, STAGE_VERIFYING);
		return;
	}
	announce_rebuild(machine, memory->targets, REPAIR_ABANDONED,
			 "it was interrupted before it took effect");
	intent_withdraw(memory, ACTION_REBUILD, NULL);
	work_finish(machine);
}
