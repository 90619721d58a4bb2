#include "auditor/daemon/repairer.h"

#include <inttypes.h>
#include <string.h>

#include "auditor/common/clock.h"
#include "auditor/daemon/persistence.h"
#include "auditor/daemon/repair_record.h"
#include "protocol/json/repair_json.h"
#include "protocol/text/hostlist.h"
#include "state/base/names.h"

enum {
	VERIFY_ROUND_LIMIT = 8,
	FAILURES_BEFORE_STOP = 3,
	CALLER_PATIENCE_MS = 45000,
};

enum stage {
	STAGE_IDLE,
	STAGE_LOOKING,
	STAGE_ACTING,
	STAGE_VERIFYING,
	STAGE_CLOSED,
};

struct repairer {
	struct daemon *daemon;
	enum repair_mode mode;
	GHashTable *excluded;
	enum stage stage;
	uint32_t rounds; /* in this stage */
	uint32_t failures;
	int64_t failed_ms;

	/* The work in hand */
	struct caller *caller; /* NULL if nobody waits */
	char *asked_by;        /* NULL if unattended */
	bool dry_run;
	char *digest;
	GPtrArray *plan;
	guint next_step;
	json_t *results;
	bool succeeded;
	ev_timer patience;
};

static const char *asker(const struct repairer *repairer)
{
	return repairer->asked_by ? repairer->asked_by : UNATTENDED;
}

static GPtrArray *make_plan(const struct repairer *repairer, bool attended)
{
	const struct daemon *daemon = repairer->daemon;
	const struct repair_policy policy = {
		.attended = attended,
		.may_rebuild = attended || repairer->mode != REPAIR_CONTAIN,
		.log_is_current = log_follower_is_current(daemon->log),
		.rebuild_gap_seconds = daemon->config->repair_interval_ms / SECOND_MS,
		.drain_limit = (uint32_t)daemon->config->max_drained_nodes,
		.excluded = repairer->excluded,
	};

	return repair_plan(daemon->audit, &daemon->repair, &policy, moment_seconds(clock_now()));
}

GPtrArray *repairer_preview(const struct repairer *repairer)
{
	return make_plan(repairer, true);
}

/* Takes over the body. */
static void answer(struct repairer *repairer, json_t *body)
{
	ev_timer_stop(EV_DEFAULT, &repairer->patience);
	if (repairer->caller)
		caller_reply(g_steal_pointer(&repairer->caller), body);
	else
		json_decref(body);
}

static void rest(struct repairer *repairer)
{
	g_clear_pointer(&repairer->plan, g_ptr_array_unref);
	g_clear_pointer(&repairer->asked_by, g_free);
	g_clear_pointer(&repairer->digest, g_free);
	json_array_clear(repairer->results);
	repairer->dry_run = false;
	repairer->succeeded = true;
	repairer->stage = STAGE_IDLE;
}

static void finish(struct repairer *repairer)
{
	if (repairer->caller) {
		g_autofree char *digest = repair_plan_digest(repairer->plan);
		answer(repairer,
		       json_pack("{so ss so sb}", "plan", repair_plan_to_json(repairer->plan),
				 "digest", digest, "results", json_copy(repairer->results),
				 "succeeded", repairer->succeeded));
	}
	rest(repairer);
}

static void look(struct repairer *repairer, enum stage stage)
{
	repairer->rounds = repairer->stage == stage ? repairer->rounds : 0;
	repairer->stage = stage;
	audit_request_thorough_round(repairer->daemon->audit);
	probe_link_poke(repairer->daemon->probe);
}

static void tell(struct repairer *repairer, const struct repair_step *step, const char *outcome,
		 const char *detail)
{
	json_array_append_new(
		repairer->results,
		repair_announce(repairer->daemon,
				&(struct repair_news){step->action, outcome, step->node,
						      step->findings, asker(repairer), detail}));
}

static const struct repair_step *current_step(const struct repairer *repairer)
{
	return repairer->plan->pdata[repairer->next_step];
}

