#include "state/proof/usage_scope.h"

#include "state/diagnosis/usage_diagnosis.h"
#include "state/findings/usage_wording.h"

enum {
	/* A suspicion is dropped after this many reads that neither show nor rule it out: each
	 * further one is another chance for a race to pass as the second proof. */
	SILENT_READ_LIMIT = 3
};

/* A subject's audit with what the scope's callbacks need. `audit` is first, so a cast finds the
 * rest. */
struct scoped {
	struct subject_audit audit;
	struct usage_subject *subject;
	const struct usage_round *round;
};

static const struct scoped *scoped_of(const struct subject_audit *audit)
{
	return (const struct scoped *)audit;
}

struct finding *usage_finding_of_counter(const struct usage_subject *subject, const char *resource)
{
	if (!subject->audit)
		return NULL;
	struct finding *leak = subject_audit_finding(subject->audit, FINDING_USAGE_LEAK, resource);

	return leak ? leak
		    : subject_audit_finding(subject->audit, FINDING_USAGE_UNDERCOUNT, resource);
}

/* Whether the jobs' sum is one number. A `loose` sum includes a child's counter that is wrong by an
 * amount that is not known exactly. */
static bool is_exact(const struct usage_counter *counter)
{
	return counter->low == counter->high && !counter->loose;
}

/* Whether a counter within its bounds shows that the known difference is gone. Run minutes are
 * never exact while a job runs, so for them a recount since the last proof is taken as enough. */
static bool rules_out_known(const struct usage_subject *subject,
			    const struct usage_counter *counter)
{
	const struct finding *finding = usage_finding_of_counter(subject, counter->resource);
	/* Half of the known difference, since a race can have made it seem larger than it is. */
	const int64_t known = counter->known_difference - counter->known_difference / 2;
	const bool recount_suffices =
		counter->of_run_minutes || (counter->moving == 0 && !counter->loose);

	if (finding && subject_audit_was_rebuilt_since(subject->audit, finding) && recount_suffices)
		return true;
	if (counter->loose)
		return false;
	return known > 0 ? counter->controller < sum_capped(counter->low, (uint64_t)known)
			 : sum_capped(counter->controller, (uint64_t)-known) > counter->high;
}

/* Whether a finding on a QOS's total can close because the difference is gone if each job counts in
 * the QOS that its record names, and nothing suggests that one counts elsewhere. Jobs that may have
 * several QOS can keep the bounds apart for days, and the finding does not wait for that. */
static bool records_rule_out_known(const struct usage_subject *subject,
				   const struct usage_counter *counter)
{
	if (subject->reading.kind != USAGE_QOS || !counter->widened || counter->looks_misplaced)
		return false;
	return counter->known_difference < 0 ? counter->controller >= counter->as_recorded
					     : counter->controller <= counter->as_recorded;
}

/* Puts a usage counter in the form that subject_audit.c judges. A finding closes only on an `exact`
 * balance, so that is also set where bounds are enough to show the known difference gone. An
 * `unjudged` counter is kept only for its parent's sum, and always agrees. */
static struct balance balance_of(const struct usage_subject *subject,
				 const struct usage_counter *counter)
{
	const char *resource = counter->resource;
	const int64_t difference = counter->unjudged ? 0 : usage_difference(subject, counter);
	const struct usage_limit limit = usage_limit_of(subject, resource);
	struct balance balance = {
		.resource = resource,
		.exact = is_exact(counter) || counter->unjudged ||
			 (difference == 0 && rules_out_known(subject, counter)),
		.controller = usage_shown(resource, counter->controller),
		.low = usage_shown_low(counter),
		.high = usage_shown_high(counter),
		.capacity = usage_shown(resource, limit.value),
		.capacity_known = limit.name != NULL,
	};

	if (!balance.exact && difference == 0 && counter->confirmed &&
	    records_rule_out_known(subject, counter)) {
		balance.exact = true;
		balance.doubt = DOUBT_SEVERAL_QOS;
	}
	if (difference != 0)
		balance.agreement = difference < 0 ? COUNTER_BELOW : COUNTER_ABOVE;
	return balance;
}

