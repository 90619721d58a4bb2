#include "state/ledger/usage/postings.h"

#include <string.h>

void usage_books_init(struct usage_books *books, struct usage_subjects *subjects,
		      const struct controller_facts *facts)
{
	*books = (struct usage_books){
		.subjects = subjects,
		.facts = facts,
		.license = g_intern_static_string(RESOURCE_LICENSE),
		.submitted = g_intern_static_string(RESOURCE_SUBMITTED),
		.jobs = g_intern_static_string(RESOURCE_JOBS),
		.accruing = g_intern_static_string(RESOURCE_ACCRUING),
		.node = g_intern_static_string("node"),
		.run_minutes = g_ptr_array_new(),
		.run_tres = g_ptr_array_new(),
	};
}

void usage_books_clear(struct usage_books *books)
{
	g_ptr_array_unref(books->run_minutes);
	g_ptr_array_unref(books->run_tres);
}

static void watch_if_run_minutes(const struct usage_books *books, const char *resource)
{
	if (!usage_run_minutes_of(resource) || g_ptr_array_find(books->run_minutes, resource, NULL))
		return;
	g_ptr_array_add(books->run_minutes, (void *)resource);
	g_ptr_array_add(books->run_tres, (void *)g_intern_string(usage_run_minutes_of(resource)));
}

void usage_books_refresh(struct usage_books *books)
{
	books->has_limits = books->facts->limits_enforced && !books->facts->usage_hidden;
	/* Those of CPUs are always watched. They come first, which the tally relies on. */
	watch_if_run_minutes(books, g_intern_static_string(RESOURCE_RUN_MINUTES "cpu"));
	FOR_EACH_POINTER (const struct usage_subject, subject, books->subjects->all) {
		const struct usage_reading *reading = &subject->reading;
		const struct amounts *const lists[] = {reading->limits, reading->user_limits,
						       reading->account_limits};
		for (size_t k = 0; k < G_N_ELEMENTS(lists); k++)
			for (uint32_t n = 0; n < amounts_length(lists[k]); n++)
				watch_if_run_minutes(books, lists[k]->items[n].resource);
	}
}

/* One charge on its way to the counters. */
struct route {
	const struct usage_books *books;
	const struct charge *charge;
	GArray *postings;
	uint64_t seconds; /* the most run time that it can have booked for each TRES */
	bool certain;     /* if false, its postings raise only the upper bounds */
};

static void post(const struct route *route, struct usage_subject *subject, const char *resource,
		 uint64_t low, uint64_t high)
{
	const struct usage_posting posting = {subject, resource, route->certain ? low : 0, high};

	g_array_append_val(route->postings, posting);
}

/* Posts to a count of jobs: one for each task. COUNTED_PERHAPS raises only the upper bound. */
static void post_count(const struct route *route, struct usage_subject *subject,
		       const char *resource, enum counted counted)
{
	const uint32_t tasks = route->charge->tasks;

	if (counted != COUNTED_NO)
		post(route, subject, resource, counted == COUNTED_YES ? tasks : 0, tasks);
}

/* The lower bound is 0, because Slurm lowers run minutes at its own pace while the job runs. */
static void post_run_minutes(const struct route *route, struct usage_subject *subject)
{
	const struct usage_books *books = route->books;

	for (guint i = 0; i < books->run_tres->len; i++) {
		const struct amount *amount =
			amounts_find(route->charge->tres, books->run_tres->pdata[i]);
		uint64_t most = 0;
		if (amount)
			post(route, subject, books->run_minutes->pdata[i], 0,
			     g_uint64_checked_mul(&most, amount->most, route->seconds)
				     ? most
				     : UINT64_MAX);
	}
}

/* Before 21.08 a job accrues in the QOS of one of its partitions too. */
static enum counted accruing_in_partition(const struct route *route)
{
	return route->books->facts->release < 2108 && route->charge->accruing != COUNTED_NO
		       ? COUNTED_PERHAPS
		       : COUNTED_NO;
}

/* Posts all that the charge counts in one association or row. `accrues_here` is false for a
 * partition's QOS, in which a job is submitted but as a rule does not accrue. */
static void post_to_each_counter(const struct route *route, struct usage_subject *subject,
				 bool accrues_here)
{
	const struct usage_books *books = route->books;
	const struct charge *charge = route->charge;

	post_count(route, subject, books->submitted, charge->submitted);
	if (!books->facts->accrues_always)
		post_count(route, subject, books->accruing,
			   accrues_here ? charge->accruing : accruing_in_partition(route));
	if (!job_phase_holds(charge->phase))
		return;
	post(route, subject, books->jobs, 1, 1);
	for (uint32_t i = 0; i < amounts_length(charge->tres); i++)
		post(route, subject, charge->tres->items[i].resource, charge->tres->items[i].least,
		     charge->tres->items[i].most);
	post_run_minutes(route, subject);
}

