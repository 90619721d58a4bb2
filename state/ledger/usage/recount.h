/* What a restart or a reconfigure, which count every job afresh, would do to the counters of
 * licences, associations and QOS. Used to predict the harm of each known defect. */
#pragma once

#include "state/ledger/usage/postings.h"

struct defect;

struct recount_case {
	const struct usage_books *books;
	GHashTable *first_submitted; /* QOS or row -> its first job in the order of a recount */
};

struct recount_job {
	const struct job_record *record;
	const struct charge *charge;
	/* Lists that it was seen to wait with; NULL if it never was. A running job's record has
	 * only the one that it runs in. */
	const char *partitions_asked;
	const char *qos_asked;
};

enum harm_direction {
	HARM_TAKES = -1,
	HARM_ADDS = 1,
};

struct usage_harm {
	const struct usage_subject *subject;
	const char *resource;
	enum harm_direction direction;
	uint32_t job;
	bool known; /* otherwise it hangs on what the job's record no longer tells */
	const struct defect *defect; /* the catalogue fills this in */
};

void recount_case_init(struct recount_case *recount, const struct usage_books *books);
void recount_case_clear(struct recount_case *recount);

/* Call for every job before asking for any harm: it learns the order in which they are counted. */
void recount_case_take_job(const struct recount_case *recount, const struct recount_job *job);

/* These append to an array of struct usage_harm. */

/* The job's part in that resource would be miscounted, wherever it has one. */
void recount_harm_own(const struct recount_case *recount, const struct recount_job *job,
		      const char *resource, enum harm_direction direction, GArray *harms);

/* The job would be taken off the submitted counts of a QOS that it is not in. They stop at 0, so
 * that shows only where another job is counted first. `known` is as in struct usage_harm. */
void recount_harm_submitted(const struct recount_case *recount, const struct recount_job *job,
			    const struct usage_subject *qos, bool known, GArray *harms);

/* What the running job has would be counted in that QOS, and no longer in its own. */
void recount_harm_move(const struct recount_case *recount, const struct recount_job *job,
		       const char *qos, GArray *harms);
