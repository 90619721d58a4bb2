/* What a search for the cause of a drift is given, what it finds, and how a finding tells it. */
#pragma once

#include "state/defects/catalogue.h"
#include "state/findings/finding.h"

struct diagnosis {
	struct fault fault;
	GArray *candidates;   /* of uint32_t */
	GPtrArray *suspects;  /* their holdings; valid until the ledger changes */
	GPtrArray *resources; /* the counters that the fault moved */
	int64_t since;        /* the window's start: all differences until then were explained */
};

/* An array that owns them. */
GPtrArray *diagnoses_create(void);

/* Adds one without a cause, for a fault that came between the two reads. */
struct diagnosis *diagnoses_add(GPtrArray *diagnoses, struct read_stamp from,
				struct read_stamp until);

/* A job that a search has found to fit. */
struct candidate {
	uint32_t job;
	const struct holding *holding; /* NULL for a licence, an association or a QOS */
	enum cause cause;
	const char *defect; /* its name in the catalogue, or NULL */
	/* The evidence is enough to name it, unless another job fits too. It is not if its amounts
	 * were never read, say, or a job can have come and gone unseen. */
	bool may_be_named;
};

/* The one place where a culprit is named; the searches only propose candidates. A cause or a defect
 * is told if all candidates agree on it, and a culprit if there is no other candidate. */
void diagnosis_propose(struct diagnosis *diagnosis, struct candidate candidate);

/* For a defect that strikes through no single job: sets the cause without any candidate. */
void diagnosis_set_defect(struct diagnosis *diagnosis, const struct defect *defect);

/* Where the search for a fault begins: at `from`, or with no earlier comparison (number 0) at the
 * last rebuild, which computed the counters afresh. */
struct read_stamp diagnosis_window_start(const struct rebuilds *rebuilds, struct read_stamp from,
					 struct read_stamp until);

/* The present holdings and those that have left. The caller frees the array only. */
GPtrArray *diagnosis_holdings(const struct subject_books *books);

/* Whether its amount of the resource was read. One that was not fits anything. */
bool diagnosis_knows_amount(const struct holding *holding, const char *resource);

/* Adds the fault to a finding, and the events that led to it to the finding's timeline. A cause
 * that the finding has stays. Does nothing if it has a fault with that culprit and cause
 * already. */
void diagnosis_apply(const struct diagnosis *diagnosis, const struct rebuilds *rebuilds,
		     struct finding *finding);
