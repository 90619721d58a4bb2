/* The production repair machine, plan and audit in a site that goes wrong for a while.
 *
 * A seed gives a story. It is run once as it is, and then with a crash, a new hazard and a pause at
 * each of its steps in turn; one with shields also with a shrunk job, an admin's drains, and a
 * guard's CLI that dies or hangs. SLEDGER_RUNS=N goes on until there have been N runs,
 * SLEDGER_SEED=N repeats one story, and SLEDGER_VERBOSE=1 prints what is announced. */
#include "tests/simulation/site.h"
#include "tests/unit/testing.h"

enum {
	DEFAULT_RUNS = 3000,
	INCIDENTS = 8,
	SHIELD_INCIDENTS = 5,
	CALM_LIMIT_MS = 600000,
};

static uint32_t any_node(const struct site *site)
{
	return (uint32_t)site_between(site, 0, SITE_NODES - 1);
}

static int64_t soon_ms(const struct site *site, int32_t most_seconds)
{
	return site->model->now_ms + site_between(site, 1, most_seconds) * SECOND_MS;
}

static void miscount(struct site *site)
{
	struct model_job *job = model_start_job(site->model, any_node(site), 1, SECOND_MS);

	if (job)
		model_end_job(site->model, job, site_chance(site, 0.7) ? 2 : 0, 20);
}

static void toggle_hazard(struct site *site)
{
	(site->hazard ? site_close_hazard : site_open_hazard)(site);
}

static void spoil_next_rebuild(struct site *site)
{
	site->next_rebuild =
		site_chance(site, 0.7) ? NEXT_REBUILD_DAMAGES : NEXT_REBUILD_CHANGES_NOTHING;
	miscount(site);
}

static void pause_repair(struct site *site)
{
	site_pause(site, site_chance(site, 0.5) ? INT64_MAX
						: moment_seconds(model_moment(site->model)) +
							  site_between(site, 5, 30));
}

static void resume_repair(struct site *site)
{
	site_pause(site, 0);
}

static void ask(struct site *site)
{
	site_ask(site, site_chance(site, 0.2), site_chance(site, 0.1) ? "another plan's" : NULL,
		 false);
}

static void ask_with_shield(struct site *site)
{
	site_ask(site, false, NULL, true);
}

static void drain_by_hand(struct site *site)
{
	site_set_reason(site, any_node(site), "bad fan");
}

static void undrain_by_hand(struct site *site)
{
	for (uint32_t node = 0; node < SITE_NODES; node++) {
		site->nodes[node].overruled |= *site->model->nodes[node].reason != 0;
		site_set_reason(site, node, "");
	}
}

static void fail_script(struct site *site)
{
	site_fail_script(site, any_node(site));
}

static void rebuild_by_hand(struct site *site)
{
	site_rebuild(site, REBUILD_RECONFIGURE, NULL);
}

static void freeze_controller(struct site *site)
{
	site->unreadable_until_ms = soon_ms(site, site_chance(site, 0.3) ? 200 : 20);
}

static void stand_by(struct site *site)
{
	site->standby_until_ms = soon_ms(site, 15);
}

static void reconfigure(struct site *site)
{
	site->settings.mode = site_chance(site, 0.5)
				      ? REPAIR_CONTAIN
				      : (enum repair_mode)site_between(site, 0, REPAIR_MODES - 1);
	if (site_chance(site, 0.3))
		g_hash_table_add(site->settings.excluded,
				 (void *)site->model->nodes[any_node(site)].name);
	repair_take_settings(site->machine, site->settings);
}

static void (*const incidents[])(struct site *) = {
	miscount,
	miscount,
	miscount,
	toggle_hazard,
	toggle_hazard,
	spoil_next_rebuild,
	pause_repair,
	pause_repair,
	resume_repair,
	ask,
	ask,
	site_crash,
	site_crash,
	drain_by_hand,
	undrain_by_hand,
	fail_script,
	rebuild_by_hand,
	freeze_controller,
	stand_by,
	reconfigure,
};

static void (*const shield_incidents[])(struct site *) = {
	site_start_guard, site_start_guard, site_start_guard,
	ask_with_shield,  site_shrink_job,  site_end_shrunk_job,
};

