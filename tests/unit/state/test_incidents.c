/* Which findings share an incident. */
#include "protocol/json/finding_json.h"
#include "tests/unit/script.h"

enum {
	T = 1800000000
};

static void ignore(void *context UNUSED, const struct finding *finding UNUSED,
		   enum finding_change change UNUSED)
{
}

static int create_register(void **state)
{
	*state = findings_create(1, ignore, NULL);
	return 0;
}

static int destroy_register(void **state)
{
	findings_destroy(*state);
	return 0;
}

#define register_test(test) cmocka_unit_test_setup_teardown(test, create_register, destroy_register)

/* The incident of each finding, by id. */
static char *incidents(const struct findings *findings)
{
	g_autoptr(GPtrArray) all = findings_list(findings, true);
	GString *text = g_string_new(NULL);

	for (guint i = 0; i < all->len; i++)
		g_string_append_printf(text, "%s%d", i ? " " : "",
				       (int)((const struct finding *)all->pdata[i])->incident);
	return g_string_free(text, FALSE);
}

static struct finding *blame(struct finding *finding, struct fault fault)
{
	finding->cause = fault.cause;
	finding->culprit = fault.culprit;
	if (fault.culprit)
		job_ids_add(finding->candidates, fault.culprit);
	g_array_append_val(finding->faults, fault);
	return finding;
}

static struct fault by_job(uint32_t job, int64_t time)
{
	return (struct fault){.time = time, .cause = CAUSE_MISSED_RELEASE, .culprit = job};
}

static struct fault by_rebuild(uint32_t job, int64_t time)
{
	return (struct fault){time + job, CAUSE_LOST_ON_REBUILD, job, NULL, time, true};
}

static struct finding *on(enum finding_kind kind, const char *node, const char *resource)
{
	return finding_create(kind, node, resource, NULL);
}

static struct finding *opened(void **state, struct finding *finding, int64_t time)
{
	findings_open(*state, finding, time);
	return finding;
}

static struct finding *naming(struct finding *finding, uint32_t job)
{
	job_ids_add(finding->jobs, job);
	finding->lines = finding->kind == FINDING_LOGGED_UNDERFLOW;
	return finding;
}

static void one_release_is_one_incident_and_another_job_another(void **state)
{
	opened(state, naming(on(FINDING_LOGGED_UNDERFLOW, "n3", "mem"), 7), T);
	opened(state, blame(on(FINDING_LEAK, "n1", "mem"), by_job(7, T)), T + 1);
	opened(state, blame(on(FINDING_LEAK, "n1", "gres/gpu"), by_job(8, T)), T + 1);
	opened(state, on(FINDING_LEAK, "n2", "cpu"), T + 1);
	opened(state, blame(on(FINDING_LEAK, "n2", "mem"), by_job(7, T + 20)), T + 21);
	opened(state, on(FINDING_LEAK, "n4", "mem"), T + 21);
	opened(state, finding_create(FINDING_BLIND, NULL, NULL, "log"), T + 21);
	opened(state, finding_create(FINDING_BLIND, NULL, NULL, "munge"), T + 21);
	assert_text(incidents(*state), "1 1 3 1 1 6 7 8");
}

static void a_job_that_goes_wrong_again_after_a_cure_is_a_new_incident(void **state)
{
	struct finding *first =
		opened(state, blame(on(FINDING_LEAK, "n1", "mem"), by_job(7, T)), T);

	findings_close(*state, first, "cured", T + 10);
	/* This one is the old fault in another form. */
	opened(state, blame(on(FINDING_UNDERCOUNT, "n1", "mem"), by_job(7, T)), T + 15);
	findings_close(*state, findings_find_id(*state, 2), "cured", T + 16);
	opened(state, blame(on(FINDING_LEAK, "n1", "mem"), by_job(7, T + 30)), T + 30);
	assert_text(incidents(*state), "1 1 3");
}

static void findings_that_are_traced_to_one_rebuild_later_come_together(void **state)
{
	for (uint32_t i = 1; i <= 300; i++) {
		g_autofree char *node = g_strdup_printf("n%u", i);
		opened(state, on(FINDING_UNDERCOUNT, node, "mem"), T + 2);
		opened(state, on(FINDING_UNDERCOUNT, node, "cpu"), T + 2);
	}
	assert_int_equal(findings_find_id(*state, 600)->incident, 599);
	for (uint32_t id = 1; id < 600; id += 2)
		findings_updated(*state, blame(findings_find_id(*state, id), by_rebuild(id, T)));
	g_autoptr(GPtrArray) members = findings_of_incident(*state, 1);
	g_autoptr(GPtrArray) none = findings_of_incident(*state, 599);
	assert_int_equal(members->len, 600);
	assert_int_equal(none->len, 0);

	const struct finding *next = opened(
		state, blame(on(FINDING_LEAK, "n1", "gres/gpu"), by_rebuild(1, T + 5)), T + 7);
	assert_int_equal(next->incident, next->id);
}

static void a_neighbour_leaves_when_it_proves_to_have_another_cause(void **state)
{
	opened(state, blame(on(FINDING_LEAK, "n1", "mem"), by_job(7, T)), T);
	struct finding *cpu = opened(state, on(FINDING_LEAK, "n1", "cpu"), T + 5);

	assert_text(incidents(*state), "1 1");
	findings_updated(*state, blame(cpu, by_job(9, T + 5)));
	assert_text(incidents(*state), "1 2");
}

