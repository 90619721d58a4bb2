/* What only `explain job` needs to know of a job. It is read when someone asks, and never stored.
 * Any text may be NULL. */
#pragma once

#include "state/observation/fields.h"

/* One condition of --dependency that is not yet met. */
struct dependency {
	char *type;     /* "afterok", "singleton" */
	char *slurm_id; /* of the other job: "12", "5_4" or "5_*" */
	char *reason;   /* for which that job waits now; read only for the first condition */
	uint32_t delay_minutes;
	bool failed; /* it can no longer be met */
};

struct reservation {
	char *name;
	char *nodes;    /* a host list */
	char *licenses; /* "foo:2,bar" */
	char *users;    /* "alice,bob" or "-alice"; read only of the job's own */
	int64_t start_time;
	int64_t end_time;
	/* The longest time between two of its starts; 0 unless it repeats. */
	uint32_t period_minutes;
	bool maintenance;
	bool partial;         /* it takes only some cores of its nodes */
	bool flexible;        /* its jobs may also run outside its nodes and times */
	GHashTable *node_set; /* `nodes` as interned names, which the reader of the JSON fills in */
};

/* The tasks of an array that are in one state. */
struct task_group {
	char *state;
	uint32_t count;
	char *first; /* as squeue names it: "5_4" */
};

/* Another part of a heterogeneous job, as it is now. */
struct job_part {
	uint32_t id;
	char *reason;
	int64_t start_time;
};

enum {
	PARTS_TOLD = 8,
	RESERVATIONS_TOLD = 30
};

struct job_details {
	char *reservation; /* that it asks for */
	char *output;      /* the path of its standard output */
	char *work_dir;
	char *last_host;    /* where its script runs or last ran */
	char *failed_node;  /* from 23.02 */
	int64_t begin_time; /* it may not start earlier */
	int64_t deadline;
	uint32_t array_limit; /* how many tasks of its array may run at once */
	bool any_dependency_will_do;
	bool knows_reservations; /* `reservations` lacks none */
	GArray *dependencies;    /* of struct dependency */
	GArray *namesakes;       /* ids of the jobs that a singleton waits for */
	GArray *reservations;    /* of struct reservation: its own, and those in its way */
	/* These two only if it was asked for by the id of the whole. */
	GArray *tasks; /* of struct task_group */
	GArray *parts; /* of struct job_part */
};

extern const struct field dependency_fields[];
extern const struct field reservation_fields[];
extern const struct field job_details_fields[];

/* Details in which nothing is known. */
struct job_details job_details_blank(void);
void job_details_clear(struct job_details *details);

/* The reservation that the job asks for; NULL if there is none, or it was not read. */
const struct reservation *job_details_own_reservation(const struct job_details *details);

/* Adds `count` tasks to `tasks`. */
void job_details_add_tasks(struct job_details *details, const char *state, const char *slurm_id,
			   uint32_t count);
uint32_t job_details_count_tasks(const struct job_details *details);
/* The name of a task that has failed, unless `told_state`, that of the task whose story is told, is
 * a failure too. Otherwise NULL. */
const char *job_details_failed_task(const struct job_details *details, const char *told_state);
/* A sentence on the states of the tasks. For g_free(); NULL unless there are several. */
char *job_details_word_tasks(const struct job_details *details);
