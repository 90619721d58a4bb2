#include "tests/simulation/site.h"

#include "protocol/json/observation_json.h"
#include "protocol/json/repair_json.h"
#include "state/hazards/hazard.h"
#include "tests/unit/testing.h"

enum {
	CALLER_LIMIT_MS = 50000,
	WAIT_LIMIT_MS = 125000,
	PROBE_PATIENCE_MS = 30000,
	HANG_MS = 25000,
};

enum job_change {
	JOB_CHANGE_PROMPT,
	JOB_CHANGE_SLOW,
	JOB_CHANGE_FAILED,
	JOB_CHANGE_LOST,
};

struct write {
	struct snapshot snapshot;
	int64_t began_ms;
	int64_t due_ms;
	bool lands;
	uint64_t ticket; /* 0 if nobody is told */
};

uint64_t tallies[TALLIES];

bool site_chance(const struct site *site, double probability)
{
	return g_rand_double(site->random) < probability;
}

int32_t site_between(const struct site *site, int32_t least, int32_t most)
{
	return g_rand_int_range(site->random, least, most + 1);
}

static enum job_change draw_fate(const struct site *site)
{
	static const enum job_change changes[] = {JOB_CHANGE_SLOW,   JOB_CHANGE_SLOW,
						  JOB_CHANGE_SLOW,   JOB_CHANGE_FAILED,
						  JOB_CHANGE_FAILED, JOB_CHANGE_LOST};

	return site_chance(site, site->mischance)
		       ? changes[site_between(site, 0, G_N_ELEMENTS(changes) - 1)]
		       : JOB_CHANGE_PROMPT;
}

static int64_t now_ms(const struct site *site)
{
	return site->model->now_ms;
}

static int64_t due_ms(const struct site *site, enum job_change change)
{
	return now_ms(site) + (change == JOB_CHANGE_SLOW ? site_between(site, 500, 28000) : 1);
}

struct repair_situation site_situation(const struct site *site)
{
	const struct write *oldest = site->writes.head ? site->writes.head->data : NULL;

	return (struct repair_situation){
		model_moment(site->model),
		now_ms(site) < site->standby_until_ms ? "it is the backup's" : NULL, true,
		oldest && now_ms(site) - oldest->began_ms > HANG_MS};
}

bool site_step(struct site *site)
{
	if (site->dead)
		return false;
	tallies[TALLY_STEPS]++;
	site->progress_ms = now_ms(site);
	if (++site->steps != site->twist_step)
		return true;
	if (site->twist == TWIST_HAZARD)
		site_open_hazard(site);
	else if (site->twist == TWIST_SHRINK)
		site_shrink_job(site);
	else if (site->twist == TWIST_CLI_DIES)
		site_kill_cli(site);
	else if (site->twist == TWIST_CLI_HANGS)
		site_hang_cli(site);
	for (uint32_t i = 0; site->twist == TWIST_ADMIN_DRAINS && i < SITE_NODES; i++)
		site_set_reason(site, i, "bad fan");
	site->pause_due = site->twist == TWIST_PAUSE;
	site->dead = site->twist == TWIST_CRASH;
	return !site->dead;
}

static struct snapshot snapshot_copy(const struct snapshot *snapshot)
{
	struct snapshot copy = *snapshot;

	json_incref(copy.repair);
	json_incref(copy.facts);
	copy.findings = json_copy(copy.findings);
	return copy;
}

static void snapshot_clear(struct snapshot *snapshot)
{
	json_decref(snapshot->repair);
	json_decref(snapshot->findings);
	json_decref(snapshot->facts);
	*snapshot = (struct snapshot){0};
}

static void begin_write(struct site *site, uint64_t ticket, enum job_change change)
{
	struct write *write = g_new(struct write, 1);

	*write = (struct write){snapshot_copy(&site->memory), now_ms(site), due_ms(site, change),
				change == JOB_CHANGE_LOST ? site_chance(site, 0.5)
							  : change != JOB_CHANGE_FAILED,
				change == JOB_CHANGE_LOST ? 0 : ticket};
	g_queue_push_tail(&site->writes, write);
	site->flushed_ms = 0;
}