/* One balance for each counter. Only a read of all jobs proves a difference in usage, so nothing
 * less counts as having read the holders again. */
static struct comparison compare(const struct subject_audit *audit,
				 const struct judgement *judgement G_GNUC_UNUSED)
{
	const struct usage_subject *subject = scoped_of(audit)->subject;
	const bool all_jobs_known = scoped_of(audit)->round->all_jobs_known;
	const struct comparison comparison = {
		.holders_reread = all_jobs_known,
		.all_jobs_known = all_jobs_known,
		.balances = g_array_new(FALSE, FALSE, sizeof(struct balance))};

	for (guint i = 0; i < usage_counter_count(subject); i++) {
		const struct balance balance = balance_of(subject, usage_counter_at(subject, i));
		g_array_append_val(comparison.balances, balance);
	}
	return comparison;
}

/* Copies the counter's present limit into the finding. Returns whether it has changed, which
 * changes the finding's severity too. */
static bool follow_limit(struct finding *finding, const struct usage_subject *subject)
{
	const struct usage_limit limit =
		usage_limit_depending_on(subject, g_intern_string(finding->resource));
	const char *name = g_intern_static_string(limit.name);
	const uint64_t value = usage_shown(finding->resource, limit.value);
	const bool changed = finding->usage->limit != name || finding->counter.capacity != value;

	finding->usage->limit = name;
	finding->counter.capacity = value;
	return changed;
}

/* Fills in whose counter it is, the limit that depends on it, and the jobs that count toward it. */
static void describe(const struct subject_audit *audit, const struct balance *balance,
		     struct read_stamp read G_GNUC_UNUSED, struct finding *finding)
{
	const struct usage_subject *subject = scoped_of(audit)->subject;
	const struct usage_jobs *jobs = usage_counter_find(subject, balance->resource)->jobs;
	struct usage_part *part = finding->usage;

	part->parent = subject->parent ? subject->parent->name : NULL;
	part->account = subject->reading.account;
	part->user = subject->reading.user;
	part->partition = subject->reading.partition;
	part->qos = subject->reading.qos;
	follow_limit(finding, subject);
	if (jobs)
		g_array_append_vals(finding->jobs, jobs->charged->data, jobs->charged->len);
}

/* The name of the job's user, or the uid in digits if that is unknown. Not to be freed. */
static const char *user_of(const struct job_record *job)
{
	g_autofree char *number = g_strdup_printf("%u", job->user_id);

	return job->profile.user ? job->profile.user : g_intern_string(number);
}

/* Stores the jobs that wait because of the leak, and their owners. Returns whether they changed. */
static bool set_waiting(struct finding *finding, const GArray *waiting, const struct ledger *ledger)
{
	struct usage_part *part = finding->usage;

	if (job_ids_equal(part->waiting, waiting))
		return false;
	g_array_set_size(part->waiting, 0);
	g_array_append_vals(part->waiting, waiting->data, waiting->len);
	g_ptr_array_set_size(part->waiting_users, 0);
	FOR_EACH_JOB_ID (id, waiting) {
		const struct ledger_job *job = ledger_find_job(ledger, id);
		const char *user = job ? user_of(&job->record) : NULL;
		if (user && !g_ptr_array_find(part->waiting_users, user, NULL))
			g_ptr_array_add(part->waiting_users, (void *)user);
	}
	return true;
}

/* The part of the difference that has no diagnosis yet: all of it for a new finding, otherwise its
 * growth in the finding's direction. 0 where bounds leave the growth unknown. */
static int64_t new_step(const struct usage_subject *subject, const struct usage_counter *counter,
			const struct finding *finding)
{
	const int64_t difference = usage_difference(subject, counter);
	const int64_t step = difference - counter->known_difference;

	if (!finding->id)
		return difference;
	if (!is_exact(counter) || counter->known_is_bound)
		return 0;
	return (finding->kind == FINDING_USAGE_LEAK ? step > 0 : step < 0) ? step : 0;
}

/* Has the cause of each new or grown difference searched for, and brings each finding's limit and
 * waiting jobs up to date. A difference is diagnosed only after a read of all jobs, since until
 * then an unseen job may be behind it. Always returns true. */
