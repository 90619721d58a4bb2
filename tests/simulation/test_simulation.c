/* The production core against the model controller. SLEDGER_SEED=N repeats one run, and
 * SLEDGER_RUNS=N sets how many there are of each kind; SLEDGER_VERBOSE=1 lists the culprits not
 * named. */
#include <string.h>

#include "state/diagnosis/amount_search.h"
#include "tests/simulation/model.h"
#include "tests/unit/testing.h"

enum {
	FAULTS_PER_RUN = 10,
	INTERVAL_MS = 5000,
	PATIENCE_MS = 200000,
	ANCHOR_LIFE_MS = 100000000,
};

struct profile {
	const char *name;
	struct model_settings settings;
	/* Many jobs of one size end between two exact comparisons. The oracle knows their order to
	 * the millisecond and no observer can, so only wrong names count here, not missing ones. */
	bool blurred;
};

static const struct profile profiles[] = {
	{"small", {6, 1.5, 0, 0.3, 0.02, 0, false}},
	{"alike", {6, 1.5, 0.2, 0.3, 0.02, 0, true}},
	{"no log", {6, 1.5, 1, 0.5, 0.02, 0, false}},
	{"single reads", {12, 3, 0.05, 0.3, 0.02, 2000, false}},
	{"single reads without a log", {12, 2, 1, 0.3, 0.02, 2000, true}, true},
	{"never at rest", {2, 8, 0.05, 0.9, 0, 0, true}, true},
};

struct run {
	struct model *model;
	struct audit *audit;
	const struct profile *profile;
	uint32_t seed;
	bool *tainted; /* nodes that may have a finding */
};

#define require(run, condition, format, ...)                                                       \
	do {                                                                                       \
		if (!(condition))                                                                  \
			fail_msg("SLEDGER_SEED=%u (%s): " format, (run)->seed,                     \
				 (run)->profile->name, __VA_ARGS__);                               \
	} while (0)

static void on_finding(void *context, const struct finding *finding, enum finding_change change)
{
	const struct run *run = context;

	if (change == FINDING_OPENED)
		require(run,
			finding_is_drift(finding) &&
				run->tainted[g_ascii_strtoull(finding->node + 1, NULL, 10)],
			"false alarm: %s", finding->detail);
}

static void begin_run(struct run *run, const struct profile *profile, uint32_t seed)
{
	*run = (struct run){model_create(profile->settings, seed), NULL, profile, seed,
			    g_new0(bool, profile->settings.nodes)};
	run->audit = audit_create(
		(struct planner_settings){INTERVAL_MS, 10}, 1,
		(struct audit_listener){.context = run, .finding_changed = on_finding});
	/* A counter stops at zero, so an undercount needs a job that stays. */
	for (uint32_t node = 0; node < profile->settings.nodes; node++)
		model_start_job(run->model, node, 1, ANCHOR_LIFE_MS)->pinned = true;
	model_run(run->model, run->audit, 20 * SECOND_MS);
}

static void end_run(const struct run *run)
{
	audit_destroy(run->audit);
	model_destroy(run->model);
	g_free(run->tainted);
}

static uint32_t pick(const struct run *run, uint32_t count)
{
	return (uint32_t)g_rand_int_range(run->model->random, 0, (int32_t)count);
}

static void for_each_run(uint32_t default_runs, void (*body)(struct run *))
{
	const uint32_t only = (uint32_t)number_from_environment("SLEDGER_SEED", 0);
	const uint32_t last =
		only ? only : (uint32_t)number_from_environment("SLEDGER_RUNS", default_runs);

	for (uint32_t seed = only ? only : 1; seed <= last; seed++) {
		struct run run;
		begin_run(&run, &profiles[seed % G_N_ELEMENTS(profiles)], seed);
		body(&run);
		end_run(&run);
	}
}

static void run_healthy(struct run *run)
{
	for (int minute = 0; minute < 5; minute++) {
		const int64_t began = moment_seconds(model_moment(run->model));
		for (int i = 0; i < 6; i++) {
			model_run(run->model, run->audit, 10 * SECOND_MS);
			if (!pick(run, 6))
				model_rebuild(run->model, (enum rebuild_kind)pick(run, 3), NULL);
		}
		for (guint i = 0; i < audit_node_count(run->audit); i++) {
			const struct node_audit *node = audit_node_at(run->audit, i);
			require(run, node->subject.verified_at >= began,
				"%s was not verified for a minute", node->subject.name);
		}
	}
}

static void a_healthy_cluster_gives_no_finding(void **state UNUSED)
{
	for_each_run(36, run_healthy);
}

struct injection {
	enum cause cause;
	uint32_t job;
	uint32_t node;
	int64_t time_ms;
	int64_t unwatched_ms; /* since then nobody can know what the counters were */
};

static struct injection inject(const struct run *run)
{
	struct model *model = run->model;
	const uint32_t node = pick(run, model->settings.nodes);
	const uint32_t way = pick(run, 4);
	struct model_job *job = NULL;

