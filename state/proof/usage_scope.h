/* Presents a licence, an association or a QOS to subject_audit.h. Most of them never differ, so one
 * has a struct subject_audit only while it does, or has a suspicion or a finding. */
#pragma once

#include "state/ledger/usage/postings.h"
#include "state/proof/subject_audit.h"

/* What is the same for all subjects. */
struct usage_round {
	const struct usage_books *books;
	const struct charges *charges;
	bool all_jobs_known; /* they were listed right after the counters were read */
};

/* The subject's audit, made if it has none, and ready to be compared anew. */
struct subject_audit *usage_scope_enter(const struct usage_round *round,
					struct usage_subject *subject);
void usage_scope_free_audit(struct usage_subject *subject);

/* After a subject is judged: notes each counter's known difference for the next read, and frees the
 * subject's audit if it has no suspicion or finding. */
void usage_scope_remember_differences(const struct usage_round *round,
				      struct usage_subject *subject, struct read_stamp read);

/* Takes over an open finding that an earlier run stored. Its subject and counter are made if they
 * have not been read yet, and its difference counts as known. */
void usage_scope_adopt(const struct usage_round *round, struct finding *finding);

/* The open finding of a counter, or one that is about to open; NULL if there is none. */
struct finding *usage_finding_of_counter(const struct usage_subject *subject, const char *resource);

/* Whether the subject has a suspicion or a finding. */
bool usage_scope_is_tracking(const struct usage_subject *subject);

/* Whether a finding has yet to be judged since the counters were recounted. */
bool usage_scope_awaits_recount(const struct usage_subject *subject);