static void a_flood_joins_one_incident_and_unites_none(void **state)
{
	struct finding *flood = on(FINDING_LOG_FLOOD, NULL, NULL);

	flood->lines = 5000;
	opened(state, flood, T);
	opened(state, naming(on(FINDING_LOGGED_UNDERFLOW, "n1", "mem"), 7), T + 1);
	opened(state, naming(on(FINDING_LOGGED_UNDERFLOW, "n2", "mem"), 8), T + 1);
	findings_updated(*state, flood);
	assert_text(incidents(*state), "1 1 3");
}

static void hazards_of_one_defect_do_not_prolong_an_incident_for_ever(void **state)
{
	for (uint32_t i = 0; i < 4; i++) {
		g_autofree char *node = g_strdup_printf("n%u", i);
		struct finding *hazard = naming(on(FINDING_HAZARD, node, "mem"), i + 1);
		hazard->defect = g_strdup("lost_node");
		opened(state, hazard, T + 40 * i);
	}
	opened(state, blame(on(FINDING_UNDERCOUNT, "n3", "mem"), by_rebuild(4, T + 121)), T + 125);
	assert_text(incidents(*state), "1 1 3 3 5");
}

static struct finding *usage_leak(const char *scope, const char *subject, const char *parent,
				  const char *resource, uint64_t leaked)
{
	struct finding *finding = finding_create_for_counter(
		FINDING_USAGE_LEAK,
		(struct counter_key){g_intern_string(scope), subject, resource});

	finding->usage->parent = g_intern_string(parent);
	finding->counter.controller = leaked;
	return finding;
}

static void open_usage(void **state, const char *scope, const char *subject, const char *parent,
		       const char *resource, uint64_t leaked)
{
	opened(state, usage_leak(scope, subject, parent, resource, leaked), T);
}

static void
one_defect_in_an_account_and_its_parent_is_one_incident_whatever_the_amounts(void **state)
{
	struct finding *child = usage_leak("association", "physics", "science", "node", 1);
	struct finding *parent = usage_leak("association", "science", "root", "node", 2);

	child->defect = g_strdup("shared_nodes_summed");
	parent->defect = g_strdup("shared_nodes_summed");
	opened(state, child, T);
	opened(state, parent, T);
	open_usage(state, "association", "root", NULL, "node", 3);
	assert_text(incidents(*state), "1 1 3");
}

static void one_drift_of_an_association_its_ancestors_and_its_qos_is_one_incident(void **state)
{
	open_usage(state, "association", "root", NULL, "cpu", 4);
	open_usage(state, "association", "physics/alice", "physics", "cpu", 4);
	open_usage(state, "association", "physics/alice", "physics", "jobs", 1);
	open_usage(state, "association", "physics", "root", "cpu", 4);
	open_usage(state, "qos", "normal", NULL, "cpu", 4);
	open_usage(state, "association", "biology/bob", "biology", "jobs", 1);
	open_usage(state, "license", "foo", NULL, "license", 4);
	assert_text(incidents(*state), "1 1 1 1 1 6 7");
}

static void restart(void **state, bool as_released)
{
	g_autoptr(GPtrArray) all = findings_list(*state, true);
	struct findings *next = findings_create(100, ignore, NULL);

	for (guint i = 0; i < all->len; i++) {
		g_autoptr(json_t) stored = finding_to_json(all->pdata[i]);
		if (as_released)
			json_object_del(stored, "incident");
		findings_restore(next, finding_from_json(stored));
	}
	findings_destroy(*state);
	*state = next;
}

static void incidents_outlast_a_restart_and_are_found_in_a_released_journal(void **state)
{
	opened(state, blame(on(FINDING_LEAK, "n1", "mem"), by_job(7, T)), T);
	opened(state, blame(on(FINDING_UNDERCOUNT, "n2", "mem"), by_rebuild(3, T + 9)), T + 12);
	opened(state, blame(on(FINDING_LEAK, "n1", "cpu"), by_job(7, T)), T);
	restart(state, true);
	assert_text(incidents(*state), "1 2 1");
	restart(state, false);
	opened(state, blame(on(FINDING_UNDERCOUNT, "n3", "mem"), by_rebuild(4, T + 9)), T + 500);
	assert_text(incidents(*state), "1 2 1 2");
}

static void the_audit_dates_a_rebuild_alike_on_every_node(void **state)
{
	struct script *script = script_begin(state, "22.05.8", "", "");

	script_start(script, 1, "n1 0 1000");
	script_start(script, 2, "n2 0 2000");
	script_start(script, 3, "n3 0 3000");
	script_audit(script);
	script_rebuild(script);
	script->n1.memory_error = -1000;
	script->n2.memory_error = -2000;
	script_audit(script);
	script_end(script, 3);
	script->n3.memory_error = 3000;
	assert_findings(script, "undercount n1 mem; undercount n2 mem; leak n3 mem");
	assert_text(incidents(audit_findings(script->audit)), "1 1 3");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		register_test(one_release_is_one_incident_and_another_job_another),
		register_test(a_job_that_goes_wrong_again_after_a_cure_is_a_new_incident),
		register_test(findings_that_are_traced_to_one_rebuild_later_come_together),
		register_test(a_neighbour_leaves_when_it_proves_to_have_another_cause),
		register_test(a_flood_joins_one_incident_and_unites_none),
		register_test(hazards_of_one_defect_do_not_prolong_an_incident_for_ever),
		register_test(
			one_drift_of_an_association_its_ancestors_and_its_qos_is_one_incident),
		register_test(
			one_defect_in_an_account_and_its_parent_is_one_incident_whatever_the_amounts),
		register_test(incidents_outlast_a_restart_and_are_found_in_a_released_journal),
		scripted_test(the_audit_dates_a_rebuild_alike_on_every_node),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
