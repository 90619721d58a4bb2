/* What `explain job` says of a waiting job, and what it keeps from an ordinary user. */
#include "protocol/json/inventory_json.h"
#include "protocol/json/job_request_json.h"
#include "protocol/views/story_json.h"
#include "state/people/hopeless.h"
#include "state/people/pending_reason.h"
#include "tests/unit/script.h"
#include "tests/unit/usage_site.h"

enum {
	ASKED = 9, /* the job */
	CAROL = 1003,
};

#define ONE_NODE "'min_nodes':1,'max_nodes':1,'cpus':1,"
#define MEMORY(megabytes) ONE_NODE "'memory_on_each_node_mb':" #megabytes
#define NO_RESERVATIONS "'knows_reservations':true"

/* JSON is easier to read here with single quotes. */
static const char *G_GNUC_PRINTF(1, 2) shared_json(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	return shared_text(g_strdelimit(text, "'", '"'));
}

static struct job_record *own(struct job_record *job, const char *user, const char *state)
{
	job->profile.user = g_intern_string(user);
	job->profile.state = g_intern_string(state);
	job->partition = g_intern_static_string("main");
	return job;
}

/* alice has 60000 MB and half the cores of n1, and bob the same of n2. n3 is idle. */
static struct script *begin(void **state)
{
	struct script *script = script_begin(state, "22.05.8", "gpu:4", "gpu:0(IDX:N/A)");
	g_autoptr(json_t) rules = json_pack("{ss s[{ss si}]}", "text", "GresTypes = gpu",
					    "partitions", "name", "main", "max_minutes", 600);

	script->n1.reading.partitions = script->n2.reading.partitions =
		script->n3.reading.partitions = g_intern_static_string("main");
	own(script_start(script, 1, "n1 0-3 60000"), "alice", "RUNNING")->end_time =
		script->now + 7200;
	own(script_start(script, 2, "n2 0-3 60000"), "bob", "RUNNING");
	script_audit(script);
	audit_take_rules(script->audit, inventory_from_json(rules, NULL));
	return script;
}

static struct job_record *submit(struct script *script, const char *reason, const char *needs,
				 const char *details)
{
	struct job_record *job = &script->jobs[ASKED];
	const bool is_for_nodes =
		g_str_equal(reason, "Resources") || g_str_equal(reason, "ReqNodeNotAvail");

	job_record_clear(job);
	*job = (struct job_record){.id = ASKED, .user_id = CAROL, .has_priority = true};
	job->profile.reason = g_intern_string(reason);
	job->profile.time_limit = 120;
	job->profile.submit_time = script->now;
	job->profile.needs = shared_json("{'waits_for':'%s',%s}",
					 is_for_nodes                      ? "resources"
					 : g_str_equal(reason, "Priority") ? "turn"
									   : "other",
					 needs);
	job->profile.details = shared_json("{%s}", details);
	return own(job, "carol", "PENDING");
}

static void assert_told_to(const struct viewer *viewer, const struct audit *audit,
			   const struct job_record *job, const char *parts)
{
	g_autoptr(json_t) view = job_story_view(audit, job, viewer);
	g_autofree char *text = json_line(view);

	assert_parts(text, parts);
}

#define assert_told(script, job, parts) assert_told_to(VIEWER_ADMIN, (script)->audit, job, parts)
#define HIDING(bits) (&(const struct viewer){true, CAROL, bits})