static void note_intent(const struct repairer *repairer, const struct repair_step *step)
{
	struct daemon *daemon = repairer->daemon;
	struct repair_memory *memory = &daemon->repair;
	const uint64_t id = g_array_index(step->findings, uint64_t, 0);

	if (step->action == ACTION_REBUILD) {
		g_array_append_vals(memory->targets, step->findings->data, step->findings->len);
		memory->first_new_id = audit_findings(daemon->audit)->next_id;
		memory->rebuilt_before = memory->rebuilt_at;
		memory->rebuilt_at = moment_seconds(clock_now());
		finding_set_text(&memory->asked_by, g_strdup(asker(repairer)));
	} else if (step->action == ACTION_DRAIN) {
		const struct finding *finding = findings_find_id(audit_findings(daemon->audit), id);
		g_autofree char *reason =
			g_strdup_printf(DRAIN_REASON_PREFIX "%" PRIu64 " %s of %s", id,
					finding_kind_names[finding->kind], finding->resource);
		drains_add(memory->drains, step->node, reason, id);
	} else {
		((struct drain *)g_hash_table_lookup(memory->drains, step->node))->lifting = true;
	}
	persist_repair(daemon);
	json_decref(repair_record(daemon, &(struct repair_news){step->action, "intended",
								step->node, step->findings,
								asker(repairer), step->why}));
}

/* For an action that is known not to have happened. */
static void withdraw_intent(const struct repairer *repairer, const struct repair_step *step)
{
	struct repair_memory *memory = &repairer->daemon->repair;

	if (step->action == ACTION_REBUILD) {
		g_array_set_size(memory->targets, 0);
		memory->rebuilt_at = memory->rebuilt_before;
	} else if (step->action == ACTION_DRAIN) {
		g_hash_table_remove(memory->drains, step->node);
	} else {
		((struct drain *)g_hash_table_lookup(memory->drains, step->node))->lifting = false;
	}
}

static void take_next_step(struct repairer *repairer);

static void give_up(struct repairer *repairer, const char *why)
{
	tell(repairer, current_step(repairer), "failed", why);
	repairer->succeeded = false;
	repairer->failed_ms = clock_now().steady_ms;
	if (!repairer->asked_by && ++repairer->failures >= FAILURES_BEFORE_STOP)
		repair_stop(repairer->daemon, why);
	persist_repair(repairer->daemon);
	finish(repairer);
}

static void on_acted(void *context, const json_t *result)
{
	struct repairer *repairer = context;
	const struct repair_step *step = current_step(repairer);
	GHashTable *drains = repairer->daemon->repair.drains;

	/* After an error the action may still have happened, so its intent stands until the next
	 * read. */
	if (json_get_text(result, "error")) {
		give_up(repairer, json_get_text(result, "error"));
		return;
	}
	repairer->failures = 0;
	if (json_get_text(result, "declined")) {
		withdraw_intent(repairer, step);
		tell(repairer, step, "withheld", json_get_text(result, "declined"));
	} else {
		if (step->action == ACTION_DRAIN)
			((struct drain *)g_hash_table_lookup(drains, step->node))->reason_time =
				json_get_number(result, "reason_time");
		else if (step->action == ACTION_LIFT)
			g_hash_table_remove(drains, step->node);
		tell(repairer, step, "done", step->why);
	}
	persist_repair(repairer->daemon);
	repairer->next_step++;
	take_next_step(repairer);
}

