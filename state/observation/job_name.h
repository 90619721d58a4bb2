/* A job as people name it: "12", or as squeue prints it, "5_4" or "7+1". */
#pragma once

#include "state/observation/observation.h"

enum job_name_form {
	JOB_NAME_ID,
	JOB_NAME_TASK,
	JOB_NAME_COMPONENT,
};

struct job_name {
	enum job_name_form form;
	uint32_t id; /* of the job, its array or its first component */
	uint32_t index;
};

/* "5_[6-9]", the tasks that still wait, stands for the first of them. */
bool job_name_parse(const char *text, struct job_name *name, GError **error);

/* For g_free(). */
char *job_name_format(struct job_name name);

/* A record that stands for several waiting tasks is not one of them. */
bool job_name_matches(struct job_name name, const struct job_record *job);
