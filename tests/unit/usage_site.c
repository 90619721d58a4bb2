#include "tests/unit/usage_site.h"

#include "protocol/json/finding_json.h"
#include "protocol/text/job_amounts.h"
#include "state/base/shared_text.h"
#include "tests/unit/usage_totals.h"

enum {
	MIN_JOB_AGE = 300,
	TICK_MS = 10,
};

static int64_t seconds_of(const struct usage_site *site)
{
	return site->now_ms / SECOND_MS;
}

static struct moment moment_of(const struct usage_site *site)
{
	return (struct moment){site->now_ms, site->now_ms};
}

static void on_finding(void *context, const struct finding *finding, enum finding_change change)
{
	struct usage_site *site = context;

	site->usage_findings_closed += change == FINDING_CLOSED && finding_is_usage(finding);
	site->usage_findings_opened += change == FINDING_OPENED && finding_is_usage(finding);
}

static struct audit *make_audit(struct usage_site *site)
{
	site->listed = false;
	return audit_create(
		(struct planner_settings){5000, 10}, 1,
		(struct audit_listener){.context = site, .finding_changed = on_finding});
}

struct usage_site *usage_site_create(uint32_t users, uint32_t seed)
{
	struct usage_site *site = g_new(struct usage_site, 1);

	*site = (struct usage_site){
		.facts = {.version = g_strdup("22.05.8"),
			  .release = 2205,
			  .min_job_age = MIN_JOB_AGE,
			  .boot_time = 1000000,
			  .config_time = 1000000,
			  .partition_time = 1000000,
			  .may_have_licenses = true,
			  .limits_enforced = true},
		.jobs = g_ptr_array_new_with_free_func(g_free),
		.live = g_ptr_array_new(),
		.users = users,
		.busy_users = users,
		.now_ms = 1000010 * SECOND_MS,
		.random = g_rand_new_with_seed(seed),
		.announces = true,
		.announced = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
		.listing_ms = 20,
		.usage_ms = 10,
	};
	site->audit = make_audit(site);
	return site;
}

void usage_site_destroy(struct usage_site *site)
{
	audit_destroy(site->audit);
	controller_facts_clear(&site->facts);
	g_ptr_array_unref(site->jobs);
	g_ptr_array_unref(site->live);
	g_array_unref(site->announced);
	g_rand_free(site->random);
	g_free(site);
}

void usage_site_restart_audit(struct usage_site *site)
{
	g_autoptr(GPtrArray) open = findings_list(audit_findings(site->audit), false);
	struct audit *audit = make_audit(site);

	for (guint i = 0; i < open->len; i++) {
		g_autoptr(json_t) stored = finding_to_json(open->pdata[i]);
		audit_restore_finding(audit, finding_from_json(stored));
	}
	audit_destroy(site->audit);
	site->audit = audit;
}

/* The jobs. */

static void announce(struct usage_site *site, struct site_job *job)
{
	job->unsent = true;
	if (site->announces)
		audit_take_job_change(site->audit, job->id);
	else
		g_array_append_val(site->announced, job->id);
}

static struct site_job *add_job(struct usage_site *site, const struct site_job *like)
{
	struct site_job *job = g_new(struct site_job, 1);

	*job = *like;
	job->id = site->jobs->len + 1;
	job->unsent = true;
	g_ptr_array_add(site->jobs, job);
	g_ptr_array_add(site->live, job);
	return job;
}

struct site_job *usage_site_submit(struct usage_site *site, struct site_job wish)
{
	struct site_job *job = add_job(site, &wish);

	job->cpus = MAX(job->cpus, 1);
	job->minutes = MAX(job->minutes, 1);
	job->array = job->tasks ? job->id : 0;
	job->submit_time = seconds_of(site);
	job->accrue_time = job->held ? 0 : job->submit_time;
	return job;
}

struct site_job *usage_site_start(struct usage_site *site, struct site_job *job)
{
	if (job->tasks > 1) {
		job->tasks--;
		job->unsent = true;
		job = add_job(site, job);
	}
	job->tasks = 0;
	job->phase = JOB_PHASE_RUNNING;
	job->has_run = true;
	job->reason = NULL;
	job->start_time = seconds_of(site);
	announce(site, job);
	return job;
}

void usage_site_end(struct usage_site *site, struct site_job *job)
{
	job->completing = job->completing || job_phase_holds(job->phase);
	job->end_time = seconds_of(site);
	if (!job->has_run)
		job->start_time = job->end_time;
	job->phase = job->completing ? JOB_PHASE_COMPLETING : JOB_PHASE_ENDED;
	announce(site, job);
}

void usage_site_finish_epilog(struct usage_site *site, struct site_job *job)
{
	job->completing = false;
	job->unsent = true;
	if (job->phase != JOB_PHASE_PENDING) {
		job->phase = JOB_PHASE_ENDED;
		return;
	}
	job->has_run = false;
	job->submit_time = job->accrue_time = seconds_of(site);
}

