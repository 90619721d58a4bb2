#include <sys/stat.h>
#include <unistd.h>

#include "auditor/common/config.h"
#include "tests/unit/testing.h"

static void write_file(const char *folder, const char *name, const char *text, gssize length)
{
	g_autofree char *path = g_build_filename(folder, name, NULL);

	assert_true(g_file_set_contents(path, text, length, NULL));
}

static struct config *load(const char *folder, const char *text, gssize length, GError **error)
{
	g_autofree char *slurm_conf = g_build_filename(folder, "slurm.conf", NULL);

	write_file(folder, "sledger.conf", text, length);
	g_setenv("SLURM_CONF", slurm_conf, TRUE);
	g_unsetenv("SLEDGER_CONF");
	return config_load(NULL, error);
}

static void assert_means_the_same(const char *folder, const char *text, gssize length)
{
	g_autoptr(GError) error = NULL;
	struct config *config = load(folder, text, length, &error);

	if (!config) {
		fail_msg("%s", error->message);
		return;
	}
	assert_int_equal(config->interval_ms, 2500);
	assert_string_equal(config->alert_program, "/opt/page #1");
	config_destroy(config);
}

static void a_file_means_the_same_however_it_was_saved(void **state)
{
	static const char *const spellings[] = {
		"Interval=2.5\nAlertProgram=\"/opt/page #1\"\n",
		"\xef\xbb\xbfinterval = 2.5 # seconds\r\n\r\n\tALERTPROGRAM= \"/opt/page #1\"",
		"Interval=2.5 \\\n  AlertProgram=\xe2\x80\x9c/opt/page #1\xe2\x80\x9d\xc2\xa0\r",
		"AllowGroup= Interval=2.5\nInclude more.conf\n",
	};
	gsize size = 0;
	g_autofree char *wide = g_convert(spellings[0], -1, "UTF-16", "UTF-8", NULL, &size, NULL);

	write_file(*state, "more.conf", "AlertProgram='/opt/page \\#1'", -1);
	for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++)
		assert_means_the_same(*state, spellings[i], -1);
	assert_means_the_same(*state, wide, (gssize)size);
}

static void a_nested_include_is_found_as_either_slurm_would(void **state)
{
	g_autofree char *folder = g_build_filename(*state, "big", NULL);

	assert_int_equal(g_mkdir_with_parents(folder, 0700), 0);
	write_file(*state, "slurm.conf", "ClusterName=Big\nInclude %c/all.conf", -1);
	write_file(folder, "all.conf", "Include %c.conf\nInclude near.conf", -1);
	write_file(*state, "big.conf", "SlurmUser=boss", -1);
	write_file(folder, "near.conf", "AuthInfo=socket=/near", -1);
	struct config *config = load(*state, "", -1, NULL);
	assert_string_equal(config->slurm_user, "boss");
	assert_string_equal(config->munge_socket, "/near");
	config_destroy(config);
	assert_int_equal(remove_folder(&(void *){g_steal_pointer(&folder)}), 0);
}

static void a_mistake_names_file_line_and_key(void **state)
{
	static const char *const cases[][2] = {
		{"\nIntervall=5", "sledger.conf:2: Intervall: unknown key"},
		{"Interval=2,5", "sledger.conf:1: Interval: '2,5' is not a number of seconds"},
		{"Interval=0", "from 0.2 to 3600"},
		{"RetentionDays=1.5", "not a whole number"},
		{"Repair=on", "Repair: 'on' is not off, dry-run, contain or auto"},
		{"Listen=head", "Listen: 'head' is not PORT"},
		{"RepairExclude=n[1-", "RepairExclude: bad host list"},
		{"StateDir=", "StateDir: needs a value"},
		{"Interval 5", "sledger.conf:1: expected Key=Value, not 'Interval 5'"},
		{"AlertProgram=/bin/mail root", "AlertProgram: 'root' follows the value"},
		{"Socket=\"/run/x", "Socket: the quote is not closed"},
		{"Include sledger.conf", "nested more than 8 deep"},
		{"Include absent.conf", "absent.conf: No such file"},
	};
	g_autoptr(GError) error = NULL;

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		assert_null(load(*state, cases[i][0], -1, &error));
		assert_error(&error, cases[i][1]);
	}
}

static void the_munge_socket_comes_from_slurm_conf(void **state)
{
	write_file(*state, "slurm.conf",
		   "what is this\nNodeName=n1 CPUs=2\ninclude auth.conf\nSlurmUser=slurm", -1);
	write_file(*state, "auth.conf", "AuthInfo=cred_expire=5,socket=/run/other,ttl=9", -1);
	struct config *config = load(*state, "", -1, NULL);

	assert_string_equal(config->munge_socket, "/run/other");
	assert_string_equal(config->slurm_user, "slurm");
	config_destroy(config);
}

static void a_file_that_is_closed_to_a_user_leaves_them_the_defaults(void **state)
{
	const uid_t own = geteuid();
	g_autofree char *path = g_build_filename(*state, "sledger.conf", NULL);

	config_destroy(load(*state, "Interval=2.5", -1, NULL));
	assert_int_equal(chmod(*state, 0755) | chmod(path, 0), 0);
	assert_int_equal(seteuid(own ? own : 1), 0);
	struct config *lenient = config_load_for_user(NULL, NULL);
	const bool refused = !config_load(NULL, NULL) && !config_load_for_user(path, NULL);
	assert_int_equal(seteuid(own), 0);
	assert_true(refused && lenient && lenient->interval_ms == 5000);
	config_destroy(lenient);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		test_in_folder(a_file_means_the_same_however_it_was_saved),
		test_in_folder(a_file_that_is_closed_to_a_user_leaves_them_the_defaults),
		test_in_folder(a_mistake_names_file_line_and_key),
		test_in_folder(a_nested_include_is_found_as_either_slurm_would),
		test_in_folder(the_munge_socket_comes_from_slurm_conf),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
