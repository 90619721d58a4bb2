#include "state/rounds/usage_audit.h"

#include "state/diagnosis/usage_diagnosis.h"
#include "state/ledger/usage/tally.h"
#include "state/proof/usage_scope.h"

enum {
	/* With more jobs in question, bounds are too wide to call a counter verified. */
	MOVING_LIMIT = 12,
	BLIND_AFTER_FAILING_MS = 60000,
};

struct usage_audit {
	struct usage_subjects subjects;
	struct charges charges;
	struct usage_books books;
	struct usage_round round;
	const struct ledger *ledger;
	struct findings *findings;
	bool enabled;
	bool applies;

	struct read_stamp read; /* of the counters */
	struct read_stamp previous;
	struct moment read_at;
	bool unjudged;    /* that read is of this round, and not yet judged */
	bool second_look; /* judge it again next round, with the jobs that raced with it */
	bool tallied;
	uint64_t tallied_revision;
	bool confirming;
	bool recounted; /* since that read */
	char *failure;
	int64_t failing_since_ms;
};

struct usage_audit *usage_audit_create(const struct controller_facts *facts,
				       const struct ledger *ledger, struct findings *findings)
{
	struct usage_audit *usage = g_new0(struct usage_audit, 1);

	usage_subjects_init(&usage->subjects);
	charges_init(&usage->charges);
	usage_books_init(&usage->books, &usage->subjects, facts);
	usage->round = (struct usage_round){.books = &usage->books, .charges = &usage->charges};
	usage->ledger = ledger;
	usage->findings = findings;
	return usage;
}

void usage_audit_destroy(struct usage_audit *usage)
{
	FOR_EACH_POINTER (struct usage_subject, subject, usage->subjects.all)
		usage_scope_free_audit(subject);
	usage_books_clear(&usage->books);
	charges_clear(&usage->charges);
	usage_subjects_clear(&usage->subjects);
	g_free(usage->failure);
	g_free(usage);
}

/* Catches up with the jobs that were read while usage was not audited. */
static void charge_known_jobs(struct usage_audit *usage, struct read_stamp read)
{
	FOR_EACH_VALUE (const struct ledger_job, job, usage->ledger->jobs)
		if (job->last_read)
			charges_take_job(&usage->charges, job, &job->record, 0, read);
}

void usage_audit_begin_round(struct usage_audit *usage, bool enabled, struct read_stamp read)
{
	const struct controller_facts *facts = usage->books.facts;
	const bool applies = enabled && (facts->may_have_licenses || facts->limits_enforced);

	usage->enabled = enabled;
	usage->unjudged = false;
	if (applies == usage->applies)
		return;
	usage->applies = applies;
	usage->read = (struct read_stamp){0};
	g_clear_pointer(&usage->failure, g_free);
	g_hash_table_remove_all(usage->charges.jobs);
	if (applies)
		charge_known_jobs(usage, read);
}

void usage_audit_take_job(struct usage_audit *usage, const struct job_record *record,
			  int64_t last_seen, struct read_stamp read)
{
	if (usage->applies)
		charges_take_job(&usage->charges, ledger_find_job(usage->ledger, record->id),
				 record, last_seen, read);
}

void usage_audit_take_job_gone(struct usage_audit *usage, uint32_t id, struct read_stamp read)
{
	charges_take_job_gone(&usage->charges, id, read);
}

void usage_audit_forget_job(struct usage_audit *usage, uint32_t id)
{
	charges_forget_job(&usage->charges, id);
}

/* A read of all jobs that follows the counters in the same round is what proves a difference. An
 * answer of "no change" will not do: the scheduler sets accrue times without moving the timestamp
 * on which that answer rests. */
void usage_audit_finish_listing(struct usage_audit *usage, const struct read_result *result,
				struct read_stamp read)
{
	if (result->changes_only)
		return;
	usage->round.all_jobs_known |= usage->unjudged;
	if (!result->omits_unchanged)
		charges_follow_ledger(&usage->charges, usage->ledger, read);
}

void usage_audit_take_reading(struct usage_audit *usage, const struct usage_reading *reading,
			      uint64_t read)
{
	usage_subjects_take(&usage->subjects, reading, read);
}