void usage_site_requeue(struct usage_site *site, struct site_job *job)
{
	job->phase = JOB_PHASE_PENDING;
	job->completing = true;
	job->restarts++;
	announce(site, job);
}

void usage_site_recount(struct usage_site *site)
{
	for (guint i = 0; i < site->jobs->len; i++)
		((struct site_job *)site->jobs->pdata[i])->miscount = MISCOUNT_NONE;
	site->extra_nodes = 0;
	site->facts.boot_time = site->facts.config_time = site->facts.partition_time =
		seconds_of(site);
}

static uint32_t below(const struct usage_site *site, uint32_t limit)
{
	return (uint32_t)g_rand_int_range(site->random, 0, (gint32)limit);
}

static void place(struct usage_site *site, struct site_job *job)
{
	job->in_gpu = job->asks_gpu && below(site, 2);
	job->in_high = job->asks_high && below(site, 2);
	job->node = 1 + below(site, SITE_NODES - 1); /* node 0 is left to the tests */
	usage_site_start(site, job);
}

static void submit_any(struct usage_site *site)
{
	struct site_job *job = usage_site_submit(
		site, (struct site_job){.user = below(site, site->busy_users),
					.held = !below(site, 8),
					.asks_gpu = !below(site, 4),
					.asks_high = site->facts.release >= 2411 && !below(site, 4),
					.cpus = 1 + below(site, 8),
					.licenses = below(site, 8) ? 0 : 1,
					.minutes = 1 + below(site, 100),
					.tasks = below(site, 16) ? 0 : 2 + below(site, 20)});

	if (!job->held && below(site, 2))
		place(site, job);
}

static void change_pending(struct usage_site *site, struct site_job *job)
{
	const uint32_t choice = below(site, 8);

	job->unsent = true;
	if (choice == 0) {
		usage_site_end(site, job);
	} else if (choice == 1) {
		job->asks_gpu = !job->asks_gpu;
	} else if (choice == 2 || job->held) {
		job->held = !job->held;
		job->accrue_time = job->held ? 0 : seconds_of(site);
	} else {
		place(site, job);
	}
}

static void change_any(struct usage_site *site, struct site_job *job)
{
	if (job->completing)
		usage_site_finish_epilog(site, job);
	else if (job->phase == JOB_PHASE_PENDING)
		change_pending(site, job);
	else if (!below(site, 8))
		usage_site_requeue(site, job);
	else
		usage_site_end(site, job);
}

static void happen(struct usage_site *site)
{
	g_autoptr(GPtrArray) active = g_ptr_array_new();

	for (guint i = 0; i < site->live->len; i++) {
		struct site_job *job = site->live->pdata[i];
		if (job->phase != JOB_PHASE_ENDED && job->user < site->busy_users && !job->miscount)
			g_ptr_array_add(active, job);
	}
	if (below(site, 2 * site->wanted_jobs + 1) >= active->len * 3 / 2)
		submit_any(site);
	else
		change_any(site, active->pdata[below(site, active->len)]);
}

static void pass(struct usage_site *site, int64_t milliseconds)
{
	for (int64_t left = milliseconds; left > 0; left -= TICK_MS) {
		site->now_ms += TICK_MS;
		if (below(site, SECOND_MS / TICK_MS) < site->events_per_second)
			happen(site);
	}
}

/* The reads. */

static void send_job(const struct usage_site *site, struct site_job *job)
{
	const bool waits = job->phase == JOB_PHASE_PENDING;
	g_autofree char *tres = g_strdup_printf("cpu=%u,node=1", job->cpus);
	g_autofree char *licenses = job->licenses ? g_strdup_printf("foo:%u", job->licenses) : NULL;
	const char *asked_partitions = job->asks_gpu ? "main,gpu" : "main";
	const char *asked_qos = job->asks_high ? "normal,high" : "normal";
	struct share share = {.node = name_of("n", job->node)};
	struct job_record record = {
		.id = job->id,
		.user_id = FIRST_UID + job->user,
		.restarts = job->restarts,
		.phase = job->phase,
		.has_priority = !job->held,
		.partition = g_intern_string(waits         ? asked_partitions
					     : job->in_gpu ? "gpu"
							   : "main"),
		.start_time = waits ? 0 : job->start_time,
		.resize_time = job->resize_time,
		.end_time = job->end_time,
		.share_count = !waits && job->has_run,
		.shares = &share,
		.profile = {.user = name_of("u", job->user),
			    .account = name_of("a", job->user % SITE_ACCOUNTS),
			    .qos = g_intern_string(waits          ? asked_qos
						   : job->in_high ? "high"
								  : "normal"),
			    .state = job_phase_names[job->phase],
			    .reason = job->reason,
			    .requested_tres = shared_text(tres),
			    .allocated_tres = shared_text(job->has_run ? tres : NULL),
			    .licenses = shared_text(licenses),
			    .submit_time = job->submit_time,
			    .accrue_time = job->accrue_time,
			    .association = job->has_no_association ? 0 : FIRST_USER_ID + job->user,
			    .array_job = job->array,
			    .waiting_tasks = job->tasks,
			    .time_limit = job->minutes,
			    .completing = job->completing},
	};

	job_profile_parse_amounts(&record.profile);
	audit_take_job(site->audit, &record, moment_of(site));
	job_profile_clear(&record.profile);
	job->unsent = false;
}

