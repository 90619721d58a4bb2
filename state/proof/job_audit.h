/* Reports jobs whose records contradict themselves or their past, once a second read agrees. */
#pragma once

#include "state/diagnosis/judgement.h"

struct job_audit {
	GHashTable *suspects; /* job id -> struct suspect: a job whose record is inconsistent */
};

void job_audit_init(struct job_audit *audit);
void job_audit_clear(struct job_audit *audit);

/* Makes the job a suspect if its record is inconsistent. Nothing is reported yet. */
void job_audit_take_job(struct job_audit *audit, const struct ledger_job *job, struct moment now);
/* Takes over an open finding that an earlier run stored, so that it can be closed later. */
void job_audit_adopt(struct job_audit *audit, const struct finding *finding);
/* Adds to `needs` the unreported suspects that have not been read since the nodes were. */
void job_audit_survey(const struct job_audit *audit, const struct judgement *judgement,
		      struct read_needs *needs);

/* Opens a finding for each suspect that is at least a second old and still inconsistent in a read
 * after the nodes, and closes those whose job is right again or has ended. Returns whether a
 * suspect still waits for its second read. */
bool job_audit_judge(struct job_audit *audit, const struct judgement *judgement);