static void a_job_that_waits_for_nodes_is_told_who_has_them(void **state)
{
	static const char *const cases[][3] = {
		{"Resources", MEMORY(30000) ",'excluded':'n3'",
		 "30000 MB on one node|each of the 2 nodes|runs job 1 (alice) with 60000 MB|Job 1 "
		 "(alice) reaches its time limit|less memory"},
		{"Resources", "'min_nodes':2,'max_nodes':2,'cpus':2,'whole_nodes':true",
		 "all the CPUs on each of 2 nodes|2 of the 3 nodes|2 whole nodes"},
		{"Resources", "'min_nodes':1,'cpus':20",
		 "20 CPUs in all, and other jobs leave it 16"},
		{"Resources", MEMORY(30000), "are not in use on n3"},
		{"Resources", MEMORY(30000) ",'has_other_needs':true",
		 "!not in use on|cannot tell"},
		{"Priority", MEMORY(30000), "higher priority go first|out of turn"},
		{"Resources", MEMORY(70000),
		 "can never start|the largest has 64000 MB|\"never\":true"},
		{"Resources",
		 MEMORY(1) ",'required':'n1','gres_on_each_node':'gres:gpu:2','cpus_per_gpu':3,'"
			   "has_other_needs':true",
		 "It needs 6 CPUs on one node|job 1 (alice) with 4 CPUs"},
		{"Resources", "'min_nodes':1,'cpus':4,'tasks':4,'gres_per_task':'gres:gpu:1'",
		 "at least 1 GPU on each node, 4 GPUs in all"},
		{"Priority", MEMORY(30000) ",'excluded':'n3'", "time limit is short|less memory"},
		{"PartitionDown", MEMORY(1), "Partition main is DOWN|\"never\":false"},
		{"BurstBufferStageIn", MEMORY(1), "Its files are being copied"},
		{"NewInSlurm", MEMORY(1), "gives the reason NewInSlurm"},
	};
	struct script *script = begin(state);

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		assert_told(script, submit(script, cases[i][0], cases[i][1], NO_RESERVATIONS),
			    cases[i][2]);
	assert_told(script, submit(script, "Resources", MEMORY(30000), ""), "!not in use on");

	const struct job_record *job = submit(script, "Resources", cases[0][1], NO_RESERVATIONS);

	assert_told_to(HIDING(PRIVATE_JOBS), script->audit, job,
		       "30000 MB on one node|!alice|!bob|!job 1|!reaches");
	assert_told_to(HIDING(PRIVATE_NODES), script->audit, job, "!n1|!n2|!64000");
	assert_told_to(HIDING(PRIVATE_PARTITIONS), script->audit,
		       submit(script, "Resources", MEMORY(70000), ""), "can never start|!64000");
}

static void a_drained_node_is_not_said_to_have_what_its_jobs_really_hold(void **state)
{
	struct script *script = begin(state);

	script->n1.memory_error = -60000;
	script->n1.reading.drained = true;
	script->n1.reading.reason = g_strdup(DRAIN_REASON_PREFIX "1 undercount of mem");
	script_audit(script);
	assert_told(
		script,
		submit(script, "ReqNodeNotAvail", MEMORY(30000) ",'required':'n1'",
		       NO_RESERVATIONS),
		"n1 is drained (sledger|Even in service, n1 would not have 30000 MB|!would fit");
	assert_told(
		script,
		submit(script, "ReqNodeNotAvail", MEMORY(3000) ",'required':'n1'", NO_RESERVATIONS),
		"would fit now");
	assert_told_to(HIDING(0), script->audit, &script->jobs[ASKED],
		       "\"findings\":[]|Tell an admin|!undercount");
	script->n3.reading.down = script->n3.reading.out_of_service = true;
	script->n3.reading.reason = g_strdup("fan");
	script_audit(script);
	assert_told(script, submit(script, "Resources", MEMORY(30000), NO_RESERVATIONS),
		    "the only available node|n3 is down (fan)");
}

static void a_reservation_is_named_only_if_the_job_would_run_into_it(void **state)
{
	static const struct {
		const char *own;
		int64_t starts_in;
		const char *parts;
	} cases[] = {
		{"", 3600,
		 "02:00:00 it would run into reservation r, which takes n3|time limit below"},
		{"", -60, "Reservation r has n3 until"},
		{"", 7300, "!reservation r|not in use on"},
		{"'reservation':'r',", 3600, "reservation r begins only at"},
		{"'reservation':'r',", -60, "only the 1 node of its reservation r"},
	};
	struct script *script = begin(state);

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *details = g_strdup_printf(
			"%s" NO_RESERVATIONS
			",'reservations':[{'name':'r','nodes':'n3','start_time':%" G_GINT64_FORMAT
			",'end_time':%" G_GINT64_FORMAT "}]",
			cases[i].own, script->now + cases[i].starts_in, script->now + 9000);

		assert_told(script, submit(script, "Resources", MEMORY(30000), details),
			    cases[i].parts);
		if (!*cases[i].own)
			assert_told_to(HIDING(PRIVATE_RESERVATIONS), script->audit,
				       &script->jobs[ASKED], "!eservation r|!not in use on");
	}
}

