#include "state/ledger/usage/several_qos.h"

enum {
	FIRST_RELEASE = 2411 /* in which a job can ask for several QOS */
};

/* A job that may have asked for several QOS. */
struct doubtful_job {
	struct charged_job *job;
	const struct charge *charge;
	const struct usage_subject *association;
	const struct usage_subject *own; /* the QOS in which it is booked */
	const char *allowed; /* those in which it can be counted instead; NULL for any */
	bool may_accrue;
	bool moving; /* it may have had another charge while the counters were read */
};

struct several_qos {
	const struct usage_books *books;
	GArray *jobs; /* of struct doubtful_job */
};

struct several_qos *several_qos_create(const struct usage_books *books)
{
	struct several_qos *several = g_new(struct several_qos, 1);

	*several =
		(struct several_qos){books, g_array_new(FALSE, FALSE, sizeof(struct doubtful_job))};
	return several;
}

/* Lists the job as doubtful if this charge may be counted in another QOS. Returns whether so. */
static bool add_if_doubtful(const struct several_qos *several, struct charged_job *job,
			    const struct charge *charge, bool moving)
{
	const struct usage_subjects *subjects = several->books->subjects;
	const struct usage_subject *association =
		usage_subjects_association(subjects, charge->association);
	const GPtrArray *asked = usage_subjects_qos_named(subjects, charge->qos);
	/* Only a pending job's record lists all the QOS that it asked for. Otherwise it can have
	 * asked for any that its association allows. */
	const bool names_all_qos_asked = charge->phase == JOB_PHASE_PENDING && !charge->inferred;

	if (!association || !asked->len || charge->submitted == COUNTED_NO)
		return false;
	const struct doubtful_job doubtful = {
		.job = job,
		.charge = charge,
		.association = association,
		.own = asked->pdata[0],
		.allowed = names_all_qos_asked ? charge->qos : association->reading.allowed_qos,
		.may_accrue = moving || charge->accruing != COUNTED_NO,
		.moving = moving,
	};
	if (doubtful.allowed && usage_subjects_qos_named(subjects, doubtful.allowed)->len < 2)
		return false;
	g_array_append_val(several->jobs, doubtful);
	return true;
}

void several_qos_take_job(struct several_qos *several, struct charged_job *job,
			  const struct charge *const *possible, uint32_t count)
{
	if (!several->books->has_limits || several->books->facts->release < FIRST_RELEASE ||
	    job->in_own_qos)
		return;
	for (uint32_t i = 0; i < count; i++)
		if (possible[i] && add_if_doubtful(several, job, possible[i], count > 1))
			return;
}

/* Whether the counter's difference from the records is not the one that its open finding reports,
 * or without a finding, is not 0. */
static bool differs_beyond_finding(const struct usage_subject *row,
				   const struct usage_counter *counter)
{
	return counter && usage_difference(row, counter) !=
				  (counter->confirmed ? counter->known_difference : 0);
}

/* A set of the uids with a row whose submitted count differs beyond its finding, or, if
 * `with_moving_jobs`, had jobs that changed during the read. Such a row does not show in which QOS
 * the user's jobs are counted. */
static GHashTable *users_in_doubt(const struct several_qos *several, bool with_moving_jobs)
{
	const GPtrArray *all = several->books->subjects->all;
	GHashTable *users = g_hash_table_new(NULL, NULL);

	FOR_EACH_POINTER (const struct usage_subject, row, all) {
		const struct usage_counter *counter =
			usage_counter_find(row, several->books->submitted);
		if (row->reading.kind == USAGE_QOS_USER && counter &&
		    ((with_moving_jobs && counter->moving > 0) ||
		     differs_beyond_finding(row, counter)))
			g_hash_table_add(users, GUINT_TO_POINTER(row->reading.id));
	}
	return users;
}

/* Takes a run off the doubtful jobs if all its user's rows agree with the records. */
static void drop_runs_shown_in_own_qos(const struct several_qos *several)
{
	g_autoptr(GHashTable) in_doubt = users_in_doubt(several, true);

	for (guint i = several->jobs->len; i-- > 0;) {
		const struct doubtful_job *doubtful =
			&g_array_index(several->jobs, struct doubtful_job, i);
		doubtful->job->in_own_qos =
			job_phase_holds(doubtful->charge->phase) && !doubtful->moving &&
			!g_hash_table_contains(in_doubt,
					       GUINT_TO_POINTER(doubtful->charge->user_id));
		if (doubtful->job->in_own_qos)
			g_array_remove_index_fast(several->jobs, i);
	}
}

static bool is_of_row(const struct doubtful_job *doubtful, const struct usage_subject *row)
{
	return row->reading.kind == USAGE_QOS_USER
		       ? doubtful->charge->user_id == row->reading.id
		       : doubtful->association->reading.account == row->reading.account;
}

static bool list_has_qos(const GPtrArray *list, const struct usage_subject *qos)
{
	return g_ptr_array_find((GPtrArray *)list, qos, NULL);
}