static bool diagnose(struct subject_audit *audit, const struct judgement *judgement)
{
	const struct usage_subject *subject = scoped_of(audit)->subject;
	const struct usage_round *round = scoped_of(audit)->round;
	g_autoptr(GPtrArray) findings = subject_audit_findings(audit);
	g_autoptr(GArray) steps = g_array_new(FALSE, FALSE, sizeof(struct usage_step));
	g_autoptr(GPtrArray) changed = g_ptr_array_new();

	FOR_EACH_POINTER (struct finding, finding, findings) {
		const struct usage_counter *counter =
			usage_counter_find(subject, g_intern_string(finding->resource));
		const struct usage_step step = {
			finding, counter,
			round->all_jobs_known ? new_step(subject, counter, finding) : 0};
		if (step.amount != 0)
			g_array_append_val(steps, step);
		/* Update the limit every time, even while bounds keep the amounts as last
		 * proved. */
		const bool limit_changed = follow_limit(finding, subject);
		if (limit_changed)
			finding_set_text(&finding->detail, word_usage_finding(finding, NULL));
		const bool waiting_changed =
			counter->jobs &&
			set_waiting(finding, counter->jobs->waiting, judgement->ledger);
		if (waiting_changed || step.amount != 0 || limit_changed)
			g_ptr_array_add(changed, finding);
	}
	usage_diagnose(round->books, round->charges, subject, steps, usage_finding_of_counter,
		       judgement);
	FOR_EACH_POINTER (const struct finding, finding, changed)
		if (finding->id)
			findings_updated(judgement->findings, finding);
	return true;
}

static const struct scope *scope_of(const struct usage_subject *subject)
{
	static const enum finding_kind kinds[] = {FINDING_USAGE_UNDERCOUNT, FINDING_USAGE_LEAK};
	static const struct scope scopes[] = {
		{"license", "licence", kinds, G_N_ELEMENTS(kinds), compare, describe,
		 word_usage_finding, diagnose},
		{"association", "association", kinds, G_N_ELEMENTS(kinds), compare, describe,
		 word_usage_finding, diagnose},
		{"qos", "QOS", kinds, G_N_ELEMENTS(kinds), compare, describe, word_usage_finding,
		 diagnose},
	};

	if (subject->scope == scope_name_of_licenses())
		return &scopes[0];
	return subject->scope == scope_name_of_associations() ? &scopes[1] : &scopes[2];
}

struct subject_audit *usage_scope_enter(const struct usage_round *round,
					struct usage_subject *subject)
{
	if (!subject->audit) {
		struct scoped *scoped = g_new(struct scoped, 1);
		subject_audit_init(&scoped->audit, scope_of(subject), subject->name, NULL);
		scoped->subject = subject;
		scoped->round = round;
		subject->audit = &scoped->audit;
	}
	subject->audit->listed = subject->listed;
	subject->audit->settled = false;
	return subject->audit;
}

void usage_scope_free_audit(struct usage_subject *subject)
{
	if (subject->audit)
		subject_audit_clear(subject->audit);
	g_clear_pointer(&subject->audit, g_free);
}

/* Remembers by how much the counter is off (`is_bound`: at least by that). It also gives the
 * counter lists of charged and waiting jobs, which are filled only for counters that have them. */
static void set_known_difference(struct usage_counter *counter, int64_t difference, bool is_bound)
{
	counter->known_difference = difference;
	counter->known_is_bound = is_bound;
	if (counter->jobs)
		return;
	counter->jobs = g_new(struct usage_jobs, 1);
	*counter->jobs = (struct usage_jobs){job_ids_create(), job_ids_create()};
}

/* Updates what is remembered of one counter for the next read: the difference of its suspicion or
 * finding, whether a new difference still lacks a read of all jobs, and the last read that showed
 * nothing new (`accounted_read`). The search for a later fault's cause starts at that read. */