static void the_time_limit_that_is_advised_gets_past_the_reservation_that_matters(void **state)
{
	struct script *script = begin(state);
	g_autofree char *details = g_strdup_printf(
		NO_RESERVATIONS
		",'reservations':[{'name':'soon','nodes':'n1','start_time':%" G_GINT64_FORMAT
		",'end_time':4000000000},{'name':'all','nodes':'n[1-3]','maintenance':true,'start_"
		"time':%" G_GINT64_FORMAT ",'end_time':4000000000}]",
		script->now + 630, script->now + 3630);

	assert_told(script, submit(script, "ReqNodeNotAvail", MEMORY(1), details),
		    "reservation all, which takes n1, n2, n3|time limit below 01:00:00");
	assert_told(script,
		    submit(script, "ReqNodeNotAvail", MEMORY(1) ",'required':'n1'", details),
		    "time limit below 00:10:00");
}

static void a_reservation_can_make_waiting_useless(void **state)
{
	static const struct {
		const char *details, *reason, *parts;
	} cases[] = {
		{"'reservations':[{'period_minutes':120", "ReqNodeNotAvail",
		 "r repeats, and leaves at most 01:50:00|time limit below 01:50:00"},
		{"'reservations':[{'period_minutes':130", "ReqNodeNotAvail",
		 "!repeats|reservation r"},
		{"'reservation':'r','reservations':[{'users':'bob'", "Reservation",
		 "no longer admits"},
		{"'reservation':'r','reservations':[{'users':'-bob,-carol'", "Reservation",
		 "no longer admits"},
		{"'reservation':'r','reservations':[{'users':'bob,1003'", "Reservation",
		 "!admits|begins only"},
		{"'reservation':'r','reservations':[{'users':'-bob'", "Reservation",
		 "!admits|begins only"},
	};
	struct script *script = begin(state);

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *details = g_strdup_printf(
			NO_RESERVATIONS
			",%s,'name':'r','nodes':'n[1-3]','start_time':%" G_GINT64_FORMAT
			",'end_time':%" G_GINT64_FORMAT "}]",
			cases[i].details, script->now + 600, script->now + 1200);

		assert_told(script, submit(script, cases[i].reason, MEMORY(1), details),
			    cases[i].parts);
	}
}

static void the_jobs_of_another_partition_are_named_if_they_go_first(void **state)
{
	struct script *script = begin(state);
	struct job_record *head = &script->jobs[ASKED - 1];

	script->n1.reading.partitions = g_intern_static_string("main,urgent");
	*head = (struct job_record){.id = ASKED - 1, .has_priority = true};
	own(head, "bob", "PENDING")->partition = g_intern_static_string("urgent");
	head->profile.reason = g_intern_static_string("Resources");
	script_audit(script);
	for (int is_full = 0; is_full <= 1; is_full++) {
		struct job_record *job = submit(script, "Resources",
						is_full ? MEMORY(30000) ",'required':'n1'"
							: MEMORY(1) ",'required':'n1'",
						NO_RESERVATIONS);

		job->profile.reason_text =
			shared_text("reserved for jobs in higher priority partitions");
		assert_told(script, job, "other partitions that go first|job 8 (bob)");
		assert_told_to(HIDING(PRIVATE_JOBS), script->audit, job,
			       "other partitions that go first|!bob|!cannot tell");
	}
}