static void finish_writes(struct site *site)
{
	while (!site->dead && site->writes.length &&
	       ((const struct write *)g_queue_peek_head(&site->writes))->due_ms <= now_ms(site)) {
		g_autofree struct write *write = g_queue_pop_head(&site->writes);
		if (write->lands) {
			snapshot_clear(&site->disk);
			site->disk = write->snapshot;
		} else {
			snapshot_clear(&write->snapshot);
		}
		if (!write->ticket || !site_step(site))
			continue;
		const struct repair_situation situation = site_situation(site);
		site->committed_ms = now_ms(site);
		repair_take_commit(site->machine, write->ticket, write->lands, &situation);
	}
}

/* What has changed is written within a second, unless the disk is busy. */
static void note_change(struct site *site)
{
	if (!site->flushed_ms)
		site->flushed_ms = now_ms(site);
}

static void on_look(void *context)
{
	site_step(context);
}

static void on_store(void *context, const struct repair_memory *memory)
{
	struct site *site = context;
	g_autoptr(json_t) document = repair_memory_to_json(memory);

	require(site, site->loaded, "the memory is stored before the stored one is read");
	if (json_equal(document, site->memory.repair) || !site_step(site))
		return;
	json_decref(site->memory.repair);
	site->memory.repair = json_incref(document);
	note_change(site);
}

static void on_commit(void *context, uint64_t ticket)
{
	struct site *site = context;

	if (!site_step(site))
		return;
	const enum job_change change = draw_fate(site);
	tallies[TALLY_SLOW_COMMITS] += change == JOB_CHANGE_SLOW;
	tallies[TALLY_FAILED_COMMITS] += change == JOB_CHANGE_FAILED;
	tallies[TALLY_LOST_COMMITS] += change == JOB_CHANGE_LOST;
	begin_write(site, ticket, change);
}

static void on_await_probe(void *context)
{
	struct site *site = context;

	if (!site_step(site))
		return;
	site->probe_free_ms = due_ms(site, draw_fate(site));
	if (site_chance(site, 0.5)) /* no round comes in between */
		site->unreadable_until_ms = MAX(site->unreadable_until_ms, site->probe_free_ms);
}

static void on_send(void *context, const struct repair_order *order)
{
	struct site *site = context;

	if (!site_step(site))
		return;
	site_check_order(site, order);
	const enum job_change change = draw_fate(site);
	const bool answered = change == JOB_CHANGE_PROMPT || change == JOB_CHANGE_SLOW;
	if (answered || site_chance(site, 0.5))
		site->result = site_act(site, order);
	if (!answered)
		site->result = (struct repair_result){.error = "the connection broke"};
	site->result_lost = change == JOB_CHANGE_LOST;
	site->result_ms =
		site->result_lost ? now_ms(site) + PROBE_PATIENCE_MS : due_ms(site, change);
	tallies[TALLY_SLOW_ANSWERS] += change == JOB_CHANGE_SLOW;
	tallies[TALLY_FAILED_ANSWERS] += change == JOB_CHANGE_FAILED;
	tallies[TALLY_LOST_ANSWERS] += change == JOB_CHANGE_LOST;
}

