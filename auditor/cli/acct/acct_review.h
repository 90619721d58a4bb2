/* Judges the accounting records that the options select, from slurmdbd or from saved files. */
#pragma once

#include "auditor/cli/frame/invocation.h"
#include "state/accounting/rules.h"

/* A run comes after the verdicts on its steps, whose rows last until then. */
struct acct_reviewer {
	void *context;
	verdict_handler *verdict;
	acct_run_handler *run;
	bool wants_own_jobs; /* and so misses nothing that PrivateData hides */
};

/* `judged`, unless NULL, gets the settings and the counts, also after a failure. */
bool acct_review(const struct config *config, const struct options *options,
		 const struct acct_reviewer *reviewer, struct acct_judge *judged, GError **error);