static void a_partitions_cap_on_cpus_is_told_with_its_holders(void **state)
{
	struct script *script = begin(state);
	g_autoptr(json_t) rules = json_pack("{ss s[{ss si}]}", "text", "", "partitions", "name",
					    "main", "max_cpus_per_node", 4);

	audit_take_rules(script->audit, inventory_from_json(rules, NULL));
	assert_told(script,
		    submit(script, "Resources", MEMORY(1) ",'required':'n1'", NO_RESERVATIONS),
		    "only 4 CPUs of each node|n1 runs job 1 (alice) with 4 CPUs");
	assert_told(script, submit(script, "PartitionConfig", "'min_nodes':1,'cpus':13", ""),
		    "never start|can give it 12 (MaxCPUsPerNode)");
}

static void a_job_that_is_stopped_or_overdue_is_not_just_running(void **state)
{
	struct script *script = begin(state);

	script->jobs[1].end_time = script->now - 1;
	assert_told(script, &script->jobs[1], "reached its time limit|OverTimeLimit");
	assert_told(script, own(&script->jobs[2], "bob", "STOPPED"),
		    "SIGSTOP on n2|--signal=CONT 2|!has been running");
}

static void only_an_end_that_frees_enough_is_told(void **state)
{
	struct script *script = begin(state);

	own(script_start(script, 3, "n1 4-5 2000"), "bob", "RUNNING")->end_time = 0;
	script_audit(script);
	assert_told(script,
		    submit(script, "Resources", MEMORY(30000) ",'required':'n1'", NO_RESERVATIONS),
		    "Job 1 (alice) reaches");
	assert_told(script,
		    submit(script, "Resources", MEMORY(63000) ",'required':'n1'", NO_RESERVATIONS),
		    "job 3 (bob)|!reaches");
}

static void a_node_that_comes_back_by_itself_needs_no_admin(void **state)
{
	struct script *script = begin(state);

	script->n3.reading.out_of_service = script->n3.reading.powering_down = true;
	script_audit(script);
	assert_told(
		script,
		submit(script, "ReqNodeNotAvail", MEMORY(1) ",'required':'n3'", NO_RESERVATIONS),
		"n3 is being powered down|by itself|!mended");
}

static void holds_and_dependencies_name_who_and_what(void **state)
{
	static const char *const cases[][3] = {
		{"Dependency",
		 "'dependencies':[{'type':'afterok','slurm_id':'1'},{'type':'after','slurm_id':'5_*"
		 "','delay_minutes':3}]",
		 "job 1 to end successfully (afterok); that job is running, until|also waits for "
		 "all of array 5 to start, and then for another 3 min (after)"},
		{"Dependency", "'dependencies':[{'type':'singleton'}],'namesakes':[4]",
		 "(singleton): job 4"},
		{"Dependency",
		 "'dependencies':[{'type':'afterok','slurm_id':'7','failed':true},{'type':'after','"
		 "slurm_id':'1'}]",
		 "It can never start|job 7"},
		{"Dependency",
		 "'any_dependency_will_do':true,'dependencies':[{'type':'afterok','slurm_id':'7','"
		 "failed':true},{'type':'after','slurm_id':'1'}]",
		 "!never start|job 1 to start"},
		{"BeginTime", "'begin_time':4000000000", "may not start before|StartTime=now"},
		{"JobArrayTaskLimit", "'array_limit':2", "only 2 tasks at once"},
		{"JobHeldUser", "", "has not seen in the log who|Its owner can release"},
		{"ReservationDeleted", "", "lost its reservation"},
	};
	struct script *script = begin(state);

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		assert_told(script, submit(script, cases[i][0], MEMORY(1), cases[i][1]),
			    cases[i][2]);
	assert_told_to(HIDING(PRIVATE_JOBS), script->audit,
		       submit(script, cases[0][0], MEMORY(1), cases[0][1]), "!is running");

	struct job_record *job = submit(script, "JobHeldAdmin", MEMORY(1), "");

	script_remark(script, "sched: _hold_job_rec: hold on JobId=9 by uid 77");
	assert_told(script, job, "on hold by the user with uid 77|Only an admin");
	job->restarts = 1;
	job->profile.reason_text = shared_text("launch failed requeued held");
	script->n2.reading.drained = true;
	script->n2.reading.reason = g_strdup("Prolog error");
	script->n2.reading.reason_time = job->profile.submit_time;
	script_round(script);
	assert_told(script, job, "launch failed on n2: the Prolog failed");
	script_remark(script, "sched: Allocate JobId=9 NodeList=n3 #CPUs=1 Partition=main");
	script_remark(script, "Requeuing JobId=9");
	assert_told(script, job, "launch failed on n3. Mostly|requeued once");
	script_remark(script,
		      "error: validate_node_specs: Prolog or job env setup failure on node n3, "
		      "draining the node");
	assert_told(script, job, "the Prolog failed there|because the Prolog failed on n3");
}

