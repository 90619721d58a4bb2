/* Seeded runs in which jobs change all the while that licences, associations and QOS are read.
 * SLEDGER_SEEDS and SLEDGER_FIRST_SEED choose others. */
#include "state/rounds/coverage.h"
#include "tests/unit/usage_site.h"

enum {
	LARGE_USERS = 260,
	BUSY_USERS = 12,
};

#define require(condition)                                                                         \
	do {                                                                                       \
		if (!(condition))                                                                  \
			fail_msg("seed %u at %" G_GINT64_FORMAT ": %s; open: %.400s", seed,        \
				 site->now_ms, #condition, usage_site_findings(site, NULL));       \
	} while (0)

static void for_each_seed(void (*run)(uint32_t seed), uint64_t otherwise)
{
	const uint64_t first = number_from_environment("SLEDGER_FIRST_SEED", 1);
	const uint64_t count = number_from_environment("SLEDGER_SEEDS", otherwise);

	for (uint64_t seed = first; seed < first + count; seed++)
		run((uint32_t)seed);
}

static struct usage_site *make_site(uint32_t seed, uint32_t users)
{
	struct usage_site *site = usage_site_create(users, seed);

	site->announces = seed % 2;
	site->facts.release = seed % 4 < 2 ? 2205 : 2411;
	return site;
}

/* The job of a user who otherwise rests. */
static struct site_job *leak(struct usage_site *site)
{
	struct site_job *job = usage_site_start(
		site,
		usage_site_submit(site, (struct site_job){.user = site->users - 1, .cpus = 3}));

	usage_site_end(site, job);
	usage_site_finish_epilog(site, job);
	job->miscount = MISCOUNT_KEPT;
	return job;
}

static int64_t root_excess(const struct usage_site *site, const char *resource)
{
	const struct finding *finding = usage_site_finding(site, "association", "root", resource);

	return finding ? (int64_t)(finding->counter.controller - finding->counter.ledger) : 0;
}

static bool has_no_finding(const struct usage_site *site)
{
	g_autofree char *open = usage_site_findings(site, NULL);

	return !*open;
}

static void run_small(uint32_t seed)
{
	struct usage_site *site = make_site(seed, 4);

	site->busy_users = 1 + seed % 3;
	site->wanted_jobs = 30;
	site->events_per_second = 10;
	usage_site_run(site, 60);
	require(!site->usage_findings_opened);

	const struct site_job *job = leak(site);
	usage_site_run(site, 15);
	require(root_excess(site, "cpu") == 3 && root_excess(site, "submitted") == 1);
	require(usage_site_finding(site, "association", "root", "cpu")->culprit == job->id);
	usage_site_run(site, 30);
	require(root_excess(site, "cpu") == 3 && !site->usage_findings_closed);
	require(usage_site_finding(site, "association", "root", "cpu")->faults->len == 1);
	usage_site_recount(site);
	usage_site_run(site, 30);
	require(has_no_finding(site));
	usage_site_destroy(site);
}

static void busy_counters_raise_no_alarm_and_hide_no_leak(void **state UNUSED)
{
	for_each_seed(run_small, 12);
}

static void run_busy_leaf(uint32_t seed)
{
	struct usage_site *site = make_site(seed, 1);

	site->wanted_jobs = 30;
	site->events_per_second = 16;
	usage_site_run(site, 10);
	leak(site);
	const struct finding *finding = NULL;
	for (int turn = 0; turn < 30 && !(finding && root_excess(site, "jobs")); turn++) {
		usage_site_run(site, 10);
		finding = usage_site_finding(site, "association", "a0/u0", "jobs");
	}
	require(finding && finding->kind == FINDING_USAGE_LEAK && root_excess(site, "jobs") == 1);
	usage_site_run(site, 20);
	require(finding->open);
	usage_site_destroy(site);
}

static void a_leak_is_found_in_a_user_who_never_rests(void **state UNUSED)
{
	for_each_seed(run_busy_leaf, 4);
}

static bool accounts_are_audited(const struct usage_site *site)
{
	static const char *const names[] = {"root", "science", "a0", "a1", "a2", "a3"};

	for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
		if (usage_view_find(audit_usage(site->audit), "association", names[i])
				    ->verified_at +
			    VERIFIED_WITHIN_SECONDS <
		    site->now_ms / SECOND_MS)
			return false;
	return true;
}

/* The reads are priced as on a controller with 30,000 jobs and 5,000 associations. */
static void run_large(uint32_t seed)
{
	struct usage_site *site = make_site(seed, LARGE_USERS);
	const struct audit_stats *stats = audit_stats(site->audit);

	for (uint32_t i = 0; i < 520; i++)
		usage_site_submit(site, (struct site_job){.user = BUSY_USERS + i % 200});
	site->busy_users = BUSY_USERS;
	site->wanted_jobs = 100;
	site->events_per_second = 6;
	site->listing_ms = 3000;
	site->usage_ms = 130;
	usage_site_run(site, 120);
	const uint64_t listings = stats->reads[READ_ALL_JOBS];
	for (int minute = 0; minute < 20; minute++) {
		usage_site_run(site, 60);
		require(!site->usage_findings_opened && accounts_are_audited(site));
	}
	require(stats->reads[READ_ALL_JOBS] - listings <= 4);
	require(stats->reads[READ_USAGE] <= 32);

	leak(site);
	for (int minute = 0; minute < 10 && !root_excess(site, "cpu"); minute++)
		usage_site_run(site, 60);
	require(root_excess(site, "cpu") == 3);
	usage_site_recount(site);
	usage_site_run(site, 30);
	require(!root_excess(site, "cpu"));
	usage_site_destroy(site);
}

static void a_large_cluster_is_verified_each_ten_minutes_within_the_budget(void **state UNUSED)
{
	for_each_seed(run_large, 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(busy_counters_raise_no_alarm_and_hide_no_leak),
		cmocka_unit_test(a_leak_is_found_in_a_user_who_never_rests),
		cmocka_unit_test(a_large_cluster_is_verified_each_ten_minutes_within_the_budget),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
