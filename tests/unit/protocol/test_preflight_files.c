/* What preflight reads in a configuration's files and in a copy's log. */
#include "protocol/conf/node_gres.h"
#include "protocol/json/inventory_json.h"
#include "protocol/rehearsal/job_complaints.h"
#include "protocol/rehearsal/loaded_files.h"
#include "protocol/rehearsal/slurm_files.h"
#include "protocol/rehearsal/stand_in_files.h"
#include "tests/unit/testing.h"

static const char *write_file(void **state, const char *name, const char *text)
{
	g_autofree char *path = g_build_filename(*state, name, NULL);

	assert_true(g_file_set_contents(path, text, -1, NULL));
	return g_intern_string(path);
}

static void a_stand_in_gets_no_code_of_the_sites(void **state)
{
	g_autoptr(conf_set) set = conf_set_load(
		write_file(state, "slurm.conf",
			   "ClusterName=c\nProlog=/site\nHealthCheckProgram=/"
			   "site\nPlugStackConfig=/site\nNewKey=/site\nTaskPlugin=site\n"
			   "NodeName=DEFAULT CPUs=4\nNodeName=n[1-2] NodeAddr=site[1-2] "
			   "RealMemory=9\n"),
		NULL);
	g_autoptr(GHashTable) node_gres = node_gres_read(set);
	g_autoptr(GHashTable) lines = node_lines_read(set, node_gres);
	g_autofree char *text =
		stand_in_slurm_conf(set, g_hash_table_lookup(lines, g_intern_string("n2")),
				    (struct stand_in_place){"ctl", "", "slurm", "/run", 7});

	assert_null(strstr(text, "site"));
	assert_non_null(strstr(text, "NodeName=n2 NodeAddr=127.0.0.1 Port=7"));
	assert_non_null(strstr(text, "CPUs="));
}

static void loaded_files_are_kept_only_while_they_are_known(void **state)
{
	const char *slurm_conf = write_file(state, "slurm.conf", "KillWait=2\n");
	struct controller_facts facts = {.version = "24.11.5", .boot_time = time(NULL) + 1};
	const struct loaded_place place = {*state, slurm_conf, &facts};

	assert_null(loaded_files_open(place));
	assert_true(loaded_files_keep(place, NULL));
	write_file(state, "slurm.conf", "KillWait=3\n");
	assert_true(loaded_files_keep(place, NULL));
	g_autoptr(conf_set) loaded = loaded_files_open(place);

	assert_string_equal(conf_set_value(loaded, "KillWait"), "2");
	/* It has loaded them again, and the edit came later. */
	facts.boot_time -= 100;
	assert_null(loaded_files_open(place));
	assert_true(loaded_files_keep(place, NULL));
	assert_null(loaded_files_open(place));
}

static uint64_t count_of(GHashTable *table, const char *node, const char *name)
{
	return gres_list_total(g_hash_table_lookup(table, g_intern_string(node)),
			       g_intern_string(name))
		.count;
}

static void nodes_get_the_default_gres_and_only_known_types(void **state)
{
	write_file(state, "nodes.conf",
		   "NodeName=DEFAULT Gres=gpu:4\nNodeName=b[1-2]\nNodeName=c Gres=gpu:1,nic:2\n");
	g_autoptr(conf_set) set = conf_set_load(
		write_file(state, "slurm.conf", "NodeName=a\nInclude nodes.conf\nGresTypes=gpu\n"),
		NULL);
	g_autoptr(GHashTable) table = node_gres_read(set);

	assert_int_equal(count_of(table, "a", "gpu"), 0);
	assert_int_equal(count_of(table, "b2", "gpu"), 4);
	assert_int_equal(count_of(table, "c", "gpu"), 1);
	assert_int_equal(count_of(table, "c", "nic"), 0);
	assert_text(slurm_files_flatten(set), "GresTypes=\"gpu\"\n");
}

