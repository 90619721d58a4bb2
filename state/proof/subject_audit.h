/* Turns comparisons of one subject's counters into findings, whatever its scope.
 *
 * The counters and the jobs are read at different moments:
 *
 *   we read job 7     job 7 ends     we read the counter    we read job 7 again
 *   it holds 4 GB     counter: 0     0 is too low           it has ended: no fault
 *
 * So a counter is proved low only by its holders read again after it, and high only by a read of
 * all jobs. A finding opens when two reads at least a second apart each prove it. It closes only on
 * a comparison in which no job was moving, so a race neither raises nor clears an alarm. */
#pragma once

#include "state/diagnosis/drift_window.h"

struct subject_audit;

/* All that differs between kinds of subject. */
struct scope {
	const char *name;
	const char *noun;               /* for a subject, in a sentence */
	const enum finding_kind *kinds; /* that its counters can show */
	size_t kind_count;
	/* Sets the controller's side, as last read, against the subject's books. */
	struct comparison (*compare)(const struct subject_audit *subject,
				     const struct judgement *judgement);
	/* Fills in the finding's `jobs`, which is empty, and what only this scope knows. */
	void (*describe)(const struct subject_audit *subject, const struct balance *balance,
			 struct read_stamp read, struct finding *finding);
	char *(*word)(const struct finding *finding, const struct balance *balance);
	/* Gives its findings their causes, before new ones open. Returns whether none is left to
	 * give. */
	bool (*diagnose)(struct subject_audit *subject, const struct judgement *judgement);
};

/* A scope embeds this in a struct that has the controller's side too. */
struct subject_audit {
	const struct scope *scope;
	const char *name;
	struct subject_books *books;     /* NULL in a scope whose jobs have no holdings */
	const struct node_reading *node; /* for the catalogue; NULL in other scopes */
	bool listed;                     /* in the last read of its scope */
	bool hidden;                     /* it is not listed, but known to be there still */
	struct comparison comparison;    /* the last one */
	enum doubt doubt;                /* DOUBT_NONE if every counter was verified */
	bool partly_verified;            /* at least one counter was */
	int64_t verified_at;             /* wall seconds; 0 if never */
	GArray *tracks;                  /* its suspicions and open findings */

	/* A settled subject need not be compared again until its counters or its books move. */
	bool settled;
	uint64_t settled_revision;
	uint64_t judged_read;
	uint32_t inexact_rounds; /* rounds in a row that gave only bounds for some counter */

	struct drift_window window;
};

void subject_audit_init(struct subject_audit *subject, const struct scope *scope,
			const char *interned_name, struct subject_books *books);
void subject_audit_clear(struct subject_audit *subject);

/* If the posting releases a job that may have caused an open finding (one of its `candidates`),
 * notes that in the finding's timeline. */
void subject_audit_take_posting(struct subject_audit *subject, const struct posting *posting,
				struct findings *findings);
/* Notes the rebuild in the timeline of each open finding. It closes none: the next comparison has
 * to show whether the rebuild cured it. */
void subject_audit_take_rebuild(struct subject_audit *subject, const struct rebuild *rebuild,
				struct findings *findings);
/* Takes over an open finding that an earlier run stored, so that it can be updated and closed. */
void subject_audit_adopt(struct subject_audit *subject, struct finding *finding);

/* Adds to `needs` the reads that would prove or refute its differences. It changes no finding. */
void subject_audit_survey(const struct subject_audit *subject, const struct judgement *judgement,
			  struct read_needs *needs);
/* Ends a round for this subject: opens, updates and closes its findings by the last read of its
 * counters, and sets `doubt`. */
void subject_audit_judge(struct subject_audit *subject, const struct judgement *judgement);

/* Forgets the differences of that counter that were proved only once; with a NULL resource, those
 * of every counter. It is for when no second proof can come, because the subject is hidden or the
 * counter's bounds have long been too wide: a suspicion would keep asking for early rounds.
 * Findings stay. */
void subject_audit_drop_suspicions(struct subject_audit *subject, const char *resource);

/* Ends its suspicions and findings. */
void subject_audit_close(struct subject_audit *subject, const struct judgement *judgement,
			 const char *why);

/* The subject as last compared, in the form that the diagnosis and the catalogue take. */
struct live_case subject_audit_case(const struct subject_audit *subject,
				    const struct controller_facts *facts,
				    const struct ledger *ledger, const struct rebuilds *rebuilds);

/* Whether a difference was proved once and waits for its second proof. */
bool subject_audit_is_confirming(const struct subject_audit *subject);

/* Whether that counter has a suspicion or a finding. */
bool subject_audit_tracks(const struct subject_audit *subject, const char *resource);
bool subject_audit_has_open_drift(const struct subject_audit *subject);

/* Whether a proved rebuild has come since the open finding was last proved. */
bool subject_audit_was_rebuilt_since(const struct subject_audit *subject,
				     const struct finding *finding);

/* Its open findings. The caller frees the array only. */
GPtrArray *subject_audit_findings(const struct subject_audit *subject);
struct finding *subject_audit_finding(const struct subject_audit *subject, enum finding_kind kind,
				      const char *resource);
