/* Judges the steps of one run. A step with nothing against it gets no verdict. */
#pragma once

#include "state/accounting/evidence.h"
#include "state/accounting/settings.h"
#include "state/accounting/verdict.h"

struct acct_judge {
	struct acct_settings settings;
	const struct acct_evidence *evidence;
	verdict_handler *handler;
	void *context;

	uint64_t jobs;
	uint64_t steps;    /* that have ended */
	uint64_t verified; /* of those, checked and not called unverified */
	uint64_t open_steps;
	uint64_t stepless_jobs; /* that have ended */
	struct hidden_columns hidden;
};

/* Gives the handler each verdict on the steps that have ended, and adds the run to the counts. */
void acct_judge_run(struct acct_judge *judge, const struct acct_run *run);

/* Why no step was verified, for g_free(). `of_file`: the rows are from saved sacct output. */
char *acct_judge_why_none_verified(const struct acct_judge *judge, bool of_file);

/* Judges the steps that slurmd's log names, when there are no accounting records to go with it. */
void acct_judge_notes(struct acct_judge *judge);
