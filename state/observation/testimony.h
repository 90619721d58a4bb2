/* What a node's slurmd says that it runs. Slurm calls each part of a job there a step: the batch
 * script, the extern step that stands for the allocation, and each srun. */
#pragma once

#include "state/observation/fields.h"

struct node_question {
	const char *node;     /* interned, as the next is */
	const char *address;  /* NULL if that is its name */
	uint32_t old_release; /* as in struct node_reading */
	uint32_t traced_job;  /* whose processes are wanted too; 0 for none */
};

enum testimony_outcome {
	TESTIMONY_FAILED, /* which has cost slurmd nothing */
	TESTIMONY_TIMED_OUT,
	TESTIMONY_GIVEN,
	TESTIMONY_OUTCOMES,
};

struct testimony {
	const char *node; /* interned */
	enum testimony_outcome outcome;
	char *error; /* NULL if it is given */
	/* The jobs that have a step of that sort. */
	GArray *scripts;
	GArray *externs;
	GArray *tasks;
	uint32_t traced_job;
	char *pids; /* of that job: "4711, 4712"; NULL if unknown */
};

extern const struct field question_fields[];
extern const struct field testimony_fields[];

/* With no steps, and as failed. */
struct testimony *testimony_create(const char *interned_node);
void testimony_destroy(struct testimony *testimony);

bool testimony_has_job(const struct testimony *testimony, uint32_t job);
