/* The sentences about stuck jobs and nodes. All results are the caller's to free. */
#pragma once

#include "state/stuck/cases.h"

/* The `detail` of the finding, whose other fields must be set. */
char *word_stuck(const struct finding *finding, const struct stuck_scene *scene,
		 const struct stuck_case *stuck);

/* For `explain`: what it costs, and what to do. */
char *word_stuck_risk(const struct finding *finding);
char *word_stuck_advice(const struct finding *finding);
