/* `sledger guard` and its command, as the daemon meets them. The CLI can die or hang at any step,
 * and the command goes on without it. */
#include "protocol/json/guard_json.h"
#include "tests/simulation/site.h"

enum {
	POLL_MS = 500,
	CLEARANCE_LIFE_MS = 2000,
	CLEARANCE_PATIENCE_MS = 60000,
	/* Far more than all the daemon's limits together, with a crash or two. */
	REPORT_PATIENCE_MS = 900000,
};

static int64_t now_ms(const struct site *site)
{
	return site->model->now_ms;
}

static int64_t within_ms(const struct site *site, int32_t most_seconds)
{
	return now_ms(site) + site_between(site, 1, most_seconds * (int32_t)SECOND_MS);
}

static bool is_awake(const struct site *site)
{
	return site->cli.state != CLI_NONE && now_ms(site) >= site->cli.hung_until_ms;
}

static void move(struct site *site, enum cli_state state)
{
	if (site->cli.state == CLI_NONE)
		return;
	site->cli.state = state;
	site->cli.since_ms = now_ms(site);
	site_step(site);
}

void site_kill_cli(struct site *site)
{
	tallies[TALLY_KILLED_GUARDS] += site->cli.state != CLI_NONE;
	site->cli.state = CLI_NONE;
}

void site_hang_cli(struct site *site)
{
	if (site->cli.state == CLI_NONE)
		return;
	site->cli.hung_until_ms = within_ms(site, site_chance(site, 0.5) ? 15 : 120);
	tallies[TALLY_HUNG_GUARDS]++;
}

void site_start_guard(struct site *site)
{
	if (site->cli.state != CLI_NONE || site->cli.asked_ms || site->command.running)
		return;
	const struct repair_situation situation = site_situation(site);
	g_autoptr(GHashTable) rehearsed = risks_create();
	const bool force = site_chance(site, 0.15);
	struct guard_request received;

	site->cli = (struct site_cli){
		.state = CLI_BEGINNING,
		.asked_ms = now_ms(site),
		.began_ms = now_ms(site),
		.force = force,
		.at_risk = site_chance(site, 0.7) ? site_between(site, 0, SITE_NODES - 1) : -1};
	if (site->cli.at_risk >= 0)
		risks_set(rehearsed, site->model->nodes[site->cli.at_risk].name, RISK_SHIELDED);
	g_autoptr(json_t) wire = guard_request_to_json(&(struct guard_request){
		"reconfigure", {ANY_REBUILD, rehearsed}, SITE_TIMEOUT_SECONDS, force});
	require(site, guard_request_from_json(wire, &received, NULL), "a good request is refused");
	repair_take_request(site->machine,
			    &(struct repair_request){.caller = &site->cli.asked_ms,
						     .user = "admin",
						     .guard = &received},
			    &situation);
	g_hash_table_unref(received.threat.rehearsed);
}

void site_take_guard_answer(struct site *site, const struct repair_answer *answer, bool arrives)
{
	site->cli.id = answer->guard;
	tallies[TALLY_EXPOSED] += g_strcmp0(answer->refusal, "exposed") == 0;
	if (site->cli.state != CLI_NONE)
		site->cli.state = arrives && answer->guard ? CLI_DRAINING : CLI_NONE;
}

/* NULL if no report comes. */
static json_t *say(struct site *site, enum guard_word word)
{
	const struct repair_situation situation = site_situation(site);

	site->cli.polled_ms = now_ms(site);
	if (site->dead || !site->loaded || site_chance(site, site->mischance / 4))
		return NULL;
	if (site->cli.heard_ms && now_ms(site) - site->cli.heard_ms >= GUARD_SILENCE_MS)
		site->command.was_orphaned = true;
	site->cli.heard_ms = now_ms(site);
	if (!repair_take_guard_word(site->machine, site->cli.id, word, &situation)) {
		require(site, site->cli.state != CLI_WAITING || site->cli.hung_until_ms,
			"a guard is forgotten while its command runs");
		site->cli.state = CLI_NONE;
		return NULL;
	}
	struct guard_report report = repair_guard_report(site->machine, &situation);
	g_autoptr(json_t) answer = guard_report_to_json(&report, site->audit);
	guard_report_clear(&report);
	return site->dead || site_chance(site, site->mischance / 4)
		       ? NULL
		       : json_incref(json_object_get(answer, "guard"));
}

