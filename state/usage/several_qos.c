#include "state/usage/several_qos.h"

enum {
	FIRST_RELEASE = 2411
};

/* The jobs that are booked in one row and may be counted in a sibling under another QOS. */
struct leeway {
	struct usage_subject *row;
	const char *allowed; /* the QOS that can have them instead; NULL for any */
	bool mixed;          /* its jobs differ in that */
	uint64_t movable;
	uint64_t doubled; /* of those, counted here anyway, since this is their partition's QOS */
	uint64_t merged;  /* of those, counted once for both if they asked for their partition's */
};

/* A job that may have asked for several. */
struct doubtful_job {
	struct charged_job *job;
	const struct charge *charge;
	const struct usage_subject *association;
	struct usage_subject *own; /* QOS */
	const char *allowed;
	bool moving;
};

struct several_qos {
	const struct usage_books *books;
	GArray *jobs;        /* of struct doubtful_job */
	GHashTable *leeways; /* row -> struct leeway */
};

struct several_qos *several_qos_create(const struct usage_books *books)
{
	struct several_qos *several = g_new(struct several_qos, 1);

	*several =
		(struct several_qos){books, g_array_new(FALSE, FALSE, sizeof(struct doubtful_job)),
				     g_hash_table_new_full(NULL, NULL, NULL, g_free)};
	return several;
}

static bool allows(const struct several_qos *several, const char *allowed,
		   const struct usage_subject *qos)
{
	return !allowed || g_ptr_array_find((GPtrArray *)usage_subjects_qos_named(
						    several->books->subjects, allowed),
					    qos, NULL);
}

static void add_leeway(const struct several_qos *several, struct leeway part)
{
	struct leeway *leeway = g_hash_table_lookup(several->leeways, part.row);

	if (!leeway) {
		leeway = g_new(struct leeway, 1);
		*leeway = (struct leeway){.row = part.row, .allowed = part.allowed};
		g_hash_table_insert(several->leeways, part.row, leeway);
	}
	leeway->mixed |= leeway->allowed != part.allowed;
	leeway->movable += part.movable;
	leeway->doubled += part.doubled;
	leeway->merged += part.merged;
}

static struct usage_subject *user_row_of(const struct several_qos *several,
					 const struct doubtful_job *doubtful)
{
	return usage_subjects_user_row(several->books->subjects, doubtful->own,
				       doubtful->charge->user_id,
				       doubtful->association->reading.user);
}

static void give_leeway(const struct several_qos *several, const struct doubtful_job *doubtful)
{
	struct usage_subjects *subjects = several->books->subjects;
	const struct charge *charge = doubtful->charge;
	const GPtrArray *of_partitions =
		usage_subjects_qos_of_partitions(subjects, charge->partition);
	struct leeway part = {.allowed = doubtful->allowed, .movable = charge->tasks};

	for (guint i = 0; i < of_partitions->len; i++) {
		const struct usage_subject *qos = of_partitions->pdata[i];
		if (qos == doubtful->own)
			part.doubled = charge->tasks;
		else if (qos->reading.priority >= doubtful->own->reading.priority &&
			 allows(several, part.allowed, qos))
			part.merged = charge->tasks;
	}
	part.row = user_row_of(several, doubtful);
	add_leeway(several, part);
	part.row = usage_subjects_account_row(subjects, doubtful->own,
					      doubtful->association->reading.account);
	add_leeway(several, part);
}

static bool take_charge(const struct several_qos *several, struct charged_job *job,
			const struct charge *charge, bool moving)
{
	struct usage_subjects *subjects = several->books->subjects;
	const struct usage_subject *association =
		usage_subjects_association(subjects, charge->association);
	const GPtrArray *asked = usage_subjects_qos_named(subjects, charge->qos);
	const bool tells_all = charge->phase == JOB_PHASE_PENDING && !charge->inferred;

	if (!association || !asked->len || charge->submitted == COUNTED_NO)
		return false;
	const struct doubtful_job doubtful = {job,
					      charge,
					      association,
					      asked->pdata[0],
					      tells_all ? charge->qos
							: association->reading.allowed_qos,
					      moving};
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
		if (possible[i] && take_charge(several, job, possible[i], count > 1))
			return;
}

