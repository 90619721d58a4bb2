/* Whether a waiting job can ever start: a partition's rules, and Slurm's hierarchy of limits. */
#include "state/ledger/usage/job_limits.h"
#include "state/people/never.h"
#include "tests/unit/testing.h"
#include "tests/unit/usage_site.h"

/* Job 1 of user u0 in account a0 asks for 4 CPUs for an hour, in the partition "gpu". */
struct stage {
	struct usage_site *site;
	struct inventory *inventory;
	struct partition_setup *partition;
	struct job_request *request;
	struct job_record job; /* borrows all that it has */
};

static int set_up(void **state)
{
	struct stage *stage = *state = g_new0(struct stage, 1);

	stage->site = usage_site_create(8, 1);
	stage->site->cpu_limit = 8;
	usage_site_submit(stage->site, (struct site_job){.cpus = 4, .minutes = 60, .licenses = 2});
	usage_site_run(stage->site, 30);
	stage->job = *audit_find_job(stage->site->audit, 1);
	stage->job.partition = g_intern_string("gpu");
	stage->inventory = inventory_create(settings_create());
	stage->partition = g_new0(struct partition_setup, 1);
	stage->partition->name = stage->job.partition;
	g_hash_table_insert(stage->inventory->partitions, (void *)stage->job.partition,
			    stage->partition);
	stage->request = job_request_create();
	stage->request->min_nodes = stage->request->max_nodes = 2;
	stage->request->cpus_on_each_node = 2;
	stage->request->memory_on_each_node_mb = 1000;
	return 0;
}

static int tear_down(void **state)
{
	struct stage *stage = *state;

	usage_site_destroy(stage->site);
	inventory_destroy(stage->inventory);
	job_request_destroy(stage->request);
	g_free(stage);
	return 0;
}

/* The site has no node in that partition, so this is what a job that passes every rule is told. */
#define ONLY_NODES_LACK "it needs 2 nodes, and partition gpu has 0 that it may use"

static const struct job_request *staged_request;

static struct job_request *read_staged_request(const char *needs G_GNUC_UNUSED)
{
	struct job_request *request = g_new(struct job_request, 1);

	*request = *staged_request;
	g_hash_table_ref(request->required);
	g_hash_table_ref(request->excluded);
	return request;
}

static char *why(struct stage *stage)
{
	struct never_cache *cache = never_cache_create(
		(struct cluster_view){stage->site->audit, stage->inventory, NULL},
		read_staged_request);

	staged_request = stage->request;
	stage->job.profile.needs = "staged";

	char *words = g_strdup(never_of(cache, &stage->job)->why);

	never_cache_destroy(cache);
	return words;
}

static void each_rule_of_a_partition_is_named(void **state)
{
	struct stage *stage = *state;
	static const struct {
		struct partition_setup rules;
		const char *why;
	} cases[] = {
		{{.max_minutes = 60, .allowed_accounts = "a0", .allowed_qos = "normal"},
		 ONLY_NODES_LACK},
		{{.closed_state = "DOWN"}, "partition gpu is DOWN"},
		{{.only_for_root = true}, "partition gpu does not take its user's jobs (RootOnly)"},
		{{.needs_reservation = true},
		 "partition gpu takes only jobs in a reservation (ReqResv)"},
		{{.allowed_accounts = "a1"}, "partition gpu does not admit account a0"},
		{{.denied_qos = "high,normal"}, "partition gpu does not admit QOS normal"},
		{{.max_minutes = 59},
		 "it asks for 01:00:00, and partition gpu allows 00:59:00 (MaxTime)"},
		{{.max_nodes = 1}, "it asks for 2 nodes, and partition gpu allows 1 (MaxNodes)"},
		{{.min_nodes = 3},
		 "it can use 2 nodes at most, and partition gpu demands 3 (MinNodes)"},
		{{.max_cpus_per_node = 1},
		 "it needs 2 CPUs on a node, and partition gpu allows 1 (MaxCPUsPerNode)"},
		{{.max_memory_per_node_mb = 9},
		 "it needs 1000 MB on a node, and partition gpu allows 9 MB (MaxMemPerNode)"},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		*stage->partition = cases[i].rules;
		stage->partition->name = stage->job.partition;
		assert_text(why(stage), cases[i].why);
	}
}

