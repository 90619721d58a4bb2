/* The three forms of `sledger acct`'s answer: JSON, a page for each job, or sums. */
#pragma once

#include "auditor/cli/frame/invocation.h"
#include "auditor/cli/frame/json_stream.h"
#include "state/accounting/rules.h"

struct acct_tally {
	uint64_t count;
	GPtrArray *examples;
	enum assumption assumption;
	char *obstacle; /* what left the first of them unverified; may be NULL */
};

struct acct_printer {
	const struct invocation *invocation;
	struct acct_tally tallies[ACCT_REASONS];
	struct json_stream stream;
	GArray *of_run; /* the verdicts that wait for their job's page */
};

void acct_printer_begin(struct acct_printer *printer, const struct invocation *invocation);

/* A verdict on a step is printed with its run, which must follow. */
verdict_handler acct_printer_take;
acct_run_handler acct_printer_end_run;

/* `problem` is why not all could be judged, or NULL. Returns the outcome. */
enum outcome acct_printer_end(struct acct_printer *printer, const struct acct_judge *judge,
			      const char *problem);