/* How one user's counts of submitted jobs differ, beyond what findings have told. */
struct user_counts {
	int64_t in_associations;
	int64_t in_rows; /* in each that differs at all */
	bool unclear;    /* jobs moved, or the rows differ by various amounts */
};

static int64_t untold_difference(const struct several_qos *several,
				 const struct usage_subject *subject)
{
	const struct usage_counter *counter =
		usage_counter_find(subject, several->books->submitted);

	return counter ? usage_difference(subject, counter) -
				 (counter->confirmed ? counter->known_difference : 0)
		       : 0;
}

/* Interned name -> struct user_counts. */
static GHashTable *count_by_user(const struct several_qos *several)
{
	const GPtrArray *all = several->books->subjects->all;
	GHashTable *users = g_hash_table_new_full(NULL, NULL, NULL, g_free);

	for (guint i = 0; i < all->len; i++) {
		const struct usage_subject *subject = all->pdata[i];
		const struct usage_counter *counter =
			usage_counter_find(subject, several->books->submitted);
		if (!counter || !subject->reading.user)
			continue;
		struct user_counts *counts = g_hash_table_lookup(users, subject->reading.user);
		if (!counts) {
			counts = g_new0(struct user_counts, 1);
			g_hash_table_insert(users, (void *)subject->reading.user, counts);
		}
		const int64_t difference = untold_difference(several, subject);
		counts->unclear |= counter->moving > 0;
		if (subject->reading.kind == USAGE_ASSOCIATION) {
			counts->in_associations += difference;
		} else if (difference) {
			counts->unclear |= counts->in_rows && counts->in_rows != difference;
			counts->in_rows = difference;
		}
	}
	return users;
}

/* Several QOS change no association's count. So a row that differs just as the user's associations
 * do, by a fault or by jobs that we have not read, has lost no job to another. */
static bool is_shown_in_own_qos(const struct several_qos *several, GHashTable *users,
				const struct doubtful_job *doubtful)
{
	const struct user_counts *counts =
		g_hash_table_lookup(users, doubtful->association->reading.user);

	return counts && !counts->unclear && !doubtful->moving &&
	       job_phase_holds(doubtful->charge->phase) &&
	       counts->in_rows == counts->in_associations &&
	       untold_difference(several, user_row_of(several, doubtful)) ==
		       counts->in_associations;
}

static void find_leeways(const struct several_qos *several)
{
	g_autoptr(GHashTable) users = several->jobs->len ? count_by_user(several) : NULL;

	for (guint i = 0; i < several->jobs->len; i++) {
		const struct doubtful_job *doubtful =
			&g_array_index(several->jobs, struct doubtful_job, i);
		doubtful->job->in_own_qos = is_shown_in_own_qos(several, users, doubtful);
		if (!doubtful->job->in_own_qos)
			give_leeway(several, doubtful);
	}
}

/* What the row's counter can be short of its jobs, and what beyond them. */
static uint64_t most_lacking(const struct usage_counter *counter)
{
	return counter && counter->high > counter->controller ? counter->high - counter->controller
							      : 0;
}

static uint64_t most_surplus(const struct usage_counter *counter)
{
	return counter && counter->controller > counter->low ? counter->controller - counter->low
							     : 0;
}

static const struct usage_subject *sibling_in(const struct usage_subject *qos,
					      const struct usage_subject *row)
{
	if (row->reading.kind == USAGE_QOS_USER)
		return qos->users
			       ? g_hash_table_lookup(qos->users, GUINT_TO_POINTER(row->reading.id))
			       : NULL;
	return qos->accounts ? g_hash_table_lookup(qos->accounts, row->reading.account) : NULL;
}