static char *fingerprint_of(const char *slurm_conf)
{
	g_autoptr(conf_set) set = conf_set_load(slurm_conf, NULL);
	g_autoptr(GArray) files = slurm_files_list(set);

	return slurm_files_fingerprint(files);
}

static void the_fingerprint_moves_with_every_file(void **state)
{
	static const char *const edits[][2] = {
		{"more.conf", ""},  {"more.conf", "#"},      {"gres.conf", "Include gpus.conf"},
		{"gpus.conf", "#"}, {"topology.yaml", "[]"}, {"job_submit.lua", "--"}};
	const char *slurm_conf = write_file(state, "slurm.conf", "Include more.conf\n");
	g_autofree char *before = fingerprint_of(slurm_conf);

	write_file(state, "slurm.conf.old", "#");
	assert_text(fingerprint_of(slurm_conf), before);
	for (size_t i = 0; i < G_N_ELEMENTS(edits); i++) {
		write_file(state, edits[i][0], edits[i][1]);
		char *after = fingerprint_of(slurm_conf);
		assert_string_not_equal(after, before);
		g_free(before);
		before = after;
	}
}

static void complaints_go_to_the_job_of_their_own_record(void **state UNUSED)
{
	static const char *const log[] = {
		"Recovered JobId=1 Assoc=0",
		"error: Invalid partition (main) for JobId=1",
		"error: Aborting JobId=1 due to use of invalid GRES configuration",
		"slurmctld: Killing JobId=2_5(7) on DOWN node n1",
		"error: Invalid nodes (n1) for JobId=3+1(4)",
		"error: Killing job 9: gres/gpu count mismatch",
		"error: no job state file",
		"sched: Allocate JobId=9 NodeList=n1",
		"sched: Allocate JobId=10 NodeList=n1",
	};
	g_autoptr(GPtrArray) lines = g_ptr_array_new();

	for (size_t i = 0; i < G_N_ELEMENTS(log); i++)
		g_ptr_array_add(lines, (void *)log[i]);
	g_autoptr(GHashTable) found = job_complaints_find(lines);

	g_autoptr(GHashTable) started = job_starts_find(lines);

	assert_true(g_hash_table_size(started) == 1 &&
		    g_hash_table_contains(started, GUINT_TO_POINTER(10)));
	assert_int_equal(g_hash_table_size(found), 4);
	assert_string_equal(g_hash_table_lookup(found, GUINT_TO_POINTER(1)),
			    "Invalid partition (main) for JobId=1");
	for (const guint *job = (const guint[]){4, 7, 9, 0}; *job; job++)
		assert_true(g_hash_table_contains(found, GUINT_TO_POINTER(*job)));
}

static void settings_are_read_from_slurms_text(void **state UNUSED)
{
	g_autoptr(json_t) answer =
		json_pack("{ss}", "text",
			  "Configuration data as of now\nAuthInfo   = socket=/a\nEpilog     = "
			  "(null)\nHost[0] = a\nHost[1] = b\n\nCgroup = x\n");
	g_autoptr(json_t) refusal = json_pack("{ss}", "error", "no");
	struct settings *settings = settings_from_json(answer, NULL);
	GError *error = NULL;

	assert_string_equal(settings_get(settings, "authinfo"), "socket=/a");
	assert_string_equal(settings_get(settings, "Epilog"), "");
	assert_string_equal(settings_get(settings, "Host"), "a,b");
	assert_null(settings_get(settings, "Cgroup"));
	settings_destroy(settings);
	assert_null(settings_from_json(refusal, &error));
	assert_error(&error, "no");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		test_in_folder(a_stand_in_gets_no_code_of_the_sites),
		test_in_folder(loaded_files_are_kept_only_while_they_are_known),
		test_in_folder(nodes_get_the_default_gres_and_only_known_types),
		test_in_folder(the_fingerprint_moves_with_every_file),
		cmocka_unit_test(complaints_go_to_the_job_of_their_own_record),
		cmocka_unit_test(settings_are_read_from_slurms_text),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