/* Posts to the QOS's rows for the job's user and account. `is_own` is false for a partition's
 * QOS. */
static void post_to_qos(const struct route *route, const struct usage_subject *association,
			struct usage_subject *qos, bool is_own)
{
	struct usage_subjects *subjects = route->books->subjects;
	const char *account = association ? association->reading.account : route->charge->account;

	post_to_each_counter(
		route,
		usage_subjects_user_row(subjects, qos, route->charge->user_id,
					association ? association->reading.user : NULL),
		is_own);
	if (account)
		post_to_each_counter(route, usage_subjects_account_row(subjects, qos, account),
				     is_own);
	post_run_minutes(route, qos);
}

/* Posts a possible use to every "foo@server": from 25.05 one can meet a request for "foo". */
static void post_to_remote(const struct route *route, const struct amount *amount)
{
	g_autofree char *prefix = g_strconcat(amount->resource, "@", NULL);
	GHashTableIter each;
	void *name = NULL;
	void *license = NULL;

	for (g_hash_table_iter_init(&each, route->books->subjects->licenses);
	     g_hash_table_iter_next(&each, &name, &license);)
		if (g_str_has_prefix(name, prefix))
			post(route, license, route->books->license, 0, amount->most);
}

static void post_licenses(const struct route *route)
{
	const struct amounts *held = route->charge->licenses;

	for (uint32_t i = 0; i < amounts_length(held); i++) {
		const struct amount *amount = &held->items[i];
		struct usage_subject *license =
			g_hash_table_lookup(route->books->subjects->licenses, amount->resource);
		if (!license || !license->listed)
			post_to_remote(route, amount);
		/* A job's record does not tell which layer of a layered licence it is charged
		 * to. */
		else if (!license->reading.layered)
			post(route, license, route->books->license, amount->least, amount->most);
	}
}

/* The most seconds that the job can have booked: its time limit times the UsageFactor. A factor
 * below 1 counts as 1, because priority/basic refunds without the factor. */
static uint64_t most_seconds_booked(const struct charge *charge, const struct usage_subject *qos)
{
	const uint64_t permille = MAX(qos ? qos->reading.factor_permille : 0, 1000);
	uint64_t product = 0;

	return charge->time_limit && g_uint64_checked_mul(
					     &product, (uint64_t)charge->time_limit * 60, permille)
		       ? product / 1000 + (product % 1000 != 0)
		       : UINT64_MAX;
}

void usage_books_post(const struct usage_books *books, const struct charge *charge,
		      GArray *postings)
{
	struct route route = {books, charge, postings, .certain = true};

	post_licenses(&route);
	if (!books->has_limits || charge->submitted == COUNTED_NO)
		return;
	struct usage_subject *association =
		usage_subjects_association(books->subjects, charge->association);
	const GPtrArray *asked = usage_subjects_qos_named(books->subjects, charge->qos);
	const GPtrArray *of_partitions =
		usage_subjects_qos_of_partitions(books->subjects, charge->partition);
	struct usage_subject *own = asked->len ? asked->pdata[0] : NULL;

	/* Slurm stops counting a job whose association has been deleted, at the next recount. */
	route.certain = association != NULL;
	route.seconds = most_seconds_booked(charge, own);
	if (association)
		post_to_each_counter(&route, association, true);
	if (own)
		post_to_qos(&route, association, own, true);
	FOR_EACH_POINTER (struct usage_subject, subject, of_partitions)
		if (subject != own)
			post_to_qos(&route, association, subject, false);
	if (!charge->inferred || job_phase_holds(charge->phase))
		return;

	/* Once a job has run, its record no longer tells in which other partitions it waited. */
	const GPtrArray *others = usage_subjects_qos_of_all_partitions(books->subjects);
	route.certain = false;
	FOR_EACH_POINTER (struct usage_subject, subject, others)
		if (subject != own && !g_ptr_array_find((GPtrArray *)of_partitions, subject, NULL))
			post_to_qos(&route, association, subject, false);
}

bool usage_adds_to_parent(const struct usage_books *books, const struct usage_subject *subject,
			  const char *resource)
{
	/* A QOS sums its user rows; the account rows have the same jobs again. Its run minutes are
	 * posted to it directly. */
	if (!subject->parent || subject->reading.kind == USAGE_QOS_ACCOUNT)
		return false;
	return subject->reading.kind == USAGE_ASSOCIATION ||
	       !g_ptr_array_find(books->run_minutes, resource, NULL);
}

uint64_t usage_postings_part(const struct usage_books *books, const GArray *postings,
			     const struct usage_subject *subject, const char *resource)
{
	uint64_t part = 0;

	FOR_EACH_STRUCT (const struct usage_posting, posting, postings) {
		if (posting->resource == resource &&
		    (posting->subject == subject ||
		     (usage_adds_to_parent(books, posting->subject, resource) &&
		      usage_subject_is_within(posting->subject, subject))))
			part = sum_capped(part, posting->high);
	}
	return part;
}