/* By how much the bounds of a counter that differs are to move toward it. */
static uint64_t excuse(const struct several_qos *several, const GPtrArray *all_qos,
		       const struct usage_subject *row, const struct usage_counter *counter)
{
	const bool is_short = counter->controller < counter->low;
	const bool of_submitted = counter->resource == several->books->submitted;
	const struct leeway *own = g_hash_table_lookup(several->leeways, row);
	uint64_t room = is_short && own && of_submitted ? own->merged : 0;

	if (is_short && !own)
		return 0;
	for (guint i = 0; i < all_qos->len; i++) {
		const struct usage_subject *sibling = sibling_in(all_qos->pdata[i], row);
		if (!sibling || sibling == row)
			continue;
		const struct usage_counter *other = usage_counter_find(sibling, counter->resource);
		const struct leeway *giver =
			is_short ? own : g_hash_table_lookup(several->leeways, sibling);
		const struct usage_subject *taker = is_short ? sibling->parent : row->parent;
		if (!giver || !(giver->mixed || allows(several, giver->allowed, taker)))
			continue;
		if (is_short)
			room += most_surplus(other);
		else
			room += MIN(
				giver->movable,
				most_lacking(other) +
					(of_submitted && taker->reading.priority >=
								 sibling->parent->reading.priority
						 ? giver->doubled
						 : 0));
	}
	return is_short ? MIN(MIN(room, own->movable), counter->low - counter->controller)
			: MIN(room, counter->controller - counter->high);
}

struct shift {
	struct usage_counter *counter;
	uint64_t amount;
};

static void find_shifts(const struct several_qos *several, GArray *shifts)
{
	const GPtrArray *all = several->books->subjects->all;
	const char *const resources[] = {several->books->submitted, several->books->accruing};
	g_autoptr(GPtrArray) all_qos = g_ptr_array_new();

	for (guint i = 0; i < all->len; i++)
		if (((const struct usage_subject *)all->pdata[i])->reading.kind == USAGE_QOS)
			g_ptr_array_add(all_qos, all->pdata[i]);
	for (guint i = 0; i < all->len; i++) {
		const struct usage_subject *row = all->pdata[i];
		for (size_t k = 0;
		     row->listed && usage_subject_is_row(row) && k < G_N_ELEMENTS(resources); k++) {
			struct usage_counter *counter = usage_counter_find(row, resources[k]);
			if (!counter || !usage_difference(row, counter))
				continue;
			const struct shift shift = {counter,
						    excuse(several, all_qos, row, counter)};
			g_array_append_val(shifts, shift);
		}
	}
}

void several_qos_settle(struct several_qos *several)
{
	g_autoptr(GArray) shifts = g_array_new(FALSE, FALSE, sizeof(struct shift));

	find_leeways(several);
	if (g_hash_table_size(several->leeways))
		find_shifts(several, shifts);
	for (guint i = 0; i < shifts->len; i++) {
		const struct shift *shift = &g_array_index(shifts, struct shift, i);
		struct usage_counter *counter = shift->counter;
		const bool is_short = counter->controller < counter->low;
		const uint64_t low =
			is_short ? counter->low - shift->amount : counter->low + shift->amount;
		const uint64_t high =
			is_short ? counter->high - shift->amount : counter->high + shift->amount;
		/* Beside a drift, the excuse may be more of that drift. */
		const bool drifts = counter->confirmed || counter->controller < low ||
				    counter->controller > high;
		*(is_short ? &counter->excused_above : &counter->excused_below) =
			drifts ? 0 : (uint32_t)shift->amount;
		counter->widened = drifts && shift->amount;
		counter->low = drifts ? MIN(low, counter->low) : low;
		counter->high = drifts ? MAX(high, counter->high) : high;
	}
	g_array_unref(several->jobs);
	g_hash_table_unref(several->leeways);
	g_free(several);
}