static void the_state_of_an_awaited_job_or_task_is_told_as_it_is(void **state)
{
	struct script *script = begin(state);
	struct job_record *job = submit(script, "Dependency", MEMORY(1),
					"'dependencies':[{'type':'aftercorr','slurm_id':'2_*'}]");

	job->profile.array_job = ASKED;
	script->jobs[2].profile.array_job = 2;
	script->jobs[1].phase = JOB_PHASE_COMPLETING;
	script_round(script);
	assert_told(script, job, "job 2_0 to end successfully");
	job->profile.array_task = 3;
	assert_told(script, job, "all of array 2|!2_3");
	assert_told(script,
		    submit(script, "Dependency", MEMORY(1),
			   "'dependencies':[{'type':'afterany','slurm_id':'1'}]"),
		    "still cleaning up|!ended as");
	assert_told(script,
		    submit(script, "DependencyNeverSatisfied", MEMORY(1),
			   "'dependencies':[{'type':'afterok','slurm_id':'7_*','failed':true}]"),
		    "'sledger explain job 7' tells");
}

static void add_short_partition(struct script *script)
{
	g_autoptr(json_t) rules =
		json_pack("{ss s[{ss si si} {ss si}]}", "text", "GresTypes = gpu", "partitions",
			  "name", "main", "max_minutes", 600, "max_memory_per_cpu_mb", 5000, "name",
			  "short", "max_minutes", 30);

	script->n3.reading.partitions = g_intern_static_string("short");
	script_audit(script);
	audit_take_rules(script->audit, inventory_from_json(rules, NULL));
}

static void a_partition_that_rules_the_job_out_is_not_said_to_have_room(void **state)
{
	struct script *script = begin(state);

	add_short_partition(script);
	assert_told(script,
		    submit(script, "Resources", MEMORY(30000) ",'cpus_on_each_node':6",
			   NO_RESERVATIONS),
		    "!MaxMemPerCPU|ask for less memory");
	assert_told(
		script,
		submit(script, "Resources", MEMORY(3000) ",'cpus_on_each_node':6", NO_RESERVATIONS),
		"!MaxMemPerCPU|ask for fewer CPUs");

	struct job_record *job =
		submit(script, "PartitionTimeLimit", MEMORY(30000), NO_RESERVATIONS);

	job->partition = g_intern_static_string("short,main");
	assert_told(script, job,
		    "each of the 2 nodes|cannot use partition short: it asks for "
		    "02:00:00|!n3|\"never\":false");
	assert_told_to(HIDING(PRIVATE_PARTITIONS), script->audit, job, "!00:30:00|!n1");
	job->profile.time_limit = 600;
	assert_told(script, job,
		    "Unless it was submitted without a time limit, it cannot use partition short");
	job->profile.time_limit = 601;
	assert_told(script, job, "can never start|allows 00:30:00|allows 10:00:00");
	job = submit(script, "PartitionTimeLimit", MEMORY(30000) ",'least_minutes':60",
		     NO_RESERVATIONS);
	job->profile.time_limit = 601;
	assert_told(script, job, "runs job 1 (alice)|!Lower its time limit");
}

