/* A slurmd's list of its steps: "NONE", or "5.0, 5, 1.extern", where a bare id is a batch script.
 */
#pragma once

#include "state/observation/testimony.h"

/* Adds the jobs to the testimony's lists. Fails if the text is no such list. */
bool step_list_parse(const char *text, struct testimony *testimony);

/* The number of one of the job's steps that runs tasks; false if it has none. */
bool step_list_find_tasks(const char *text, uint32_t job, uint32_t *step);
