/* An incident in an old log, as it is passed to a defect's `fits_log`. A `place` is a position in
 * the log. */
#pragma once

#include "state/base/job_ids.h"
#include "state/ledger/old_log/log_history.h"

struct log_case {
	const struct log_history *history;
	const GPtrArray *symptoms;
	/* Of struct milestone: earlier suspends, resumes, shrinks and hung health checks, of its
	 * jobs or on its nodes. */
	const GPtrArray *disturbances;
	const struct milestone *rebuild; /* the last before it; it undid any earlier miscount */
	bool of_steps;                   /* only steps' counters underflowed */
	GArray *suspects;                /* ids of the jobs to blame; `fits_log` adds them */
};

bool symptom_is_of_gres(const struct symptom *symptom);

/* Whether the job of a disturbance before the rebuild was still there at the rebuild. With no end
 * logged, that takes a symptom that names the job, or a log with no gap that could hide its end. */
bool log_case_job_lasted(const struct log_case *log, const struct milestone *disturbance);

/* Whether a symptom of a step's GRES counter (`of_step`), or else of a single device's, names a job
 * that was running at the rebuild. */
bool log_case_has_gres_job_from_before(const struct log_case *log, bool of_step);
