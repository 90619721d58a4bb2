/* The scope of nodes: their memory, CPUs and GRES. */
#pragma once

#include "state/proof/subject_audit.h"

struct node_audit {
	struct subject_audit subject;
	struct node_reading reading;
	uint64_t listed_read;
	GArray *gres_releases; /* the last release of each GRES */
};

struct node_audit *node_audit_create(struct subject_books *books);
void node_audit_destroy(struct node_audit *node);

void node_audit_take_reading(struct node_audit *node, const struct node_reading *reading,
			     uint64_t read);
void node_audit_take_posting(struct node_audit *node, const struct posting *posting,
			     struct findings *findings);
