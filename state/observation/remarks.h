/* What slurmctld's log says about a job and no record keeps: who held or cancelled it, which node
 * failed under it, and for which job it was preempted.
 *
 * The latest remarks are kept in memory, and read again from the end of the log at a start. So the
 * lack of one proves nothing before `whole_since`. */
#pragma once

#include "state/observation/observation.h"

enum remark_kind {
	REMARK_HELD,      /* by `user_id` */
	REMARK_RELEASED,  /* the same */
	REMARK_CANCELLED, /* the same. Slurm logs that for any signal, and also if it refuses. */
	REMARK_STARTED,   /* on the host list in `text`; only kept for the next two */
	REMARK_REQUEUED,  /* from the host list in `text`, which the job's record then forgets */
	REMARK_REQUEUE_REFUSED,
	REMARK_NODE_FAILED,       /* `node`, for the reason in `text` */
	REMARK_PREEMPTED,         /* for `other_job` */
	REMARK_PARTITION_DELETED, /* its name is in `text` */
	REMARK_OUT_OF_BUDGET,     /* `text` says which */
	REMARK_RESERVATION_ENDED,
	REMARK_INACTIVE,
	REMARK_DEPENDENCY_FAILED,
	REMARK_RESIZED, /* its CPUs, nodes, memory, GRES or time were changed with scontrol */

	/* These are about `node`, and name no job. */
	REMARK_NODE_REASON, /* in `text` */
	REMARK_PROLOG_FAILED,
	REMARK_KINDS,
};

struct remark {
	enum remark_kind kind;
	int64_t time;
	uint32_t job;
	bool names_task; /* `job` is then the array's id */
	uint32_t task;
	uint32_t user_id;
	uint32_t other_job;
	char *node; /* of a requeue, granted or refused: where a Prolog failed at that moment */
	char *text;
};

extern const struct field remark_fields[];

struct remarks {
	GQueue kept;         /* of struct remark, oldest first */
	GQueue starts;       /* the same, and far fewer: every job has one */
	GHashTable *resized; /* job id -> its last such remark in `kept`; may be NULL */
	int64_t whole_since; /* none is missing from that time on; 0 if any may be */
};

/* Takes over the remark's texts. */
void remarks_add(struct remarks *remarks, struct remark remark);
void remarks_clear(struct remarks *remarks);

/* Call it for each line that is read, whether or not that makes a remark. */
void remarks_take_line(struct remarks *remarks, const struct log_event *event, int64_t time);

/* Whether that was seen of the job, or of its array. */
bool remarks_show_resize(const struct remarks *remarks, const struct job_record *job);

/* An empty array of struct remark, which owns their texts. */
GArray *remark_list_create(void);

/* Such an array of the remarks on one job, oldest first, each completed with what was said of its
 * node at that time. */
GArray *remarks_on_job(const struct remarks *remarks, const struct job_record *job);

/* The last one of that kind from `since` on, or NULL. */
const struct remark *remark_list_last(const GArray *list, enum remark_kind kind, int64_t since);
