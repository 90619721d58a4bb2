/* Whether a node's wrong counter, something stuck, or one of our drains is what keeps a job
 * waiting.
 *
 * The job is fitted to the nodes twice: as the controller counts them, and with the leaks gone and
 * our drains lifted. A finding is blamed only if that makes the difference. */
#pragma once

#include "state/people/job_request.h"
#include "state/rounds/audit.h"

enum obstacle {
	OBSTACLE_NONE,     /* it would wait with every known fault put right */
	OBSTACLE_POSSIBLE, /* it would fit then, but more than room decides when it starts */
	OBSTACLE_CERTAIN,
	OBSTACLE_UNKNOWN, /* a node without room is not verified, or no node is known */
	OBSTACLES,
};

struct wait_cause {
	enum obstacle obstacle;
	GArray *findings;  /* of uint64_t: those that are in its way */
	GPtrArray *nodes;  /* where they are, or the unverified ones */
	bool behind_drain; /* some of those are drained by us */
};

/* Which nodes reservations leave to a job. All zero, only the nodes' own marks count. */
struct node_access {
	GHashTable
		*reserved; /* interned name -> the struct reservation that keeps the job off it */
	GHashTable *own;   /* the names of the only nodes that it may use, or NULL */
};

/* Whether the job's partitions, node lists, features and own reservation let it use the node. */
bool waiting_may_use(const struct job_record *job, const struct job_request *request,
		     struct node_access access, const struct node_audit *node);
/* Whether somebody else's reservation keeps the job off the node. */
bool waiting_is_reserved(const struct job_request *request, struct node_access access,
			 const struct node_reading *node);

/* Judges one pending job. Free the result with wait_cause_clear(). */
struct wait_cause waiting_judge(const struct audit *audit, const struct job_record *job,
				const struct job_request *request, struct node_access access);
/* Blames no finding after all. */
void wait_cause_dismiss(struct wait_cause *verdict);
void wait_cause_clear(struct wait_cause *verdict);

/* Whether the node has lost capacity to a finding or to a drain of ours. */
bool waiting_node_is_troubled(const struct node_audit *node);

/* Jobs come and go on a busy node, so one that was verified in an earlier round counts. */
bool waiting_node_is_verified(const struct audit *audit, const struct node_audit *node);

/* The ids of those `open` findings whose stuck jobs keep the licences that the job waits for. */
GArray *waiting_license_keepers(const struct audit *audit, const GPtrArray *open,
				const struct job_record *job);