/* Whether the damage of a rebuild leaves a node open to more jobs, and nothing excuses that. */
static bool damage_is_loose(const struct site *site)
{
	const struct promise *promise = &site->memory.promise;
	uint32_t drained = 0;
	bool loose = false;

	for (uint32_t i = 0; i < SITE_NODES; i++) {
		const struct model_node *node = &site->model->nodes[i];
		drained += g_str_has_prefix(node->reason, DRAIN_REASON_PREFIX);
		loose |= node->counters.memory < node->held.memory && !*node->reason &&
			 !site->nodes[i].overruled;
	}
	return loose && drained < SITE_DRAIN_LIMIT && promise->contains_damage &&
	       !promise->paused_until;
}

static bool all_is_well(const struct site *site)
{
	const struct repair_memory *memory = repair_memory_of(site->machine);

	for (uint32_t i = 0; i < SITE_NODES; i++) {
		const struct model_node *node = &site->model->nodes[i];
		const struct drain *drain = g_hash_table_lookup(memory->drains, node->name);
		const bool ours = g_str_has_prefix(node->reason, DRAIN_REASON_PREFIX);
		if (node->counters.memory != node->held.memory ||
		    node->counters.links != node->held.links ||
		    node->counters.gpus != node->held.gpus ||
		    node->counters.cores != node->held.cores)
			return false;
		/* A drain of ours may stay only if the admin has been told why. */
		if (ours ? !drain || !drain->told : drain != NULL)
			return false;
	}
	return site->loaded && repair_is_idle(site->machine) && !memory->targets->len &&
	       !guard_is_active(memory->guard) && site->cli.state == CLI_NONE &&
	       !site->command.running && !g_hash_table_size(audit_findings(site->audit)->open);
}

/* A node whose GresUsed text may be stale is unverified, and left alone, until a job starts there.
 */
static void run_an_interval(struct site *site)
{
	struct model_job *jobs[SITE_NODES] = {0};

	for (uint32_t i = 0; i < SITE_NODES; i++) {
		const struct node_audit *node =
			audit_find_node(site->audit, site->model->nodes[i].name);
		if (node && node->subject.doubt == DOUBT_STALE_TEXT &&
		    (jobs[i] = model_start_job(site->model, i, 1, MINUTE_MS)))
			jobs[i]->pinned = true;
	}
	site_run(site, SITE_INTERVAL_MS);
	for (uint32_t i = 0; i < SITE_NODES; i++)
		if (jobs[i])
			model_end_job(site->model, jobs[i], 1, 20);
}

/* The faults cease, and an admin does what the manual says: no more than that. */
static void calm_down(struct site *site)
{
	const int64_t limit_ms =
		MAX(site->model->now_ms, site->unreadable_until_ms) + CALM_LIMIT_MS;

	site->mischance = 0;
	site->next_rebuild = NEXT_REBUILD_CURES;
	site->settings.mode = REPAIR_AUTO;
	g_hash_table_remove_all(site->settings.excluded);
	repair_take_settings(site->machine, site->settings);
	while (!all_is_well(site)) {
		const struct repair_memory *memory = repair_memory_of(site->machine);
		const bool loose = damage_is_loose(site);
		require(site, site->model->now_ms < limit_ms,
			loose ? "a damaged node is not contained"
			      : "a drift is not cured, or a drain not lifted");
		site_close_hazard(site);
		site_end_shrunk_job(site);
		if (!loose && (memory->stopped || memory->paused_until))
			site_pause(site, 0);
		else if (!loose && memory->tried->len && repair_is_idle(site->machine))
			site_ask(site, false, NULL,
				 false); /* no finding gets a second unattended rebuild */
		run_an_interval(site);
	}
}

static void tell_of_repair(struct site *site, GRand *story)
{
	miscount(site);
	for (int i = 0; i < INCIDENTS; i++) {
		site_run(site, g_rand_int_range(story, 250, 12000));
		incidents[g_rand_int_range(story, 0, G_N_ELEMENTS(incidents))](site);
	}
}

