/* What is known when a licence's, an association's or a QOS's counter has gone wrong. The catalogue
 * and the search by amounts both go by this. */
#pragma once

#include "state/ledger/usage/postings.h"

/* One step of one counter, between two reads. */
struct usage_case {
	const struct usage_books *books; /* with the facts */
	const struct usage_subject *subject;
	const struct usage_counter *counter;
	const char *resource;
	int64_t step;           /* how far it has moved from the jobs; negative if downwards */
	struct read_stamp from; /* number 0 if it was never seen right; it is then the start */
	struct read_stamp until;
	int64_t last_recount;   /* the latest time at which one can have come */
	bool recounted;         /* a restart or a reconfigure can have come between the two */
	bool tree_changed;      /* an association can have come, gone or moved */
	const GArray *suspects; /* of struct usage_suspect */
};

/* A job of the subject's owner that is there, or was lately. For a QOS these include jobs that are
 * not charged to it, since a running job's record does not tell where else it had waited. */
struct usage_suspect {
	uint32_t id;
	const struct job_record *record; /* the latest, without shares; NULL once it is purged */
	const struct charge *charges;    /* newest first; follow `earlier` */

	bool belongs;  /* to the subject; only of a QOS can that be false */
	bool orphaned; /* its association has been deleted */

	/* Of this counter, at most. Run minutes are in seconds. */
	uint64_t charged;  /* now */
	uint64_t released; /* what it has stopped being charged between the reads */
	uint64_t acquired; /* what it has begun to be charged */

	/* Between the reads. For one that was never seen before, at any time. */
	bool submitted;
	bool started;
	bool ended;
	bool requeued;
	bool resized;
	bool epilog_ran; /* it was, or can have been, completing */

	/* At any time that is remembered. False can mean that it was not seen. */
	bool was_suspended;
	bool limit_cut_while_suspended;
	bool had_several_partitions;
	bool qos_denied; /* its record has moved to another QOS while it ran */
};

/* The jobs that can have caused the step: those of the subject's owner that had not ended before
 * it, unless their user's own counter clears them. An array of struct usage_suspect, by id, for the
 * caller to free. */
GArray *usage_suspects(const struct usage_case *drift, const struct charges *charges,
		       const struct ledger *ledger);

/* The QOS that the counter is of, or of a part of; otherwise NULL. */
static inline const struct usage_subject *usage_qos_of(const struct usage_case *drift)
{
	if (usage_subject_is_row(drift->subject))
		return drift->subject->parent;
	return drift->subject->reading.kind == USAGE_QOS ? drift->subject : NULL;
}

static inline uint64_t usage_step_size(const struct usage_case *drift)
{
	return (uint64_t)ABS(drift->step);
}
