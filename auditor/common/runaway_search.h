/* Makes the reads that sift open rows down to runaways: the controller, a pause, the controller
 * again, and the rows again. It stops as soon as nothing is left to find out. */
#pragma once

#include "auditor/common/acct_link.h"
#include "state/accounting/runaways.h"

/* All is borrowed until the search has ended or is destroyed. */
struct runaway_request {
	struct acct_link *link;
	const char *cluster;
	struct runaways *runaways;
	int64_t pause_ms;
	void *context;
	/* Once, later, on the loop; it may destroy the search. `error` is slurmdbd's, or NULL. */
	void (*ended)(void *context, const char *error);
};

struct runaway_search;

struct runaway_search *runaway_search_start(struct runaway_request request);

/* Before its end, only together with the link. */
void runaway_search_destroy(struct runaway_search *search);
