/* A finding told in plain sentences. */
#pragma once

#include "state/repair/plan.h"

/* Any of them may be NULL. */
struct explanation {
	char *cause;
	char *cleared; /* jobs that the log blames, or will, though they did nothing */
	char *risk;
	char *forecast;
	char *advice;
	char *defect; /* what the catalogue says */
};

/* Without a live audit, `node` and `plan` are NULL and only the finding itself speaks. */
struct explanation explain(const struct finding *finding, const struct node_audit *node,
			   const GPtrArray *plan);
void explanation_clear(struct explanation *explanation);

/* The text of one entry of a finding's timeline. For underflow lines it adds whether the job that
 * Slurm's log names is really at fault. For g_free(). */
char *explain_timeline_entry(const struct timeline_entry *entry);
