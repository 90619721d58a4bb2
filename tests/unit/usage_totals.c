#include "tests/unit/usage_totals.h"

enum {
	NORMAL,
	HIGH,
	PART,
	QOS_COUNT
};

static const char *const qos_names[] = {"normal", "high", "part"};

const char *name_of(const char *prefix, uint32_t number)
{
	char name[32];

	g_snprintf(name, sizeof(name), "%s%u", prefix, number);
	return g_intern_string(name);
}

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
	for (size_t i = 0; !job->has_no_association && i < G_N_ELEMENTS(parts); i++) {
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

void usage_totals_send(const struct usage_site *site)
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