static void a_plan_that_comes_too_late_is_no_expected_start(void **state)
{
	struct script *script = begin(state);
	g_autofree char *deadline = g_strdup_printf(NO_RESERVATIONS ",'deadline':%" G_GINT64_FORMAT,
						    script->now + 9000);
	g_autofree char *reserved = g_strdup_printf(
		NO_RESERVATIONS ",'reservation':'r','reservations':[{'name':'r','nodes':'n1','"
				"start_time':1,'end_time':%" G_GINT64_FORMAT "}]",
		script->now + 600);
	struct job_record *job =
		submit(script, "Resources", MEMORY(30000) ",'excluded':'n3'", deadline);

	job->start_time = script->now + 1800;
	assert_told(script, job, "Unless it starts by|!only at|!\"expected_start\":null");
	job->start_time++;
	assert_told(script, job,
		    "expects room for it only at|move its deadline|\"expected_start\":null");
	submit(script, "Resources", MEMORY(30000), reserved)->start_time = script->now + 7200;
	assert_told(script, job, "before its reservation r ends|\"expected_start\":null");
	assert_told(script, submit(script, "BeginTime", MEMORY(1), "'deadline':9"),
		    "no longer end by its deadline|move its deadline");
}

static void the_other_parts_and_tasks_of_a_job_are_told(void **state)
{
	struct script *script = begin(state);

	submit(script, "Resources", MEMORY(30000) ",'excluded':'n3'", "")->profile.het_job = 8;
	script->jobs[ASKED].profile.het_offset = 1;
	script_audit(script);

	struct job_record *job = submit(script, "Resources", MEMORY(1),
					NO_RESERVATIONS ",'parts':[{'id':9,'reason':'Resources'}]");

	job->id = job->profile.het_job = 8;
	assert_told(script, job, "part 8+1 holds it up|runs job 1 (alice)|less memory");
	assert_told(script,
		    submit(script, "BeginTime", MEMORY(1),
			   "'tasks':[{'state':'FAILED','count':2,'first':'9_1'},{'state':'PENDING',"
			   "'count':1,'first':'9_3'}]"),
		    "2 FAILED (such as 9_1), 1 PENDING (9_3)");
}

static void a_resized_job_may_be_exempt_from_its_time_limit(void **state)
{
	struct script *script = begin(state);
	struct job_record *job = submit(script, "JobHeldUser", MEMORY(1), "");

	job->profile.time_limit = 601;
	script_remark(script, "sched: _update_job: setting time_limit to 601 for JobId=9");
	assert_told(script, job, "\"never\":false|Unless an admin did that|can release it");
}

static void a_time_limit_is_hopeless_only_once_slurm_says_so(void **state)
{
	struct script *script = begin(state);
	struct hopeless_jobs hopeless = {0};

	submit(script, "JobHeldUser", MEMORY(1), "")->profile.time_limit = 601;
	assert_told(script, &script->jobs[ASKED],
		    "\"never\":false|Unless an admin has set its time limit");
	script_audit(script);
	hopeless_jobs_refresh(&hopeless, script->audit, job_request_from_text);
	assert_true(hopeless.is_known && hopeless.count == 0);
	script->jobs[ASKED].profile.reason = g_intern_static_string("PartitionTimeLimit");
	assert_told(script, &script->jobs[ASKED], "\"never\":true|allows 10:00:00");
	script_audit(script);
	hopeless_jobs_refresh(&hopeless, script->audit, job_request_from_text);
	assert_true(hopeless.count == 1 && hopeless.ids[0] == ASKED);
}

static void set_amount(const struct amounts **amounts, const char *resource, uint64_t value)
{
	g_autoptr(GArray) draft = amounts_draft();

	amounts_draft_add(draft, g_intern_string(resource), value, value);
	amounts_release(*amounts);
	*amounts = amounts_share(draft);
}