static void on_news(void *context, const struct repair_news *news, const char *summary)
{
	struct site *site = context;
	struct promise *promise = &site->memory.promise;
	const bool harm = news->outcome == REPAIR_NEW_FINDING;

	if (!site_step(site))
		return;
	if (g_getenv("SLEDGER_VERBOSE"))
		print_message("%" G_GINT64_FORMAT " %s\n", now_ms(site),
			      summary ? summary : "intended");
	if (news->outcome == REPAIR_INTENDED) {
		site->memory.intents++;
		site->intent_attended = strcmp(news->asked_by, UNATTENDED) != 0;
	}
	if ((harm || news->outcome == REPAIR_NO_HELP) && repair_mode_acts(site->settings.mode)) {
		promise->no_rebuilds = true;
		promise->contains_damage |= harm && !promise->no_actions;
	}
	site->rebuild_went_wrong |= harm || news->outcome == REPAIR_NO_HELP;
	site_check_damage(site, news);
	tallies[TALLY_FORETOLD_BY_REPAIR] += news->outcome == REPAIR_FORETOLD;
	site->failures += news->outcome == REPAIR_FAILED;
	if (news->action == ACTION_REBUILD && news->outcome == REPAIR_WITHHELD) {
		tallies[TALLY_HELD_BY_HAZARD] += strstr(news->detail, "would do harm") != NULL;
		tallies[TALLY_HELD_BY_PAUSE] += strstr(news->detail, "paused") != NULL;
	}
}

static void on_answer(void *context, void *caller, const struct repair_answer *answer)
{
	struct site *site = context;
	int64_t *asked_ms = caller;

	require(site, *asked_ms, "a caller is answered twice");
	*asked_ms = 0;
	const bool arrives = site_step(site);
	if (arrives && !answer->refusal)
		json_decref(repair_answer_to_json(answer));
	if (asked_ms == &site->cli.asked_ms)
		site_take_guard_answer(site, answer, arrives);
}

static void on_guard_moved(void *context, const struct guard *guard)
{
	struct site *site = context;

	if (!site_step(site))
		return;
	site->memory.promise.guarded = guard_is_active(guard);
	if (g_getenv("SLEDGER_VERBOSE"))
		print_message("%" G_GINT64_FORMAT " guard %s\n", now_ms(site),
			      guard_phase_names[guard->phase]);
}

static void store_finding(struct site *site, const struct finding *finding)
{
	g_autofree char *key = g_strdup_printf("%" G_GUINT64_FORMAT, finding->id);

	json_object_set_new(site->memory.findings, key, finding_to_json(finding));
	note_change(site);
}

static void on_finding(void *context, const struct finding *finding,
		       enum finding_change change UNUSED)
{
	struct site *site = context;

	if (site->dead || !site->loaded)
		return;
	store_finding(site, finding);
	if (!finding->open || g_strcmp0(finding->subject, "repair") != 0)
		return;
	require(site, site->rebuild_went_wrong || site->failures >= 3,
		"repair stops for no reason");
	/* Three failures are a reason to stop containing too. */
	if (!strstr(finding->detail, "stopped correcting counters")) {
		site->memory.promise.no_actions = true;
		site->memory.promise.contains_damage &= site->failures < 3;
	}
}

static void on_round(void *context)
{
	struct site *site = context;
	const struct repair_situation situation = site_situation(site);
	const struct controller_facts *facts = audit_facts(site->audit);

	if (site->dead)
		return;
	hazards_follow(site->audit);
	repair_take_round(site->machine, &situation);
	if (site->loaded &&
	    json_get_number(site->memory.facts, "partition_time") != facts->partition_time) {
		json_decref(site->memory.facts);
		site->memory.facts = controller_facts_to_json(facts);
		note_change(site);
	}
}

static json_t *through_text(const json_t *document)
{
	g_autofree char *line = document ? json_line(document) : NULL;

	return line ? json_parse_object(line, NULL) : NULL;
}

static void load(struct site *site)
{
	const struct repair_situation situation = site_situation(site);
	g_autoptr(json_t) repair = through_text(site->disk.repair);
	g_autoptr(json_t) findings = through_text(site->disk.findings);
	struct repair_memory stored;

	if (site->disk.facts && !audit_has_facts(site->audit)) {
		struct controller_facts facts = {0};
		controller_facts_from_json(site->disk.facts, &facts);
		audit_restore_facts(site->audit, &facts);
		controller_facts_clear(&facts);
	}
	for (void *each = json_object_iter(findings); each;
	     each = json_object_iter_next(findings, each))
		audit_restore_finding(site->audit, finding_from_json(json_object_iter_value(each)));
	site->loaded = true;
	g_autoptr(GPtrArray) all = findings_list(audit_findings(site->audit), true);
	for (guint i = 0; i < all->len; i++)
		store_finding(site, all->pdata[i]);
	repair_memory_init(&stored);
	repair_memory_from_json(repair, &stored);
	repair_take_memory(site->machine, &stored, &situation);
}

