/* Turns comparisons of one node into findings.
 *
 * A finding opens when two node reads at least a second apart each prove it. It closes only on a
 * comparison in which no job was moving, so a race neither raises nor clears an alarm. */
#pragma once

#include "state/audit/diagnosis.h"

struct node_audit {
	const char *name;
	struct ledger_node *books;
	struct node_reading reading;
	bool listed; /* in the last node read */
	uint64_t listed_read;
	struct comparison comparison; /* the last one */
	enum doubt doubt;             /* DOUBT_NONE if every counter was verified */
	bool partly_verified;
	int64_t verified_at; /* wall seconds; 0 if never */
	GArray *tracks;      /* its suspicions and open findings */

	/* A settled node need not be compared again until its counters or its books move. */
	bool settled;
	uint64_t settled_revision;
	uint64_t judged_read;
	uint32_t inexact_rounds; /* in a row */

	struct drift_snapshot accounted; /* differences that are diagnosed, or none */
	struct read_stamp
		surely_accounted;       /* the last read that showed them and raced with no job */
	struct drift_snapshot appeared; /* when the present ones were first seen */
	int64_t proved_time;            /* when a difference was first proved since then, or 0 */
	GArray *gres_releases;          /* the last release of each GRES */
};

/* What is the same for all nodes in one round. */
struct judgement {
	const struct ledger *ledger;
	const struct controller_facts *facts;
	const struct rebuilds *rebuilds;
	struct findings *findings;
	struct read_stamp node_read;
	struct moment node_read_at;
	int64_t listing_time;
	int64_t jobs_known_since;
	bool report_frozen;
};

/* The reads that would settle the nodes in doubt. */
struct read_needs {
	GHashTable *jobs; /* a set of ids */
	bool nodes_moved;
	bool listing;
	bool exact_amounts; /* for a diagnosis, or on a node that has long been too busy for them */
	bool listing_to_confirm; /* a leak is proved once and waits only for this */
};

struct node_audit *node_audit_create(struct ledger_node *books);
void node_audit_destroy(struct node_audit *node);

void node_audit_take_reading(struct node_audit *node, const struct node_reading *reading,
			     uint64_t read);
void node_audit_take_posting(struct node_audit *node, const struct posting *posting,
			     struct findings *findings);
void node_audit_take_rebuild(struct node_audit *node, const struct rebuild *rebuild,
			     struct findings *findings);
void node_audit_adopt(struct node_audit *node, struct finding *finding);

void node_audit_survey(const struct node_audit *node, const struct judgement *judgement,
		       struct read_needs *needs);
void node_audit_judge(struct node_audit *node, const struct judgement *judgement);

/* Whether a difference was proved once and waits for its second proof. */
bool node_audit_is_confirming(const struct node_audit *node);

bool node_audit_has_open_drift(const struct node_audit *node);

/* Its open findings. The caller frees the array only. */
GPtrArray *node_audit_findings(const struct node_audit *node);
