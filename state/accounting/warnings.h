/* The daemon's findings on false records: one for each cause, however many jobs it touches. */
#pragma once

#include "state/accounting/runaways.h"
#include "state/findings/finding.h"

enum {
	FALSE_RECORD_QUIET_SECONDS = 86400
};

struct false_records {
	struct finding *of_reason[ACCT_REASONS]; /* what one batch has found */
};

/* Counts a verdict in the batch if it shows a false record. Nothing is reported until it is
 * published. */
void false_records_take(struct false_records *batch, const struct acct_verdict *verdict);
void false_records_discard(struct false_records *batch);

/* Opens or updates findings from a whole batch, and closes those that have long had nothing new. */
void false_records_publish(struct false_records *batch, struct findings *findings, int64_t now);

/* Opens, updates or closes the finding on runaway jobs after a search. Runaways stay until they are
 * mended, so a search that is in doubt leaves the finding as it is, and a sentence on the doubt is
 * returned. Otherwise returns NULL. */
const char *false_records_publish_runaways(const struct runaways *runaways,
					   struct findings *findings, int64_t now);
