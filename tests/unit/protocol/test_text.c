/* Slurm's text forms. */
#include <unistd.h>

#include "protocol/text/gres_text.h"
#include "protocol/text/hostlist.h"
#include "protocol/text/job_detail.h"
#include "protocol/text/line_buffer.h"
#include "protocol/text/log_line.h"
#include "protocol/text/path.h"
#include "protocol/text/safe_text.h"
#include "protocol/text/time_text.h"
#include "protocol/text/tres_text.h"
#include "tests/unit/testing.h"

static void gres_strings_are_read(void **state UNUSED)
{
	static const char *const cases[][2] = {
		{"(null)", ""},
		{"gpu:a100:0(IDX:N/A),craynetwork:2", "gpu:a100:0,craynetwork:2"},
		{"gpu:a100:3(IDX:0,2-3),gpu:1g.5gb:0(IDX:)", "gpu:a100:3(IDX:0,2-3),gpu:1g.5gb:0"},
		{"gpu:(null):3(IDX:0-2)", "gpu:3(IDX:0-2)"},
		{"gpu:h100:8(S:1,3),bw:8G", "gpu:h100:8,bw:8589934592"},
		{"gpu:7g.80gb:4(S:0),gpu:Q8K:2", "gpu:7g.80gb:4,gpu:Q8K:2"},
		{"gpu:2080:4,gpu:3090(CNT:2),nc(CNT:0)", "gpu:2080:4,gpu:3090:2,nc:0"},
		{"fs:fast:no_consume:2K,key:no_consume:1,token", "fs:fast:2048,key:1,token:1"},
		{"gpu:a100:18446744073709551613(IDX:0),lic(CNT:18446744073709551613)",
		 "gpu:a100:0,lic:0"},
		{"gpu:a100:18446744073709551612(IDX:0),lic(CNT:18446744073709551612)", NULL},
		{"gpu(IDX:0-1),gpu:a100:0(IDX:4-5)", "gpu:2(IDX:0-1),gpu:a100:0"},
		{"shard:t4:5(3/4,0/4,-/4,2/4),mps:30(IDX:1)", "shard:t4:5(IDX:0,3),mps:30(IDX:1)"},
		{"gpu:9(IDX:0,2,4,6", NULL},
		{"gpu:9(IDX:0,2,4,)", "gpu:9"},
		{"gpu:2(IDX:600-601)", "gpu:2"},
		{"gpu::8", NULL},
		{"gpu:1,shard:h1", NULL},
		{"gpu:1,", NULL},
		{"gpu:99999999999P", NULL},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		struct gres_list list;
		if (gres_text_parse(cases[i][0], &list) != (cases[i][1] != NULL))
			fail_msg("%s", cases[i][0]);
		assert_text(gres_text_format(&list), cases[i][1] ? cases[i][1] : "");
		gres_list_clear(&list);
	}
	struct gres_list old;
	assert_true(gres_text_parse_old_job("gpu:a100:0(IDX:4-5)", &old));
	assert_text(gres_text_format(&old), "gpu:a100:2(IDX:4-5)");
	gres_list_clear(&old);
}

static void tres_amounts_are_exact(void **state UNUSED)
{
	uint64_t amount = 0;

	assert_true(tres_text_get("cpu=8,mem=62.50G,node=1", "mem", &amount));
	assert_int_equal(amount, 64000);
	assert_true(tres_text_get("mem=1.50T", "mem", &amount));
	assert_int_equal(amount, 1572864);
	assert_true(tres_text_get("gres/gpumem=5,gres/gpu:a100=1,gres/gpu=3", "gres/gpu", &amount));
	assert_int_equal(amount, 3);
	assert_false(tres_text_get("vmem=5M", "mem", &amount));
	assert_false(tres_text_get(NULL, "mem", &amount));
	assert_int_equal(tres_text_per_gpu("gres/gpu:700"), 700);
}

