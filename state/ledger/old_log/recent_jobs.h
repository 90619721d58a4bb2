/* The start and end of the latest jobs in a log, in fixed memory: nobody knows which of them a
 * later line will name. A job is forgotten when its slot, or the room for its nodes, is needed. */
#pragma once
#include <stddef.h>

#include "state/ledger/old_log/log_place.h"

enum {
	RECENT_JOB_SLOTS = 1 << 18,
	RECENT_NODE_BYTES = 4 << 20,
	RECENT_NODE_LIST_LIMIT = 1024,
};

struct recent_job {
	uint32_t id;
	uint8_t ending;      /* an enum happening */
	bool named : 1;      /* by a symptom */
	bool disturbed : 1;  /* suspended or shrunk */
	bool held_named : 1; /* the slot has had a named job; if not, a new one needs no lookup */
	bool was_slow_to_end : 1;
	struct log_place started;
	struct log_place ended;
	uint64_t nodes_at; /* of its node list, among all bytes ever written; 0 if unknown */
};

struct recent_jobs {
	struct recent_job slots[RECENT_JOB_SLOTS];
	uint64_t written;
	/* A ring. The last list runs on past its end, so that none is split. */
	char nodes[RECENT_NODE_BYTES + RECENT_NODE_LIST_LIMIT];
};

struct recent_jobs *recent_jobs_create(void);
void recent_jobs_destroy(struct recent_jobs *jobs);

/* The job's slot. If another job has it, that job is forgotten, and *is_new is set. */
static inline struct recent_job *recent_jobs_claim(struct recent_jobs *jobs, uint32_t id,
						   bool *is_new)
{
	struct recent_job *job = &jobs->slots[id % RECENT_JOB_SLOTS];

	*is_new = job->id != id;
	if (*is_new)
		*job = (struct recent_job){.id = id, .held_named = job->held_named};
	return job;
}

/* Keeps a copy of that many bytes. An empty or a very long list leaves them unknown. */
void recent_job_set_nodes(struct recent_jobs *jobs, struct recent_job *job, const char *nodes,
			  size_t length);

/* For g_free(); NULL if unknown. */
char *recent_job_nodes(const struct recent_jobs *jobs, const struct recent_job *job);
