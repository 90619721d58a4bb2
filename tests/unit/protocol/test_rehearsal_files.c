#include "protocol/rehearsal/overrides.h"
#include "protocol/rehearsal/saved_state.h"
#include "protocol/rehearsal/site_names.h"
#include "protocol/rehearsal/site_scripts.h"
#include "protocol/rehearsal/start_log.h"
#include "protocol/text/hostlist.h"
#include "tests/unit/testing.h"

static char *write_file(const char *folder, const char *name, const char *text)
{
	char *path = g_build_filename(folder, name, NULL);

	assert_true(g_file_set_contents(path, text, -1, NULL));
	return path;
}

static struct conf_set *load(const char *folder, const char *text)
{
	g_autofree char *path = write_file(folder, "slurm.conf", text);

	return conf_set_load(path, NULL);
}

static GHashTable *new_set(void)
{
	return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

static char *sorted(GHashTable *names)
{
	guint count = 0;
	g_autofree void **all = g_hash_table_get_keys_as_array(names, &count);

	qsort(all, count, sizeof *all, hostlist_compare_names);
	return g_strjoinv(" ", (char **)all);
}

static char *pairs_of(const char *text)
{
	g_autoptr(GString) file = g_string_new(text);
	g_autoptr(GPtrArray) pairs = conf_text_pairs(file);
	GString *shown = g_string_new(NULL);

	for (guint i = 0; i < pairs->len; i++) {
		const struct conf_pair *pair = pairs->pdata[i];
		g_string_append_printf(shown, "%s%s<%s>", pair->record ? "." : "", pair->key,
				       pair->value);
	}
	return g_string_free(shown, FALSE);
}

static void a_file_is_read_as_slurm_reads_it(void **state UNUSED)
{
	assert_text(pairs_of("A=1 b = \"x y\"\r\nC=a\\#b # D=2\nE=\\\n 3"), "A<1>b<x y>C<a#b>E<3>");
	assert_text(pairs_of("A= B=1\nC=\nD=\"a#b\"\nwhat E=1\nF=1 what G=2"), "A<B=1>D<\"a>F<1>");
	assert_text(pairs_of("NodeName=n1 Port=7\nPort=8"), ".NodeName<n1>.Port<7>Port<8>");
	assert_text(pairs_of("iNclude a.conf\n Include b.conf\nInclude"), "Include<a.conf>");
	assert_text(pairs_of("A=1\\"), "A<1>");
}

static void blanking_keeps_the_lines_and_their_other_pairs(void **state UNUSED)
{
	g_autoptr(GString) text = g_string_new("A=1 B=\\\n x\\#\\\\ C=3 # note\nD=4");
	g_autoptr(GPtrArray) pairs = conf_text_pairs(text);

	conf_text_blank(text, pairs->pdata[1]);
	assert_string_equal(text->str, "A=1   \\\n       C=3 # note\nD=4");
}

static void includes_are_followed_in_order_and_end(void **state)
{
	g_free(write_file(*state, "big.conf", "KillWait=2\nInclude slurm.conf\nInclude gone\n"));
	g_free(write_file(*state, "gres.conf", "Include more\n"));
	g_free(write_file(*state, "more", "Name=gpu\n"));
	g_free(write_file(*state, "slurmdbd.conf", "StoragePass=secret\n"));
	g_autoptr(conf_set) set =
		load(*state, "KillWait=1\nClusterName=BIG\nInclude %c.conf\nInclude *.conf\n");

	assert_string_equal(conf_set_value(set, "killwait"), "2");
	assert_null(conf_set_value(set, "Name"));
	assert_int_equal(set->files->len, 5);
	assert_null(((const struct conf_file *)set->files->pdata[2])->text);
}

static void the_copy_keeps_nothing_that_leads_to_the_real_controller(void **state)
{
	static const struct override_places places = {"/s", "/r", "/r/munge", "/k"};
	g_autoptr(conf_set) set =
		load(*state,
		     "SlurmctldHost=a(10.0.0.1)\nSlurmctldHost=b\nStateSaveLocation=/real\n"
		     "AuthInfo=socket=/real,ttl=5\nSlurmctldPidFile=/real\nSlurmctldLogFile=/real\n"
		     "AuthAltTypes=auth/jwt\nAuthAltParameters=jwt_key=/real\nTLSType=tls/real\n"
		     "JobCompType=jobcomp/kafka\nJobSubmitPlugins=lua,real,typo\n"
		     "SchedulerParameters=bf_interval=9,defer\\");
	g_autoptr(GPtrArray) folders = g_ptr_array_new();

	g_free(write_file(*state, "job_submit_real.so", ""));
	g_ptr_array_add(folders, *state);
	g_autoptr(GArray) overrides = overrides_apply(set, &places, folders);
	const char *text = ((const struct conf_file *)set->files->pdata[0])->text->str;

	assert_text(
		pairs_of(text),
		"AuthAltTypes<auth/jwt>SlurmctldHost<a>SlurmctldPort<63999>StateSaveLocation</s>"
		"SlurmctldPidFile</r/SlurmctldPidFile>SlurmctldDebug<info>"
		"AuthInfo<socket=/r/munge,socket=/real,ttl=5>AuthAltParameters<jwt_key=/k>"
		"SchedulerParameters<batch_sched_delay=4,sched_interval=4,bf_interval=5,bf_"
		"interval=9,defer>"
		"SlurmdTimeout<0>InactiveLimit<0>BatchStartTimeout<65000>"
		"SlurmdParameters<config_overrides>JobSubmitPlugins<lua,typo>");
	const struct rehearsal_override *first = (const void *)overrides->data;
	assert_string_equal(first->key, "SlurmctldHost");
	assert_true(first->is_set);
}

static void only_names_that_slurm_looks_up_are_listed(void **state)
{
	g_autoptr(conf_set) set = load(
		*state, "NodeName=n[1-2]\nNodeName=a NodeAddr=a-ib NodeHostname=ah\n"
			"NodeName=b NodeHostname=bh\nNodeName=c NodeAddr=10.0.0.[1-2]\n"
			"NodeName=f State=future\nNodeName=DEFAULT State=CLOUD\nNodeName=cloud\n"
			"SlurmUser=slurm\nPartitionName=p AllowGroups=one,two");
	g_autoptr(GHashTable) hosts = new_set();
	g_autoptr(GHashTable) people = new_set();
	static const char packed[] = "\0\0\0\x0b"
				     "alice,-bob\0"
				     "\0\0\0\x05"
				     "a:b\n\0"
				     "\0\0\0\x09"
				     "cut";

	site_names_of_hosts(set, hosts);
	assert_text(sorted(hosts), "a-ib bh n1 n2");
	site_names_of_people(set, people);
	saved_state_names(packed, sizeof packed - 1, people);
	assert_text(sorted(people), "alice bob one slurm two");
}

static void scripts_are_those_that_the_controller_runs(void **state)
{
	g_autoptr(conf_set) set =
		load(*state, "PrologSlurmctld=/a\nPrologSlurmctld=/b\nMailProg=/old\nMailProg=/c\n"
			     "Prolog=/node\nRebootProgram=/node\nSuspendProgram=action\n"
			     "PowerAction=action Program=/d Location=slurmctld\n"
			     "PowerAction=other Location=slurmd Program=/node\n"
			     "CertmgrParameters=get_node_token_script=/node,sign_csr_script=/e\n"
			     "JobSubmitPlugins=throttle,job_submit/lua");
	g_autoptr(GPtrArray) scripts = site_scripts_of(set);
	GString *paths = g_string_new(NULL);

	for (guint i = 0; i < scripts->len; i++)
		g_string_append(
			paths, strrchr(((const struct site_script *)scripts->pdata[i])->path, '/'));
	assert_text(g_string_free(paths, FALSE), "/a/b/c/d/e/job_submit.lua");
	const struct site_script *lua = scripts->pdata[scripts->len - 1];
	assert_text(site_script_lacks(lua, "slurm_job_submit slurm_job_modified", 2205),
		    "slurm_job_modify");
	assert_null(site_script_lacks(lua, "dofile('/site/all.lua')", 2205));
}

static void a_burst_buffer_script_needs_two_more_functions_from_24_05(void **state)
{
	g_autoptr(conf_set) set = load(*state, "BurstBufferType=burst_buffer/lua");
	g_autoptr(GPtrArray) scripts = site_scripts_of(set);
	const struct site_script *lua = scripts->pdata[scripts->len - 1];
	const char *text = "slurm_bb_job_process slurm_bb_pools slurm_bb_job_teardown "
			   "slurm_bb_setup slurm_bb_data_in "
			   "slurm_bb_real_size slurm_bb_paths slurm_bb_pre_run slurm_bb_post_run "
			   "slurm_bb_data_out slurm_bb_get_status";
	g_autofree char *lacking = site_script_lacks(lua, text, 2405);

	assert_null(site_script_lacks(lua, text, 2311));
	assert_non_null(strstr(lacking, "slurm_bb_test_data_in"));
}

static char *last_words_of(const char *log)
{
	g_auto(GStrv) lines = g_strsplit(log, "\n", -1);
	g_autoptr(GPtrArray) messages = g_ptr_array_new_with_free_func(g_free);

	for (size_t i = 0; lines[i]; i++) {
		char *message = start_log_message(lines[i]);
		if (message)
			g_ptr_array_add(messages, message);
	}
	return start_log_last_words(messages);
}

static void last_words_leave_out_what_every_copy_says(void **state UNUSED)
{
	assert_text(last_words_of("slurmctld: error: SlurmdTimeout 1 specified more than once\n"
				  "slurmctld: error: bad key\n[2031-01-01T00:00:00] fatal: no\n"
				  "error: slurmctld has gone"),
		    "error: bad key; fatal: no");
	assert_text(last_words_of("error: Sending PersistInit msg: Network is unreachable\n"
				  "fatal: Invalid node names in partition x"),
		    "fatal: Invalid node names in partition x");
	assert_text(last_words_of("error: bad key\nNo memory enforcing mechanism configured.\n"
				  "fatal: Unable to process configuration file"),
		    "error: bad key; fatal: Unable to process configuration file");
	assert_text(last_words_of("job_mgr.c:3491: rehash_jobs: malloc failed\nslurmctld has gone"),
		    "job_mgr.c:3491: rehash_jobs: malloc failed");
	assert_null(last_words_of("error: long ago\nRecovered state of 2 nodes"));
	assert_int_equal(start_log_want("fatal: Invalid node names"), START_WANTS_NOTHING);
	assert_int_equal(start_log_want("error: x.so: cannot open shared object file"),
			 START_WANTS_LIBRARY);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_file_is_read_as_slurm_reads_it),
		cmocka_unit_test(blanking_keeps_the_lines_and_their_other_pairs),
		test_in_folder(includes_are_followed_in_order_and_end),
		test_in_folder(the_copy_keeps_nothing_that_leads_to_the_real_controller),
		test_in_folder(only_names_that_slurm_looks_up_are_listed),
		test_in_folder(scripts_are_those_that_the_controller_runs),
		test_in_folder(a_burst_buffer_script_needs_two_more_functions_from_24_05),
		cmocka_unit_test(last_words_leave_out_what_every_copy_says),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
