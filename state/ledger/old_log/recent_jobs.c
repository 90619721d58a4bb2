#include "state/ledger/old_log/recent_jobs.h"

#include <glib.h>
#include <string.h>
#include <sys/mman.h>

enum {
	HUGE_PAGE_SIZE = 2 << 20
};

struct recent_jobs *recent_jobs_create(void)
{
	struct recent_jobs *jobs = g_new0(struct recent_jobs, 1);

	/* A large scan touches all of it, and would otherwise fault on each page. */
	madvise((char *)jobs + -(uintptr_t)jobs % HUGE_PAGE_SIZE, sizeof *jobs - HUGE_PAGE_SIZE,
		MADV_HUGEPAGE);
	jobs->written = 1; /* since a `nodes_at` of 0 means unknown */
	return jobs;
}

void recent_jobs_destroy(struct recent_jobs *jobs)
{
	g_free(jobs);
}

void recent_job_set_nodes(struct recent_jobs *jobs, struct recent_job *job, const char *nodes,
			  size_t length)
{
	char *room = jobs->nodes + jobs->written % RECENT_NODE_BYTES;

	job->nodes_at = length && length < RECENT_NODE_LIST_LIMIT ? jobs->written : 0;
	if (!job->nodes_at)
		return;
	memcpy(room, nodes, length);
	room[length] = '\0';
	jobs->written += length + 1;
}

char *recent_job_nodes(const struct recent_jobs *jobs, const struct recent_job *job)
{
	/* The ring may have come round and overwritten the list. */
	if (!job->nodes_at ||
	    jobs->written - job->nodes_at > RECENT_NODE_BYTES - RECENT_NODE_LIST_LIMIT)
		return NULL;
	return g_strdup(jobs->nodes + job->nodes_at % RECENT_NODE_BYTES);
}
