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
	uint64_t verified; /* of those, with some check that could be made */
};

void acct_judge_run(struct acct_judge *judge, const struct acct_run *run);

/* For a slurmd log without any records. */
void acct_judge_notes(struct acct_judge *judge);
