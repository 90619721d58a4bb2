#include "state/ledger/old_log/recent_jobs.h"

#include <glib.h>
#include <string.h>

enum {
	NODE_LIST_LIMIT = 1024
};

struct recent_jobs {
	struct recent_job slots[RECENT_JOB_SLOTS];
	uint64_t written;
	/* A ring. The last list runs on past its end, so that none is split. */
	char nodes[RECENT_NODE_BYTES + NODE_LIST_LIMIT];
};

struct recent_jobs *recent_jobs_create(void)
{
	struct recent_jobs *jobs = g_new0(struct recent_jobs, 1);

	jobs->written = 1; /* since a `nodes_at` of 0 means unknown */
	return jobs;
}

void recent_jobs_destroy(struct recent_jobs *jobs)
{
	g_free(jobs);
}

struct recent_job *recent_jobs_claim(struct recent_jobs *jobs, uint32_t id, bool *is_new)
{
	struct recent_job *job = &jobs->slots[id % RECENT_JOB_SLOTS];

	*is_new = job->id != id;
	if (*is_new)
		*job = (struct recent_job){.id = id, .held_named = job->held_named};
	return job;
}

void recent_job_set_nodes(struct recent_jobs *jobs, struct recent_job *job, const char *nodes)
{
	const size_t length = nodes ? (size_t)(strchrnul(nodes, ' ') - nodes) : 0;
	char *room = jobs->nodes + jobs->written % RECENT_NODE_BYTES;

	job->nodes_at = length && length < NODE_LIST_LIMIT ? jobs->written : 0;
	if (!job->nodes_at)
		return;
	memcpy(room, nodes, length);
	room[length] = '\0';
	jobs->written += length + 1;
}

char *recent_job_nodes(const struct recent_jobs *jobs, const struct recent_job *job)
{
	/* The ring may have come round and overwritten the list. */
	if (!job->nodes_at || jobs->written - job->nodes_at > RECENT_NODE_BYTES - NODE_LIST_LIMIT)
		return NULL;
	return g_strdup(jobs->nodes + job->nodes_at % RECENT_NODE_BYTES);
}
