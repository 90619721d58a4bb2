#include "state/ledger/usage/recount.h"

void recount_case_init(struct recount_case *recount, const struct usage_books *books)
{
	*recount = (struct recount_case){books, g_hash_table_new(NULL, NULL)};
}

void recount_case_clear(struct recount_case *recount)
{
	g_hash_table_unref(recount->first_submitted);
}

static GArray *postings_of(const struct recount_case *recount, const struct charge *charge)
{
	GArray *postings = g_array_new(FALSE, FALSE, sizeof(struct usage_posting));

	usage_books_post(recount->books, charge, postings);
	return postings;
}

/* The id by which a recount orders the job. A task takes the place that its array had. */
static uint32_t place_in_recount(const struct recount_job *job)
{
	return job->record->profile.array_job ? job->record->profile.array_job : job->record->id;
}

/* The place of the first job that a recount would count as submitted there; UINT32_MAX if none. */
static uint32_t first_submitted(const struct recount_case *recount,
				const struct usage_subject *subject)
{
	const uint32_t place =
		GPOINTER_TO_UINT(g_hash_table_lookup(recount->first_submitted, subject));

	return place ? place : UINT32_MAX;
}

void recount_case_take_job(const struct recount_case *recount, const struct recount_job *job)
{
	g_autoptr(GArray) postings = postings_of(recount, job->charge);

	FOR_EACH_STRUCT (const struct usage_posting, posting, postings) {
		struct usage_subject *subject = posting->subject;
		if (posting->resource != recount->books->submitted ||
		    !usage_subject_is_row(subject))
			continue;
		for (; subject; subject = subject->parent)
			if (place_in_recount(job) < first_submitted(recount, subject))
				g_hash_table_insert(recount->first_submitted, subject,
						    GUINT_TO_POINTER(place_in_recount(job)));
	}
}

static void add_harm_with_ancestors(const struct recount_case *recount,
				    const struct recount_job *job,
				    const struct usage_posting *posting,
				    enum harm_direction direction, GArray *harms)
{
	struct usage_harm harm = {
		posting->subject, posting->resource, direction, job->record->id, true, NULL};

	g_array_append_val(harms, harm);
	while (usage_adds_to_parent(recount->books, harm.subject, harm.resource)) {
		harm.subject = harm.subject->parent;
		g_array_append_val(harms, harm);
	}
}

void recount_harm_own(const struct recount_case *recount, const struct recount_job *job,
		      const char *resource, enum harm_direction direction, GArray *harms)
{
	g_autoptr(GArray) postings = postings_of(recount, job->charge);

	FOR_EACH_STRUCT (const struct usage_posting, posting, postings)
		if (posting->resource == resource)
			add_harm_with_ancestors(recount, job, posting, direction, harms);
}

static const struct usage_subject *row_in(GHashTable *rows, const void *key)
{
	return rows ? g_hash_table_lookup(rows, key) : NULL;
}

void recount_harm_submitted(const struct recount_case *recount, const struct recount_job *job,
			    const struct usage_subject *qos, bool known, GArray *harms)
{
	const struct usage_subject *const subjects[] = {
		qos, row_in(qos->users, GUINT_TO_POINTER(job->charge->user_id)),
		row_in(qos->accounts, job->charge->account)};

	for (size_t i = 0; i < G_N_ELEMENTS(subjects); i++) {
		const struct usage_harm harm = {subjects[i], recount->books->submitted,
						HARM_TAKES,  job->record->id,
						known,       NULL};
		if (subjects[i] && first_submitted(recount, subjects[i]) <= place_in_recount(job))
			g_array_append_val(harms, harm);
	}
}

/* Adds a harm for each posting of `from` that `to` lacks. Skips the submitted count, which is on
 * the first QOS in either case. */
static void harm_missing_postings(const struct recount_case *recount, const struct recount_job *job,
				  const GArray *from, const GArray *to,
				  enum harm_direction direction, GArray *harms)
{
	FOR_EACH_STRUCT (const struct usage_posting, posting, from)
		if (posting->resource != recount->books->submitted &&
		    !usage_postings_part(recount->books, to, posting->subject, posting->resource))
			add_harm_with_ancestors(recount, job, posting, direction, harms);
}

void recount_harm_move(const struct recount_case *recount, const struct recount_job *job,
		       const char *qos, GArray *harms)
{
	struct charge moved = *job->charge;

	moved.qos = qos;
	g_autoptr(GArray) before = postings_of(recount, job->charge);
	g_autoptr(GArray) after = postings_of(recount, &moved);

	harm_missing_postings(recount, job, before, after, HARM_TAKES, harms);
	harm_missing_postings(recount, job, after, before, HARM_ADDS, harms);
}