static void start_daemon(struct site *site)
{
	site->audit = audit_create(
		(struct planner_settings){SITE_INTERVAL_MS, 10}, (uint64_t)now_ms(site),
		(struct audit_listener){
			.context = site, .finding_changed = on_finding, .round_ended = on_round});
	site->machine = repair_machine_create(
		site->audit, site->settings,
		(struct repair_effects){site, on_look, on_store, on_commit, on_await_probe, on_send,
					on_news, on_answer, on_guard_moved});
	site->memory = snapshot_copy(&site->disk);
	site->dead = site->loaded = false;
	site->probe_free_ms = site->result_ms = site->flushed_ms = 0;
	site->model->nodes_sent = false;
	g_array_set_size(site->model->log, 0);
	if (!site_chance(site, site->mischance)) {
		load(site);
		return;
	}
	tallies[TALLY_LATE_LOADS]++;
	site->load_ms = due_ms(site, JOB_CHANGE_SLOW);
	site->memory.log_position = site->log->len;
	repair_take_log_gap(site->machine);
}

static void end_daemon(struct site *site)
{
	site->dead = true;
	repair_take_shutdown(site->machine);
	for (size_t i = 0; i < SITE_CALLERS; i++)
		require(site, !site->asked_ms[i], "a caller is never answered");
	require(site, !site->cli.asked_ms, "a guard is never answered");
	repair_machine_destroy(site->machine);
	audit_destroy(site->audit);
	snapshot_clear(&site->memory);
	while (site->writes.length) {
		g_autofree struct write *write = g_queue_pop_head(&site->writes);
		snapshot_clear(&write->snapshot);
	}
}

void site_crash(struct site *site)
{
	tallies[TALLY_CRASHES]++;
	end_daemon(site);
	model_advance(site->model, site_between(site, 100, 3000));
	start_daemon(site);
}

void site_pause(struct site *site, int64_t until)
{
	const struct repair_situation situation = site_situation(site);

	if (!until) {
		site->memory.promise = (struct promise){.guarded = site->memory.promise.guarded};
		site->resumed_ms = now_ms(site);
	}
	site->memory.promise.paused_until = until;
	repair_take_pause(site->machine, until, "admin", &situation);
}

void site_ask(struct site *site, bool dry_run, const char *digest, bool shield)
{
	const struct repair_situation situation = site_situation(site);

	for (size_t i = 0; i < SITE_CALLERS; i++) {
		if (site->asked_ms[i])
			continue;
		site->asked_ms[i] = now_ms(site);
		if (repair_is_idle(site->machine))
			site->shield_chosen = shield;
		repair_take_request(site->machine,
				    &(struct repair_request){&site->asked_ms[i], "admin", dry_run,
							     digest, shield},
				    &situation);
		return;
	}
}

static void serve_probe(struct site *site)
{
	const struct repair_situation situation = site_situation(site);

	if (site->result_ms && site->result_ms <= now_ms(site)) {
		site->result_ms = 0;
		if (!site->result_lost && site_step(site))
			repair_take_result(site->machine, &site->result, &situation);
	} else if (site->probe_free_ms && site->probe_free_ms <= now_ms(site) && !site->result_ms &&
		   audit_is_between_rounds(site->audit)) {
		site->probe_free_ms = 0;
		if (site_step(site))
			repair_take_free_probe(site->machine, &situation);
	}
}

