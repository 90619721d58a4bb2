/* An incident in an old log, as the catalogue is shown it. */
#pragma once

#include "state/base/job_ids.h"
#include "state/ledger/old_log/log_history.h"

struct log_case {
	const struct log_history *history;
	const GPtrArray *symptoms;
	const GPtrArray *disturbances;   /* of struct milestone: on its nodes, before it */
	const struct milestone *rebuild; /* the last before it, which wiped out what others did */
	bool of_steps;                   /* only steps' counters underflowed */
	GArray *suspects;
};

bool symptom_is_of_gres(const struct symptom *symptom);

/* Whether the job of a disturbance before the rebuild was still there at it. */
bool log_case_job_lasted(const struct log_case *log, const struct milestone *disturbance);

/* Whether a GRES symptom of that sort names a job that was running at the rebuild. */
bool log_case_has_gres_job_from_before(const struct log_case *log, bool of_step);