static struct usage_reading *reading_of(const struct usage_site *site, const char *scope,
					const char *name)
{
	return &usage_subjects_find(usage_audit_books(audit_usage(site->audit))->subjects, scope,
				    name)
			->reading;
}

static void assert_limit_told(const struct usage_site *site, const char *reason,
			      const struct viewer *viewer, const char *parts)
{
	struct job_record job = *audit_find_job(site->audit, 2);

	job.profile.reason = g_intern_string(reason);
	assert_told_to(viewer, site->audit, &job, parts);
}

static void a_limit_is_told_with_its_use_and_its_holders(void **state G_GNUC_UNUSED)
{
	struct usage_site *site = usage_site_create(8, 1);

	site->cpu_limit = 8;
	usage_site_start(site, usage_site_submit(site, (struct site_job){.user = 4,
									 .cpus = 6,
									 .minutes = 60,
									 .licenses = 7}));
	usage_site_submit(site, (struct site_job){.cpus = 4, .minutes = 60, .licenses = 2});
	usage_site_run(site, 30);
	assert_limit_told(site, "AssocGrpCpuLimit", VIEWER_ADMIN,
			  "Account a0 allows 8 CPUs (GrpTRES); running jobs have 6 CPUs, and this "
			  "job needs 4|job 1 ");
	assert_limit_told(site, "AssocGrpCpuLimit", HIDING(PRIVATE_USAGE),
			  "allows 8 CPUs|!6 CPUs|!job 1");
	assert_limit_told(site, "Licenses", VIEWER_ADMIN,
			  "2 of licence foo. There are 8, of which jobs use 7");

	struct usage_reading *qos = reading_of(site, scope_name_of_qos(), "normal");

	assert_limit_told(site, "AssocGrpCpuLimit", VIEWER_ADMIN, "!Another limit");
	set_amount(&qos->limits, RESOURCE_JOBS, 1);
	assert_limit_told(site, "AssocGrpCpuLimit", VIEWER_ADMIN,
			  "Another limit is in its way too. QOS normal allows 1 running job");

	set_amount(&qos->budgets, "cpu", 500);
	set_amount(&qos->spent, "cpu", 510);
	assert_limit_told(site, "QOSGrpCPUMinutesLimit", VIEWER_ADMIN,
			  "QOS normal has a budget of 500 CPU minutes (GrpTRESMins); 510 CPU "
			  "minutes are spent");
	assert_limit_told(site, "QOSGrpCPUMinutesLimit", HIDING(PRIVATE_USAGE),
			  "budget of 500|!510 CPU");
	usage_site_destroy(site);
}

static void a_job_that_has_lost_its_account_or_qos_can_never_start(void **state)
{
	struct usage_site *site = usage_site_create(8, 1);
	g_autoptr(json_t) rules =
		json_pack("{ss s[{ss}]}", "text", "", "partitions", "name", "main");
	struct script *script = begin(state);
	struct job_record *job = submit(script, "InvalidQOS", MEMORY(1), "");

	job->profile.account = g_intern_static_string("a0");
	/* This controller has no accounts, as after a start without slurmdbd. */
	assert_told(script, job, "\"never\":false");
	usage_site_run(site, 30);
	audit_take_rules(site->audit, inventory_from_json(rules, NULL));
	assert_told_to(VIEWER_ADMIN, site->audit, job, "\"never\":true|has been deleted|!sacctmgr");
	job->profile.qos = g_intern_static_string("normal");
	assert_told_to(HIDING(PRIVATE_PARTITIONS), site->audit, job,
		       "\"never\":true|no longer use QOS normal in account a0|sacctmgr");
	job->profile.reason = g_intern_static_string("InvalidAccount");
	assert_told_to(VIEWER_ADMIN, site->audit, job, "\"never\":true|no longer in account a0");
	usage_site_destroy(site);
}

