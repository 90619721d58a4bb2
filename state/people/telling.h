/* A job's story while it is being written, and the phrases that all its parts use.
 *
 * The phrases leave out what the viewer may not see, and last as long as the telling. */
#pragma once

#include "state/observation/job_details.h"
#include "state/people/viewer.h"
#include "state/people/waiting.h"

/* Slurm gives a job without a time limit a year, and plans with that. Such times say nothing. */
#define FARTHEST_PLAN_SECONDS (INT64_C(300) * 24 * 3600)

struct job_story {
	char *verdict;    /* NULL for an ended job that no finding touches */
	char *advice;     /* what would help; may be NULL */
	char *earlier;    /* on its earlier runs, or NULL */
	GArray *findings; /* of uint64_t: those that hold it back, or put it at risk */
	GPtrArray *nodes; /* on which the verdict turns; names, which it borrows */
	GArray *remarks;  /* of struct remark */

	/* Of a pending job. */
	enum obstacle obstacle;
	bool has_room;          /* on the nodes, as far as that is worked out */
	bool never;             /* it cannot start as it is */
	char *request;          /* as Slurm counts it */
	uint32_t minutes;       /* its time limit, or else its partition's; 0 if there is none */
	int64_t expected_start; /* by Slurm's own plan, or 0 */
};

struct telling {
	const struct audit *audit;
	const struct viewer *viewer;
	const struct job_record *job;
	const struct job_details *details;
	const struct job_request *request; /* NULL unless it is pending */
	const struct amounts *counted;     /* what it asks for, as Slurm counts that */
	int64_t now;
	struct job_story *story;
	GString *text;
	GPtrArray *phrases;
};

/* Adds a sentence, and gives it a capital letter. */
void tell(struct telling *telling, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Says what would help. The first cause that is told is the one to mend, so its advice stays. */
void advise(struct telling *telling, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Slurm's own reason in plain words, for where no more is known or may be shown. */
void tell_plain_reason(struct telling *telling);
/* What to do about the first of the story's findings, or about a drain of ours without one. */
void advise_on_findings(struct telling *telling);

/* NULL if the job has several, or the viewer may not see it. */
const struct partition_setup *partition_of(const struct telling *telling);

/* Takes over a text, which may be NULL. */
const char *phrase_keep(struct telling *telling, char *text);
const char *phrase(struct telling *telling, const char *format, ...) G_GNUC_PRINTF(2, 3);
const char *phrase_amount(struct telling *telling, const char *resource, uint64_t amount);
/* "2026-12-31T23:59:00 (in 3 h)". */
const char *phrase_time(struct telling *telling, int64_t time);
/* "n1", "n1, n2" or "n1, n2, n3 and 5 more". */
const char *phrase_names(struct telling *telling, const GPtrArray *names);
/* " with the features fast", or nothing. */
const char *phrase_features(struct telling *telling);
/* "finding 7" or "findings 7, 8": the story's. */
const char *phrase_findings(struct telling *telling);
/* "job 5_4 (alice)", or "another job". */
const char *phrase_job(struct telling *telling, uint32_t id);

/* A job that has some of what the teller's job waits for. */
struct holder {
	const struct job_record *job;
	uint64_t amount;
};

/* "job 3 (alice) with 4 CPUs, job 4 with 1 CPU and 5 more", from an array of struct holder, which
 * it sorts. With `resource` NULL there are no amounts. NULL if the viewer sees none of the jobs. */
const char *phrase_holders(struct telling *telling, GArray *holders, const char *resource);
/* Drops the holders that end too early to leave `need` of the `capacity` free. */
void keep_deciding_holders(GArray *holders, uint64_t capacity, uint64_t need);
/* Tells which of them is the first to reach its time limit, if any has one. */
void tell_first_end(struct telling *telling, const GArray *holders);

/* What is stuck of the job itself: an Epilog or Prolog, its script, or a step that it left. */
bool tell_own_stuck(struct telling *telling);
/* All that there is to tell of a pending job. */
void tell_wait(struct telling *telling, job_request_reader *read_request);

/* The parts of the story. Each tells why a pending job waits, if it is for that. */
void tell_wait_for_nodes(struct telling *telling);
void tell_wait_for_limit(struct telling *telling);
/* Returns whether its own reservation has yet to begin, or does not admit it. */
bool tell_own_reservation(struct telling *telling);
/* Slurm gives one reason only. This tells of a licence or a limit that is short as well. */
void tell_unnamed_limit(struct telling *telling);
/* A hold, a dependency, a time, its array, or a partition that is closed. False if none applies. */
bool tell_wait_for_event(struct telling *telling);