static void on_intent_journalled(void *context, bool landed)
{
	struct repairer *repairer = context;

	if (repairer->stage == STAGE_CLOSED)
		return;
	const struct repair_step *step = current_step(repairer);
	const struct drain *drain =
		step->node ? g_hash_table_lookup(repairer->daemon->repair.drains, step->node)
			   : NULL;
	const char *objection = landed ? heartbeat_objection(repairer->daemon->heartbeat)
				       : "the journal cannot record it, so it was not done";
	if (objection) {
		withdraw_intent(repairer, step);
		give_up(repairer, objection);
		return;
	}
	log_follower_poll(repairer->daemon->log);
	if (step->action == ACTION_LIFT && drain && drain->taint) {
		g_autoptr(json_t) declined = json_pack("{ss}", "declined", drain->taint);
		on_acted(repairer, declined);
		return;
	}
	probe_link_act(repairer->daemon->probe,
		       json_pack("{ss so so sI}", "act", repair_action_names[step->action], "node",
				 json_text(step->node), "reason",
				 json_text(drain ? drain->reason : NULL), "reason_time",
				 (json_int_t)(drain ? drain->reason_time : 0)),
		       on_acted, repairer);
}

static bool still_wanted(const struct repairer *repairer, const struct repair_step *step)
{
	const struct finding *finding =
		findings_find_id(audit_findings(repairer->daemon->audit),
				 g_array_index(step->findings, uint64_t, 0));

	return step->action == ACTION_DRAIN ? finding && finding->open
					    : step->action != ACTION_LEAVE;
}

static void take_next_step(struct repairer *repairer)
{
	while (repairer->next_step < repairer->plan->len &&
	       !still_wanted(repairer, current_step(repairer)))
		repairer->next_step++;
	if (repairer->next_step < repairer->plan->len) {
		note_intent(repairer, current_step(repairer));
		store_commit(repairer->daemon->store, on_intent_journalled, repairer);
	} else if (repairer->daemon->repair.targets->len) {
		look(repairer, STAGE_VERIFYING);
	} else {
		finish(repairer);
	}
}

static void carry_out(struct repairer *repairer)
{
	repairer->stage = STAGE_ACTING;
	repairer->next_step = 0;
	take_next_step(repairer);
}

/* How the findings that a rebuild was made for have fared. */
struct review {
	GArray *cured;
	GArray *unconfirmed;
	GArray *remaining;
	bool settled; /* more rounds would not change it */
};

static void review_target(const struct audit *audit, uint64_t id, struct review *review)
{
	const struct finding *finding = findings_find_id(audit_findings(audit), id);
	const struct node_audit *node = finding ? audit_find_node(audit, finding->node) : NULL;
	const struct balance *balance = node ? comparison_find(&node->subject.comparison,
							       g_intern_string(finding->resource))
					     : NULL;
	GArray *group =
		balance && balance->doubt == DOUBT_STALE_TEXT ? review->unconfirmed : review->cured;

	if (finding && finding->open) {
		group = review->remaining;
		review->settled &= balance && balance->exact;
	}
	g_array_append_val(group, id);
}

static const struct finding *find_new_damage(const struct daemon *daemon)
{
	g_autoptr(GPtrArray) open = findings_list(audit_findings(daemon->audit), false);

	for (guint i = 0; i < open->len; i++) {
		const struct finding *finding = open->pdata[i];
		/* A suspicion from before the rebuild may have been confirmed since. */
		if (finding->id >= daemon->repair.first_new_id && finding_is_damage(finding) &&
		    finding->first_seen >= daemon->repair.rebuilt_at)
			return finding;
	}
	return NULL;
}

static void tell_group(struct repairer *repairer, GArray *ids, const char *outcome,
		       const char *detail)
{
	if (ids->len)
		tell(repairer, &(struct repair_step){.action = ACTION_REBUILD, .findings = ids},
		     outcome, detail);
}

