/* Tells each finding whose jobs it is about, and which jobs wait because of it. */
#pragma once

#include "state/people/waiting.h"

/* Copies into the finding the owners of the jobs that it names, so that they are still known when
 * Slurm has purged those jobs. Returns whether any was new. */
bool people_note_owners(const struct audit *audit, struct finding *finding);

struct people_watch {
	job_request_reader *read_request;
	int64_t looked_ms;
	uint64_t next_finding_id; /* at that time */
};

/* Call after a round. Updates the waiting jobs and the owners of open findings. That is costly, so
 * it is done only when a finding has opened or LOOK_EVERY_MS has passed. */
void people_follow(struct people_watch *watch, const struct audit *audit);
