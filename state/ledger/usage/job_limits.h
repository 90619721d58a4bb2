/* The limits of associations and QOS that Slurm holds one job against when it tries to start it.
 *
 * Slurm looks at the partition's QOS, then the job's (the other way round with OverPartQOS), and
 * then the job's association and the accounts above it. A QOS that sets a limit hides the same
 * limit in all that come after it, even if theirs is lower. */
#pragma once

#include "state/ledger/usage/postings.h"

/* The `need` of TRES minutes of a job that nothing gives a time limit. */
#define NEED_WITHOUT_END UINT64_MAX

/* The sorts of limit. A QOS that sets one hides later limits of the same sort and resource. */
enum limit_slot {
	SLOT_GROUP,
	SLOT_BUDGET,
	SLOT_USER,
	SLOT_ACCOUNT,
	SLOT_JOB,
	SLOT_MINIMUM,
};

struct job_limit {
	const char *name;                    /* as sacctmgr has it: "GrpTRES" */
	const char *resource;                /* interned; see usage_reading.h */
	const struct usage_subject *owner;   /* the association or QOS that sets it */
	const struct usage_subject *counted; /* whose counter it caps; NULL if nothing is counted */
	uint64_t value;                      /* with any LimitFactor applied */
	uint64_t need;                       /* the least that the job would add */
	enum limit_slot slot;
	bool is_minimum;
	bool is_budget; /* GrpTRESMins or GrpWall, in minutes: what jobs have spent stays spent */
	bool is_scaled; /* by a LimitFactor */
};

/* Where a pending job may run. It can have several of each. */
struct placement {
	const char *partition; /* interned, as the QOS is, which may be NULL */
	const char *qos;
	uint32_t minutes; /* the shortest time limit that the job accepts; 0 if it has none */
};

/* An array of struct placement: each pair of the job's partitions and QOS. */
GArray *job_placements(const struct job_record *job, uint32_t minutes);

/* An array of struct job_limit, in Slurm's order. Empty unless limits are enforced. */
GArray *job_limits_of(const struct usage_books *books, const struct job_record *job,
		      struct placement placement);

/* Whether the job breaks it even if no other job runs. */
static inline bool job_limit_rules_out(const struct job_limit *limit)
{
	return limit->is_minimum ? limit->need < limit->value : limit->need > limit->value;
}

/* How much of it Slurm counts as taken. Of a budget that is what has been spent and, where Slurm
 * sets that aside, what running jobs may yet spend. */
uint64_t job_limit_taken(const struct usage_books *books, const struct job_limit *limit);

/* Whether the job does not get past it with that much taken. */
static inline bool job_limit_refuses(const struct job_limit *limit, uint64_t taken)
{
	return job_limit_rules_out(limit) ||
	       (!limit->is_minimum && sum_capped(taken, limit->need) > limit->value) ||
	       (limit->is_budget && taken >= limit->value);
}

/* "account physics", "user alice in account physics" or "QOS long". For g_free(). */
char *job_limit_word_owner(const struct job_limit *limit);
/* "37000 MB", "4 CPUs on each node" or "12:00:00", in the limit's unit. For g_free(). */
char *job_limit_word_amount(const struct job_limit *limit, uint64_t amount);
