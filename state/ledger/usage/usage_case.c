#include "state/ledger/usage/usage_case.h"

#include <string.h>

#include "state/base/job_ids.h"

/* Whether a job without an association can have been below `ancestor`, going by the account that it
 * still names. If that is gone too, and nothing tells where it stood, it can have been below
 * any. */
static bool may_have_been_below(const struct usage_subjects *subjects, const struct charge *orphan,
				const struct usage_subject *ancestor)
{
	const struct usage_subject *account =
		usage_subjects_find(subjects, scope_name_of_associations(), orphan->account);

	/* A deleted account's last reading still tells which parent it had. */
	if (account && !account->listed)
		account = usage_subjects_association(subjects, account->reading.parent_id);
	return orphan->account && !ancestor->reading.user &&
	       (!account || usage_subject_is_within(account, ancestor));
}

/* Whether the charge is of the subject's licence, association, user or account. For a whole QOS,
 * every charge is. */
static bool is_of_owner(const struct usage_case *drift, const struct charge *charge)
{
	const struct usage_subject *subject = drift->subject;
	const struct usage_subject *association =
		usage_subjects_association(drift->books->subjects, charge->association);

	switch (subject->reading.kind) {
	case USAGE_LICENSE:
		return amounts_find(charge->licenses, subject->name);
	case USAGE_ASSOCIATION:
		return association ? usage_subject_is_within(association, subject)
				   : may_have_been_below(drift->books->subjects, charge, subject);
	case USAGE_QOS_USER:
		return charge->user_id == subject->reading.id;
	case USAGE_QOS_ACCOUNT:
		return (association ? association->reading.account : charge->account) ==
		       subject->reading.account;
	default:
		return true;
	}
}

static bool was_ever_of_owner(const struct usage_case *drift, const struct charge *charge)
{
	while (charge && !is_of_owner(drift, charge))
		charge = charge->earlier;
	return charge != NULL;
}

static bool is_listed_in(const GPtrArray *list, const struct usage_subject *qos)
{
	return g_ptr_array_find((GPtrArray *)list, qos, NULL);
}

/* Whether the job has named that QOS, or a partition that has it. */
static bool has_been_in_qos(const struct usage_case *drift, const struct usage_suspect *suspect,
			    const struct usage_subject *qos)
{
	const struct usage_subjects *subjects = drift->books->subjects;

	for (const struct charge *charge = suspect->charges; charge; charge = charge->earlier)
		if (is_listed_in(usage_subjects_qos_named(subjects, charge->qos), qos) ||
		    is_listed_in(usage_subjects_qos_of_partitions(subjects, charge->partition),
				 qos))
			return true;
	return suspect->record &&
	       is_listed_in(usage_subjects_qos_named(subjects, suspect->record->profile.qos), qos);
}

/* The user's association, or the user's row of the QOS, through which the charge reaches a total.
 */
static const struct usage_subject *part_under(const struct usage_case *drift,
					      const struct charge *charge)
{
	const struct usage_subject *total = drift->subject;

	if (total->reading.kind == USAGE_ASSOCIATION && !total->reading.user)
		return usage_subjects_association(drift->books->subjects, charge->association);
	return total->reading.kind == USAGE_QOS && total->users
		       ? g_hash_table_lookup(total->users, GUINT_TO_POINTER(charge->user_id))
		       : NULL;
}

/* Whether the job cannot have caused this leak. Slurm charges a job to a total and to its user's
 * part of it together, so it has not put too much into the total if its user's counter is exactly
 * right. (Of too little this tells nothing, since the user's counter stops at 0.) */
static bool is_cleared_by_its_own_counter(const struct usage_case *drift,
					  const struct charge *charge)
{
	if (drift->step < 0 || drift->counter->of_run_minutes ||
	    drift->resource == drift->books->node)
		return false;
	for (; charge; charge = charge->earlier) {
		const struct usage_subject *part = part_under(drift, charge);
		const struct usage_counter *counter =
			part ? usage_counter_find(part, drift->resource) : NULL;
		const bool exactly_right = !counter || (counter->low == counter->high &&
							counter->controller == counter->low);
		if (!part || !exactly_right)
			return false;
	}
	return true;
}

/* Whether a requeued job asks for this licence. It is then a suspect: its Epilog can have returned
 * one that it was never seen to hold. */
static bool requeued_job_asks_for_license(const struct usage_case *drift,
					  const struct ledger_job *job)
{
	return drift->subject->reading.kind == USAGE_LICENSE && job && job->record.restarts &&
	       amounts_find(job->record.profile.license_amounts, drift->subject->name);
}

/* The most that the charge adds to the drifted counter. `postings` is scratch space. */
static uint64_t amount_charged(const struct usage_case *drift, const struct charge *charge,
			       GArray *postings)
{
	if (!charge)
		return 0;
	struct charge as_seen = *charge;

	/* Leave out the QOS of partitions in which the job only might have waited. */
	as_seen.inferred = false;
	g_array_set_size(postings, 0);
	usage_books_post(drift->books, &as_seen, postings);
	return usage_postings_part(drift->books, postings, drift->subject, drift->resource);
}

