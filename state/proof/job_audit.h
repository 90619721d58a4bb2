/* Reports jobs whose records contradict themselves or their past, once a second read agrees. */
#pragma once

#include "state/diagnosis/judgement.h"

struct job_audit {
	GHashTable *suspects; /* job id -> when it was first seen to be inconsistent */
};

void job_audit_init(struct job_audit *audit);
void job_audit_clear(struct job_audit *audit);

void job_audit_take_job(struct job_audit *audit, const struct ledger_job *job, struct moment now);
void job_audit_adopt(struct job_audit *audit, const struct finding *finding);
void job_audit_survey(const struct job_audit *audit, const struct judgement *judgement,
		      struct read_needs *needs);

/* Returns whether a suspect still waits for its second read. */
bool job_audit_judge(struct job_audit *audit, const struct judgement *judgement);