static struct usage_reading *reading_of(const struct stage *stage, const char *scope,
					const char *name)
{
	return &usage_subjects_find(usage_audit_books(audit_usage(stage->site->audit))->subjects,
				    scope, name)
			->reading;
}

static void set_limit(const struct amounts **limits, const char *resource, uint64_t value)
{
	g_autoptr(GArray) draft = amounts_draft();

	amounts_draft_add(draft, g_intern_string(resource), value, value);
	amounts_release(*limits);
	*limits = amounts_share(draft);
}

static void a_qos_hides_the_same_limit_behind_it(void **state)
{
	struct stage *stage = *state;
	struct usage_reading *own = reading_of(stage, scope_name_of_qos(), "normal");
	struct usage_reading *of_partition = reading_of(stage, scope_name_of_qos(), "part");

	set_limit(&reading_of(stage, scope_name_of_associations(), "a0")->limits, "cpu", 3);
	assert_text(why(stage), "it asks for 4 CPUs, and account a0 allows 3 CPUs (GrpTRES)");
	own->limit_factor_permille = 2000;
	assert_text(why(stage), ONLY_NODES_LACK);
	set_limit(&own->limits, "cpu", 2);
	assert_text(why(stage), "it asks for 4 CPUs, and QOS normal allows 2 CPUs (GrpTRES)");
	set_limit(&of_partition->limits, "cpu", 4);
	assert_text(why(stage), ONLY_NODES_LACK);
	own->outranks_partition_qos = true;
	assert_text(why(stage), "it asks for 4 CPUs, and QOS normal allows 2 CPUs (GrpTRES)");
}

static void a_job_without_a_time_limit_breaks_a_budget_unless_it_is_given_one(void **state)
{
	struct stage *stage = *state;
	struct usage_reading *qos = reading_of(stage, scope_name_of_qos(), "part");

	set_limit(&qos->job_limits, RESOURCE_RUN_MINUTES "cpu", UINT64_C(4) * 60 * 60);
	assert_text(why(stage), ONLY_NODES_LACK);
	stage->job.profile.time_limit = 0;
	g_autofree char *endless = why(stage);

	assert_non_null(strstr(endless, "it has no time limit, and QOS part allows 240"));
	stage->partition->max_minutes = 60;
	assert_text(why(stage), ONLY_NODES_LACK);
}

static void a_resize_is_known_while_its_line_is_kept(void **state UNUSED)
{
	const struct job_record job = {.id = 7};
	struct remarks remarks = {.whole_since = 1};

	remarks_add(&remarks, (struct remark){.kind = REMARK_RESIZED, .job = 7, .time = 1});
	while (remarks.whole_since == 1) {
		assert_true(remarks_show_resize(&remarks, &job));
		remarks_add(&remarks, (struct remark){.kind = REMARK_HELD, .job = 7, .time = 2});
	}
	assert_false(remarks_show_resize(&remarks, &job));
	remarks_clear(&remarks);
}

static void errors_do_not_show_that_the_log_has_the_remarks(void **state UNUSED)
{
	struct remarks remarks = {0};

	remarks_take_line(&remarks, &(struct log_event){.line = "error: of any level"}, 1);
	remarks_take_line(&remarks, &(struct log_event){.line = "Requeuing JobId=7"}, 2);
	remarks_take_line(&remarks, &(struct log_event){.line = "Requeuing JobId=8"}, 3);
	assert_int_equal(remarks.whole_since, 2);
}

#define staged_test(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		staged_test(each_rule_of_a_partition_is_named),
		staged_test(a_qos_hides_the_same_limit_behind_it),
		staged_test(a_job_without_a_time_limit_breaks_a_budget_unless_it_is_given_one),
		cmocka_unit_test(a_resize_is_known_while_its_line_is_kept),
		cmocka_unit_test(errors_do_not_show_that_the_log_has_the_remarks),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
