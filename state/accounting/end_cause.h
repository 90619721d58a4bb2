/* Why a job ended, where there is more to tell than its state. */
#pragma once

#include "state/accounting/record.h"
#include "state/observation/job_details.h"
#include "state/observation/remarks.h"

struct end_evidence {
	const struct acct_row *row;
	const struct job_record *record; /* NULL once the controller has forgotten the job */
	const struct job_details *details;
	const GArray *remarks;                /* of struct remark */
	char *(*name_user)(uint32_t user_id); /* for g_free() */
};

/* Each text may be NULL. */
struct end_cause {
	char *event;   /* follows "It": "was cancelled by root" */
	char *detail;  /* sentences */
	char *advice;  /* a sentence for the job's owner */
	char *cleanup; /* a sentence, if the job is still completing */
};

struct end_cause end_cause_of(const struct end_evidence *evidence);
void end_cause_clear(struct end_cause *cause);
