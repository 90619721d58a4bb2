/* The pending jobs that can never start as they are, for `status`. */
#pragma once

#include "state/people/never.h"

enum {
	HOPELESS_NAMED = 5
};

struct hopeless_jobs {
	bool is_known;    /* false until the partitions have been read, and while jobs are hidden */
	bool is_complete; /* false if there were too many different requests to judge them all */
	uint32_t count;   /* each waiting task of an array counts */
	uint32_t named;
	uint32_t ids[HOPELESS_NAMED]; /* the lowest */

	uint64_t round; /* of the last count */
	int64_t good_until_ms;
};

/* Counts them again, unless the last count is recent. All zero, there has been none. */
void hopeless_jobs_refresh(struct hopeless_jobs *jobs, const struct audit *audit,
			   job_request_reader *read_request);
