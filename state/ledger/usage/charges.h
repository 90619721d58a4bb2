/* What each job should count toward licences, associations and QOS, now and lately.
 *
 * A job's life is a row of charges. The counters are read at one instant and the job at others:
 *
 *   we read job 7     job 7 starts     we read the counters     job 7 ends     we read job 7
 *   pending                            one job runs                            ended
 *
 * So the charges that a job must have passed through unseen are filled in, and a question about an
 * instant is answered with every charge that it can have had. Reads and the times in a record
 * narrow that down, mostly to one. */
#pragma once

#include "state/ledger/nodes/ledger.h"

enum counted {
	COUNTED_NO,
	COUNTED_PERHAPS,
	COUNTED_YES,
};

struct charge {
	struct charge *earlier; /* NULL for the first that is remembered */
	uint64_t opened_read;
	int64_t seen;  /* in that read */
	int64_t began; /* 0 if the record does not tell */
	int64_t resize_time;
	/* Interned. While the job is pending the last two can be lists. */
	const char *account;
	const char *qos; /* of a run: that in which it started, whatever its record says later */
	const char *partition;
	const struct amounts *tres;     /* NULL unless it is running or suspended */
	const struct amounts *licenses; /* NULL unless it holds some */
	const char **nodes;
	uint32_t node_count;
	uint32_t association;
	uint32_t user_id;
	uint32_t tasks; /* 1, or those of an array that wait in this record */
	uint32_t time_limit;
	uint32_t restarts;
	enum job_phase phase;
	enum counted submitted;
	enum counted accruing;
	bool completing;
	bool qos_denied; /* its record now names another QOS than it started in */
	bool inferred;   /* no read showed it; the job must have passed through it */
};

struct charged_job {
	uint32_t id;
	bool in_own_qos; /* the counters have shown that this run is submitted where it runs */
	struct charge *last;
};

struct charges {
	GHashTable *jobs;  /* id -> struct charged_job */
	uint64_t revision; /* moves with every new charge */
};

void charges_init(struct charges *charges);
void charges_clear(struct charges *charges);

/* After the ledger has taken the record. `last_seen` is when it was read before, or 0. */
void charges_take_job(struct charges *charges, const struct ledger_job *job,
		      const struct job_record *record, int64_t last_seen, struct read_stamp read);
void charges_take_job_gone(struct charges *charges, uint32_t id, struct read_stamp read);

/* Drops the job and all its charges, because another job now has its id. */
void charges_forget_job(struct charges *charges, uint32_t id);

/* After a listing: the jobs that the ledger has dropped are gone. */
void charges_follow_ledger(struct charges *charges, const struct ledger *ledger,
			   struct read_stamp read);

/* Drops what matters neither to that read of the counters, nor to a diagnosis after it. */
void charges_forget(struct charges *charges, struct read_stamp read);

enum {
	CHARGES_KEPT = 16, /* of one job */
	CHARGES_REMEMBER_SECONDS = 600,
};

/* The charges that the job can have had during the read, newest first. NULL among them stands for
 * a time before it was submitted. Returns how many. */
uint32_t charges_at(const struct charged_job *job, struct read_stamp read,
		    const struct charge *possible[CHARGES_KEPT + 1]);