	while (!(job = model_start_job(model, node, 1, ANCHOR_LIFE_MS)))
		model_run(model, run->audit, SECOND_MS);
	job->pinned = true;
	model_run(model, run->audit, pick(run, 4) ? 1000 + pick(run, 8000) : 0);

	struct injection injection = {way == 0 ? CAUSE_MISSED_RELEASE : CAUSE_DOUBLE_RELEASE,
				      job->record.id, node, 0, 0};
	if (way < 2) {
		model_end_job(model, job, way ? 2 : 0, 20);
	} else if (way == 2) {
		model_end_job(model, job, 1, 4000);
		model_run(model, run->audit, 4000 + pick(run, 2000));
		model_release_again(model, job);
	} else {
		injection.cause = CAUSE_LOST_ON_REBUILD;
		model_suspend(model, job);
		model_run(model, run->audit, pick(run, 4000));
		model_rebuild(model, (enum rebuild_kind)pick(run, 3), job);
		job->pinned = false;
		job->due_ms = model->now_ms + 60 * SECOND_MS;
	}
	injection.time_ms = model->now_ms;
	const int64_t unverified_for =
		model_moment(model).wall_ms -
		audit_find_node(run->audit, model->nodes[node].name)->subject.verified_at *
			SECOND_MS;
	injection.unwatched_ms = model->now_ms - unverified_for - INTERVAL_MS;
	run->tainted[node] = true;
	return injection;
}

static const struct finding *memory_finding(const struct run *run,
					    const struct injection *injection)
{
	return findings_find_open(audit_findings(run->audit),
				  injection->cause == CAUSE_MISSED_RELEASE ? FINDING_LEAK
									   : FINDING_UNDERCOUNT,
				  run->model->nodes[injection->node].name, "mem", NULL);
}

static bool reports_the_truth(const struct run *run, const struct injection *injection)
{
	const struct model_node *node = &run->model->nodes[injection->node];
	const struct finding *finding = memory_finding(run, injection);

	return finding && finding->faults->len &&
	       (int64_t)(finding->counter.controller - finding->counter.ledger) ==
		       node->counters.memory - node->held.memory;
}

static void cure(struct run *run)
{
	model_rebuild(run->model, REBUILD_PARTITION_UPDATE, NULL);
	for (int64_t waited = 0;
	     waited < 15 * SECOND_MS || g_hash_table_size(audit_findings(run->audit)->open);
	     waited += SECOND_MS) {
		require(run, waited < PATIENCE_MS, "%s", "a finding outlives its cure");
		model_run(run->model, run->audit, SECOND_MS);
	}
	for (uint32_t node = 0; node < run->model->settings.nodes; node++)
		run->tainted[node] = false;
}

/* A node's true history, without the faults. */
struct history {
	GArray *steps;
	guint recent;              /* the first step that can carry the fault */
	struct model_amounts held; /* before that step */
	const struct model_amounts *seen;
};

static void apply(struct model_amounts *counters, const struct model_step *step)
{
	(step->kind == MODEL_ALLOCATE ? model_add : model_subtract)(counters, &step->share.amounts);
}

/* Whether a fault of `job` just after step `at` leaves the counters as they were seen. */
static bool gives_the_same(const struct history *history, guint at, const struct model_step *job,
			   enum cause cause)
{
	struct model_amounts held = history->held;
	struct model_amounts counters = held;

	for (guint i = history->recent; i < history->steps->len; i++) {
		const struct model_step *step =
			&g_array_index(history->steps, struct model_step, i);
		apply(&held, step);
		apply(&counters, step);
		if (step->kind == MODEL_REBUILD)
			counters = held;
		if (i == at)
			(cause == CAUSE_MISSED_RELEASE ? model_add : model_subtract)(
				&counters, &job->share.amounts);
	}
	return counters.memory == history->seen->memory && counters.links == history->seen->links &&
	       counters.gpus == history->seen->gpus;
}

static bool could_be_lost(const struct history *history, guint allocation, int64_t from_ms)
{
	const struct model_step *job =
		&g_array_index(history->steps, struct model_step, allocation);

	for (guint at = allocation; at < history->steps->len; at++) {
		const struct model_step *step =
			&g_array_index(history->steps, struct model_step, at);
		if (step->kind == MODEL_RELEASE && step->job == job->job)
			break;
		if (step->kind == MODEL_REBUILD && step->time_ms >= from_ms &&
		    gives_the_same(history, at, job, CAUSE_LOST_ON_REBUILD))
			return true;
	}
	return false;
}

static bool could_be_misreleased(const struct history *history, guint release, int64_t from_ms)
{
	const struct model_step *job = &g_array_index(history->steps, struct model_step, release);

	if (job->time_ms >= from_ms && gives_the_same(history, release, job, CAUSE_MISSED_RELEASE))
		return true;
	if (job->time_ms < from_ms - (MODEL_LONGEST_EPILOG + SECOND_RELEASE_SECONDS) * SECOND_MS)
		return false;
	for (guint at = MAX(release, history->recent); at < history->steps->len; at++)
		if (gives_the_same(history, at, job, CAUSE_DOUBLE_RELEASE))
			return true;
	return false;
}

