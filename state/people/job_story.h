/* Why a job waits, or what has befallen it, in sentences for a ticket.
 *
 * The first sentence is the cause, with its numbers. Findings are told only where they bear on the
 * job, and nothing is told that the viewer may not see. */
#pragma once

#include "state/people/telling.h"

struct job_question {
	const struct job_record *job; /* may be newer than the ledger's record */
	const struct job_details *details;
	job_request_reader *read_request;
	const struct viewer *viewer;
};

struct job_story job_story_of(const struct audit *audit, struct job_question question);
void job_story_clear(struct job_story *story);