static void a_total_in_terabytes_may_be_rounded(void **state UNUSED)
{
	assert_true(tres_memory_is_exact(tres_text_memory("cpu=1,mem=62.50G")));
	assert_true(tres_memory_is_exact(tres_text_memory("mem=2T,node=1")));
	assert_int_equal(tres_text_memory("cpu=1").most_mb, 0);
	assert_true(tres_memory_fits(tres_text_memory("mem=1.00T"), 1049088));
	assert_false(tres_memory_fits(tres_text_memory("mem=1.00T"), 1049000));
	assert_false(tres_memory_fits(tres_text_memory("mem=1.00T"), 1049600));
	assert_true(tres_memory_fits(tres_text_memory("mem=1.50T"), 1572864));
}

static void gres_requests_are_read(void **state UNUSED)
{
	struct gres_list list;

	assert_true(tres_text_gres_request(
		"gres:gpu:a100,gres/nic=2,license/x:1,gres:bw:1K,gres:none", &list));
	assert_text(gres_text_format(&list), "gpu:a100:1,nic:2,bw:1024");
	gres_list_clear(&list);
}

static void hostlists_expand_in_order(void **state UNUSED)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(GPtrArray) names = hostlist_expand("n[08-10,3],a0 r[1-2]c[1-2]-ib", NULL);

	g_ptr_array_add(names, NULL);
	assert_text(g_strjoinv(" ", (char **)names->pdata),
		    "n08 n09 n10 n3 a0 r1c1-ib r1c2-ib r2c1-ib r2c2-ib");
	assert_null(hostlist_expand("n[3-1]", &error));
	assert_error(&error, "rising numbers");
	assert_null(hostlist_expand("n[1-2", &error));
	assert_error(&error, "bad host list 'n[1-2'");
	assert_null(hostlist_expand("n[1-2000]c[1-2000]", &error));
	assert_error(&error, "more than 1000000");
}

static void hostlists_survive_a_round_trip(void **state UNUSED)
{
	static const char *const stems[] = {"n", "n", "gpu-", "r1c", ""};

	for (uint32_t seed = 1; seed <= 500; seed++) {
		g_autoptr(GRand) random = g_rand_new_with_seed(seed);
		g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
		for (int run = 0; run < 5; run++) {
			const char *stem = stems[g_rand_int_range(random, 0, G_N_ELEMENTS(stems))];
			const int width = g_rand_int_range(random, 0, 4);
			for (int at = g_rand_int_range(random, 0, 105),
				 left = g_rand_int_range(random, 1, 12);
			     left--;)
				g_ptr_array_add(names,
						g_strdup_printf("%s%0*d", stem, width, at++));
		}
		g_autofree char *text = hostlist_compress(names);
		g_autoptr(GPtrArray) back = hostlist_expand(text, NULL);
		assert_int_equal(back->len, names->len);
		for (guint i = 0; i < names->len; i++)
			if (strcmp(back->pdata[i], names->pdata[i]) != 0)
				fail_msg("seed %u: %s", seed, text);
	}
}

