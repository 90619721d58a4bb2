/* Slurm's rules for what a charge adds to which counter. */
#pragma once

#include "state/ledger/usage/charges.h"
#include "state/ledger/usage/subjects.h"

/* The subjects with the rules that this controller counts by. */
struct usage_books {
	struct usage_subjects *subjects;
	const struct controller_facts *facts;
	bool has_limits; /* associations and QOS count, and can be seen */
	/* Interned. */
	const char *license;
	const char *submitted;
	const char *jobs;
	const char *accruing;
	const char *node;
	GPtrArray
		*run_minutes; /* those that are watched: of CPUs, and of every TRES with a limit */
	GPtrArray *run_tres;  /* the TRES of each */
};

void usage_books_init(struct usage_books *books, struct usage_subjects *subjects,
		      const struct controller_facts *facts);
void usage_books_clear(struct usage_books *books);

/* Call after a read. Sets `has_limits`, and watches the run minutes of any TRES that has got a
 * limit on them. */
void usage_books_refresh(struct usage_books *books);

/* What one charge adds to one counter, between `low` and `high`. Only the lowest subjects are
 * named: a user's association, the rows of a QOS, a licence. But run minutes go to the QOS itself
 * too, since older releases' rows lack them. */
struct usage_posting {
	struct usage_subject *subject;
	const char *resource;
	uint64_t low;
	uint64_t high;
};

/* Appends to an array of struct usage_posting. A posting for `node` has the job's number of nodes,
 * which cannot be summed: Slurm counts a node once however many jobs use it. */
void usage_books_post(const struct usage_books *books, const struct charge *charge,
		      GArray *postings);

/* Whether the parent's counter is the sum of this subject's and its siblings'. */
bool usage_adds_to_parent(const struct usage_books *books, const struct usage_subject *subject,
			  const char *resource);

/* What those postings add to the subject's counter, at most. */
uint64_t usage_postings_part(const struct usage_books *books, const GArray *postings,
			     const struct usage_subject *subject, const char *resource);
