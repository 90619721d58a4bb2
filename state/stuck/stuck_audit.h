/* Turns what looks stuck into findings, and closes them.
 *
 * The ledger may be behind the controller, since nothing announces the end of a Prolog or an
 * Epilog. So a case that has lasted long enough opens only once its job has been read again, or for
 * a node, all jobs. */
#pragma once

#include "state/stuck/cases.h"

struct stuck_audit;

/* The arguments must outlive it. At first it looks for nothing. */
struct stuck_audit *stuck_audit_create(const GPtrArray *nodes, GHashTable *nodes_by_name,
				       const struct ledger *ledger);
void stuck_audit_destroy(struct stuck_audit *audit);

void stuck_audit_set_rules(struct stuck_audit *audit, struct stuck_rules rules);
const struct stuck_rules *stuck_audit_rules(const struct stuck_audit *audit);
struct witnesses *stuck_audit_witnesses(const struct stuck_audit *audit);

/* Takes over an open finding that an earlier run stored. `node` is NULL if it has none. */
void stuck_audit_adopt(struct stuck_audit *audit, struct finding *finding, struct node_audit *node);

/* Times are seconds on the controller's clock. */
void stuck_audit_take_job(struct stuck_audit *audit, const struct job_record *record, int64_t time);
/* Takes over the testimony. */
void stuck_audit_take_testimony(struct stuck_audit *audit, struct node_audit *node,
				struct testimony *testimony, int64_t asked_at);
/* Has the node asked soon, since it may have been taken out of service and put back. */
void stuck_audit_doubt_node(struct stuck_audit *audit, const struct node_audit *node);
/* A sleeping node that was lost takes jobs again, which its record does not show. `node` may be
 * NULL. */
void stuck_audit_take_resumed_node(struct stuck_audit *audit, const struct node_audit *node,
				   int64_t time);

/* As witnesses_choose(). It is empty if the rules forbid asking. */
GArray *stuck_audit_questions(struct stuck_audit *audit, struct moment now, int64_t time);

/* Adds the reads that would prove or refute its cases. */
void stuck_audit_survey(const struct stuck_audit *audit, const struct judgement *judgement,
			struct read_needs *needs);

/* `last_read` is the number of the round's last read. Returns whether the next round should come
 * early. */
bool stuck_audit_judge(struct stuck_audit *audit, const struct judgement *judgement,
		       uint64_t last_read);