void usage_audit_finish_read(struct usage_audit *usage, const struct read_result *result,
			     struct read_stamp read, struct moment now)
{
	if (result->error && !usage->failure)
		usage->failing_since_ms = now.steady_ms;
	g_free(usage->failure);
	usage->failure = g_strdup(result->error);
	usage->second_look = usage->recounted = usage->confirming = false;
	usage_subjects_finish_read(&usage->subjects, result->changes_only || result->error,
				   read.number);
	if (result->error)
		return;
	usage_books_refresh(&usage->books);
	charges_forget(&usage->charges, read);
	usage->previous = usage->read;
	usage->read = read;
	usage->read_at = now;
	usage->unjudged = true;
	usage->tallied = usage->round.all_jobs_known = false;
}

void usage_audit_take_rebuild(struct usage_audit *usage, const struct rebuild *rebuild)
{
	if (!rebuild_recounts_usage(rebuild))
		return;
	usage->recounted = true;
	usage->second_look = false;
	FOR_EACH_POINTER (struct usage_subject, subject, usage->subjects.all)
		if (subject->audit)
			subject_audit_take_rebuild(subject->audit, rebuild, usage->findings);
}

void usage_audit_adopt(struct usage_audit *usage, struct finding *finding)
{
	usage_scope_adopt(&usage->round, finding);
}

/* Lists, with each tracked counter, the pending jobs that wait only because it is too high. */
static void list_waiting_jobs(const struct usage_audit *usage)
{
	FOR_EACH_VALUE (const struct ledger_job, job, usage->ledger->jobs) {
		const struct job_record *record = &job->record;
		if (!job_waits_for_a_limit(record))
			continue;
		g_autoptr(GArray) blockers = usage_blockers(&usage->books, record);
		FOR_EACH_STRUCT (const struct usage_blocker, blocker, blockers) {
			const struct usage_jobs *listed =
				usage_counter_find(blocker->subject, blocker->resource)->jobs;
			if (listed)
				job_ids_add(listed->waiting, record->id);
		}
	}
}

/* Adds up what the jobs should count, unless that is done for this read and these charges. */
static void tally(struct usage_audit *usage)
{
	bool any_tracked = false;

	if (usage->tallied && usage->tallied_revision == usage->charges.revision)
		return;
	usage_tally(&usage->books, &usage->charges, usage->read, usage->previous);
	usage->tallied = true;
	usage->tallied_revision = usage->charges.revision;
	FOR_EACH_POINTER (struct usage_subject, subject, usage->subjects.all)
		any_tracked |= usage_scope_is_tracking(subject);
	if (any_tracked)
		list_waiting_jobs(usage);
	usage_subjects_link(&usage->subjects);
}

/* The round's judgement with the read of the usage in place of that of the nodes, since
 * subject_audit.c takes `node_read` as the read of the counters. */
static struct judgement judgement_of(const struct usage_audit *usage,
				     const struct judgement *of_nodes)
{
	struct judgement judgement = *of_nodes;

	judgement.node_read = usage->read;
	judgement.node_read_at = usage->read_at;
	return judgement;
}

/* Whether any audited counter of the subject lies outside what its jobs can add up to. */
static bool differs(const struct usage_subject *subject)
{
	for (guint i = 0; subject->listed && i < usage_counter_count(subject); i++)
		if (!usage_counter_at(subject, i)->unjudged &&
		    usage_difference(subject, usage_counter_at(subject, i)) != 0)
			return true;
	return false;
}

/* Whether a counter has wider bounds because a job that asked for several QOS may count in another
 * than its record names. */
static bool is_widened_for_several_qos(const struct usage_subject *subject)
{
	for (guint i = 0; i < usage_counter_count(subject); i++)
		if (usage_counter_at(subject, i)->widened)
			return true;
	return false;
}

/* Whether nothing of the subject's scope can be verified: PrivateData hides it, or it could not be
 * read. */
static bool is_hidden(const struct usage_audit *usage, const struct usage_subject *subject)
{
	return usage_audit_scope_doubt(usage, subject->scope) != DOUBT_NONE;
}