static void log_lines_are_told_apart(void **state UNUSED)
{
	static const struct {
		const char *message;
		enum log_event_kind kind;
		uint32_t job;
		const char *where;
	} cases[] = {
		{"error: node n1 memory is under-allocated (0-5) for JobId=7", LOG_EVENT_UNDERFLOW,
		 7, "n1 mem"},
		{"error: select/cons_tres: rm: node n1 memory is underallocated (0-5) for "
		 "JobId=7_2(9)",
		 LOG_EVENT_UNDERFLOW, 9, "n1 mem"},
		{"error: cons_res: node n1 memory is under-allocated (0-5) for job 7",
		 LOG_EVENT_UNDERFLOW, 7, "n1 mem"},
		{"error: _rm_job_from_one_node: memory underflow for node n2", LOG_EVENT_UNDERFLOW,
		 0, "n2 mem"},
		{"error: gres/gpu: job 7 dealloc node n1 type a100 gres count underflow (0 1)",
		 LOG_EVENT_UNDERFLOW, 7, "n1 gres/gpu"},
		{"error: gres/nic: job 7 node n1 GRES count underflow (0 < 1)", LOG_EVENT_UNDERFLOW,
		 7, "n1 gres/nic"},
		{"error: gres/nic: job 7 node n1 overallocated resources by 1, (4 > 3)",
		 LOG_EVENT_OVERALLOCATED, 7, "n1 gres/nic"},
		{"error: node n1 memory is overallocated (9) for JobId=7+1(8)",
		 LOG_EVENT_OVERALLOCATED, 8, "n1 mem"},
		{"sched: Allocate JobId=7 NodeList=n1 #CPUs=1 Partition=main",
		 LOG_EVENT_JOB_CHANGED, 7, " "},
		{"_slurm_rpc_suspend(resume) for 7 usec=5", LOG_EVENT_JOB_CHANGED, 7, " "},
		{"_slurm_rpc_kill_job: REQUEST_KILL_JOB JobId=7 uid 0", LOG_EVENT_JOB_ENDED, 7,
		 " "},
		{"select/cons_tres: select_p_reconfigure: select/cons_tres: reconfigure",
		 LOG_EVENT_REBUILD, 0, " "},
		{"sched: _update_job: setting name to error: node n1 memory is under-allocated "
		 "(0-5) for JobId=7",
		 LOG_EVENT_JOB_CHANGED, 7, " "},
		{"error: job_epilog_complete: JobId=7 epilog error on n1, draining the node",
		 LOG_EVENT_SCRIPT_FAILED, 7, "n1 "},
		{"error: Epilog failure on host n1, setting DOWN", LOG_EVENT_SCRIPT_FAILED, 0,
		 "n1 "},
		{"error: Prolog/Epilog failure on nodes n1,n2, state set to DRAIN",
		 LOG_EVENT_SCRIPT_FAILED, 0, " "},
		{"error: Prolog launch failure, JobId=7", LOG_EVENT_SCRIPT_FAILED, 7, " "},
		{"update_node: node n1 reason set to: fan", LOG_EVENT_NODE_REASON, 0, "n1 "},
		{"update_node: node n1 state set to IDLE", LOG_EVENT_NODE_IDLE, 0, "n1 "},
		{"error: gres/gpu: _step_dealloc StepId=7.0 dealloc count underflow",
		 LOG_EVENT_UNPLACED_UNDERFLOW, 7, " gres/gpu"},
		{"error: Node n1 comp_job_cnt underflow, JobId=7", LOG_EVENT_NONE, 0, NULL},
		{"error: select_p_job_mem_reduce: memory underflow on node 17 for JobId=7",
		 LOG_EVENT_UNPLACED_UNDERFLOW, 7, " mem"},
		{"_slurm_rpc_submit_batch_job: JobId=7 InitPrio=1 usec=5", LOG_EVENT_NONE, 0, NULL},
		{"debug2: Spawning RPC agent for JobId=7", LOG_EVENT_NONE, 0, NULL},
	};
	static const char *const stamps[] = {"[2031-01-01T00:00:00.000] ",
					     "[Dec  1 05:06:07.45 33 sched 0x7f] ", "slurmctld: "};

	for (size_t i = 0; i < G_N_ELEMENTS(cases) * G_N_ELEMENTS(stamps); i++) {
		const size_t k = i % G_N_ELEMENTS(cases);
		g_autofree char *line =
			g_strconcat(stamps[i / G_N_ELEMENTS(cases)], cases[k].message, NULL);
		struct log_event event;
		log_line_parse(line, &event);
		if (event.kind != cases[k].kind || (event.kind && event.job != cases[k].job))
			fail_msg("kind %d, job %u: %s", event.kind, event.job, line);
		if (event.kind)
			assert_text(g_strjoin(" ", event.node, event.resource, NULL),
				    cases[k].where);
	}
}

static void detail_lines_are_not_taken_from_user_text(void **state UNUSED)
{
	static const char forged[] = "x\n     Nodes=n[1-3] CPU_IDs=0 Mem=1 GRES=\n";
	g_autofree char *output =
		g_strdup_printf("JobId=70 JobName=y\n     Nodes=n9 CPU_IDs=0 Mem=9 "
				"GRES=\n\nJobId=7 JobName=%s\n   JOB_GRES=(null)\n"
				"     Nodes=n[1-2] CPU_IDs=0 Mem=200 GRES=\n     Nodes=n3 "
				"CPU_IDs=0 Mem=300 GRES=\n   Comment=%s\n",
				forged, forged);
	g_autoptr(GArray) memory =
		job_detail_memory(output, 7, (const char *const[]){forged, forged, NULL});

	assert_int_equal(memory->len, 3);
	assert_memory_equal(memory->data, ((uint64_t[]){200, 200, 300}), 3 * sizeof(uint64_t));
	assert_null(job_detail_memory(output, 7, (const char *const[]){"since renamed", NULL}));
}