static void tell_of_shields(struct site *site, GRand *story)
{
	const bool by_repair = g_rand_int_range(story, 0, 3) == 0;

	site->mischance /= 3; /* so that most guards get as far as their command */
	site->settings.mode = g_rand_boolean(story) ? REPAIR_OFF : REPAIR_AUTO;
	repair_take_settings(site->machine, site->settings);
	if (by_repair || g_rand_boolean(story))
		site_shrink_job(site);
	if (by_repair || g_rand_boolean(story))
		miscount(site);
	site_run(site, 12 * SECOND_MS);
	(by_repair ? ask_with_shield : site_start_guard)(site);
	for (int i = 0; i < SHIELD_INCIDENTS; i++) {
		site_run(site, g_rand_int_range(story, 250, 20000));
		if (g_rand_int_range(story, 0, 3))
			incidents[g_rand_int_range(story, 0, G_N_ELEMENTS(incidents))](site);
		else
			shield_incidents[g_rand_int_range(story, 0,
							  G_N_ELEMENTS(shield_incidents))](site);
	}
}

struct genre {
	void (*tell)(struct site *site, GRand *story);
	enum twist twists;     /* it has those before this one */
	uint32_t stride;       /* of the steps with a twist, in the short form */
	enum tally first, end; /* the tallies that it must raise */
};

/* Returns the number of steps. */
static uint32_t run_story(const struct genre *genre, uint32_t seed, enum twist twist,
			  uint32_t twist_step)
{
	struct site *site = site_create(seed, twist, twist_step);
	g_autoptr(GRand) story = g_rand_new_with_seed(~seed);

	site->mischance = 0.2 * (seed % 3 + 1);
	site_run(site, SECOND_MS);
	genre->tell(site, story);
	site_run(site, 15 * SECOND_MS);
	calm_down(site);

	const uint32_t steps = site->steps;
	site_destroy(site);
	return steps;
}

static void run_stories(const struct genre *genre)
{
	static const char *const names[TALLIES] = {
		"steps",
		"crashes",
		"late loads",
		"hazards",
		"slow commits",
		"failed commits",
		"lost commits",
		"slow answers",
		"failed answers",
		"lost answers",
		"rebuilds",
		"drains",
		"lifts",
		"rebuilds withheld for a hazard after their intent",
		"rebuilds withheld for a pause after their intent",
		"drains after damage",
		"commands run",
		"guards killed",
		"guards hung",
		"guards called off at their last look",
		"guards refused for a node that cannot be drained",
		"controllers that stayed down",
		"guards with foretold damage",
		"lifts after a guard fell silent",
		"rebuilds behind a shield",
		"repairs with foretold damage",
	};
	const uint32_t only = (uint32_t)number_from_environment("SLEDGER_SEED", 0);
	const uint64_t wanted = only ? 1 : number_from_environment("SLEDGER_RUNS", DEFAULT_RUNS);
	uint64_t runs = 0;
	uint32_t stories = 0;

	memset(tallies, 0, sizeof tallies);
	while (runs < wanted) {
		const uint32_t seed = MAX(only, 1) + stories++;
		const uint32_t stride = wanted == DEFAULT_RUNS ? genre->stride : 1;
		const uint32_t steps = run_story(genre, seed, TWIST_CRASH, 0);
		runs++;
		for (enum twist twist = 0; twist < genre->twists; twist++)
			for (uint32_t step = 1 + (seed + twist) % stride; step <= steps;
			     step += stride, runs++)
				run_story(genre, seed, twist, step);
	}
	print_message("%" G_GUINT64_FORMAT " runs of %u stories\n", runs, stories);
	for (size_t i = 0; i < genre->end; i++)
		print_message("%" G_GUINT64_FORMAT " %s\n", tallies[i], names[i]);
	for (size_t i = genre->first; wanted >= DEFAULT_RUNS && i < genre->end; i++)
		if (!tallies[i])
			fail_msg("no run had any %s", names[i]);
}

static void repair_does_no_harm_and_cures_in_the_end(void **state UNUSED)
{
	run_stories(&(struct genre){tell_of_repair, TWIST_SHRINK, 1, 0, TALLY_FIRST_OF_SHIELDS});
}

static void a_shield_stands_for_as_long_as_it_is_needed(void **state UNUSED)
{
	run_stories(&(struct genre){tell_of_shields, TWISTS, 13, TALLY_FIRST_OF_SHIELDS, TALLIES});
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(repair_does_no_harm_and_cures_in_the_end),
		cmocka_unit_test(a_shield_stands_for_as_long_as_it_is_needed),
	};

	if (argc > 1)
		cmocka_set_test_filter(argv[1]);

	return cmocka_run_group_tests(tests, NULL, NULL);
}
