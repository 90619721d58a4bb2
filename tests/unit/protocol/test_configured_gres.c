/* The GRES that slurm.conf gives each node. */
#include <utime.h>

#include "protocol/conf/node_gres.h"
#include "protocol/text/gres_text.h"
#include "tests/unit/testing.h"

static char *write_file(const char *folder, const char *name, const char *text, time_t edited_at)
{
	char *path = g_build_filename(folder, name, NULL);

	assert_true(g_file_set_contents(path, text, -1, NULL));
	assert_int_equal(utime(path, &(struct utimbuf){edited_at, edited_at}), 0);
	return path;
}

static char *gres_of(const char *slurm_conf, const char *node, int64_t loaded_at)
{
	struct configured_gres *configured = configured_gres_create(slurm_conf);
	struct gres_list list = {0};

	configured_gres_get(configured, node, loaded_at, &list);
	char *text = gres_text_format(&list);

	gres_list_clear(&list);
	configured_gres_destroy(configured);
	return text;
}

static void a_node_has_its_own_gres_or_the_last_default(void **state)
{
	g_autofree char *path = write_file(*state, "slurm.conf",
					   "NodeName=bare CPUs=8\n"
					   "NodeName=DEFAULT Gres=nic:4\n"
					   "nodename=n[1-2] CPUs=8 gres=gpu:a100:2,shard:8\n"
					   "NodeName=n3 # Gres=nic:9\n"
					   "NodeName=DEFAULT Gres=nic:1K\n"
					   "NodeName=n4\n",
					   100);

	assert_text(gres_of(path, "bare", 100), "");
	assert_text(gres_of(path, "n2", 100), "gpu:a100:2,shard:8");
	assert_text(gres_of(path, "n3", 100), "nic:4");
	assert_text(gres_of(path, "n4", 100), "nic:1024");
	assert_text(gres_of(path, "n5", 100), "");
}

static void files_that_the_controller_has_not_loaded_tell_nothing(void **state)
{
	g_autofree char *nodes = write_file(*state, "nodes.conf", "NodeName=n1 Gres=nic:4\n", 200);
	g_autofree char *path =
		write_file(*state, "slurm.conf", "ClusterName=lab\nInclude nodes.conf\n", 100);

	assert_text(gres_of(path, "n1", 200), "nic:4");
	assert_text(gres_of(path, "n1", 199), "");
	assert_int_equal(g_unlink(nodes), 0);
	assert_text(gres_of(path, "n1", 200), "");
	assert_text(gres_of(NULL, "n1", 200), "");
}

static void a_node_line_that_cannot_be_read_sets_no_default(void **state)
{
	g_autofree char *path =
		write_file(*state, "slurm.conf", "NodeName=n[1- Gres=nic:4\nNodeName=n2\n", 100);

	assert_text(gres_of(path, "n2", 100), "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		test_in_folder(a_node_has_its_own_gres_or_the_last_default),
		test_in_folder(files_that_the_controller_has_not_loaded_tell_nothing),
		test_in_folder(a_node_line_that_cannot_be_read_sets_no_default),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