/* Whether a counter that only running jobs move has a new, unexplained difference. Starts and ends
 * are announced, so such a counter does not differ for long without cause. */
static bool differs_in_what_runs(const struct usage_audit *usage,
				 const struct usage_subject *subject)
{
	for (guint i = 0; i < usage_counter_count(subject); i++) {
		const struct usage_counter *counter = usage_counter_at(subject, i);
		const int64_t difference = usage_difference(subject, counter);
		const bool moves_only_with_runs = counter->resource != usage->books.submitted &&
						  counter->resource != usage->books.accruing &&
						  !counter->of_run_minutes;
		const bool is_new = difference != 0 && difference != counter->known_difference;
		if (moves_only_with_runs && is_new && counter->unexplained)
			return true;
	}
	return false;
}

/* Asks to read the completing jobs that have licences. The end of an Epilog returns those, and
 * nothing announces it. */
static void ask_for_completing_holders(const struct usage_audit *usage, struct read_needs *needs)
{
	GHashTableIter jobs;
	void *id = NULL;
	void *job = NULL;

	for (g_hash_table_iter_init(&jobs, usage->charges.jobs);
	     g_hash_table_iter_next(&jobs, &id, &job);) {
		const struct charge *charge = ((const struct charged_job *)job)->last;
		if (charge->completing && charge->licenses)
			g_hash_table_add(needs->jobs, id);
	}
}

void usage_audit_survey(struct usage_audit *usage, const struct judgement *judgement,
			struct read_needs *needs)
{
	const struct judgement own = judgement_of(usage, judgement);
	bool licenses_differ = false;

	if (!usage->unjudged || usage->round.all_jobs_known)
		return;
	tally(usage);
	FOR_EACH_POINTER (struct usage_subject, subject, usage->subjects.all) {
		struct read_needs wanted = {0};
		if (is_hidden(usage, subject))
			continue;
		/* Bounds that are newly widened may be due to an unseen job instead; see
		 * judge_subject(). */
		needs->usage_listing |=
			subject->doubt != DOUBT_SEVERAL_QOS && is_widened_for_several_qos(subject);
		if (!subject->audit && !differs(subject))
			continue;
		subject_audit_survey(usage_scope_enter(&usage->round, subject), &own, &wanted);
		if (!wanted.listing)
			continue;
		licenses_differ |= subject->reading.kind == USAGE_LICENSE;
		needs->usage_listing = true;
		needs->usage_listing_again |= subject->doubt != DOUBT_NONE;
		needs->usage_listing_overdue |= differs_in_what_runs(usage, subject);
		/* A second proof, or the check of a finding after a recount, does not wait for the
		 * budget. Nor does a subject that a suspicion kept from being verified last
		 * time. */
		needs->listing_to_confirm |= wanted.listing_to_confirm ||
					     subject->doubt == DOUBT_CONFIRMING ||
					     usage_scope_awaits_recount(subject);
	}
	if (licenses_differ)
		ask_for_completing_holders(usage, needs);
}

/* Why a subject is unverified although its comparison left no doubt, or DOUBT_NONE. For a resource
 * with several layers, a job's record does not say where it is charged. */
static enum doubt doubt_despite_agreement(const struct usage_subject *subject)
{
	if (subject->reading.layered)
		return DOUBT_LAYERED;
	for (guint i = 0; i < usage_counter_count(subject); i++)
		if (usage_counter_at(subject, i)->moving > MOVING_LIMIT &&
		    !usage_counter_at(subject, i)->of_run_minutes)
			return DOUBT_JOBS_MOVING;
	return DOUBT_NONE;
}

/* Judges one licence, association or QOS, and sets its `doubt`. Only one that differs, or has a
 * suspicion or finding, needs the full comparison. */