static void start_command(struct site *site)
{
	const bool hangs = site_chance(site, 0.1);

	site_check_clearance(site);
	site->command = (struct site_command){
		.running = true,
		.at_risk = site->cli.at_risk,
		.guard_began_ms = site->cli.began_ms,
		.limit_ms = now_ms(site) + SITE_TIMEOUT_SECONDS * SECOND_MS,
		.rebuild_ms =
			site_chance(site, 0.8) ? within_ms(site, SITE_TIMEOUT_SECONDS - 2) : 0};
	/* Like `systemctl reload`, some return before the controller has acted. */
	site->command.end_ms = hangs ? site->command.limit_ms
			       : site->command.rebuild_ms
				       ? site->command.rebuild_ms + site_between(site, -3000, 1000)
				       : within_ms(site, 5);
	tallies[TALLY_COMMANDS]++;
	move(site, CLI_WAITING);
}

static void run_command(struct site *site)
{
	struct site_command *command = &site->command;

	if (command->rebuild_ms && now_ms(site) >= command->rebuild_ms) {
		const bool restarts = site_chance(site, 0.5);
		command->rebuild_ms = 0;
		site_rebuild(site, restarts ? REBUILD_RESTART : REBUILD_RECONFIGURE,
			     command->at_risk >= 0 && site_chance(site, 0.5)
				     ? site->nodes[command->at_risk].anchor
				     : NULL);
		if (restarts)
			site_restart_controller(site);
		site_step(site);
	}
	command->running &= command->rebuild_ms || now_ms(site) < command->end_ms;
}

static void take_report(struct site *site, const json_t *report)
{
	site_check_report(site, report);
	tallies[TALLY_CONTROLLER_LOST] += json_get_flag(report, "controller_lost");
	tallies[TALLY_FORETOLD_BY_GUARD] +=
		json_array_size(json_get_path(report, "audit.foretold")) > 0;
	site->cli.state = CLI_NONE;
}

static enum guard_word word_for(enum cli_state state)
{
	if (state == CLI_ASKING_TO_RUN)
		return GUARD_WORD_RUN;
	if (state == CLI_ENDED || state == CLI_CANCELLED)
		return state == CLI_ENDED ? GUARD_WORD_ENDED : GUARD_WORD_CANCELLED;
	return GUARD_WORD_ALIVE;
}

static void poll_daemon(struct site *site)
{
	struct site_cli *cli = &site->cli;
	g_autoptr(json_t) report = say(site, word_for(cli->state));
	const int64_t waited_ms = now_ms(site) - MAX(cli->since_ms, cli->hung_until_ms);

	if (cli->state == CLI_DRAINING && report &&
	    g_strcmp0(json_get_text(report, "phase"), "draining") != 0) {
		cli->rehearsed_ms = within_ms(site, site_chance(site, 0.2) ? 40 : 2);
		move(site, CLI_REHEARSING);
	} else if (cli->state == CLI_REHEARSING && now_ms(site) >= cli->rehearsed_ms) {
		move(site, site_chance(site, 0.1) ? CLI_CANCELLED : CLI_ASKING_TO_RUN);
	} else if (cli->state == CLI_ASKING_TO_RUN &&
		   (json_get_text(report, "objection") || waited_ms >= CLEARANCE_PATIENCE_MS)) {
		tallies[TALLY_CALLED_OFF]++;
		move(site, CLI_CANCELLED);
	} else if (cli->state == CLI_ASKING_TO_RUN && json_get_flag(report, "cleared")) {
		move(site, CLI_CLEARED);
	} else if (cli->state == CLI_ENDED || cli->state == CLI_CANCELLED) {
		require(site, waited_ms < REPORT_PATIENCE_MS, "a guard's report does not come");
		if (json_get_flag(report, "complete"))
			take_report(site, report);
	}
}

void site_run_guard(struct site *site)
{
	struct site_cli *cli = &site->cli;

	run_command(site);
	if (!is_awake(site) || cli->state == CLI_BEGINNING)
		return;
	if (cli->state == CLI_WAITING && now_ms(site) >= site->command.end_ms)
		move(site, CLI_ENDED);
	if (is_awake(site) && cli->state != CLI_CLEARED && now_ms(site) - cli->polled_ms >= POLL_MS)
		poll_daemon(site);
	if (!is_awake(site) || cli->state != CLI_CLEARED)
		return;
	if (now_ms(site) - cli->polled_ms <= CLEARANCE_LIFE_MS)
		start_command(site);
	else
		move(site, CLI_ASKING_TO_RUN);
}