static void text_is_made_safe(void **state UNUSED)
{
	assert_text(safe_text("caf\xc3\xa9 \x1b[2J\n\xff\xc2\x9b\xe2\x80\xae\xe2\x80\xac"),
		    "caf\xc3\xa9 \\x1b[2J\\x0a\\xff\\xc2\\x9b\\xe2\\x80\\xae\\xe2\\x80\\xac");
}

static void times_are_read(void **state UNUSED)
{
	int64_t seconds = 0;

	assert_true(time_text_parse("now-2hours", 10000, &seconds, NULL));
	assert_int_equal(seconds, 2800);
	assert_true(time_text_parse("1970-01-02T00:00:01Z", 0, &seconds, NULL));
	assert_int_equal(seconds, 86401);
	assert_false(time_text_parse("01/02/2031", 0, &seconds, NULL));
	assert_false(time_text_parse("now-2parsecs", 0, &seconds, NULL));
}

static void lines_do_not_depend_on_how_bytes_arrive(void **state UNUSED)
{
	static const char stream[] = "one\n\n12345678\nmuch too long a line\nlast\nunfinished";

	for (size_t piece = 1; piece < sizeof stream; piece++) {
		g_autoptr(GString) seen = g_string_new(NULL);
		struct line_buffer buffer;
		int ends[2];
		bool cut = false;
		assert_int_equal(pipe(ends), 0);
		line_buffer_init(&buffer, 8);
		for (size_t at = 0; at < strlen(stream); at += piece) {
			assert_true(write(ends[1], stream + at, MIN(piece, strlen(stream) - at)) >
				    0);
			line_buffer_fill(&buffer, ends[0]);
			for (const char *line = NULL; (line = line_buffer_next(&buffer, &cut));)
				g_string_append_printf(seen, "%s%s|", line, cut ? "~" : "");
		}
		assert_string_equal(seen->str, "one||12345678|much too~|last|unfinish~|");
		line_buffer_clear(&buffer);
		close(ends[0]);
		close(ends[1]);
	}
}

static void paths_are_made_absolute(void **state UNUSED)
{
	static const char *const cases[][3] = {
		{"gres.conf", "/etc/slurm", "/etc/slurm/gres.conf"},
		{"../libexec/./sledger/", "/usr/bin", "/usr/libexec/sledger"},
		{"//etc//slurm/..", "/unused", "/etc"},
		{"../../../etc/shadow", "/a", "/etc/shadow"},
		{".../..a/.b", "/", "/.../..a/.b"},
		{"", "/var/", "/var"},
		{"..", "/", "/"},
	};
	g_autofree char *here = g_get_current_dir();
	g_autofree char *from_here = path_absolute("unit/..", NULL);

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *path = path_absolute(cases[i][0], cases[i][1]);
		assert_string_equal(path, cases[i][2]);
	}
	assert_string_equal(from_here, here);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(gres_strings_are_read),
		cmocka_unit_test(tres_amounts_are_exact),
		cmocka_unit_test(a_total_in_terabytes_may_be_rounded),
		cmocka_unit_test(gres_requests_are_read),
		cmocka_unit_test(hostlists_expand_in_order),
		cmocka_unit_test(hostlists_survive_a_round_trip),
		cmocka_unit_test(log_lines_are_told_apart),
		cmocka_unit_test(detail_lines_are_not_taken_from_user_text),
		cmocka_unit_test(text_is_made_safe),
		cmocka_unit_test(times_are_read),
		cmocka_unit_test(paths_are_made_absolute),
		cmocka_unit_test(lines_do_not_depend_on_how_bytes_arrive),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