/* The oracle, which shares no code with the diagnosis: could a fault of another job, at any
 * moment from `from_ms` on, have left the node's counters as they are? */
static bool another_job_fits(const struct run *run, const struct injection *injection,
			     int64_t from_ms)
{
	g_autoptr(GArray) steps = g_array_new(FALSE, FALSE, sizeof(struct model_step));
	struct history history = {.steps = steps,
				  .seen = &run->model->nodes[injection->node].counters};

	for (guint i = 0; i < run->model->steps->len; i++)
		if (g_array_index(run->model->steps, struct model_step, i).share.node ==
		    injection->node)
			g_array_append_val(steps,
					   g_array_index(run->model->steps, struct model_step, i));
	while (history.recent + 1 < steps->len &&
	       g_array_index(steps, struct model_step, history.recent + 1).time_ms < from_ms)
		apply(&history.held, &g_array_index(steps, struct model_step, history.recent++));
	for (guint k = 0; k < steps->len; k++) {
		const struct model_step *step = &g_array_index(steps, struct model_step, k);
		if (step->kind != MODEL_REBUILD && step->job != injection->job &&
		    (step->kind == MODEL_RELEASE ? could_be_misreleased
						 : could_be_lost)(&history, k, from_ms))
			return true;
	}
	return false;
}

static struct tally {
	uint32_t faults;
	uint32_t named;
	uint32_t only_one_fits;
	uint32_t named_when_only_one_fits;
} tallies[G_N_ELEMENTS(profiles)];

static void judge_diagnosis(const struct run *run, const struct injection *injection,
			    bool ambiguous)
{
	g_autoptr(GPtrArray) findings = findings_list(audit_findings(run->audit), false);

	for (guint i = 0; i < findings->len; i++) {
		const struct finding *finding = findings->pdata[i];
		require(run, !finding->culprit || finding->culprit == injection->job,
			"job %u is blamed for job %u, as %s: %s", finding->culprit, injection->job,
			cause_names[finding->cause], finding->detail);
		require(run,
			!finding->culprit || finding->cause == CAUSE_UNKNOWN ||
				finding->cause == injection->cause,
			"%s is taken for %s", cause_names[injection->cause],
			cause_names[finding->cause]);
	}
	const bool named = memory_finding(run, injection)->culprit != 0;
	struct tally *tally = &tallies[run->profile - profiles];
	tally->faults++;
	tally->named += named;
	tally->only_one_fits += !ambiguous;
	tally->named_when_only_one_fits += named && !ambiguous;
	if (!named && !ambiguous && g_getenv("SLEDGER_VERBOSE")) {
		g_autofree char *candidates =
			job_ids_format(memory_finding(run, injection)->candidates);
		print_message("seed %u (%s): job %u (%s) is not named; candidates: %s\n", run->seed,
			      run->profile->name, injection->job, cause_names[injection->cause],
			      candidates);
	}
}

static void trace_from_now(struct model *model)
{
	if (!model->steps)
		model->steps = g_array_new(FALSE, FALSE, sizeof(struct model_step));
	for (guint i = 0; i < model->active->len; i++) {
		const struct model_job *job = model->active->pdata[i];
		for (uint32_t k = 0; job_phase_holds(job->record.phase) && k < job->share_count;
		     k++) {
			const struct model_step step = {MODEL_ALLOCATE, model->now_ms,
							job->record.id, job->shares[k]};
			g_array_append_val(model->steps, step);
		}
	}
}

static void run_faulty(struct run *run)
{
	trace_from_now(run->model);
	for (int i = 0; i < FAULTS_PER_RUN; i++) {
		const struct injection injection = inject(run);
		while (!reports_the_truth(run, &injection)) {
			require(run, run->model->now_ms - injection.time_ms < PATIENCE_MS,
				"the %s of job %u on n%u is not reported",
				cause_names[injection.cause], injection.job, injection.node);
			model_run(run->model, run->audit, 200);
		}
		judge_diagnosis(run, &injection,
				another_job_fits(run, &injection, injection.unwatched_ms));
		cure(run);
	}
}

static void every_fault_is_found_and_no_bystander_blamed(void **state UNUSED)
{
	uint32_t nameable = 0;
	uint32_t named = 0;

	for_each_run(150, run_faulty);
	for (size_t i = 0; i < G_N_ELEMENTS(profiles); i++) {
		const struct tally *tally = &tallies[i];
		print_message("%s: %u faults found, %u culprits named; of %u where only one job "
			      "fits, %u\n",
			      profiles[i].name, tally->faults, tally->named, tally->only_one_fits,
			      tally->named_when_only_one_fits);
		if (profiles[i].blurred)
			continue;
		nameable += tally->only_one_fits;
		named += tally->named_when_only_one_fits;
	}
	print_message("named in %u of %u\n", named, nameable);
	if (!g_getenv("SLEDGER_SEED"))
		assert_true(named * 100 >= nameable * 95);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_healthy_cluster_gives_no_finding),
		cmocka_unit_test(every_fault_is_found_and_no_bystander_blamed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
