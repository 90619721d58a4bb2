/* What preflight reads in a configuration's files and in a copy's log. */
#include "protocol/conf/gres_conf.h"
#include "protocol/conf/node_gres.h"
#include "protocol/json/inventory_json.h"
#include "protocol/rehearsal/job_complaints.h"
#include "protocol/rehearsal/slurm_files.h"
#include "protocol/text/gres_text.h"
#include "tests/unit/testing.h"

static const char *write_file(void **state, const char *name, const char *text)
{
	g_autofree char *path = g_build_filename(*state, name, NULL);

	assert_true(g_file_set_contents(path, text, -1, NULL));
	return g_intern_string(path);
}

static void gres_conf_is_judged_as_slurmd_would(void **state)
{
	static const struct {
		const char *wanted;
		const char *text;
		const char *refusal; /* a part of it, or NULL */
	} cases[] = {
		{"gpu:a100:4,lic:9", "Name=gpu Type=A100 File=/dev/nvidia[0-3]", NULL},
		{"gpu:2", "Name=gpu Type=a File=/dev/a\nName=gpu Type=b MultipleFiles=/dev/b[0-1]",
		 NULL},
		{"gpu:2", "NodeName=n[1-2] Name=gpu \\\n File=/dev/a,/dev/b # two", NULL},
		{"gpu:4", "AutoDetect=nvml", NULL},
		{"gpu:4", "NodeName=n1 AutoDetect=nvml\nAutoDetect=off", NULL},
		{"gpu:4", "Include missing.conf", NULL},
		{"gpu:1,shard:8", "Name=gpu File=/dev/a\nName=shard Count=8 File=/dev/a", NULL},
		{"gpu:1", "Name=gpu File=/dev/a\nName=other\nName=other", NULL},
		{"gpu:1", "Name=gpu File=/dev/a\nNodeName=n2 Name=gpu Count=2 File=/dev/a", NULL},
		{"gpu:4", "", "gives it 4 gpu, and gres.conf has device files for 0"},
		{"gpu:4", "Name=gpu Count=4", "device files for 0"},
		{"gpu:4", "NodeName=n2 Name=gpu File=/dev/a[0-3]", "device files for 0"},
		{"gpu:4", "NodeName=n1 AutoDetect=off\nAutoDetect=nvml", "device files for 0"},
		{"gpu:a:2,gpu:b:2", "Name=gpu Type=a File=/dev/a[0-2]\nName=gpu Type=b File=/dev/b",
		 "2 gpu:b"},
		{"gpu:2", "Name=gpu Count=2 File=/dev/a[0-3]",
		 "gres.conf:1: Count is 2, but File names 4"},
		{"", "AutoDetect=nvml\nNodeName=n2 Name=gpu Flie=/dev/a",
		 "gres.conf:2: there is no key Flie"},
		{"gpu:2", "Name=gpu File=/dev/a\nName=gpu Type=a File=/dev/b",
		 "only some lines for gpu in gres.conf have Type"},
		{"lic:2", "Name=lic Count=1\nName=lic Count=1", "two lines for lic"},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		struct gres_conf *conf = gres_conf_read(
			write_file(state, "gres.conf", cases[i].text), "gpu,shard,lic");
		struct declared_gres declared = {
			.lines = g_array_new(FALSE, FALSE, sizeof(struct gres_line))};
		struct gres_list wanted;
		assert_true(gres_text_parse(cases[i].wanted, &wanted));
		gres_conf_declare(conf, "n1", &declared);
		g_autofree char *refusal = registration_refusal(&wanted, &declared);
		if (cases[i].refusal ? !refusal || !strstr(refusal, cases[i].refusal)
				     : refusal != NULL)
			fail_msg("'%s' gave '%s'", cases[i].text, refusal ? refusal : "no refusal");
		gres_list_clear(&wanted);
		g_array_unref(declared.lines);
		gres_conf_destroy(conf);
	}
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
	};
	g_autoptr(GPtrArray) lines = g_ptr_array_new();

	for (size_t i = 0; i < G_N_ELEMENTS(log); i++)
		g_ptr_array_add(lines, (void *)log[i]);
	g_autoptr(GHashTable) found = job_complaints_find(lines);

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
		test_in_folder(gres_conf_is_judged_as_slurmd_would),
		test_in_folder(nodes_get_the_default_gres_and_only_known_types),
		test_in_folder(the_fingerprint_moves_with_every_file),
		cmocka_unit_test(complaints_go_to_the_job_of_their_own_record),
		cmocka_unit_test(settings_are_read_from_slurms_text),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
