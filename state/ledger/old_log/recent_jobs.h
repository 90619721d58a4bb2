/* The start and end of the latest jobs in a log, in fixed memory: nobody knows which of them a
 * later line will name. A job is forgotten when its slot, or the room for its nodes, is needed. */
#pragma once

#include "state/ledger/old_log/log_place.h"

enum {
	RECENT_JOB_SLOTS = 1 << 18,
	RECENT_NODE_BYTES = 4 << 20,
};

struct recent_job {
	uint32_t id;
	uint8_t ending;  /* an enum happening */
	bool named;      /* by a symptom */
	bool disturbed;  /* suspended or shrunk */
	bool held_named; /* the slot has had a named job; if not, a new one needs no lookup */
	struct log_place started;
	struct log_place ended;
	uint64_t nodes_at; /* of its node list, among all bytes ever written; 0 if unknown */
};

struct recent_jobs *recent_jobs_create(void);
void recent_jobs_destroy(struct recent_jobs *jobs);

/* The job's slot. If another job has it, that job is forgotten, and *is_new is set. */
struct recent_job *recent_jobs_claim(struct recent_jobs *jobs, uint32_t id, bool *is_new);

/* Keeps a copy of `nodes` up to its first space. NULL or a very long list leaves them unknown. */
void recent_job_set_nodes(struct recent_jobs *jobs, struct recent_job *job, const char *nodes);

/* For g_free(); NULL if unknown. */
char *recent_job_nodes(const struct recent_jobs *jobs, const struct recent_job *job);
