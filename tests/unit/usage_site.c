#include "tests/unit/usage_site.h"

#include "protocol/json/finding_json.h"
#include "protocol/text/job_amounts.h"
#include "state/base/shared_text.h"

enum {
	FIRST_UID = 1000,
	FIRST_ACCOUNT_ID = 3,
	FIRST_USER_ID = 100,
	MIN_JOB_AGE = 300,
	TICK_MS = 10,
};

enum {
	NORMAL,
	HIGH,
	PART,
	QOS_COUNT
};

static const char *const qos_names[] = {"normal", "high", "part"};

static const char *name_of(const char *prefix, uint32_t number)
{
	char name[32];

	g_snprintf(name, sizeof(name), "%s%u", prefix, number);
	return g_intern_string(name);
}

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

/* The counters. */

struct totals {
	uint64_t submitted, jobs, accruing, cpus, cpu_seconds, nodes;
};

struct counts {
	struct totals *users;
	struct totals *qos_users[QOS_COUNT];
	struct totals accounts[SITE_ACCOUNTS], qos_accounts[QOS_COUNT][SITE_ACCOUNTS];
	struct totals all, qos[QOS_COUNT];
	uint64_t licenses;
};

static void add(struct totals *totals, struct totals part)
{
	totals->submitted += part.submitted;
	totals->jobs += part.jobs;
	totals->accruing += part.accruing;
	totals->cpus += part.cpus;
	totals->cpu_seconds += part.cpu_seconds;
	totals->nodes |= part.nodes;
}

static void add_to_qos(struct counts *counts, int qos, uint32_t user, struct totals part)
{
	add(&counts->qos[qos], part);
	add(&counts->qos_users[qos][user], part);
	add(&counts->qos_accounts[qos][user % SITE_ACCOUNTS], part);
}

static void count_job(struct counts *counts, const struct site_job *job)
{
	const bool runs = job_phase_holds(job->phase) || job->miscount == MISCOUNT_KEPT;
	const bool waits = !runs && job->phase == JOB_PHASE_PENDING;
	const uint64_t tasks = runs || waits ? MAX(job->tasks, 1) : 0;
	const struct totals queued = {
		.submitted = tasks,
		.accruing = waits && job->accrue_time && !job->completing ? tasks : 0};
	const struct totals running = {.jobs = runs,
				       .cpus = runs ? job->cpus : 0,
				       .cpu_seconds =
					       runs ? UINT64_C(60) * job->cpus * job->minutes : 0,
				       .nodes = (uint64_t)runs << job->node};
	const struct totals parts[] = {queued, running};

	counts->licenses += runs || job->completing ? job->licenses : 0;
	for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
		add(&counts->users[job->user], parts[i]);
		add(&counts->accounts[job->user % SITE_ACCOUNTS], parts[i]);
		add(&counts->all, parts[i]);
	}
	add_to_qos(counts, job->asks_high ? HIGH : NORMAL, job->user, queued);
	add_to_qos(counts, job->in_high ? HIGH : NORMAL, job->user, running);
	if (runs ? job->in_gpu : job->asks_gpu) {
		add_to_qos(counts, PART, job->user, running);
		add_to_qos(counts, PART, job->user, (struct totals){.submitted = tasks});
	}
}

static const struct amounts *one_amount(const char *resource, uint64_t amount)
{
	g_autoptr(GArray) draft = amounts_draft();

	if (amount)
		amounts_draft_add(draft, g_intern_string(resource), amount, amount);
	return amounts_share(draft);
}

static void send(const struct usage_site *site, struct usage_reading reading, struct totals totals,
		 uint64_t extra_nodes)
{
	const char *const names[] = {"submitted",       "jobs", "accruing", "cpu",
				     "run_minutes/cpu", "node"};
	const uint64_t values[] = {
		totals.submitted,   totals.jobs,
		totals.accruing,    totals.cpus,
		totals.cpu_seconds, (uint64_t)__builtin_popcountll(totals.nodes) + extra_nodes};
	g_autoptr(GArray) draft = amounts_draft();

	for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
		if (values[i])
			amounts_draft_add(draft, g_intern_string(names[i]), values[i], values[i]);
	if (draft->len)
		reading.used = amounts_share(draft);
	audit_take_usage(site->audit, &reading);
	usage_reading_clear(&reading);
}

