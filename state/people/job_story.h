/* What the ledger has to say about one job, in sentences for a ticket. */
#pragma once

#include "state/people/viewer.h"
#include "state/people/waiting.h"

struct job_story {
	char *verdict;          /* NULL for an ended job that no finding put at risk */
	GArray *findings;       /* of uint64_t: those that hold it back, or put it at risk */
	enum obstacle obstacle; /* of a pending job */
	GPtrArray *nodes;       /* on which the verdict turns; names, which it borrows */
};

/* Tells whether a wrong counter or a drain of ours keeps the job waiting, puts it at risk while it
 * runs, or did so before it ended. `job` may be newer than the ledger's record. `request` is NULL
 * unless it is pending. */
struct job_story job_story_of(const struct audit *audit, const struct job_record *job,
			      const struct job_request *request, const struct viewer *viewer);
void job_story_clear(struct job_story *story);

/* Slurm's reason for a pending job in plain words, or NULL if we have none for it. */
const char *pending_reason_meaning(const char *reason);