static void remember_difference(const struct usage_round *round,
				const struct usage_subject *subject, struct usage_counter *counter,
				struct read_stamp read)
{
	const int64_t difference = counter->unjudged ? 0 : usage_difference(subject, counter);
	const int64_t known = counter->known_difference;
	/* Bounds give only the least difference, so they replace the known one only if they show a
	 * larger one or the other sign. */
	const bool says_more = is_exact(counter) || (difference < 0) != (known < 0) ||
			       ABS(difference) > ABS(known);

	counter->confirmed = usage_finding_of_counter(subject, counter->resource) != NULL;
	counter->silent_reads = known != 0 && difference == 0 && !counter->confirmed
					? (uint8_t)(counter->silent_reads + 1)
					: 0;
	if (counter->silent_reads >= SILENT_READ_LIMIT && subject->audit)
		subject_audit_drop_suspicions(subject->audit, counter->resource);
	const bool tracked =
		subject->audit && subject_audit_tracks(subject->audit, counter->resource);

	if (!tracked)
		counter->known_difference = 0;
	else if (difference != 0 && round->all_jobs_known && says_more)
		set_known_difference(counter, difference, !is_exact(counter));
	counter->unexplained = difference != counter->known_difference && !round->all_jobs_known;
	/* A mere suspicion accounts for nothing: its diagnosis starts from an earlier read. */
	const bool only_suspected = tracked && !counter->confirmed;

	if (is_exact(counter) && difference == counter->known_difference && !only_suspected) {
		counter->accounted_read = read.number;
		counter->accounted_time = read.asked;
	}
}

void usage_scope_remember_differences(const struct usage_round *round,
				      struct usage_subject *subject, struct read_stamp read)
{
	for (guint i = 0; i < usage_counter_count(subject); i++)
		remember_difference(round, subject, usage_counter_at(subject, i), read);
	if (!usage_scope_is_tracking(subject))
		usage_scope_free_audit(subject);
}

/* The kind of subject that a stored finding is about. Within the QOS scope, only a row (a QOS's
 * counters for one user or account) has a parent. */
static enum usage_kind kind_of(const struct finding *finding)
{
	if (finding->counter.scope == scope_name_of_licenses())
		return USAGE_LICENSE;
	if (finding->counter.scope == scope_name_of_associations())
		return USAGE_ASSOCIATION;
	if (!finding->usage->parent)
		return USAGE_QOS;
	return finding->usage->account ? USAGE_QOS_ACCOUNT : USAGE_QOS_USER;
}

void usage_scope_adopt(const struct usage_round *round, struct finding *finding)
{
	const struct counter_key key = finding_counter_key(finding);
	const struct usage_part *part = finding->usage;
	const enum usage_kind kind = kind_of(finding);
	const bool is_row = kind == USAGE_QOS_USER || kind == USAGE_QOS_ACCOUNT;
	struct usage_subject *subject = usage_subjects_recall(
		round->books->subjects, key.scope, key.subject,
		&(struct usage_reading){.kind = kind,
					.account = part->account,
					.user = part->user,
					.partition = part->partition,
					.qos = is_row ? part->parent : part->qos});
	const int64_t difference = (int64_t)(finding->counter.controller - finding->counter.ledger);
	/* A finding has run minutes in minutes, and the counter in seconds. The rounding makes the
	 * restored difference a bound. */
	const int64_t unit =
		usage_run_minutes_of(key.resource) && ABS(difference) < INT64_MAX / 60 ? 60 : 1;

	if (!subject)
		return;
	subject_audit_adopt(usage_scope_enter(round, subject), finding);
	struct usage_counter *counter = usage_counter_add(subject, key.resource);
	counter->confirmed = true;
	/* A known difference of 0 would mean that there is no finding, so 1 stands in for it. */
	set_known_difference(counter, difference != 0 ? difference * unit : 1,
			     finding->counter.ledger_is_bound || unit != 1);
}

bool usage_scope_is_tracking(const struct usage_subject *subject)
{
	return subject->audit && subject->audit->tracks->len;
}

bool usage_scope_awaits_recount(const struct usage_subject *subject)
{
	g_autoptr(GPtrArray) findings = subject_audit_findings(subject->audit);

	FOR_EACH_POINTER (const struct finding, finding, findings)
		if (subject_audit_was_rebuilt_since(subject->audit, finding))
			return true;
	return false;
}