static void conclude(struct repairer *repairer, const struct review *review)
{
	struct daemon *daemon = repairer->daemon;
	struct repair_memory *memory = &daemon->repair;
	const struct finding *damage = find_new_damage(daemon);
	g_autofree char *harm =
		damage ? g_strdup_printf("finding %" PRIu64 " came after a rebuild: %s", damage->id,
					 damage->detail)
		       : NULL;

	tell_group(repairer, review->cured, "cured",
		   "an audit of all nodes shows these counters right");
	tell_group(repairer, review->unconfirmed, "unconfirmed",
		   "stale GresUsed text cannot confirm the cure until the next job with this GRES "
		   "starts there; it is not repeated");
	tell_group(repairer, review->remaining, "no_help", "the counters are still wrong");
	if (harm)
		tell_group(repairer, memory->targets, "new_finding", harm);
	g_array_append_vals(memory->tried, review->remaining->data, review->remaining->len);
	g_array_set_size(memory->targets, 0);
	repairer->succeeded &= !harm && !review->remaining->len;
	if ((harm || review->remaining->len) && repairer->mode >= REPAIR_CONTAIN)
		repair_stop(daemon, harm ? harm : "a rebuild did not cure what it was made for");
	persist_repair(daemon);
	finish(repairer);
}

static void verify(struct repairer *repairer)
{
	const struct audit *audit = repairer->daemon->audit;
	const GArray *targets = repairer->daemon->repair.targets;
	g_autoptr(GArray) cured = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	g_autoptr(GArray) unconfirmed = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	g_autoptr(GArray) remaining = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	struct review review = {cured, unconfirmed, remaining, !audit_is_confirming(audit)};

	for (guint i = 0; i < targets->len; i++)
		review_target(audit, g_array_index(targets, uint64_t, i), &review);
	if (++repairer->rounds < VERIFY_ROUND_LIMIT && !review.settled)
		look(repairer, STAGE_VERIFYING);
	else
		conclude(repairer, &review);
}

/* A rebuild was journalled, and a crash or an error hid its result. */
static void take_up_rebuild(struct repairer *repairer)
{
	struct repair_memory *memory = &repairer->daemon->repair;

	repairer->asked_by = g_strdup(memory->asked_by);
	if (rebuilds_last(audit_rebuilds(repairer->daemon->audit))->latest >= memory->rebuilt_at) {
		look(repairer, STAGE_VERIFYING);
		return;
	}
	tell_group(repairer, memory->targets, "abandoned",
		   "it was interrupted before it took effect");
	withdraw_intent(repairer, &(struct repair_step){.action = ACTION_REBUILD});
	persist_repair(repairer->daemon);
	rest(repairer);
}

static bool may_work_unattended(const struct repairer *repairer)
{
	const struct repair_memory *memory = &repairer->daemon->repair;
	const struct moment now = clock_now();

	return repairer->mode != REPAIR_OFF && !heartbeat_objection(repairer->daemon->heartbeat) &&
	       !memory->stopped && memory->paused_until <= moment_seconds(now) &&
	       (!repairer->failures ||
		now.steady_ms - repairer->failed_ms >= 2 * repairer->daemon->config->interval_ms);
}

static void work_unattended(struct repairer *repairer, bool fresh_look)
{
	repairer->plan = make_plan(repairer, false);
	const bool rebuilds = repair_plan_has(repairer->plan, ACTION_REBUILD);

	if (rebuilds && !fresh_look && repairer->mode == REPAIR_AUTO) {
		g_clear_pointer(&repairer->plan, g_ptr_array_unref);
		look(repairer, STAGE_LOOKING);
		return;
	}
	for (guint i = 0; i < repairer->plan->len; i++) {
		const struct repair_step *step = repairer->plan->pdata[i];
		if (step->action == ACTION_LEAVE || repairer->mode == REPAIR_DRY_RUN)
			repair_announce_once(repairer->daemon, step,
					     step->action == ACTION_LEAVE ? "withheld" : "dry_run");
	}
	if (repairer->mode == REPAIR_DRY_RUN)
		rest(repairer);
	else
		carry_out(repairer);
}

static void work_as_asked(struct repairer *repairer)
{
	repairer->plan = make_plan(repairer, true);
	g_autofree char *digest = repair_plan_digest(repairer->plan);

	if (repairer->digest && strcmp(repairer->digest, digest) != 0) {
		answer(repairer,
		       control_error("plan_changed", "the cluster has changed since that plan was "
						     "shown, so nothing was done; ask again"));
		rest(repairer);
	} else if (repairer->dry_run) {
		finish(repairer);
	} else {
		carry_out(repairer);
	}
}

