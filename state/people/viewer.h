/* Who asks about a job, and what Slurm's PrivateData hides from them.
 *
 * An ordinary user must learn nothing from sledger that squeue, sinfo and sshare would refuse them.
 * Operators and coordinators count as ordinary users here, which errs on the side of hiding. */
#pragma once

#include "state/observation/observation.h"

/* All zero, it is an admin, who sees everything. */
struct viewer {
	bool is_ordinary_user;
	uint32_t user_id;      /* of an ordinary user */
	uint32_t private_data; /* bits of enum private_data that apply to them */
};

#define VIEWER_ADMIN (&(const struct viewer){0})

static inline struct viewer viewer_for_user(uint32_t user_id, const struct controller_facts *facts)
{
	/* Until the controller has told its settings, anything may be private. */
	return (struct viewer){true, user_id, facts->version ? facts->private_data : UINT32_MAX};
}

static inline bool viewer_may_explain(const struct viewer *viewer, const struct job_record *job)
{
	return !viewer->is_ordinary_user || job->user_id == viewer->user_id;
}

/* Its id, owner, size, state and times, and even that it exists. `job` is NULL if its owner is not
 * known. */
static inline bool viewer_sees_job(const struct viewer *viewer, const struct job_record *job)
{
	return !(viewer->private_data & PRIVATE_JOBS) || (job && job->user_id == viewer->user_id);
}

/* How much of a limit is in use, where others count toward it, and who they are. The value of a
 * limit on the viewer's own job is no secret. */
static inline bool viewer_sees_usage(const struct viewer *viewer)
{
	return !(viewer->private_data & (PRIVATE_USAGE | PRIVATE_USERS | PRIVATE_ACCOUNTS));
}

/* Their names, sizes, features, states, drain reasons and use. The nodes that the viewer's own job
 * names or has run on can be named all the same. */
static inline bool viewer_sees_nodes(const struct viewer *viewer)
{
	return !(viewer->private_data & PRIVATE_NODES);
}

/* Their settings and nodes, and the names of those that the job does not ask for. */
static inline bool viewer_sees_partitions(const struct viewer *viewer)
{
	return !(viewer->private_data & PRIVATE_PARTITIONS);
}

/* Their times, nodes and users, and the names of those that the job does not ask for. */
static inline bool viewer_sees_reservations(const struct viewer *viewer)
{
	return !(viewer->private_data & PRIVATE_RESERVATIONS);
}

/* What slurmdbd keeps about nodes that went down. */
static inline bool viewer_sees_events(const struct viewer *viewer)
{
	return !(viewer->private_data & (PRIVATE_EVENTS | PRIVATE_NODES));
}

/* A finding's text and JSON name other jobs, nodes and usage, and carry the admins' notes. An
 * ordinary user is told only that there is one, and its id to quote in a ticket. */
static inline bool viewer_sees_findings(const struct viewer *viewer)
{
	return !viewer->is_ordinary_user;
}