/* Widens the counter's bounds by the doubtful jobs that Slurm may count elsewhere, or here. */
static void widen_by_doubtful_jobs(const struct several_qos *several,
				   const struct usage_subject *row, struct usage_counter *counter)
{
	const struct usage_subjects *subjects = several->books->subjects;
	const struct usage_subject *qos = row->parent;
	const bool of_accruing = counter->resource == several->books->accruing;
	uint64_t may_lack = 0;
	uint64_t may_have = 0;

	FOR_EACH_STRUCT (const struct doubtful_job, doubtful, several->jobs) {
		if (!is_of_row(doubtful, row) || (of_accruing && !doubtful->may_accrue))
			continue;
		/* In its partition's QOS a job is submitted once, whatever it has asked for. */
		if (!of_accruing && list_has_qos(usage_subjects_qos_of_partitions(
							 subjects, doubtful->charge->partition),
						 qos))
			continue;
		if (doubtful->own == qos)
			may_lack += doubtful->charge->tasks;
		else if (!doubtful->allowed ||
			 list_has_qos(usage_subjects_qos_named(subjects, doubtful->allowed), qos))
			may_have += doubtful->charge->tasks;
	}
	/* Jobs that could only move the sum away from the counter leave no doubt that it is wrong.
	 */
	counter->widened = (may_lack > 0 && counter->controller <= counter->low) ||
			   (may_have > 0 && counter->controller >= counter->high);
	/* Wider bounds around a counter that agrees would only keep a cured finding open. */
	if (!usage_difference(row, counter))
		return;
	counter->low -= MIN(may_lack, counter->low);
	counter->high = sum_capped(counter->high, may_have);
}

/* Whether a run of that row's user or account has left another row differing. If that run is
 * counted here instead, it can hide a drift of this row, or stand in for one that is cured. */
static bool may_hide_a_run(const struct several_qos *several, const struct usage_subject *row,
			   GHashTable *differing_users)
{
	FOR_EACH_STRUCT (const struct doubtful_job, doubtful, several->jobs)
		if (is_of_row(doubtful, row) && job_phase_holds(doubtful->charge->phase) &&
		    g_hash_table_contains(differing_users,
					  GUINT_TO_POINTER(doubtful->charge->user_id)))
			return true;
	return false;
}

/* Widens the submitted and accruing counts that show a new difference, and the submitted counts in
 * which a run that is counted elsewhere than its record says could hide one. */
static void widen_rows_in_doubt(const struct several_qos *several)
{
	const GPtrArray *all = several->books->subjects->all;
	g_autoptr(GHashTable) differing_users = users_in_doubt(several, false);
	const char *const resources[] = {several->books->submitted, several->books->accruing};

	FOR_EACH_POINTER (const struct usage_subject, row, all) {
		for (size_t k = 0;
		     row->listed && usage_subject_is_row(row) && k < G_N_ELEMENTS(resources); k++) {
			struct usage_counter *counter = usage_counter_find(row, resources[k]);
			if (!counter)
				continue;
			const bool differs_anew = differs_beyond_finding(row, counter) &&
						  usage_difference(row, counter) != 0;
			if (differs_anew || (resources[k] == several->books->submitted &&
					     g_hash_table_size(differing_users) > 0 &&
					     may_hide_a_run(several, row, differing_users)))
				widen_by_doubtful_jobs(several, row, counter);
		}
	}
}

/* A set of the uids that have a row which may be off in that direction, beyond its finding. */
static GHashTable *users_off(const struct several_qos *several, bool upwards)
{
	GHashTable *users = g_hash_table_new(NULL, NULL);

	FOR_EACH_POINTER (const struct usage_subject, row, several->books->subjects->all) {
		const struct usage_counter *counter =
			usage_counter_find(row, several->books->submitted);
		if (row->reading.kind != USAGE_QOS_USER || !counter)
			continue;
		const int64_t unexplained = usage_difference(row, counter) -
					    (counter->confirmed ? counter->known_difference : 0);
		if (counter->low != counter->high || (upwards ? unexplained > 0 : unexplained < 0))
			g_hash_table_add(users, GUINT_TO_POINTER(row->reading.id));
	}
	return users;
}

/* A job that is counted in another QOS leaves one row of its user too high and another too low. */
static void note_signs_of_misplaced_jobs(const struct several_qos *several)
{
	g_autoptr(GHashTable) too_high = users_off(several, true);
	g_autoptr(GHashTable) too_low = users_off(several, false);

	FOR_EACH_POINTER (const struct usage_subject, row, several->books->subjects->all) {
		const void *user = GUINT_TO_POINTER(row->reading.id);
		if (row->reading.kind != USAGE_QOS_USER)
			continue;
		const bool off_both_ways = g_hash_table_contains(too_high, user) &&
					   g_hash_table_contains(too_low, user);
		for (guint i = 0; i < usage_counter_count(row); i++) {
			struct usage_counter *counter = usage_counter_at(row, i);
			counter->as_recorded = counter->low;
			counter->looks_misplaced = off_both_ways || counter->low != counter->high;
		}
	}
}

void several_qos_settle(struct several_qos *several)
{
	if (several->jobs->len)
		drop_runs_shown_in_own_qos(several);
	if (several->jobs->len) {
		note_signs_of_misplaced_jobs(several);
		widen_rows_in_doubt(several);
	}
	g_array_unref(several->jobs);
	g_free(several);
}