static void tick(struct site *site)
{
	const struct repair_situation situation = site_situation(site);

	site->ticked_ms = now_ms(site);
	repair_take_time(site->machine, &situation);
	require(site,
		site->dead || repair_is_idle(site->machine) ||
			now_ms(site) - site->progress_ms <= WAIT_LIMIT_MS,
		"a wait does not end");
	for (size_t i = 0; i < SITE_CALLERS; i++)
		require(site,
			!site->asked_ms[i] || now_ms(site) - site->asked_ms[i] <= CALLER_LIMIT_MS,
			"a caller waits for too long");
	if (site->loaded && !site->dead && site->flushed_ms && !site->writes.length)
		begin_write(site, 0,
			    site_chance(site, site->mischance / 4) ? JOB_CHANGE_SLOW
								   : JOB_CHANGE_PROMPT);
}

static void pass_time(struct site *site)
{
	const bool due = !audit_is_between_rounds(site->audit) ||
			 audit_next_round_ms(site->audit) <= now_ms(site);

	if (due && !site->result_ms && now_ms(site) >= site->unreadable_until_ms) {
		model_run(site->model, site->audit, 1);
		return;
	}
	model_advance(site->model, 250);
	for (guint i = 0; i < site->model->log->len; i++)
		audit_take_log_event(site->audit,
				     &g_array_index(site->model->log, struct log_event, i),
				     model_moment(site->model));
	g_array_set_size(site->model->log, 0);
}

void site_run(struct site *site, int64_t milliseconds)
{
	for (const int64_t end = now_ms(site) + milliseconds; site->dead || now_ms(site) < end;) {
		if (site->dead)
			site_crash(site);
		if (!site->loaded && now_ms(site) >= site->load_ms && site_step(site))
			load(site);
		while (site->memory.log_position < site->log->len)
			repair_take_log_event(site->machine,
					      &g_array_index(site->log, struct log_event,
							     site->memory.log_position++));
		finish_writes(site);
		if (site->pause_due)
			site_pause(site, INT64_MAX);
		site->pause_due = false;
		site_register_nodes(site);
		site_run_guard(site);
		serve_probe(site);
		if (now_ms(site) - site->ticked_ms >= SECOND_MS)
			tick(site);
		pass_time(site);
	}
}

static void log_event_clear(void *event)
{
	g_free((char *)((struct log_event *)event)->line);
}

struct site *site_create(uint32_t seed, enum twist twist, uint32_t twist_step)
{
	static const char *const twist_names[TWISTS] = {
		"crash",          "hazard",           "pause",          "shrink",
		"admin's drains", "death of the CLI", "hang of the CLI"};
	struct site *site = g_new0(struct site, 1);

	site->name = g_strdup_printf("SLEDGER_SEED=%u (%s at step %u)", seed, twist_names[twist],
				     twist_step);
	site->random = g_rand_new_with_seed(seed);
	site->twist = twist;
	site->twist_step = twist_step;
	site->model = model_create((struct model_settings){.nodes = SITE_NODES,
							   .starts_per_second = seed % 4 ? 0 : 0.2,
							   .short_jobs = 0.3},
				   seed);
	site->log = g_array_new(FALSE, FALSE, sizeof(struct log_event));
	g_array_set_clear_func(site->log, log_event_clear);
	for (uint32_t i = 0; i < SITE_NODES; i++) {
		site->nodes[i].anchor = model_start_job(site->model, i, 1, SITE_LONG_LIFE_MS);
		site->nodes[i].anchor->pinned = true;
	}
	site->settings = (struct repair_settings){REPAIR_AUTO, SITE_GAP_SECONDS, SITE_INTERVAL_MS,
						  SITE_DRAIN_LIMIT,
						  g_hash_table_new(g_str_hash, g_str_equal)};
	site->disk.findings = json_object();
	start_daemon(site);
	return site;
}

void site_destroy(struct site *site)
{
	end_daemon(site);
	snapshot_clear(&site->disk);
	g_hash_table_unref(site->settings.excluded);
	g_array_unref(site->log);
	model_destroy(site->model);
	g_rand_free(site->random);
	g_free(site->name);
	g_free(site);
}
