/* Why a job waits, or what has befallen it, in sentences for a ticket.
 *
 * The first sentence is the cause, with its numbers. Findings are told only where they bear on the
 * job, and nothing is told that the viewer may not see. */
#pragma once

#include "state/observation/job_details.h"
#include "state/people/viewer.h"
#include "state/people/waiting.h"

struct job_story {
	char *verdict;    /* NULL for an ended job that no finding touches */
	char *advice;     /* what would help; may be NULL */
	char *earlier;    /* on its earlier runs, or NULL */
	GArray *findings; /* of uint64_t: those that hold it back, or put it at risk */
	GPtrArray *nodes; /* on which the verdict turns; names, which it borrows */
	GArray *remarks;  /* of struct remark */

	/* Of a pending job. */
	enum obstacle obstacle;
	bool never;             /* it cannot start as it is */
	char *request;          /* as Slurm counts it */
	uint32_t minutes;       /* its time limit, or else its partition's; 0 if there is none */
	int64_t expected_start; /* by Slurm's own plan, or 0 */
};

struct job_question {
	const struct job_record *job; /* may be newer than the ledger's record */
	const struct job_details *details;
	job_request_reader *read_request;
	const struct viewer *viewer;
};

struct job_story job_story_of(const struct audit *audit, struct job_question question);
void job_story_clear(struct job_story *story);