static void note_change_between_reads(struct usage_suspect *suspect, const struct charge *charge)
{
	const struct charge *before = charge->earlier;
	const bool held_before = before && job_phase_holds(before->phase);

	suspect->submitted |= !before;
	suspect->started |= job_phase_holds(charge->phase) && !held_before;
	suspect->ended |=
		job_phase_is_over(charge->phase) && !(before && job_phase_is_over(before->phase));
	suspect->requeued |= charge->restarts != (before ? before->restarts : 0);
	suspect->resized |=
		charge->resize_time && (!held_before || charge->resize_time != before->resize_time);
	suspect->epilog_ran |= charge->completing || (before && before->completing);
}

static void note_history(struct usage_suspect *suspect, const struct charge *charge)
{
	const struct charge *before = charge->earlier;
	/* A time limit of 0 is none, so to be given one is a cut too. */
	const bool limit_cut = before && charge->time_limit > 0 &&
			       (charge->time_limit < before->time_limit || before->time_limit == 0);

	suspect->was_suspended |= charge->phase == JOB_PHASE_SUSPENDED;
	suspect->limit_cut_while_suspended |= limit_cut && before->phase == JOB_PHASE_SUSPENDED;
	suspect->had_several_partitions |= charge->partition && strchr(charge->partition, ',');
	suspect->qos_denied |= charge->qos_denied;
}

/* Sums up the job's charges for the diagnosis. The *window* is the time since `drift->from`, in
 * which the counter went wrong. `known` is NULL once the job is purged, and `postings` is scratch
 * space. */
static struct usage_suspect describe_suspect(const struct usage_case *drift,
					     const struct charged_job *job,
					     const struct ledger_job *known, GArray *postings)
{
	struct usage_suspect suspect = {.id = job->id,
					.record = known ? &known->record : NULL,
					.charges = job->last,
					.charged = amount_charged(drift, job->last, postings),
					.epilog_ran = job->last->completing};
	uint64_t part = suspect.charged;
	bool in_window = true;

	for (const struct charge *charge = job->last; charge; charge = charge->earlier) {
		note_history(&suspect, charge);
		in_window &= charge->opened_read > drift->from.number;
		if (!in_window)
			continue;
		const uint64_t before = amount_charged(drift, charge->earlier, postings);
		note_change_between_reads(&suspect, charge);
		suspect.released = MAX(suspect.released, before - MIN(before, part));
		suspect.acquired = MAX(suspect.acquired, part - MIN(before, part));
		part = before;
	}
	suspect.was_suspended |= known && known->record.suspend_time;
	suspect.belongs =
		!usage_qos_of(drift) || has_been_in_qos(drift, &suspect, usage_qos_of(drift));
	suspect.orphaned =
		!usage_subjects_association(drift->books->subjects, job->last->association);
	return suspect;
}

/* Whether the job's record shows that it ended before `drift->from`. This serves a counter that was
 * never seen right, where there is no read number to go by. Never for missing licences: the job's
 * Epilog, and so its licences, can have outlasted a recount. */
static bool ended_before_window(const struct usage_case *drift, const struct ledger_job *job)
{
	const struct read_stamp read = drift->from;
	const bool lacks_licenses = drift->step < 0 && drift->resource == drift->books->license;

	if (read.number != 0 || !job || lacks_licenses)
		return false;
	/* One that ends while suspended is given the time of its suspension, which is too early. */
	const bool end_is_known =
		job->record.end_time != 0 && job->record.end_time != job->record.suspend_time;

	return end_is_known && job->record.end_time + 1 < read.asked;
}

static int compare_ids(const void *a, const void *b)
{
	const uint32_t left = ((const struct usage_suspect *)a)->id;
	const uint32_t right = ((const struct usage_suspect *)b)->id;

	return (left > right) - (left < right);
}

/* The first component of a heterogeneous job answers for the whole, so it belongs to a QOS if any
 * component does. */
static void link_hetjob_leaders(const GArray *suspects)
{
	g_autoptr(GArray) leaders = job_ids_create();

	FOR_EACH_STRUCT (const struct usage_suspect, suspect, suspects)
		if (suspect->belongs && suspect->record && suspect->record->profile.het_job)
			job_ids_add(leaders, suspect->record->profile.het_job);
	FOR_EACH_STRUCT (struct usage_suspect, suspect, suspects)
		suspect->belongs |= job_ids_have(leaders, suspect->id);
}

GArray *usage_suspects(const struct usage_case *drift, const struct charges *charges,
		       const struct ledger *ledger)
{
	g_autoptr(GArray) postings = g_array_new(FALSE, FALSE, sizeof(struct usage_posting));
	GArray *suspects = g_array_new(FALSE, FALSE, sizeof(struct usage_suspect));

	FOR_EACH_VALUE (const struct charged_job, job, charges->jobs) {
		const struct ledger_job *known = ledger_find_job(ledger, job->id);
		const bool was_over = job->last->phase == JOB_PHASE_ENDED &&
				      (job->last->opened_read < drift->from.number ||
				       ended_before_window(drift, known));
		if (was_over || is_cleared_by_its_own_counter(drift, job->last) ||
		    !(was_ever_of_owner(drift, job->last) ||
		      requeued_job_asks_for_license(drift, known)))
			continue;
		const struct usage_suspect suspect = describe_suspect(drift, job, known, postings);
		g_array_append_val(suspects, suspect);
	}
	link_hetjob_leaders(suspects);
	g_array_sort(suspects, compare_ids);
	return suspects;
}