static void send_listing(struct usage_site *site, struct read_result *result)
{
	for (guint i = site->live->len; i-- > 0;) {
		struct site_job *job = site->live->pdata[i];
		job->purged = job->phase == JOB_PHASE_ENDED &&
			      job->end_time + MIN_JOB_AGE < seconds_of(site);
		if (job->purged) {
			audit_take_job_gone(site->audit, job->id, moment_of(site));
			g_ptr_array_remove_index_fast(site->live, i);
		} else if (job->unsent || !site->listed) {
			send_job(site, job);
		}
	}
	result->records = site->live->len;
	result->omits_unchanged = site->listed;
	site->listed = true;
}

/* As in Slurm, the id of an array brings all its records. */
static void send_single(const struct usage_site *site, uint32_t id)
{
	struct site_job *job = site->jobs->pdata[id - 1];

	if (job->purged)
		audit_take_job_gone(site->audit, id, moment_of(site));
	else
		send_job(site, job);
	for (guint i = 0; job->array == id && i < site->live->len; i++)
		if (((const struct site_job *)site->live->pdata[i])->array == id)
			send_job(site, site->live->pdata[i]);
}

static void send_facts(const struct usage_site *site)
{
	for (guint i = 0; i < site->announced->len; i++)
		audit_take_job_change(site->audit, g_array_index(site->announced, uint32_t, i));
	g_array_set_size(site->announced, 0);
	audit_take_facts(site->audit, &site->facts);
}

/* The controller answers from one instant, near the beginning of the read. */
static void answer(struct usage_site *site, const struct read_request *request)
{
	struct read_result result = {.cost_us = 500 * (1 + (int64_t)request->job_count)};

	pass(site, TICK_MS * (1 + (int64_t)below(site, 5)));
	if (request->kind == READ_CONTROLLER) {
		send_facts(site);
	} else if (request->kind == READ_NODES) {
		result.controller_time = seconds_of(site);
	} else if (request->kind == READ_ALL_JOBS) {
		result.controller_time = seconds_of(site);
		result.cost_us = site->listing_ms * 1000;
		send_listing(site, &result);
	} else if (request->kind == READ_USAGE && site->usage_fails) {
		result.error = "Socket timed out";
	} else if (request->kind == READ_USAGE) {
		result.cost_us = site->usage_ms * 1000;
		result.records = 2 * site->users;
		usage_totals_send(site);
	}
	for (uint32_t i = 0; request->kind == READ_JOBS && i < request->job_count; i++)
		send_single(site, request->job_ids[i]);
	pass(site, result.cost_us / 1000);
	audit_finish_read(site->audit, &result, moment_of(site));
}

void usage_site_run(struct usage_site *site, int64_t seconds)
{
	const int64_t until_ms = site->now_ms + seconds * SECOND_MS;

	while (site->now_ms < until_ms || !audit_is_between_rounds(site->audit)) {
		const struct read_request *request = audit_next_read(site->audit, moment_of(site));
		if (request)
			answer(site, request);
		else
			pass(site, 10 * TICK_MS);
	}
}

struct finding *usage_site_finding(const struct usage_site *site, const char *scope,
				   const char *subject, const char *resource)
{
	g_autoptr(GPtrArray) open = findings_list(audit_findings(site->audit), false);

	for (guint i = 0; i < open->len; i++) {
		struct finding *finding = open->pdata[i];
		if (finding_is_usage(finding) && strcmp(finding->counter.scope, scope) == 0 &&
		    strcmp(finding->subject, subject) == 0 &&
		    strcmp(finding->resource, resource) == 0)
			return finding;
	}
	return NULL;
}

static int compare_subjects(const void *a, const void *b)
{
	return g_strcmp0((*(const struct finding *const *)a)->subject,
			 (*(const struct finding *const *)b)->subject);
}

char *usage_site_findings(const struct usage_site *site, const char *resource)
{
	g_autoptr(GPtrArray) open = findings_list(audit_findings(site->audit), false);
	GString *text = g_string_new(NULL);

	g_ptr_array_sort(open, compare_subjects);
	for (guint i = 0; i < open->len; i++) {
		const struct finding *finding = open->pdata[i];
		if (finding_is_usage(finding) &&
		    (!resource || strcmp(finding->resource, resource) == 0))
			g_string_append_printf(
				text, "%s%s %" G_GUINT64_FORMAT "/%" G_GUINT64_FORMAT,
				text->len ? "; " : "", finding->subject,
				finding->counter.controller, finding->counter.ledger);
	}
	return g_string_free(text, FALSE);
}
