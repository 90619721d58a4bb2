/* A model of slurmctld's bookkeeping: jobs, node counters that stop at zero, rebuilds, a lossy
 * log, and the three ways to miscount. It knows the truth that the audit has to find. */
#pragma once

#include "state/rounds/audit.h"

enum {
	MODEL_CORES = 32,
	MODEL_GPUS = 8,
	MODEL_LINKS = 16, /* a GRES that is only counted */
	MODEL_MEMORY = 256000,
	MODEL_MIN_JOB_AGE = 90,
	MODEL_LONGEST_EPILOG = 20,
	MODEL_SHARES = 3,
};

struct model_amounts {
	int64_t memory;
	int64_t links;
	uint32_t gpus; /* bitmaps */
	uint32_t cores;
};

struct model_share {
	uint32_t node;
	struct model_amounts amounts;
};

struct model_job {
	struct job_record record; /* without shares */
	int64_t due_ms;           /* of its next change of phase */
	int64_t finished_ms;
	bool pinned; /* nothing happens to it by chance */
	uint32_t share_count;
	struct model_share shares[MODEL_SHARES];
};

struct model_node {
	const char *name;
	struct model_amounts counters;
	struct model_amounts held;
	uint32_t suspended_cores; /* kept free, as resuming onto busy cores is a fault of its own */
	uint32_t faults;          /* since the last rebuild */
	bool changed;             /* since the last node read */
	char reason[80];          /* empty unless it is drained */
	int64_t reason_time;
	bool unregistered;
	bool down;
};

struct model_settings {
	uint32_t nodes;
	double starts_per_second;
	double log_loss;
	double short_jobs;        /* the part that lives under a second */
	double requeues;          /* the part of ends */
	uint32_t padding_records; /* pending jobs, which make a listing dear */
	bool round_sizes;         /* jobs come in a few sizes, so that many look alike */
	bool hides_cores;         /* as from 24.11: only a read of the cores tells them */
	bool without_json;        /* and not even that */
};

enum model_step_kind {
	MODEL_ALLOCATE,
	MODEL_RELEASE,
	MODEL_REBUILD,
};

/* What happened on a node, leaving out the faults. */
struct model_step {
	enum model_step_kind kind;
	int64_t time_ms;
	uint32_t job;
	struct model_share share;
};

struct model {
	struct model_settings settings;
	GRand *random;
	int64_t now_ms;
	struct model_node *nodes;
	GPtrArray *active; /* jobs that hold, complete or wait to run again */
	GQueue finished;   /* until they are purged */
	GHashTable *jobs;
	uint32_t last_id;
	struct controller_facts facts;
	GArray *log;            /* of struct log_event, not yet read */
	GArray *steps;          /* NULL unless wanted */
	uint32_t failing_reads; /* a bit for each enum read_kind */
	bool scontrol_hangs;
	bool jobs_changed;
	bool nodes_sent;
};

struct model *model_create(struct model_settings settings, uint32_t seed);
void model_destroy(struct model *model);

void model_advance(struct model *model, int64_t milliseconds);
struct model_job *model_start_job(struct model *model, uint32_t node, uint32_t nodes,
				  int64_t life_ms);
void model_suspend(struct model *model, struct model_job *job);

/* Ends the job, releasing it `releases` times. */
void model_end_job(struct model *model, struct model_job *job, int releases, int64_t epilog_ms);
void model_release_again(struct model *model, const struct model_job *job);

/* `lost` may be NULL. */
void model_rebuild(struct model *model, enum rebuild_kind kind, const struct model_job *lost);

void model_add(struct model_amounts *counters, const struct model_amounts *amounts);
void model_subtract(struct model_amounts *counters, const struct model_amounts *amounts);

struct moment model_moment(const struct model *model);

/* Answers the audit's reads and passes it the log for that long. Jobs move between all reads. */
void model_run(struct model *model, struct audit *audit, int64_t milliseconds);