static void send_associations(const struct usage_site *site, const struct counts *counts)
{
	const struct usage_reading base = {.kind = USAGE_ASSOCIATION};
	struct usage_reading reading = base;

	reading.account = g_intern_string("root");
	reading.id = 1;
	send(site, reading, counts->all, 0);
	reading.account = g_intern_string("science");
	reading.parent_id = reading.id++;
	send(site, reading, counts->all, site->extra_nodes);
	for (uint32_t k = 0; k < SITE_ACCOUNTS; k++)
		send(site,
		     (struct usage_reading){.kind = USAGE_ASSOCIATION,
					    .account = name_of("a", k),
					    .id = FIRST_ACCOUNT_ID + k,
					    .parent_id = 2,
					    .limits = one_amount("cpu", k ? 0 : site->cpu_limit)},
		     counts->accounts[k], 0);
	for (uint32_t k = 0; k < site->users; k++)
		send(site,
		     (struct usage_reading){.kind = USAGE_ASSOCIATION,
					    .account = name_of("a", k % SITE_ACCOUNTS),
					    .user = name_of("u", k),
					    .allowed_qos = g_intern_string("normal,high"),
					    .id = FIRST_USER_ID + k,
					    .parent_id = FIRST_ACCOUNT_ID + k % SITE_ACCOUNTS},
		     counts->users[k], 0);
}

/* A row that counts nothing is left out, as after a recount. */
static void send_qos(const struct usage_site *site, const struct counts *counts, int qos)
{
	const char *name = g_intern_string(qos_names[qos]);

	send(site,
	     (struct usage_reading){
		     .kind = USAGE_QOS,
		     .qos = name,
		     .priority = qos == HIGH,
		     .factor_permille = 1000,
		     .user_limits = one_amount("jobs", qos == NORMAL ? site->user_job_limit : 0)},
	     counts->qos[qos], 0);
	for (uint32_t k = 0; k < site->users; k++)
		if (counts->qos_users[qos][k].submitted || counts->qos_users[qos][k].jobs)
			send(site,
			     (struct usage_reading){.kind = USAGE_QOS_USER,
						    .qos = name,
						    .user = name_of("u", k),
						    .id = FIRST_UID + k},
			     counts->qos_users[qos][k], 0);
	for (uint32_t k = 0; k < SITE_ACCOUNTS; k++)
		send(site,
		     (struct usage_reading){
			     .kind = USAGE_QOS_ACCOUNT, .qos = name, .account = name_of("a", k)},
		     counts->qos_accounts[qos][k], 0);
}

static void send_usage(const struct usage_site *site)
{
	g_autofree struct totals *by_user =
		g_new0(struct totals, (gsize)site->users * (QOS_COUNT + 1));
	struct counts counts = {.users = by_user};

	for (int qos = 0; qos < QOS_COUNT; qos++)
		counts.qos_users[qos] = by_user + (size_t)(qos + 1) * site->users;
	for (guint i = 0; i < site->jobs->len; i++) {
		const struct site_job *job = site->jobs->pdata[i];
		if (job->miscount == MISCOUNT_KEPT || (!job->purged && !job->miscount))
			count_job(&counts, job);
	}
	send(site,
	     (struct usage_reading){
		     .kind = USAGE_LICENSE,
		     .license = g_intern_string("foo"),
		     .layered = site->layered,
		     .used = one_amount("license", site->layered ? 0 : counts.licenses),
		     .limits = one_amount("license", 8)},
	     (struct totals){0}, 0);
	if (!site->facts.limits_enforced || site->facts.usage_hidden)
		return;
	send(site,
	     (struct usage_reading){.kind = USAGE_PARTITION,
				    .partition = g_intern_string("gpu"),
				    .qos = g_intern_string("part")},
	     (struct totals){0}, 0);
	send_associations(site, &counts);
	for (int qos = 0; qos < QOS_COUNT; qos++)
		send_qos(site, &counts, qos);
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
			    .association = FIRST_USER_ID + job->user,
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
		send_usage(site);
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