static void judge_subject(struct usage_audit *usage, struct usage_subject *subject,
			  const struct judgement *judgement)
{
	/* A QOS's row for a user can differ because a job has several QOS. But until all jobs are
	 * read, the likelier reason is a job that we have not seen. */
	const bool several_qos_explain =
		usage->round.all_jobs_known || subject->doubt == DOUBT_SEVERAL_QOS;

	subject->doubt = DOUBT_NONE;
	if (subject->audit || differs(subject)) {
		struct subject_audit *audit = usage_scope_enter(&usage->round, subject);
		subject_audit_judge(audit, judgement);
		subject->doubt = audit->doubt;
	}
	/* Also of a subject that agrees, so that the next read can tell what is new. This frees an
	 * audit that has nothing left to track. */
	usage_scope_remember_differences(&usage->round, subject, usage->read);
	usage->confirming |= subject->audit && subject_audit_is_confirming(subject->audit);
	if (!subject->doubt && is_widened_for_several_qos(subject))
		subject->doubt = several_qos_explain ? DOUBT_SEVERAL_QOS : DOUBT_UNEXPLAINED;
	if (!subject->doubt)
		subject->doubt = doubt_despite_agreement(subject);
	if (!subject->doubt)
		subject->verified_at = moment_seconds(usage->read_at);
	usage->second_look |= subject->doubt == DOUBT_UNEXPLAINED;
}

/* Closes every usage finding and drops the counters, since usage is not audited any more. */
static void close_all(const struct usage_audit *usage, const struct judgement *judgement)
{
	FOR_EACH_POINTER (struct usage_subject, subject, usage->subjects.all) {
		if (subject->audit)
			subject_audit_close(subject->audit, judgement,
					    usage->enabled
						    ? "the controller no longer keeps this counter"
						    : "AuditUsage has been turned off");
		usage_scope_free_audit(subject);
		g_clear_pointer(&subject->counters, g_array_unref);
		subject->doubt = DOUBT_NOT_READ;
	}
}

void usage_audit_judge(struct usage_audit *usage, const struct judgement *judgement)
{
	const struct judgement own = judgement_of(usage, judgement);
	const bool first_look = usage->unjudged;

	if (!usage->applies) {
		usage->confirming = false;
		close_all(usage, judgement);
		return;
	}
	/* A read with an unexplained difference is judged once more in the next round, if the
	 * charges have changed by then: the jobs that raced with it may explain it. */
	if (!first_look && !usage->second_look)
		return;
	usage->unjudged = usage->second_look = false;
	if (!first_look && usage->tallied_revision == usage->charges.revision)
		return;
	usage->confirming = false;
	tally(usage);
	FOR_EACH_POINTER (struct usage_subject, subject, usage->subjects.all)
		if (!is_hidden(usage, subject))
			judge_subject(usage, subject, &own);
	usage->second_look &= first_look && !usage->round.all_jobs_known;
}

bool usage_audit_applies(const struct usage_audit *usage)
{
	return usage->applies;
}

bool usage_audit_is_confirming(const struct usage_audit *usage)
{
	return usage->confirming;
}

bool usage_audit_is_urgent(const struct usage_audit *usage)
{
	const bool never_tried = !usage->read.number && !usage->failure;

	return usage->confirming || usage->recounted || never_tried;
}

const char *usage_audit_failure(const struct usage_audit *usage, struct moment now)
{
	return now.steady_ms - usage->failing_since_ms >= BLIND_AFTER_FAILING_MS ? usage->failure
										 : NULL;
}

const struct usage_books *usage_audit_books(const struct usage_audit *usage)
{
	return &usage->books;
}

const struct charges *usage_audit_charges(const struct usage_audit *usage)
{
	return &usage->charges;
}

int64_t usage_audit_read_at(const struct usage_audit *usage)
{
	return usage->read.number ? moment_seconds(usage->read_at) : 0;
}

bool usage_audit_has_scope(const struct usage_audit *usage, const char *scope)
{
	return usage->applies && (g_strcmp0(scope, scope_name_of_licenses()) == 0 ||
				  usage->books.facts->limits_enforced);
}

enum doubt usage_audit_scope_doubt(const struct usage_audit *usage, const char *scope)
{
	const struct controller_facts *facts = usage->books.facts;

	if (facts->jobs_hidden)
		return DOUBT_JOBS_HIDDEN;
	if (facts->usage_hidden && facts->limits_enforced &&
	    g_strcmp0(scope, scope_name_of_licenses()) != 0)
		return DOUBT_USAGE_HIDDEN;
	return usage->read.number && !usage->failure ? DOUBT_NONE : DOUBT_NOT_READ;
}
