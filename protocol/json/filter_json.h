/* The filters of a `findings` or `history` request. */
#pragma once

#include "protocol/text/json_fields.h"
#include "state/findings/finding_filter.h"

/* From "severity", "kind" and "user", which are lists parted by commas, and "since" and "until".
 * The caller clears the filter either way. */
bool finding_filter_from_json(const json_t *request, struct finding_filter *filter, GError **error);

/* What the journal's columns cannot select. */
struct entry_filter {
	struct finding_filter findings;
	char *slurm_id; /* may be NULL */
	/* NULL unless the history is one job's. Then the ids of the findings that name it: an entry
	 * of no job is taken only if it is about one of them. */
	GArray *findings_of_job;
};

bool entry_filter_takes_all(const struct entry_filter *filter);

/* These two take a struct entry_filter, and may be called from any thread. */
bool entry_filter_takes(const void *filter, const char *entry);
void entry_filter_free(void *context);