void repairer_take_round(struct repairer *repairer)
{
	struct daemon *daemon = repairer->daemon;
	const bool fresh_look = repairer->stage == STAGE_LOOKING;

	/* A round that began before it was asked for proves nothing. */
	if (repairer->stage == STAGE_ACTING || audit_owes_thorough_round(daemon->audit))
		return;
	repair_review_drains(daemon);
	if (repairer->stage == STAGE_VERIFYING)
		verify(repairer);
	else if (fresh_look && audit_is_confirming(daemon->audit) &&
		 ++repairer->rounds < VERIFY_ROUND_LIMIT)
		look(repairer, STAGE_LOOKING);
	else if (fresh_look && repairer->asked_by)
		work_as_asked(repairer);
	else if (daemon->repair.targets->len)
		take_up_rebuild(repairer);
	else if (may_work_unattended(repairer))
		work_unattended(repairer, fresh_look);
	else
		rest(repairer);
	persist_repair(daemon);
}

static void on_patience(struct ev_loop *loop G_GNUC_UNUSED, ev_timer *timer,
			int events G_GNUC_UNUSED)
{
	struct repairer *repairer = timer->data;
	const bool begun = repairer->stage != STAGE_LOOKING;

	answer(repairer,
	       control_error(
		       "timeout",
		       begun ? "the repair is still under way; 'sledger history' will show its "
			       "outcome"
			     : "the controller could not be read in time, so nothing was done"));
	if (!begun)
		rest(repairer);
}

void repairer_request(struct repairer *repairer, struct caller *caller, bool dry_run,
		      const char *digest)
{
	const char *objection = heartbeat_objection(repairer->daemon->heartbeat);

	if (objection && !dry_run) {
		caller_reply(caller, control_error("standby", "this sledgerd does not repair: %s",
						   objection));
		return;
	}
	if (repairer->stage != STAGE_IDLE || repairer->daemon->repair.targets->len) {
		caller_reply(caller,
			     control_error("busy",
					   "another repair is under way; try again in a moment"));
		return;
	}
	repairer->caller = caller;
	repairer->asked_by = g_strdup(caller_user(caller));
	repairer->dry_run = dry_run;
	repairer->digest = g_strdup(digest);
	ev_timer_set(&repairer->patience, clock_seconds(CALLER_PATIENCE_MS), 0);
	ev_timer_start(EV_DEFAULT, &repairer->patience);
	look(repairer, STAGE_LOOKING);
}

void repairer_take_config(struct repairer *repairer)
{
	const struct config *config = repairer->daemon->config;
	g_autoptr(GPtrArray) excluded = hostlist_expand(config->repair_exclude, NULL);

	repairer->mode = (enum repair_mode)NAME_INDEX(repair_mode_names, config->repair);
	g_hash_table_remove_all(repairer->excluded);
	for (guint i = 0; i < excluded->len; i++)
		g_hash_table_add(repairer->excluded, g_steal_pointer(&excluded->pdata[i]));
}

struct repairer *repairer_create(struct daemon *daemon)
{
	struct repairer *repairer = g_new0(struct repairer, 1);

	repairer->daemon = daemon;
	repairer->excluded = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	repairer_take_config(repairer);
	repairer->results = json_array();
	ev_init(&repairer->patience, on_patience);
	repairer->patience.data = repairer;
	rest(repairer);
	return repairer;
}

void repairer_stop(struct repairer *repairer)
{
	answer(repairer, control_error("unavailable", "sledgerd is stopping"));
	rest(repairer);
	repairer->stage = STAGE_CLOSED;
}

void repairer_destroy(struct repairer *repairer)
{
	g_hash_table_unref(repairer->excluded);
	json_decref(repairer->results);
	g_free(repairer);
}