static void a_leak_is_blamed_behind_a_limit_that_hides_a_lower_one(void **state G_GNUC_UNUSED)
{
	struct usage_site *site = usage_site_create(8, 1);
	struct site_job *leaving = usage_site_start(
		site, usage_site_submit(site, (struct site_job){.cpus = 1, .minutes = 60}));

	site->user_job_limit = 2;
	usage_site_submit(site, (struct site_job){.cpus = 1, .minutes = 60});
	usage_site_start(site,
			 usage_site_submit(site, (struct site_job){.cpus = 1, .minutes = 60}));
	usage_site_run(site, 30);
	assert_limit_told(site, "QOSMaxJobsPerUserLimit", VIEWER_ADMIN,
			  "allows each user 2 running jobs (MaxJobsPerUser), and 2 are running");
	leaving->miscount = MISCOUNT_KEPT;
	usage_site_end(site, leaving);
	usage_site_finish_epilog(site, leaving);
	usage_site_run(site, 120);
	set_amount(&reading_of(site, scope_name_of_associations(), "a0/u0")->user_limits,
		   RESOURCE_JOBS, 1);
	assert_limit_told(site, "QOSMaxJobsPerUserLimit", VIEWER_ADMIN,
			  "\"obstacle\":\"certain\"|because of a wrong counter");
	usage_site_destroy(site);
}

static void a_limit_is_known_by_the_name_of_the_reason(void **state G_GNUC_UNUSED)
{
	static const char *const cases[][2] = {
		{"AssocGrpNodeLimit", "user or account on nodes (GrpTRES)"},
		{"AssocMaxMemPerNode", "on memory (MaxTRESPerNode)"},
		{"AssocMaxUnknownPerNode", "on a resource (MaxTRESPerNode)"},
		{"QOSMaxNodeMinutesPerJob", "on nodes times minutes (MaxTRESMins)"},
		{"QOSGrpBillingRunMinutes", "(GrpTRESRunMins)"},
		{"MaxGRESRunMinsPerUser", "(MaxTRESRunMinsPerUser)"},
		{"QOSMaxSubmitJobPerUserLimit", "(MaxSubmitJobsPerUser)"},
		{"QOSGrpWallLimit", "(GrpWall)"},
		{"QOSMinGRES", "below its QOS's minimum"},
		{"MaxMemPerLimit", "MaxMemPerCPU"},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *meaning = pending_reason_meaning(cases[i][0]);

		assert_parts(meaning, cases[i][1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scripted_test(a_job_that_waits_for_nodes_is_told_who_has_them),
		scripted_test(a_drained_node_is_not_said_to_have_what_its_jobs_really_hold),
		scripted_test(a_reservation_is_named_only_if_the_job_would_run_into_it),
		scripted_test(
			the_time_limit_that_is_advised_gets_past_the_reservation_that_matters),
		scripted_test(a_node_that_comes_back_by_itself_needs_no_admin),
		scripted_test(a_reservation_can_make_waiting_useless),
		scripted_test(the_jobs_of_another_partition_are_named_if_they_go_first),
		scripted_test(a_partitions_cap_on_cpus_is_told_with_its_holders),
		scripted_test(a_job_that_is_stopped_or_overdue_is_not_just_running),
		scripted_test(only_an_end_that_frees_enough_is_told),
		scripted_test(holds_and_dependencies_name_who_and_what),
		scripted_test(the_state_of_an_awaited_job_or_task_is_told_as_it_is),
		scripted_test(a_partition_that_rules_the_job_out_is_not_said_to_have_room),
		scripted_test(a_plan_that_comes_too_late_is_no_expected_start),
		scripted_test(the_other_parts_and_tasks_of_a_job_are_told),
		scripted_test(a_resized_job_may_be_exempt_from_its_time_limit),
		scripted_test(a_time_limit_is_hopeless_only_once_slurm_says_so),
		cmocka_unit_test(a_limit_is_told_with_its_use_and_its_holders),
		scripted_test(a_job_that_has_lost_its_account_or_qos_can_never_start),
		cmocka_unit_test(a_leak_is_blamed_behind_a_limit_that_hides_a_lower_one),
		cmocka_unit_test(a_limit_is_known_by_the_name_of_the_reason),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
