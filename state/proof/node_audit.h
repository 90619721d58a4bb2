/* The scope of nodes: their memory, CPUs and GRES. */
#pragma once

#include "state/proof/subject_audit.h"

struct node_audit {
	struct subject_audit subject;
	struct node_reading reading;
	uint64_t listed_read;  /* the number of the last read that had this node */
	GArray *gres_releases; /* the last release of each GRES */
	GPtrArray *stuck;      /* its open findings of the kinds in state/stuck/; may be NULL */
	bool may_have_ghost;   /* its slurmd's last answer lacked a job's script */
};

struct node_audit *node_audit_create(struct subject_books *books);
void node_audit_destroy(struct node_audit *node);

/* Keeps what read number `read` shows of the node, and has the node compared again. */
void node_audit_take_reading(struct node_audit *node, const struct node_reading *reading,
			     uint64_t read);
/* Passes the posting on to the node's findings, and notes when each GRES was last released. That
 * tells whether Slurm's cached GresUsed text is older than a rebuild. */
void node_audit_take_posting(struct node_audit *node, const struct posting *posting,
			     struct findings *findings);

/* Its open findings, about counters or about what is stuck. The caller frees the array only. */
GPtrArray *node_audit_findings(const struct node_audit *node);

/* The first of those of that kind which is about something stuck, or NULL. */
const struct finding *node_audit_stuck(const struct node_audit *node, enum finding_kind kind);
